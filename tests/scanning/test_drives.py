"""A drive gives the same events in however many files it lies."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from magenta import MagentaDetector, read_lines
from media.drives.clips import FPS, moving_drive, write_parts
from media.synthetic import write_sequence, write_tracks

from oddroad.cli.scan import scan_and_publish
from oddroad.detector import DetectorOptions
from oddroad.events.folder import ScanFolder
from oddroad.events.judged import accepted_things
from oddroad.media.inputs import find_inputs, open_recordings
from oddroad.media.recording import frames_at
from oddroad.scanning.runner import LocalRunner
from oddroad.scanning.settings import ScanSettings

BOX, OTHER_BOX = (40, 40, 52, 52), (8, 44, 18, 54)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ODDROAD_CACHE", str(tmp_path / ".cache"))


def scan(path, out, reviewed=None, **settings):
    """The events in the order of their drive, with times on its clock, and the frames that the model saw."""
    detector = MagentaDetector()
    settings = ScanSettings(**{"clips": None, "piece_seconds": 2, **settings})
    scan_and_publish([path], out, LocalRunner(lambda: detector), settings, reviewed=reviewed)
    summary = json.loads((out / "scan.json").read_text())
    assert summary["problems"] == []
    starts = {entry["source"]: entry["drive_start"] for entry in summary["recordings"]}
    events = [
        event | {"span": [round(starts[event["source"]] + event[end], 2) for end in ("start", "end")]}
        for event in read_lines(out / "events.jsonl")
    ]
    return sorted(events, key=lambda event: (event["span"], event["box"])), detector.calls


def judged(path, event, verdict):
    path.write_text(json.dumps(event | {"verdict": verdict, "note": "mine"}))
    return path


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 16))]
)
def test_a_drive_cut_at_any_points_gives_the_uncut_drives_events(tmp_path, seed):
    random = np.random.default_rng(seed)
    name, overlap = [("{}.mp4", 0), ("a_{}.bag", 0), ("{}.mkv", 8), ("a_{}.db3", 0)][seed % 4]
    cuts = sorted(random.choice(np.arange(9, 89), random.integers(1, 6), replace=False).tolist())
    # One thing is at a cut, and the others are anywhere.
    starts = [cuts[0] / FPS - random.uniform(0, 0.8), random.uniform(0, 3), random.uniform(6, 8)]
    things = [
        (start, start + random.uniform(0.8, 1.6), box)
        for start, box in zip(starts, (BOX, OTHER_BOX, OTHER_BOX), strict=True)
    ]
    frames, rate = moving_drive(9, things, seed), random.choice([2, 2.5, 3])
    write_parts(tmp_path / "whole", frames, [], name)
    write_parts(tmp_path / "cut", frames, cuts, name, overlap)
    (whole, _), (cut, _) = (
        scan(tmp_path / one, tmp_path / f"{one}-out", rate=rate) for one in ("whole", "cut")
    )
    assert whole and [(one["span"], one["sightings"]) for one in cut] == [
        (one["span"], one["sightings"]) for one in whole
    ]
    for event in cut:
        [recording] = open_recordings(find_inputs([Path(event["source"])]).inputs).recordings
        [(_, frame)] = frames_at(recording, [event["time"]])
        x0, y0, x1, y1 = event["box"]
        assert frame.image[(y0 + y1) // 2, (x0 + x1) // 2, 1] < 20 and event["crop"]


def test_things_on_both_sides_of_unrelated_clips_make_no_event(tmp_path):
    (tmp_path / "in").mkdir()
    write_tracks(tmp_path / "in/1.mp4", moving_drive(2, [(1.4, 2, BOX)]))
    write_tracks(tmp_path / "in/2.mp4", moving_drive(2, [(0, 0.4, BOX)], seed=1))
    assert scan(tmp_path / "in", tmp_path / "out")[0] == []


@pytest.mark.parametrize("verdict", ["accepted", "rejected"])
@pytest.mark.parametrize(("late", "names_folder"), [(1, True), (1, False), (0, True)])
def test_another_clip_of_the_drive_loses_no_work_and_no_verdict(tmp_path, late, names_folder, verdict):
    frames, out = moving_drive(7, [(2, 5, BOX)]), tmp_path / "out"
    for frame in frames[:33] if late else frames[33:]:  # so that the best frame moves to the new clip
        frame[frame[..., 0] == 255] = 220, 0, 220
    paths = write_parts(tmp_path / "in", frames, [33])
    paths[late].rename(tmp_path / "later")
    [before], _ = scan(tmp_path / "in", out)
    scan(tmp_path / "in", out, judged(tmp_path / "list", before, verdict))
    (tmp_path / "later").rename(paths[late])
    [after], calls = scan(tmp_path / "in" if names_folder else paths[late], out)
    assert (after["source"], after["verdict"], after["note"]) == (str(paths[late]), verdict, "mine")
    assert after["sightings"] > before["sightings"] and calls == (8 if late else 7) and not after["new"]


@pytest.mark.parametrize("verdict", ["accepted", "rejected"])
@pytest.mark.parametrize(("overlap", "seen"), [(20, (2.3, 3.6)), (0, (4.3, 5))], ids=["repeated", "off beat"])
def test_a_verdict_at_a_clips_start_outlasts_the_clip_before(tmp_path, overlap, seen, verdict):
    first, _ = write_parts(tmp_path / "in", moving_drive(7, [(*seen, BOX)]), [43], overlap=overlap)
    first.rename(tmp_path / "later")
    [before], _ = scan(tmp_path / "in", out := tmp_path / "out")
    scan(tmp_path / "in", out, judged(tmp_path / "list", before, verdict))
    (tmp_path / "later").rename(first)
    [after], _ = scan(tmp_path / "in", out)
    assert (after["verdict"], after["note"], bool(after["rank"]), after["new"]) == (
        verdict,
        "mine",
        True,
        False,
    )
    for kept in accepted_things(ScanFolder.open(out)):
        assert (kept.event.source, kept.event.time) == (before["source"], before["time"])


@pytest.mark.parametrize("gone", [0, 1])
def test_an_event_at_a_cut_stays_when_either_clip_is_archived(tmp_path, gone):
    paths = write_parts(tmp_path / "in", moving_drive(4, [(1.4, 2.1, BOX)]), [20])
    [before], _ = scan(tmp_path / "in", out := tmp_path / "out")
    paths[gone].unlink()
    for _ in range(2):
        [after], _ = scan(tmp_path / "in", out)
        assert (after["id"], after["crop"]) == (before["id"], before["crop"])
        assert len(list(ScanFolder.open(out).frames({after["id"]}))) == 2


def test_a_bag_that_gains_a_part_keeps_its_work(tmp_path):
    paths = write_parts(tmp_path / "bag", moving_drive(6, [(1, 2, BOX)]), [40], "a_{}.db3")
    (tmp_path / "bag/metadata.yaml").touch()
    paths[1].rename(tmp_path / "later")
    assert scan(tmp_path / "bag", tmp_path / "out")[1] == 8
    (tmp_path / "later").rename(paths[1])
    [_], calls = scan(tmp_path / "bag", tmp_path / "out")
    assert calls == 4


def test_a_folder_that_gains_photos_keeps_its_work(tmp_path):
    folder = write_sequence(tmp_path / "photos", enumerate(moving_drive(0.8)))
    assert scan(folder, tmp_path / "out")[1] == 8
    shutil.copy(folder / "frame0.png", folder / "frame8.png")
    assert scan(folder, tmp_path / "out")[1] == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["split-clips", "split-bag-without-metadata"])
def test_real_files_give_one_event(tmp_path, monkeypatch, data, name):
    monkeypatch.undo()  # the usual cache has the compiled model
    scan_and_publish([data / "awkward" / name], tmp_path, LocalRunner.of(DetectorOptions("fast")))
    assert [event["on_path"] for event in read_lines(tmp_path / "events.jsonl")] == [True]
