import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from itertools import count
from time import sleep

import h5py
import numpy as np
import pytest
from detect.command import TESTS, run, spawn
from detect.fake import MagentaDetector, read_lines
from media.synthetic import LATENCY_NS, cut, drive, log_ns, numbered, scene, write_ros1, write_video
from PIL import Image
from pycocotools.coco import COCO

from oddroad.core.errors import OddroadError
from oddroad.detecting.job import detect
from oddroad.detecting.writer import Extras
from oddroad.media.images import read_image, read_mask
from oddroad.media.recording import Reading
from oddroad.media.video import open_video

ON_ROAD, IN_SKY = (40, 40, 56, 52), (4, 4, 12, 10)


def save(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, **options)
    return path


def test_an_image_gives_its_objects_and_every_extra(tmp_path, capsys):
    image, out = scene(ON_ROAD, IN_SKY), tmp_path / "out"
    path = save(tmp_path / "a.b.png", image)
    done = run(capsys, "detect", path, "-o", out, "--scores", "--masks", "--coco", "--explain")
    assert (done.status, done.err) == (0, "")
    assert "1 frame: 2 objects, 1 on the path" in done.out
    [line] = read_lines(out / "detections.jsonl")
    assert (line["source"], line["frame"], line["time"]) == (str(path), 0, None)
    assert {tuple(found["box"]): found["on_path"] for found in line["objects"]} == {
        ON_ROAD: True,
        IN_SKY: False,
    }
    assert read_image(out / line["overlay"]).shape == image.shape
    assert read_image(out / line["explain"]).shape[1] > 1000
    truth = image[..., 1] == 0
    assert np.array_equal(read_mask(out / "masks" / "a.b.png"), 255 * truth)
    with h5py.File(out / "scores" / "a.b.hdf5") as file:
        assert file["value"].dtype == np.float16
        assert np.allclose(file["value"], np.where(truth, 12.7, -12.8), atol=0.01)
    coco = COCO(out / "coco.json")
    assert np.array_equal(sum(map(coco.annToMask, coco.anns.values())), truth)
    assert (out / "frames" / coco.imgs[1]["file_name"]).is_file()


def test_a_clean_frame_has_no_objects(tmp_path):
    detect([save(tmp_path / "a.png", scene())], tmp_path / "out", MagentaDetector, Extras(coco=True))
    assert read_lines(tmp_path / "out" / "detections.jsonl")[0]["objects"] == []
    assert not COCO(tmp_path / "out" / "coco.json").anns


def test_a_phone_photo_is_processed_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    detect([save(tmp_path / "a.png", np.rot90(scene(ON_ROAD)), exif=exif)], tmp_path / "out", MagentaDetector)
    [line] = read_lines(tmp_path / "out" / "detections.jsonl")
    assert tuple(line["objects"][0]["box"]) == ON_ROAD
    assert read_image(tmp_path / "out" / line["overlay"]).shape == (64, 96, 3)


def test_outputs_have_each_inputs_size(tmp_path):
    sizes = [(1, 1), (3, 200), (301, 2), (33, 57)]
    paths = [save(tmp_path / f"{n}.png", scene((0, 0, 2, 2), size=size)) for n, size in enumerate(sizes)]
    detect(paths, tmp_path / "out", MagentaDetector, Extras(masks=True, explain=True))
    for line, size in zip(read_lines(tmp_path / "out" / "detections.jsonl"), sizes, strict=True):
        assert {read_image(tmp_path / "out" / line[key]).shape[1::-1] for key in ("overlay", "mask")} == {
            size
        }


def test_inputs_with_one_name_keep_their_own_outputs(tmp_path):
    names = ["left/a.png", "right/a.png", "right/a.bmp", "right/A.tif", "right/a-2.png"]
    for level, name in enumerate(names):
        save(tmp_path / name, scene(level=50 * level))
    detect([tmp_path / "left", tmp_path / "right"], tmp_path / "out", MagentaDetector)
    lines = read_lines(tmp_path / "out" / "detections.jsonl")
    assert len({line["overlay"].lower() for line in lines}) == len(names)
    for line in lines:
        assert read_image(tmp_path / "out" / line["overlay"])[0, 0, 0] == read_image(line["source"])[0, 0, 0]


def test_a_corrupt_file_is_named_and_the_rest_finish(tmp_path, capsys):
    folder = tmp_path / "in"
    for name in ("1.JPG", "3.png", "[red]:smile:\udcff.png"):
        save(folder / name, scene())
    for name in (".DS_Store", "._1.JPG", "notes.txt", "2\x1b[2J.jpg", "4.mp4"):
        (folder / name).write_text("no picture")
    done = run(capsys, "detect", folder, "-o", tmp_path / "out")
    assert done.status == 1
    assert len(done.err.splitlines()) == 2
    assert r"2\x1b[2J.jpg: not a readable image" in done.err
    assert "4.mp4: not a readable video" in done.err
    assert len(read_lines(tmp_path / "out" / "detections.jsonl")) == 3


def test_writing_beside_the_inputs_leaves_them_alone_and_repeats(tmp_path, capsys):
    original = save(tmp_path / "a.jpg", scene(ON_ROAD)).read_bytes()
    for _ in range(2):
        assert run(capsys, "detect", tmp_path, "-o", tmp_path, "--coco").status == 0
        assert len(read_lines(tmp_path / "detections.jsonl")) == 1
    assert (tmp_path / "a.jpg").read_bytes() == original
    assert run(capsys, "detect", tmp_path / "overlays", "-o", tmp_path).status == 2


def test_without_a_frame_no_model_is_loaded_and_earlier_results_stay(tmp_path):
    (tmp_path / "detections.jsonl").write_text("earlier")
    summary = detect([tmp_path / "missing.jpg"], tmp_path, load_detector=None)
    assert summary.problems == [f"{tmp_path / 'missing.jpg'}: no such file or folder"]
    assert (tmp_path / "detections.jsonl").read_text() == "earlier"


@pytest.mark.parametrize(
    "arguments", [["a.jpg", "--rate", "0"], ["a.jpg", "webcam"], ["a.jpg", "--topic", "/x"]]
)
def test_wrong_usage(tmp_path, capsys, arguments):
    done = run(capsys, "detect", *arguments, "-o", tmp_path)
    assert (done.status, len(done.err.splitlines())) == (2, 1)


def test_a_video_gives_a_line_a_frame_and_an_overlay_video(tmp_path):
    footage = [(time, scene(ON_ROAD) if time > 0.5 else scene()) for time in (0, 0.1, 0.2, 0.9, 1.0, 1.5)]
    paths = [write_video(tmp_path / name, footage) for name in ("a.mp4", "a.mkv")]
    detect(paths, tmp_path / "out", MagentaDetector, Extras(masks=True))
    lines = read_lines(tmp_path / "out" / "detections.jsonl")
    assert [(line["frame"], line["time"], len(line["objects"])) for line in lines] == 2 * [
        (index, time, int(time > 0.5)) for index, (time, _) in enumerate(footage)
    ]
    assert lines[3]["mask"] == "masks/a/000003.png"
    for name in ("a.mp4", "a-2.mp4"):
        overlay = Reading(open_video(tmp_path / "out" / "overlays" / name))
        assert [frame.time for frame in overlay] == pytest.approx([time for time, _ in footage])


def test_a_bag_is_sampled_by_time(tmp_path, capsys):
    bag = write_ros1(tmp_path / "a.bag", {"/front/image": drive(1), "/rear": drive(1)})
    assert (
        run(capsys, "detect", bag, "-o", tmp_path / "out", "--rate", 2, "--topic", "/front/image").status == 0
    )
    _, second = read_lines(tmp_path / "out" / "detections.jsonl")
    assert (second["topic"], second["frame"], second["stamp_ns"]) == (
        "/front/image",
        5,
        log_ns(0.5) - LATENCY_NS,
    )
    assert second["overlay"] == "overlays/a-front-image.mp4"


def test_a_cut_off_video_gives_its_start_and_is_named(tmp_path):
    summary = detect(
        [cut(write_video(tmp_path / "a.mkv", numbered(60)), 0.6)], tmp_path / "out", MagentaDetector
    )
    assert 20 < summary.frames < 60
    assert "a.mkv: cut off" in summary.problems[0]


def test_an_input_that_the_detector_refuses_is_named_once_and_the_rest_finish(tmp_path):
    def refuse_the_video(_):
        if next(frames) < 10:
            raise OddroadError("the ignore mask has another shape")

    frames, video = count(), write_video(tmp_path / "a.mp4", drive(1))
    paths = [video, save(tmp_path / "b.png", scene())]
    summary = detect(paths, tmp_path / "out", lambda: MagentaDetector(before_frame=refuse_the_video))
    assert (summary.frames, summary.problems) == (1, [f"{video}: the ignore mask has another shape"])


def test_a_failure_keeps_what_was_finished(tmp_path):
    video, out = write_video(tmp_path / "a.mp4", drive(1)), tmp_path / "out"
    with pytest.raises(ZeroDivisionError):
        detect(
            [video],
            out,
            lambda: MagentaDetector(before_frame=lambda calls: 1 / (4 - calls)),
            Extras(coco=True),
        )
    assert len(read_lines(out / "detections.jsonl")) == len(COCO(out / "coco.json").imgs) == 4
    assert len(list(Reading(open_video(out / "overlays" / "a.mp4")))) == 4


@pytest.fixture
def camera(tmp_path):
    """The port of an HTTP stream on loopback, which goes on until its client leaves."""
    clip, closed = write_video(tmp_path / "a.ts", drive(6, [(0, 6, ON_ROAD)])).read_bytes(), threading.Event()

    def serve(server):
        with server.accept()[0] as client, suppress(ConnectionError):
            client.recv(4096)
            client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
            while not closed.wait(0.05):
                client.sendall(clip)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, args=[server], daemon=True).start()
        yield server.getsockname()[1]
        closed.set()


def test_ctrl_c_ends_a_stream_with_its_output_kept_and_no_password_in_it(tmp_path, camera):
    out = tmp_path / "out"
    process = spawn("detect", f"http://admin:secret@127.0.0.1:{camera}/live?token=secret", "-o", out)
    lines = out / "detections.jsonl"
    while process.poll() is None and not (lines.exists() and lines.read_text().count("\n") >= 3):
        sleep(0.05)
    process.send_signal(signal.SIGINT)
    printed = "".join(process.communicate())
    assert process.returncode == 0, printed
    records = read_lines(lines)
    assert (records[0]["source"], len(records[0]["objects"])) == (f"http://127.0.0.1:{camera}", 1)
    assert len(list(Reading(open_video(out / records[0]["overlay"])))) == len(records)
    assert "secret" not in printed + lines.read_text() + str(list(out.rglob("*")))


def test_a_stream_that_refuses_is_named_without_its_password(tmp_path, capsys):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        done = run(capsys, "detect", f"rtsp://admin:secret@{host}/live", "-o", tmp_path)
    assert done.status == 1
    assert f"rtsp://{host}: Connection refused" in done.err
    assert "secret" not in done.err


@pytest.mark.parametrize("arguments", [["--help"], ["detect", "a.png", "-o", "out"]])
def test_starting_imports_nothing_heavy(tmp_path, arguments):
    save(tmp_path / "a.png", scene(ON_ROAD))
    program = (
        f"import atexit, runpy, sys; sys.path.append({str(TESTS)!r});"
        "atexit.register(lambda: print(*sys.modules));"
        "runpy.run_module('detect.command', run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], cwd=tmp_path, capture_output=True, check=True
    )
    heavy = {"torch", "transformers", "av", "scipy", "h5py", "matplotlib", "rosbags", "ray", "mcap", "jinja2"}
    assert not heavy & set(done.stdout.decode().splitlines()[-1].split())
