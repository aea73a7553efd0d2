"""What earlier releases wrote opens whole."""

import json
import os
import shutil

import pytest
from magenta import read_lines
from review.fleet import DOG, KindDetector, accepted, judge, record, scanned, thing

import oddroad
from oddroad.core.errors import UsageError
from oddroad.events import judging
from oddroad.events.folder import ScanFolder
from oddroad.events.judged import accepted_things
from oddroad.events.verdicts import Verdict
from oddroad.handover.publish import publish

SAID_IN_0_2 = {("accepted", "cow", "by the market"), ("accepted", "cargo", None), ("rejected", "cone", None)}


@pytest.fixture
def released(tmp_path, data, monkeypatch):
    copy = shutil.copytree(data / "released", tmp_path / "released", copy_function=shutil.copyfile)
    for folder in copy.glob("**/"):
        folder.chmod(0o755)
    monkeypatch.chdir(copy)
    return copy


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def said(scan):
    return {(event.verdict, event.label, event.note) for event in scan.events if event.verdict}


def test_the_scan_of_0_1_opens_whole(released):
    [line], scan = read_lines(released / "reviewed.jsonl"), ScanFolder.open(released / "found")
    [event], [kept] = scan.events, accepted_things(scan)
    assert line.items() <= json.loads(json.dumps(vars(event))).items()
    assert len([scan.file(name) for name in event.pictures if scan.file(name)]) == 3
    assert (kept.best.frame, kept.sighting(kept.best).box) == (23, event.box)
    migrated = contents(released)
    ScanFolder.open(released / "found")
    assert contents(released) == migrated
    judge(released / "found", line, label="box")
    assert accepted(released / "found") == [61]


@pytest.mark.slow
@pytest.mark.parametrize("change", ["nothing", "folder and rate", "name", "afresh", "model", "archived"])
def test_the_scan_of_0_1_keeps_its_accepted_event(released, change):
    [picture], logs = released.glob("found/accepted/frames/*"), released / "logs"
    content = picture.read_bytes()
    detector = KindDetector() if change in ("model", "archived") else oddroad.load("fast")
    if change == "folder and rate":
        logs = logs.rename(released / "moved")
    if change == "name":
        logs = (logs / "obstacle.mp4").rename(released / "renamed.mp4")
    if change == "archived":
        (logs / "obstacle.mp4").unlink()
        record(logs / "next.mp4", [thing(DOG, 1)])
    rate, listed = 1.5 if "rate" in change else 2.0, released / "reviewed.jsonl"
    events = scanned(logs, released / "found", detector, listed, change == "afresh", rate=rate)
    assert accepted(released / "found") == [61]
    assert picture.read_bytes() == content
    judged = [event for event in events if event["verdict"] == "accepted"]
    assert len(judged) == (change != "model")
    if change in ("nothing", "folder and rate", "afresh"):
        scan = ScanFolder.open(released / "found")
        [entry], [kept] = scan.summary["recordings"], accepted_things(scan)
        assert entry["recording"] == judged[0]["recording"] == kept.event.recording
        assert len(kept.frames) > 1


def test_what_0_2_carried_over_from_0_1_opens_whole(released):
    """There, such a recording's identity was null."""
    folder = released / "0.2" / "found"
    for path in (*folder.glob("*.json*"), *folder.glob("kept/*.json")):
        path.write_text(path.read_text().replace('"97964b9ffd541528"', "null"))
    shutil.rmtree(folder / ".oddroad")
    scan = ScanFolder.open(folder)
    assert said(scan) == SAID_IN_0_2
    assert all(kept.event.recording == scan.event_of(kept.thing).recording for kept in accepted_things(scan))
    assert [len(kept.frames) for kept in accepted_things(scan)] == [1, 3]


def test_the_scan_of_0_2_opens_whole_and_unchanged(released):
    folder, before = released / "0.2" / "found", contents(released)
    scan = ScanFolder.open(folder)
    assert contents(released) == before
    lines = read_lines(folder / "events.jsonl")
    later = {"kind": None, "drawn": None, "model_box": None, "added": False}
    assert json.loads(json.dumps(list(map(vars, scan.events)))) == [line | later for line in lines]
    assert said(scan) == SAID_IN_0_2
    assert [len(kept.frames) for kept in accepted_things(scan)] == [1, 3]
    assert publish(folder) == []
    assert accepted(folder) == [36, 130]


@pytest.mark.slow
def test_the_scan_of_0_2_keeps_its_verdicts_through_another_scan(released):
    folder = released / "0.2" / "found"
    scanned(released / "0.2" / "logs", folder, oddroad.load("fast"), rate=3.0)
    assert said(ScanFolder.open(folder)) == SAID_IN_0_2
    assert accepted(folder) == [36, 130]


@pytest.mark.slow
def test_a_copy_of_0_2_without_its_hidden_folder_works_and_spares_corrections(released):
    folder = released / "0.2" / "found"
    shutil.rmtree(folder / ".oddroad")
    mine = [next(folder.glob("accepted/tracks/labels/train/*")), folder / "accepted" / "frames" / "added.txt"]
    for path in mine:
        path.write_text("mine")
    assert publish(folder) == []
    scanned(record(released / "next.mp4", [thing(DOG, 1)]), folder)
    assert said(ScanFolder.open(folder)) == SAID_IN_0_2
    assert [path.read_text() for path in mine] == ["mine", "mine"]


@pytest.mark.parametrize("name", ["found", "0.2/found"])
def test_a_read_only_folder_opens_and_takes_no_verdict(released, monkeypatch, name):
    before, access = contents(released), os.access
    monkeypatch.setattr(os, "access", lambda path, mode: access(path, mode) and path != released / name)
    scan = ScanFolder.open(released / name)
    assert scan.events[0].verdict == "accepted" and scan.file(accepted_things(scan)[0].event.image)
    with pytest.raises(UsageError, match="read-only"):
        judging.record(scan, [Verdict(id=scan.events[0].id, verdict="rejected", by="page")])
    assert contents(released) == before
