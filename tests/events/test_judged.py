"""Each judged thing comes with a frame in which its box holds, whatever has become of the scan."""

import shutil

import numpy as np
import pytest
from media.synthetic import scene, write_video
from pycocotools.coco import COCO
from review.fleet import KindDetector, add, drawn, judge, scanned

from oddroad.events.folder import ScanFolder
from oddroad.events.judged import judged_things
from oddroad.media.images.stills import read_image

RUNNER, STILL, MISSED = 16, 24, 8


def boxes_at(time):
    at = round(10 * time)
    return {
        RUNNER: (4 + at, 48, 20 + at, 60),
        STILL: (68, 48, 92, 60),
        MISSED: (44 + at // 3, 24, 52 + at // 3, 38),
    }


def is_magenta(pixels):
    return (pixels[..., 0] > 170) & (pixels[..., 1] < 110) & (pixels[..., 2] > 170)


def scan_with(logs, out, misses=(MISSED,), **options):
    """The model cuts four rows off each thing, and misses one."""
    events = scanned(logs, out, KindDetector(trim=4, misses=misses), **options)
    return {event["box"][2] - event["box"][0]: event for event in events}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The runner is corrected and accepted, the still thing rejected, and the missed thing added."""
    folder = tmp_path_factory.mktemp("judged")
    (folder / "logs").mkdir()
    footage = [(at / 10, scene(*boxes_at(at / 10).values()) if at > 3 else scene()) for at in range(30)]
    write_video(folder / "logs/a.mp4", footage, "libx264rgb")
    events = scan_with(folder / "logs", out := folder / "out")
    runner, boxes = events[RUNNER], boxes_at(events[RUNNER]["time"])
    judge(out, runner, verdict="accepted", drawn=drawn(runner, boxes[RUNNER]))
    judge(out, events[STILL], verdict="rejected")
    add(out, runner, boxes[MISSED], label="kerbstone")
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def check(out):
    scan = ScanFolder.open(out)
    runner, still, missed = things = judged_things(scan)
    assert [(one.verdict, one.is_drawn, one.is_added) for one in things] == [
        ("accepted", True, False),
        ("rejected", False, False),
        ("accepted", True, True),
    ]
    assert runner.box == boxes_at(runner.event.time)[RUNNER]
    assert missed.box == boxes_at(missed.event.time)[MISSED] and missed.event.label == "kerbstone"
    assert still.box == (68, 52, 92, 60)
    for one in things:
        assert one.picture.is_relative_to(out.resolve())
        assert is_magenta(one.read_picture(scan))[one.mask()].mean() > 0.9
        rows, columns = np.nonzero(one.mask())
        assert (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) == one.box
    assert len(missed.frame.flagged) == 3


CHANGES = [
    {"rate": 3.0},
    {"rate": 3.0, "top": 1},
    {"rate": 5.0, "overwrite": True},
    {"misses": (MISSED, STILL, RUNNER)},
    {"misses": (MISSED, STILL, RUNNER), "overwrite": True},
    {"misses": (), "rate": 3.0},
]


def test_boxes_hold_in_their_pictures(folder):
    shutil.rmtree(folder / "logs")
    check(folder / "out")


@pytest.mark.parametrize("change", CHANGES)
def test_boxes_and_pictures_outlast_a_scan_and_the_logs(folder, change):
    scan_with(folder / "logs", folder / "out", **change)
    shutil.rmtree(folder / "logs")
    check(folder / "out")


@pytest.mark.parametrize("rate", [1.0, 3.0])  # the new best frame is in the kept track, or is not
def test_a_box_drawn_after_another_scan_brings_its_own_frame(folder, rate):
    runner = scan_with(folder / "logs", folder / "out", rate=rate)[RUNNER]
    shutil.rmtree(folder / "logs")
    judge(folder / "out", runner, drawn=drawn(runner, boxes_at(runner["time"])[RUNNER]))
    check(folder / "out")
    [image] = (one for one in COCO(folder / "out/accepted/coco.json").imgs.values() if one["time"] != 0.5)
    assert image["time"] == runner["time"]
    x0, y0, x1, _ = boxes_at(runner["time"])[RUNNER]
    _, columns = np.nonzero(
        is_magenta(read_image(folder / "out/accepted/frames" / image["file_name"]))[y0:, :50]
    )
    assert abs(columns.min() - x0) <= 1 and abs(columns.max() + 1 - x1) <= 1
