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
from detecting.command import TESTS, run, spawn
from magenta import MagentaDetector, read_lines
from media.synthetic import LATENCY_NS, cut, drive, log_ns, numbered, scene, write_ros1, write_video
from PIL import Image
from pycocotools.coco import COCO
from pydantic_core import from_json

from oddroad.core.errors import OddroadError
from oddroad.detecting.job import detect
from oddroad.detecting.naming import Extras
from oddroad.media.images.stills import read_image
from oddroad.media.recording import Reading
from oddroad.media.video.opening import open_video

ON_ROAD, IN_SKY = (40, 40, 56, 52), (4, 4, 12, 10)


def magenta(at_once):
    return MagentaDetector()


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
    assert np.array_equal(read_image(out / "masks" / "a.b.png")[..., 0], 255 * truth)
    with h5py.File(out / "scores" / "a.b.hdf5") as file:
        assert file["value"].dtype == np.float16
        assert np.allclose(file["value"], np.where(truth, 12.7, -12.8), atol=0.01)
    coco = COCO(out / "coco.json")
    assert np.array_equal(sum(map(coco.annToMask, coco.anns.values())), truth)
    assert (out / "frames" / coco.imgs[1]["file_name"]).is_file()


def test_a_clean_frame_has_no_objects(tmp_path):
    detect([save(tmp_path / "a.png", scene())], tmp_path / "out", magenta, Extras(coco=True))
    assert read_lines(tmp_path / "out" / "detections.jsonl")[0]["objects"] == []
    assert not COCO(tmp_path / "out" / "coco.json").anns


def test_a_phone_photo_is_processed_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    detect([save(tmp_path / "a.png", np.rot90(scene(ON_ROAD)), exif=exif)], tmp_path / "out", magenta)
    [line] = read_lines(tmp_path / "out" / "detections.jsonl")
    assert tuple(line["objects"][0]["box"]) == ON_ROAD
    assert read_image(tmp_path / "out" / line["overlay"]).shape == (64, 96, 3)


def test_outputs_have_each_inputs_size(tmp_path):
    sizes = [(1, 1), (3, 200), (301, 2), (33, 57)]
    paths = [save(tmp_path / f"{n}.png", scene((0, 0, 2, 2), size=size)) for n, size in enumerate(sizes)]
    detect(paths, tmp_path / "out", magenta, Extras(masks=True, explain=True))
    for line, size in zip(read_lines(tmp_path / "out" / "detections.jsonl"), sizes, strict=True):
        assert {read_image(tmp_path / "out" / line[key]).shape[1::-1] for key in ("overlay", "mask")} == {
            size
        }


def test_inputs_with_one_name_keep_their_own_outputs(tmp_path):
    names = ["left/a.png", "right/a.png", "right/a.bmp", "right/A.tif", "right/a-2.png"]
    for level, name in enumerate(names):
        save(tmp_path / name, scene(level=60 + 40 * level))
    detect([tmp_path / "left", tmp_path / "right"], tmp_path / "out", magenta)
    lines = read_lines(tmp_path / "out" / "detections.jsonl")
    assert len({line["overlay"].lower() for line in lines}) == len(names)
    for line in lines:
        assert read_image(tmp_path / "out" / line["overlay"])[0, 0, 0] == read_image(line["source"])[0, 0, 0]


@pytest.mark.posix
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


def test_writing_among_the_inputs_reads_them_all_and_leaves_them_alone(tmp_path, capsys):
    originals = {
        path: save(path, scene(ON_ROAD)).read_bytes()
        for path in (tmp_path / "a.jpg", tmp_path / "frames" / "b.jpg")
    }
    for _ in range(2):
        assert run(capsys, "detect", tmp_path, "-o", tmp_path, "--coco", "--overwrite").status == 0
        assert len(read_lines(tmp_path / "detections.jsonl")) == 2
    assert all(path.read_bytes() == content for path, content in originals.items())
    assert run(capsys, "detect", tmp_path / "overlays", "-o", tmp_path, "--overwrite").status == 2


@pytest.mark.parametrize(
    "name", ["masks/a.png", "masks/b/000007.png", "coco.json", "detections.jsonl", "overlays"]
)
def test_a_users_file_in_the_way_is_refused_before_the_model_loads(tmp_path, name):
    inputs = [save(tmp_path / "a.png", scene()), write_video(tmp_path / "b.mp4", drive(1))]
    mine = tmp_path / "out" / name
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(OddroadError, match="is in the way"):
        detect(inputs, tmp_path / "out", None, Extras(masks=True, coco=True), overwrite=True)
    assert [path for path in (tmp_path / "out").rglob("*") if path.is_file()] == [mine]


def test_a_second_run_adds_and_a_repeat_is_refused(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out = tmp_path / "out"
    for folder, box in (("left", ON_ROAD), ("right", IN_SKY)):
        assert (
            run(capsys, "detect", save(tmp_path / folder / "a.png", scene(box)), "-o", out, "--coco").status
            == 0
        )
    repeat = run(capsys, "detect", "./left", "-o", out)
    assert (repeat.status, "--overwrite" in repeat.err) == (2, True)
    assert [line["overlay"] for line in read_lines(out / "detections.jsonl")] == [
        "overlays/a.jpg",
        "overlays/a-2.jpg",
    ]
    assert [(item["image_id"], item["bbox"][0]) for item in COCO(out / "coco.json").anns.values()] == [
        (1, 40),
        (2, 4),
    ]
    mine = save(out / "overlays" / "mine.jpg", scene())
    assert run(capsys, "detect", "left", "-o", out, "--overwrite", "--no-overlays").status == 0
    assert len(read_lines(out / "detections.jsonl")) == 1
    assert (list((out / "overlays").iterdir()), (out / "coco.json").exists()) == ([mine], False)


def test_a_second_run_at_the_same_time_is_refused(tmp_path):
    def try_another(_):
        with pytest.raises(OddroadError, match="another run"):
            detect([tmp_path / "b.png"], tmp_path / "out", None)

    path = save(tmp_path / "a.png", scene())
    assert detect([path], tmp_path / "out", lambda _: MagentaDetector(before_frame=try_another)).frames == 1


def test_without_a_frame_no_model_is_loaded_and_earlier_results_stay(tmp_path):
    detect([save(tmp_path / "a.png", scene())], tmp_path / "out", magenta)
    summary = detect([tmp_path / "missing.jpg"], tmp_path / "out", load_detector=None, overwrite=True)
    assert summary.problems == [f"{tmp_path / 'missing.jpg'}: no such file or folder"]
    assert len(read_lines(tmp_path / "out" / "detections.jsonl")) == 1


@pytest.mark.parametrize("done", [1, 2, 13])
@pytest.mark.slow
def test_a_kill_leaves_what_was_done_readable(tmp_path, done):
    video, out = write_video(tmp_path / "a.mp4", drive(2, [(0.5, 2, ON_ROAD)])), tmp_path / "out"
    killed = spawn("detect", video, "-o", out, "--coco", KILL_AT_FRAME=done)
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL
    assert len(read_lines(out / "detections.jsonl")) == len(COCO(out / "coco.json").imgs) == done
    assert len(list(Reading(open_video(out / "overlays" / "a.mp4")))) >= max(done - 1, 1)
    assert detect([video], out, magenta, overwrite=True).frames == 20
    assert not list(out.rglob("*.part*")) + list(out.rglob("scratch*"))


@pytest.mark.parametrize("extra", ["--scores", "--overlays", "--no-overlays"])
@pytest.mark.slow
def test_a_full_disk_is_one_line_and_tears_no_line(tmp_path, extra):
    noise = np.random.default_rng(0).integers(0, 100, (200, 64, 96, 3), np.uint8)
    video = write_video(tmp_path / "a.mkv", [(n / 10, image) for n, image in enumerate(noise)], "libx264rgb")
    limit = 40_000
    if extra == "--scores":
        video = save(tmp_path / "a.png", noise.reshape(1600, 768, 3))
    full = spawn("detect", video, "-o", tmp_path / "out", "--no-overlays", extra, FILE_SIZE_LIMIT=limit)
    [message] = full.communicate()[1].splitlines()
    assert (full.returncode, "make room" in message) == (1, True)
    assert bool(read_lines(tmp_path / "out" / "detections.jsonl")) == (extra != "--scores")


@pytest.mark.posix
def test_any_name_gives_strict_json_that_names_its_files(tmp_path):
    path, out = save(tmp_path / "é\udcff\n.png", scene(ON_ROAD)), tmp_path / "out"
    detect([path], out, magenta, Extras(coco=True))
    assert (out / from_json((out / "detections.jsonl").read_bytes())["overlay"]).is_file()
    assert (out / "frames" / from_json((out / "coco.json").read_bytes())["images"][0]["file_name"]).is_file()


@pytest.mark.slow
def test_a_name_that_redirected_output_cannot_spell_is_escaped(tmp_path):
    done = spawn(
        "detect", save(tmp_path / "a.png", scene()), "-o", tmp_path / "图", PYTHONIOENCODING="cp1252"
    )
    assert (r"\u56fe" in done.communicate()[0], done.returncode) == (True, 0)


def test_things_in_a_video_have_ids_and_flicker_is_dropped(tmp_path, capsys):
    things = [(0, 1, ON_ROAD), (1.3, 2, ON_ROAD), (0.5, 0.55, IN_SKY)]
    video = write_video(tmp_path / "a.mp4", drive(2, things))
    for options, ids in (([], 1), (["--max-gap", 0.1], 2)):
        assert run(capsys, "detect", video, "-o", tmp_path / str(ids), *options).status == 0
        objects = [
            found
            for line in read_lines(tmp_path / str(ids) / "detections.jsonl")
            for found in line["objects"]
        ]
        assert len({found["id"] for found in objects}) == ids
        assert len(objects) == 17
        assert all(found["on_path"] for found in objects)


def test_a_recording_too_short_to_confirm_anything_gives_its_objects(tmp_path):
    bag = write_ros1(tmp_path / "a.bag", {"/front": [(0, scene(ON_ROAD))]})
    assert detect([bag], tmp_path / "out", magenta).objects == 1


def test_a_camera_gives_metres_in_images_and_videos(tmp_path, capsys):
    inputs = (
        save(tmp_path / "a.png", scene(ON_ROAD)),
        write_video(tmp_path / "b.mp4", drive(1, [(0, 1, ON_ROAD)])),
    )
    assert run(capsys, "detect", *inputs, "-o", tmp_path / "out", "--camera", "height=1.5,fov=90").status == 0
    lines = read_lines(tmp_path / "out" / "detections.jsonl")
    for [found] in (lines[0]["objects"], lines[-1]["objects"]):
        assert found["distance"] == pytest.approx(1.5 * 48 / (52 - 32), rel=0.05)
        assert found["in_corridor"]
    assert run(capsys, "detect", inputs[1], "-o", tmp_path / "other", "--camera", "height=1.5").status == 2


def test_a_blind_camera_is_said(tmp_path, capsys):
    done = run(capsys, "detect", save(tmp_path / "a.png", scene(level=0)), "-o", tmp_path / "out")
    assert "blind" in done.err
    assert read_lines(tmp_path / "out" / "detections.jsonl")[0]["blind"]


@pytest.mark.parametrize(
    "arguments", [["a.jpg", "--rate", "0"], ["a.jpg", "webcam"], ["a.jpg", "--topic", "/x"]]
)
def test_wrong_usage(tmp_path, capsys, arguments):
    done = run(capsys, "detect", *arguments, "-o", tmp_path)
    assert (done.status, len(done.err.splitlines())) == (2, 1)


def test_a_video_gives_a_line_a_frame_and_an_overlay_video(tmp_path):
    footage = [(time, scene(ON_ROAD) if time > 0.5 else scene()) for time in (0, 0.1, 0.2, 0.9, 1.0, 1.5)]
    paths = [write_video(tmp_path / name, footage) for name in ("a.mp4", "a.mkv")]
    detect(paths, tmp_path / "out", magenta, Extras(masks=True))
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
    summary = detect([cut(write_video(tmp_path / "a.mkv", numbered(60)), 0.6)], tmp_path / "out", magenta)
    assert 20 < summary.frames < 60
    assert "a.mkv: cut off" in summary.problems[0]


def test_an_input_that_the_detector_refuses_is_named_once_and_the_rest_finish(tmp_path):
    def refuse_the_video(_):
        if next(frames) < 10:
            raise OddroadError("the ignore mask has another shape")

    frames, video = count(), write_video(tmp_path / "a.mp4", drive(1))
    paths = [video, save(tmp_path / "b.png", scene())]
    summary = detect(paths, tmp_path / "out", lambda _: MagentaDetector(before_frame=refuse_the_video))
    assert (summary.frames, summary.problems) == (1, [f"{video}: the ignore mask has another shape"])


def test_frames_side_by_side_give_the_same_files(tmp_path):
    class Uneven(MagentaDetector):
        def __call__(self, image):
            sleep(next(delays) % 3 / 100)
            return super().__call__(image)

    def load(at_once):
        asked.append(at_once)
        return Uneven(at_once=at_once)

    asked, delays, photo = [], count(), save(tmp_path / "b.png", scene(ON_ROAD))
    paths = [write_video(tmp_path / "a.mp4", drive(2, [(0.5, 1.5, ON_ROAD)])), photo]
    for name, loader in (("one", magenta), ("several", load)):
        assert detect(paths, tmp_path / name, loader).objects > 5
    assert read_lines(tmp_path / "one/detections.jsonl") == read_lines(tmp_path / "several/detections.jsonl")
    detect([photo], tmp_path / "photo", load)
    assert asked == [4, 1]


def test_a_failure_keeps_what_was_finished(tmp_path):
    video, out = write_video(tmp_path / "a.mp4", drive(1)), tmp_path / "out"
    with pytest.raises(ZeroDivisionError):
        detect(
            [video],
            out,
            lambda _: MagentaDetector(before_frame=lambda calls: 1 / (4 - calls)),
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


@pytest.mark.slow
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
    assert (records[0]["source"], len(records[-1]["objects"])) == (f"http://127.0.0.1:{camera}", 1)
    assert len(list(Reading(open_video(out / records[0]["overlay"])))) == len(records)
    assert "secret" not in printed + lines.read_text() + str(list(out.rglob("*")))


@pytest.mark.posix
def test_a_stream_that_refuses_is_named_without_its_password(tmp_path, capsys):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        done = run(capsys, "detect", f"rtsp://admin:secret@{host}/live", "-o", tmp_path)
    assert done.status == 1
    assert f"rtsp://{host}: Connection refused" in done.err
    assert "secret" not in done.err


@pytest.mark.parametrize("arguments", [["--help"], ["detect", "a.png", "-o", "out"]])
@pytest.mark.slow
def test_starting_imports_nothing_heavy(tmp_path, arguments):
    save(tmp_path / "a.png", scene(ON_ROAD))
    program = (
        f"import atexit, runpy, sys; sys.path.append({str(TESTS)!r});"
        "atexit.register(lambda: print(*sys.modules));"
        "runpy.run_module('detecting.command', run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], cwd=tmp_path, capture_output=True, check=True
    )
    heavy = {"torch", "transformers", "av", "scipy", "h5py", "matplotlib", "rosbags", "ray", "mcap", "jinja2"}
    assert not heavy & set(done.stdout.decode().splitlines()[-1].split())
