"""Verdicts follow the footage that is unchanged, when a recording's identity is not."""

import json
import shutil

import pytest
import zstandard
from media.synthetic import drive, jpeg_entry, write_messages, write_sequence
from review.fleet import CONE, DOG, SKIP, accepted, first, judge, kind_of, record, scanned, thing

from oddroad.events.folder import ScanFolder
from oddroad.events.judged import accepted_things
from oddroad.media.recording import frames_at

pytestmark = pytest.mark.slow


def add_part(bag, number, things):
    """Four seconds each."""
    entries = [jpeg_entry(image, 4 * number + time) for time, image in drive(4, things, fps=4)]
    written = write_messages(bag.with_name("part.mcap"), entries)
    bag.mkdir(exist_ok=True)
    (written / "metadata.yaml").replace(bag / "metadata.yaml")
    part = next(written.glob("*.mcap")).rename(bag / f"drive_{number}.mcap")
    (bag / "metadata.yaml").write_text("rosbag2_bagfile_information: {}")
    shutil.rmtree(written)
    return part


@pytest.mark.parametrize("change", ["a later part", "an earlier part", "unpacked", "moved", "afresh"])
def test_verdicts_follow_a_bags_unchanged_parts(tmp_path, change):
    bag, out = tmp_path / "bag", tmp_path / "out"
    add_part(bag, 1, [thing(DOG, 1, left=4), thing(SKIP, 1, left=60)])
    if change == "unpacked":
        part = add_part(bag, 0, [thing(CONE, 1, left=4)])
        part.with_suffix(".mcap.zstd").write_bytes(zstandard.compress(part.read_bytes()))
        part.unlink()
    events = scanned(bag, out)
    judge(out, first(events, DOG), verdict="accepted", label="dog")
    judge(out, first(events, SKIP), verdict="rejected")
    add_part(bag, 2 if change == "a later part" else 0, [thing(CONE, 1, left=4)])
    if change == "moved":
        bag = bag.rename(tmp_path / "elsewhere")
    events = scanned(bag, out, overwrite=change == "afresh")
    assert sorted((kind_of(event), event["verdict"], event["label"], event["new"]) for event in events) == [
        (CONE, None, None, True),
        (DOG, "accepted", "dog", False),
        (SKIP, "rejected", None, False),
    ]
    judge(out, first(events, DOG), verdict="accepted")
    assert accepted(out) == [DOG]
    scan = ScanFolder.open(out)
    assert (len(scan.summary["recordings"]), scan.summary["problems"]) == (1, [])
    [kept] = accepted_things(scan)
    read = frames_at(scan.recording_of(kept.event), [frame.time for frame in kept.frames])
    assert [frame.log_ns for _, frame in read] == [frame.log_ns for frame in kept.frames]


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_verdict_on_an_event_with_no_saved_frame_follows_too(tmp_path, is_forgotten):
    """It ranks beyond the top; or its pictures went when the folder began afresh."""
    bag, other, out = tmp_path / "logs" / "bag", tmp_path / "logs" / "other.mp4", tmp_path / "out"
    record(other, [thing(SKIP, 1)])
    add_part(bag, 1, [thing(CONE, 1)])
    cone = first(scanned(bag.parent, out, top=1), CONE)
    assert cone["image"] is None
    judge(out, cone, verdict="rejected", note="mine")
    if is_forgotten:
        scanned(other, out, overwrite=True)
    add_part(bag, 0, [thing(DOG, 1)])
    events = scanned(bag, out, top=1)
    assert sorted((kind_of(event), event["note"]) for event in events) == [
        (CONE, "mine"),
        (DOG, None),
        (SKIP, None),
    ]


def test_the_events_of_a_part_that_is_gone_are_set_aside(tmp_path):
    bag, out = tmp_path / "bag", tmp_path / "out"
    gone, _ = add_part(bag, 0, [thing(CONE, 1)]), add_part(bag, 1, [thing(DOG, 2)])
    judge(out, first(scanned(bag, out), DOG), verdict="accepted")
    gone.unlink()
    assert [(kind_of(event), event["verdict"]) for event in scanned(bag, out)] == [(DOG, "accepted")]
    assert kind_of(json.loads((out / "replaced.jsonl").read_text())) == CONE


@pytest.mark.parametrize("top", [1, 2])
def test_another_thing_on_the_same_clock_takes_no_verdict(tmp_path, top):
    bag, out = tmp_path / "logs" / "bag", tmp_path / "out"
    record(tmp_path / "logs" / "other.mp4", [thing(32, 1)])
    add_part(bag, 0, [thing(SKIP, 1)])
    judge(out, first(scanned(bag.parent, out, top=top), SKIP), verdict="rejected")
    add_part(bag, 0, [thing(DOG, 1)])
    for _ in range(2):
        assert [event["verdict"] for event in scanned(bag, out)] == [None, None]


def test_verdicts_follow_a_sequence_that_grows(tmp_path):
    footage, out = drive(6, [thing(DOG, 1, left=4), thing(CONE, 4, left=80)], fps=2), tmp_path / "out"
    frames = write_sequence(tmp_path / "frames", footage)
    later = {path: path.read_bytes() for path in frames.iterdir() if int(path.stem[5:]) > 6}
    for path in later:
        path.unlink()
    judge(out, scanned(frames, out, sequence_fps=2)[0], verdict="rejected")
    for path, content in later.items():
        path.write_bytes(content)
    events = scanned(frames, out, sequence_fps=2)
    assert {kind_of(event): event["verdict"] for event in events} == {DOG: "rejected", CONE: None}
