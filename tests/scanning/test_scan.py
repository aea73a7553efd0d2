import json
import os
import signal
import tracemalloc

import numpy as np
import pytest
import typer
from detecting.command import run, spawn
from magenta import MagentaDetector, read_lines
from mcap.reader import make_reader
from media import synthetic
from media.synthetic import LATENCY_NS, cut, drive, log_ns, scene, write_ros1, write_video
from pycocotools.coco import COCO

from oddroad.cli.app import app
from oddroad.cli.scan import scan_and_publish as scan
from oddroad.core.errors import UsageError
from oddroad.media.images.stills import read_image
from oddroad.scanning.runner import LocalRunner
from oddroad.scanning.settings import ScanSettings
from oddroad.writers.output import claim_folder

SHORT_PIECES = ["--piece-seconds", 4, "--thorough"]


def scan_with(paths, folder, detector=None, notes=None, **settings):
    detector, notes = detector or MagentaDetector(), [] if notes is None else notes
    scan(paths, folder, LocalRunner(lambda: detector), ScanSettings(**settings), notify=notes.append)
    return read_lines(folder / "events.jsonl")


def outputs(folder):
    """The content of everything but the saved state."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        name: (folder / name).read_bytes() for name in files if name.parts[0] not in ("state", ".oddroad")
    }


WRITERS = {
    "a.mp4": write_video,
    "images": synthetic.write_sequence,
    "a.bag": lambda path, footage: write_ros1(path, {"/camera": footage}, "raw"),
    "ros2": lambda path, footage: synthetic.write_ros2(path, {"/camera": footage}),
    "a.mcap": lambda path, footage: synthetic.write_foxglove(path, {"/camera": footage}, "h264"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_thing_is_one_event_wherever_the_pieces_are_cut(tmp_path, footage, name):
    path = WRITERS[name](tmp_path / name, footage)
    events = scan_with([path], tmp_path / "whole", sequence_fps=10)
    assert [(event["rank"], event["start"], event["end"], event["on_path"]) for event in events] == [
        (1, 3, 4.5, True),
        (2, 7, 12, False),
    ]
    first = events[0]
    assert (first["version"], first["source"], first["frame"]) == (1, str(path), round(10 * first["time"]))
    assert first["box"] == pytest.approx([40, 40, 56, 52], abs=1)
    if first["topic"]:
        assert first["stamp_ns"] == log_ns(first["time"]) - LATENCY_NS
    for picture, pixel in [("image", (46, 48)), ("crop", (150, 120))]:
        assert read_image(tmp_path / "whole" / first[picture])[pixel].tolist() == pytest.approx(
            (255, 0, 255), abs=12
        )

    def without_pictures(events):
        return [{**event, "image": None, "crop": None, "overlay": None} for event in events]

    in_pieces = scan_with([path], tmp_path / "pieces", sequence_fps=10, piece_seconds=1.5)
    assert without_pictures(in_pieces) == without_pictures(events)


def test_a_thorough_scan_gives_the_same_with_several_frames_at_once(tmp_path, footage):
    path, detector = write_video(tmp_path / "a.mp4", footage), MagentaDetector()
    assert scan_with([path], tmp_path / "one", thorough=True)
    detector.scorer.at_once = 3
    scan_with([path], tmp_path / "three", detector, thorough=True)
    assert outputs(tmp_path / "three") == outputs(tmp_path / "one")


def test_events_on_the_path_rank_above_higher_scores(tmp_path):
    image = scene((4, 4, 14, 12))
    image[40:50, 10:20] = 200, 0, 200
    images = synthetic.write_sequence(tmp_path / "in", [(0, image)] * 2)
    events = scan_with([images], tmp_path / "out", top=1, sequence_fps=2)
    assert [(event["on_path"], event["score"]) for event in events] == [(True, 7.2), (False, 12.7)]
    assert [(bool(event["crop"]), bool(event["image"])) for event in events] == [(True, True), (True, False)]


def test_coco_has_the_frames_and_exact_masks(tmp_path):
    image = scene((40, 40, 56, 52), (4, 4, 14, 12))
    image[40:44, 40:44] = 90
    images = synthetic.write_sequence(tmp_path / "in", [(0, image)] * 2)
    events = scan_with([images], tmp_path / "out", sequence_fps=2)
    coco = COCO(tmp_path / "out" / "coco.json")
    [frame] = coco.imgs.values()
    assert read_image(tmp_path / "out" / "frames" / frame["file_name"]).shape == (64, 96, 3)
    assert np.array_equal(sum(map(coco.annToMask, coco.anns.values())), image[..., 1] == 0)
    by_event = {item["attributes"]["event"]: (item["bbox"], item["area"]) for item in coco.anns.values()}
    assert by_event == {events[0]["id"]: ([40, 40, 16, 12], 176), events[1]["id"]: ([4, 4, 10, 8], 80)}


def test_annotations_play_on_the_logs_clock_and_are_cleared(tmp_path, logs):
    scan_with([logs / "b.bag"], tmp_path / "out")
    [path] = (tmp_path / "out" / "annotations").iterdir()
    with path.open("rb") as file:
        played = list(make_reader(file, validate_crcs=True).iter_messages())
    assert {(schema.name, channel.topic) for schema, channel, _ in played} == {
        ("foxglove.ImageAnnotations", "/front/oddroad")
    }
    shapes = {message.log_time: json.loads(message.data)["points"] for _, _, message in played}
    assert [len(shapes[log_ns(time)]) for time in (3, 3.5, 4, 4.5, 5)] == [1, 1, 1, 1, 0]
    assert log_ns(15) not in shapes
    [box] = shapes[log_ns(3)]
    assert box["timestamp"]["sec"] * 10**9 + box["timestamp"]["nsec"] == log_ns(3) - LATENCY_NS
    assert (box["points"][0], box["points"][2]) == ({"x": 40, "y": 40}, {"x": 56, "y": 52})


def test_accepted_events_get_a_coco_set_of_their_own(tmp_path, logs, capsys):
    events = scan_with([logs], tmp_path / "out")
    reviewed = tmp_path / "reviewed.jsonl"
    verdicts = [{**events[0], "verdict": "rejected"}, {**events[1], "verdict": "accepted"}]
    reviewed.write_text("\n".join(map(json.dumps, verdicts)), encoding="utf-8-sig", newline="\r\n")
    assert run(capsys, "scan", logs, "-o", tmp_path / "out", "--reviewed", reviewed).status == 0
    coco = COCO(tmp_path / "out" / "accepted" / "coco.json")
    assert [item["attributes"]["event"] for item in coco.anns.values()] == [events[1]["id"]]
    assert [path.name for path in (tmp_path / "out" / "accepted" / "frames").iterdir()] == [
        coco.imgs[1]["file_name"]
    ]
    assert run(capsys, "scan", logs, "-o", tmp_path / "out", "--reviewed", logs / "a.mp4").status == 2


def test_damaged_recordings_give_what_they_can_and_are_named(tmp_path, logs, capsys):
    cut(logs / "b.bag", 0.35)
    (logs / "c.mcap").write_bytes(b"rubbish")
    done = run(capsys, "scan", logs, "-o", tmp_path / "out")
    assert done.status == 1
    assert "3 events, 2 on the path, in 2 recordings, 2 problems" in done.out
    for text in (
        done.err,
        *((tmp_path / "out" / name).read_text("utf-8") for name in ("scan.json", "report.html")),
    ):
        assert "b.bag /front: cut off" in text
        assert "c.mcap: not an MCAP file" in text


def test_a_recording_that_vanishes_is_named_and_tried_again(tmp_path, logs):
    hide = MagentaDetector(
        before_frame=lambda calls: calls == 1 and (logs / "b.bag").rename(tmp_path / "away")
    )
    [problem] = scan([logs], tmp_path / "out", LocalRunner(lambda: hide)).summary["problems"]
    assert "b.bag /front: not scanned from 0 s" in problem
    (tmp_path / "away").rename(logs / "b.bag")
    assert len(scan_with([logs], tmp_path / "out")) == 4


def test_a_clock_that_is_set_while_recording_costs_nothing(tmp_path):
    footage = drive(2, [(0, 2, (40, 40, 56, 52))])
    bag = write_ros1(
        tmp_path / "a.bag", {"/front": [(time - 1.6e9, image) for time, image in footage] + footage}
    )
    assert sorted(event["start"] for event in scan_with([bag], tmp_path / "out")) == [0, 1.6e9]


@pytest.mark.posix
def test_a_scan_killed_again_and_again_ends_with_the_same_files(tmp_path, logs):
    scan_with([logs], tmp_path / "straight", piece_seconds=4.0, thorough=True)
    for frame in (11, 39):
        killed = spawn("scan", logs, "-o", tmp_path / "killed", *SHORT_PIECES, KILL_AT_FRAME=frame)
        killed.communicate()
        assert killed.returncode == -signal.SIGKILL
    detector = MagentaDetector()
    scan_with([logs], tmp_path / "killed", detector, piece_seconds=4.0, thorough=True)
    assert detector.calls == 72 - 8 - 36
    assert outputs(tmp_path / "killed") == outputs(tmp_path / "straight")


@pytest.mark.parametrize("limit", [1000, 40_000], ids=["at the start", "later"])
@pytest.mark.posix
def test_a_full_disk_is_one_line_and_the_scan_continues(tmp_path, logs, limit):
    scan_with([logs], tmp_path / "straight", piece_seconds=4.0, thorough=True)
    full = spawn("scan", logs, "-o", tmp_path / "full", *SHORT_PIECES, FILE_SIZE_LIMIT=limit)
    [message] = full.communicate()[1].splitlines()
    assert full.returncode == 1
    assert "make room" in message
    scan_with([logs], tmp_path / "full", piece_seconds=4.0, thorough=True)
    assert outputs(tmp_path / "full") == outputs(tmp_path / "straight")


def test_only_lost_work_is_done_again(tmp_path, logs):
    scan_with([logs], tmp_path / "out", piece_seconds=4, thorough=True)
    before, detector = outputs(tmp_path / "out"), MagentaDetector()
    cut(next((tmp_path / "out" / "state").rglob("8.json")), 0.5)
    next((tmp_path / "out" / "cards").iterdir()).unlink()
    scan_with([logs], tmp_path / "out", detector, piece_seconds=4, thorough=True)
    assert detector.calls == 8
    assert outputs(tmp_path / "out") == before


@pytest.mark.parametrize(
    ("change", "note", "calls"),
    [("model", "the model", 72), ("rate", "the sampling", 36), ("input", "a.mp4", 36)],
)
def test_a_change_is_noticed_and_never_mixed_in(tmp_path, logs, change, note, calls):
    scan_with([logs], tmp_path / "out", thorough=True)
    threshold, rate = 20.0 * (change == "model"), 1 if change == "rate" else 2
    if change == "input":
        os.utime(logs / "a.mp4", (0, 0))
    detector, notes = MagentaDetector(threshold), []
    scan_with([logs], tmp_path / "out", detector, notes, rate=rate, thorough=True)
    scan_with([logs], tmp_path / "fresh", MagentaDetector(threshold), rate=rate, thorough=True)
    assert note in notes[0]
    assert detector.calls == calls
    for name in ("events.jsonl", "coco.json", "scan.json"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "fresh" / name).read_bytes()
    assert outputs(tmp_path / "out").keys() == outputs(tmp_path / "fresh").keys()


def test_two_scans_cannot_share_a_folder(tmp_path, logs):
    with claim_folder(tmp_path / "out", "scan"), pytest.raises(UsageError, match="another run"):
        scan_with([logs], tmp_path / "out")


def test_memory_does_not_grow_with_length(tmp_path):
    def peak(seconds):
        video = write_video(
            tmp_path / f"{seconds}.mp4", drive(seconds, [(0, seconds, (4, 4, 14, 12))], fps=2)
        )
        tracemalloc.start()
        scan_with([video], tmp_path / str(seconds), piece_seconds=10)
        _, highest = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return highest

    peak(2)  # imports and caches
    assert peak(200) < 1.25 * peak(30)  # garbage that awaits collection makes up to 15 %


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["--rate", "0"], 2), (["--rate", "nan"], 2), (["--workers", "2"], 2), (["--topic", "/x"], 2), ([], 1)],
)
def test_bad_requests_write_nothing(tmp_path, capsys, arguments, status):
    assert run(capsys, "scan", tmp_path / "a.bag", "-o", tmp_path / "out", *arguments).status == status
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "address"),
    [
        (["a.bag", "--ray"], "local"),
        (["--ray", "a.bag"], "local"),
        (["--ray", "--workers", "2", "a.bag"], "local"),
        (["--ray", "127.0.0.1:6379", "a.bag"], "127.0.0.1:6379"),
        (["a.bag", "--ray", "auto"], "auto"),
        (["a.bag"], None),
    ],
)
def test_the_address_after_ray_is_optional(arguments, address):
    parsed = (
        typer.main.get_command(app).commands["scan"].make_context("scan", ["-o", "out", *arguments]).params
    )
    assert (parsed["ray"], list(map(str, parsed["logs"]))) == (address, ["a.bag"])
