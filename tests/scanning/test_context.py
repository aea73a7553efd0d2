"""What a scan says besides boxes: blindness, clips, time, place and metres."""

import json

import av
import numpy as np
import pytest
from detecting.command import run
from magenta import read_lines
from media.synthetic import EPOCH_NS, drive, scene, write_ros1, write_video
from pydantic_core import from_json

BOX = (40, 40, 56, 52)


def test_a_blind_stretch_has_its_times_across_pieces(tmp_path, capsys):
    footage = [(time, scene(level=0) if 3 <= time < 9 else image) for time, image in drive(12)]
    done = run(
        capsys, "scan", write_video(tmp_path / "a.mp4", footage), "-o", tmp_path / "out", "--piece-seconds", 4
    )
    assert "a.mp4: the camera is blind" in done.err
    assert "3.0–9.0 s" in done.err
    assert "blind for 6.0 s" in done.out
    [entry] = json.loads((tmp_path / "out" / "scan.json").read_text())["recordings"]
    assert entry["blind"] == [[3, 9]]


@pytest.mark.posix
def test_an_event_has_a_clip_a_utc_and_metres(tmp_path, capsys):
    footage = [(time, image[:63, :95]) for time, image in drive(10, [(5, 6, BOX)])]
    bag, out = write_ros1(tmp_path / "\udcff.bag", {"/front": footage}), tmp_path / "out"
    assert run(capsys, "scan", bag, "-o", out, "--camera", "height=1.5,fov=90").status == 0
    event = from_json((out / "events.jsonl").read_bytes())
    assert from_json((out / "scan.json").read_bytes())["events"] == 1
    late = np.datetime64(event["utc"].removesuffix("Z")) - np.datetime64(EPOCH_NS, "ns")
    assert late / np.timedelta64(1, "s") == pytest.approx(event["time"], abs=0.05)
    assert (event["distance"], event["in_corridor"]) == (pytest.approx(1.5 * 47.5 / 20.5, rel=0.05), True)
    with av.open(out / event["clip"]) as clip:
        assert (clip.streams[0].codec_context.name, clip.streams[0].format.name) == ("h264", "yuv420p")
        shown = [frame.time for frame in clip.decode() if frame.to_ndarray(format="rgb24")[46, 48, 1] < 45]
    assert [event["clip_start"] + time for time in (shown[0], shown[-1])] == pytest.approx([5, 5.9], abs=0.11)


def test_missing_frames_count_towards_the_gap(tmp_path, capsys):
    footage = [(time, image) for time, image in drive(7, [(0, 7, BOX)]) if not 2 <= time < 4.5]
    video = write_video(tmp_path / "a.mp4", footage)
    for gap, count in ((0.1, 2), (3, 1)):
        run(capsys, "scan", video, "-o", tmp_path / "out", "--max-gap", gap)
        assert len(read_lines(tmp_path / "out" / "events.jsonl")) == count


@pytest.mark.parametrize(("moves", "count"), [(True, 0), (False, 1)])
def test_what_is_fixed_in_a_moving_picture_is_no_event_but_what_blocks_a_standing_vehicle_is(
    tmp_path, capsys, moves, count
):
    random, footage = np.random.default_rng(0), []
    for index in range(60):
        if moves or not index:
            image = random.integers(20, 140, (9, 16, 1), np.uint8).repeat(20, 0).repeat(20, 1).repeat(3, 2)
            image[164:178, 150:170] = 255, 0, 255
        footage.append((index / 2, image))
    run(capsys, "scan", write_video(tmp_path / "a.mp4", footage), "-o", tmp_path / "out")
    assert len(read_lines(tmp_path / "out" / "events.jsonl")) == count


def test_a_piece_with_nothing_in_it_takes_little_room(tmp_path, capsys):
    noise = np.random.default_rng(0).integers(20, 140, (20, 64, 96, 3), np.uint8)
    video = write_video(tmp_path / "a.mp4", [(index / 2, image) for index, image in enumerate(noise)])
    run(capsys, "scan", video, "-o", tmp_path / "out")
    [piece] = (tmp_path / "out" / "state").glob("*/0.json")
    assert piece.stat().st_size < 20 * 300
