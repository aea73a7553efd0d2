"""Scans into a folder that already holds something."""

import json
import shutil

import numpy as np
import pytest
from detecting.command import run
from magenta import MagentaDetector, read_lines
from media.synthetic import drive, scene, write_video
from PIL import Image
from pycocotools.coco import COCO

from oddroad.cli.scan import scan_and_publish as scan
from oddroad.core.errors import UsageError
from oddroad.media.video.opening import open_video
from oddroad.scanning.runner import LocalRunner

BOX, OTHER_BOX = (40, 40, 56, 52), (8, 44, 20, 56)


def clip(path, box=BOX):
    path.parent.mkdir(exist_ok=True)
    return write_video(path, drive(4, [(1, 3, box)]))


def events_of(paths, out, detector=None, **options):
    scan(paths, out, LocalRunner(lambda: detector or MagentaDetector()), **options)
    return read_lines(out / "events.jsonl")


def accept(event, path):
    path.write_text(json.dumps(event | {"verdict": "accepted"}))
    return path


def has_pictures(out, event):
    return all((out / event[name]).is_file() for name in ("image", "crop", "overlay"))


@pytest.mark.parametrize("name", ["coco.json", "report.html", "events.jsonl", "cards"])
def test_a_users_file_in_the_way_is_refused_before_the_model_loads(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match="is in the way"):
        scan([clip(tmp_path / "a.mp4")], tmp_path, LocalRunner(None), overwrite=True)


def test_a_users_pictures_in_the_output_are_read_and_kept(tmp_path):
    mine = tmp_path / "frames" / "front-1718000000123456.jpg"
    mine.parent.mkdir()
    Image.fromarray(scene(OTHER_BOX)).save(mine)
    clip(tmp_path / "a.mp4")
    for overwrite in (False, False, True):
        assert len(events_of([tmp_path], tmp_path, overwrite=overwrite)) == 2
    assert mine.is_file()


def test_events_outlast_their_logs_and_overwriting_keeps_verdicts(tmp_path, capsys):
    out = tmp_path / "out"
    [first] = events_of([clip(tmp_path / "week1" / "a.mp4")], out)
    events_of([tmp_path / "week1"], out, reviewed=accept(first, tmp_path / "list"))
    shutil.rmtree(tmp_path / "week1")
    events = events_of([clip(tmp_path / "week2" / "a.mp4", OTHER_BOX)], out)
    assert {(event["id"] == first["id"], event["verdict"], event["new"]) for event in events} == {
        (True, "accepted", False),
        (False, None, True),
    }
    assert all(has_pictures(out, event) and (out / event["clip"]).is_file() for event in events)
    assert (
        len(COCO(out / "coco.json").anns)
        == len(json.loads((out / "scan.json").read_text())["recordings"])
        == 2
    )
    afresh = run(capsys, "scan", tmp_path / "week2", "-o", out, "--overwrite")
    assert "verdicts and accepted events are kept" in afresh.err
    assert len(read_lines(out / "events.jsonl")) == len(list((out / "frames").iterdir())) == 1
    assert (
        len(COCO(out / "accepted" / "coco.json").anns)
        == len(list((out / "accepted" / "frames").iterdir()))
        == 1
    )


def test_another_path_or_a_copy_gives_the_same_event_once_and_costs_nothing(tmp_path, monkeypatch):
    [first] = events_of([clip(tmp_path / "logs" / "a.mp4")], tmp_path / "out")
    monkeypatch.chdir((tmp_path / "logs").rename(tmp_path / "archive"))
    shutil.copy("a.mp4", "b.mp4")
    detector = MagentaDetector()
    [again] = events_of([type(tmp_path)(".")], tmp_path / "out", detector)
    assert (again["id"], again["source"], detector.calls) == (first["id"], "a.mp4", 0)
    [entry] = json.loads((tmp_path / "out" / "scan.json").read_text())["recordings"]
    assert entry["copies"] == ["b.mp4"]


def test_events_of_a_file_that_was_replaced_are_set_aside(tmp_path):
    out = tmp_path / "out"
    [old] = events_of([clip(tmp_path / "a.mp4")], out)
    [new] = events_of([clip(tmp_path / "a.mp4", OTHER_BOX)], out)
    assert new["box"] == pytest.approx(OTHER_BOX, abs=1)
    assert read_lines(out / "replaced.jsonl") == [old]
    assert has_pictures(out, old)


def test_photos_are_separate_events_that_outlast_changes_to_their_folder(tmp_path):
    def add(*numbers):
        for number in numbers:
            Image.fromarray(scene(BOX, level=60 + number)).save(photos / f"{number}.png")

    photos, out = tmp_path / "photos", tmp_path / "out"
    photos.mkdir()
    add(1, 2, 3)
    before = {event["photo"]: event["id"] for event in events_of([photos], out)}
    (photos / "2.png").unlink()
    add(0)
    shutil.copy(photos / "3.png", photos / "4.png")
    for _ in range(2):
        events = events_of([photos], out)
        assert sorted(event["photo"] for event in events) == ["0.png", "1.png", "2.png", "3.png"]
        assert before.items() <= {event["photo"]: event["id"] for event in events}.items()
    for event in events:
        assert (event["start"], event["time"], event["clip"]) == (None, None, None)
        assert np.array(Image.open(out / event["image"]))[0, 0, 0] == 60 + int(event["photo"][0])


def test_a_problem_stays_until_its_file_is_read(tmp_path, capsys):
    def scan_week(number):
        done = run(capsys, "scan", tmp_path / f"week{number}", "-o", tmp_path / "out", "--clips", 0)
        return done, json.loads((tmp_path / "out" / "scan.json").read_text())["problems"]

    clip(tmp_path / "week1" / "a.mp4")
    clip(tmp_path / "week2" / "a.mp4", OTHER_BOX)
    (tmp_path / "week1" / "broken.mp4").write_text("no video")
    (tmp_path / "week1" / "raw.dng").write_text("no picture")
    first, problems = scan_week(1)
    assert (first.status, len(problems)) == (1, 2) and "new" not in first.out.split("Open")[0]
    for _ in range(2):
        second, still = scan_week(2)
        assert (second.status, still) == (0, problems)
        assert "from an earlier scan" in second.err and "2 events, 1 new, " in second.out
    assert "broken.mp4" in (tmp_path / "out" / "report.html").read_text("utf-8")
    (tmp_path / "week1" / "broken.mp4").unlink()
    clip(tmp_path / "week1" / "broken.mkv", (60, 40, 80, 52))
    Image.fromarray(scene()).save(tmp_path / "week1" / "raw.png")
    last, problems = scan_week(1)
    assert (last.status, problems) == (0, [])
    assert "in 3 recordings and 1 photo" in last.out


def test_a_copy_without_its_hidden_folder_works_and_spares_corrections(tmp_path):
    out, copy, logs = tmp_path / "out", tmp_path / "copy", [clip(tmp_path / "a.mp4")]
    [event] = events_of(logs, out)
    events_of(logs, out, reviewed=accept(event, tmp_path / "list"))
    shutil.copytree(out, copy, ignore=shutil.ignore_patterns(".*"), copy_function=shutil.copyfile)
    mine = [copy / "accepted" / "coco.json", copy / "accepted" / "frames" / "added.jpg"]
    for path in mine:
        path.write_text("mine")
    detector = MagentaDetector()
    [again] = events_of(logs, copy, detector)
    assert (again["id"], again["verdict"], detector.calls) == (event["id"], "accepted", 0)
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_a_copy_that_was_used_may_be_copied_over_again(tmp_path):
    out, copy, logs = tmp_path / "out", tmp_path / "copy", []
    for name, box in (("a.mp4", BOX), ("b.mp4", OTHER_BOX)):
        logs.append(clip(tmp_path / name, box))
        ids = {event["id"] for event in events_of(logs, out)}
        hidden = shutil.ignore_patterns(".*")
        shutil.copytree(out, copy, ignore=hidden, copy_function=shutil.copyfile, dirs_exist_ok=True)
        detector = MagentaDetector()
        assert {event["id"] for event in events_of(logs, copy, detector)} == ids
        assert detector.calls == 0
    (copy / "report.html").write_text("mine")
    with pytest.raises(UsageError, match="in the way"):
        events_of(logs, copy)


def test_one_further_read_gives_pictures_clips_and_embeddings(tmp_path, monkeypatch):
    video, reads = write_video(tmp_path / "a.mp4", drive(6, [(1, 3, BOX), (2, 5, OTHER_BOX)])), []
    kind = type(open_video(video))
    lazy_frames = kind.lazy_frames
    monkeypatch.setattr(kind, "lazy_frames", lambda *args: reads.append(args) or lazy_frames(*args))
    events = events_of([video], tmp_path / "out")
    assert all(has_pictures(tmp_path / "out", event) and event["clip"] and event["group"] for event in events)
    assert (len(events), len(reads)) == (2, 2)
