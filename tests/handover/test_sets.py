"""Labelled sets from `oddroad handover`, read back by other readers."""

import json
import os
import shutil
import subprocess
from collections import defaultdict
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import av
import numpy as np
import pytest
import supervision
import yaml
from detecting.command import run
from magenta import MagentaDetector
from media.drives.clips import moving_drive, write_parts
from media.synthetic import drive, write_video
from PIL import Image
from pycocotools.coco import COCO
from review.fleet import CONE, DOG, SKIP, first, judge, record, scanned, thing

from oddroad.handover import sets

LABEL = '=1+1 "no": <é>'
INSTANCES = "annotations/instances_default.json"
READ_WITH_DATUMARO = """
import json, sys
import datumaro
found = []
for path, form in json.loads(sys.argv[1]):
    data = datumaro.Dataset.import_from(path, form)
    names = data.categories()[datumaro.AnnotationType.label]
    found.append([
        [item.id, names[one.label].name, [round(side) for side in one.get_bbox()], one.attributes.get("track_id")]
        for item in data for one in item.annotations if not one.attributes.get("outside")
    ])
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """In a.mp4 the dog is accepted, and the cone beside it is not reviewed. In b.mp4 the skip is accepted."""
    folder = tmp_path_factory.mktemp("sets")
    record(folder / "logs/a.mp4", [thing(DOG, 3, left=4), thing(CONE, 3, left=84)])
    record(folder / "logs/b.mp4", [thing(SKIP, 1)])
    events = scanned(folder / "logs", folder / "out")
    judge(folder / "out", first(events, DOG), verdict="accepted", label=LABEL)
    judge(folder / "out", first(events, SKIP), verdict="accepted")
    return folder / "out"


def hand_over(capsys, out, target, form, *options):
    done = run(capsys, "handover", out, "-o", target, "--format", form, *options)
    assert done.status == 0, done.err
    return done


def is_magenta(picture, x0, y0, x1, y1):
    return np.array(Image.open(picture))[y0:y1, x0:x1, 0].mean() > 200


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_coco_has_every_sighting_in_a_track_with_its_picture(out, tmp_path, capsys):
    before = contents(out)
    hand_over(capsys, out, tmp_path, "coco")
    coco = COCO(tmp_path / INSTANCES)
    assert [item["attributes"].get("track_id") for item in coco.anns.values()] == [1, None] * 3 + [2] * 3
    for item in coco.anns.values():
        x, y, width, height = item["bbox"]
        picture = tmp_path / "images/default" / coco.imgs[item["image_id"]]["file_name"]
        assert is_magenta(picture, x, y, x + width, y + height)
    assert {path.name for path in tmp_path.iterdir()} == {"annotations", "images", "labels.json"}
    assert contents(out) == before


def test_yolo_splits_by_recording_and_teaches_nothing_unreviewed(out, tmp_path, capsys):
    assert "in 3 frames" in hand_over(capsys, out, tmp_path, "yolo").err
    settings, seen = yaml.safe_load((tmp_path / "data.yaml").read_text()), set()
    assert settings == {"train": "images/train", "val": "images/val", "names": {0: LABEL, 1: "anomaly"}}
    for split in ("train", "val"):
        folders = (str(tmp_path / name) for name in (settings[split], f"labels/{split}", "data.yaml"))
        data = supervision.DetectionDataset.from_yolo(*folders)
        [own] = {(data.classes[found.class_id[0]], *found.xyxy.round().flat) for _, _, found in data}
        seen.add(own)
        assert len(data) == 3
        for path in data.image_paths:
            assert is_magenta(path, *map(int, own[1:])) and not is_magenta(path, 84, 44, 84 + CONE, 56)
    assert seen == {(LABEL, 4, 44, 4 + DOG, 56), ("anomaly", 30, 44, 30 + SKIP, 56)}


def test_yolo_of_one_event_has_a_val_to_start_with_and_says_that_it_flatters(out, tmp_path, capsys):
    assert "will flatter" in hand_over(capsys, out, tmp_path, "yolo", "--recording", "b.mp4").err
    assert [len(list(tmp_path.glob(f"images/{split}/*"))) for split in ("train", "val")] == [2, 1]


def test_yolo_of_one_drive_holds_out_whole_events_and_no_class_altogether(tmp_path, capsys):
    things = [thing(DOG, 0, left=4), thing(CONE, 4, left=4), thing(SKIP, 9)]
    for event in scanned(record(tmp_path / "a.mp4", things), tmp_path / "out"):
        judge(tmp_path / "out", event, verdict="accepted", label="deer" if event["start"] > 8 else "tyre")
    hand_over(capsys, tmp_path / "out", tmp_path / "set", "yolo")
    held_out = sorted(int(path.stem[-5:]) for path in tmp_path.glob("set/labels/val/*"))
    assert held_out in ([0, 500, 1000], [4000, 4500, 5000])


@pytest.mark.slow
def test_a_thing_across_a_cut_is_one_track_and_on_one_side_of_the_split(tmp_path, capsys):
    things = [(start, start + 1.2, (40, 40, 52, 52)) for start in (0, 3.4, 6.9)]
    write_parts(tmp_path / "logs", moving_drive(8.5, things), [40], "{}.mp4")
    events = scanned(tmp_path / "logs", out := tmp_path / "out", MagentaDetector())
    assert len({event["recording"] for event in events}) == 2
    for event in events:
        judge(out, event, verdict="accepted")
    assert "of one drive" in hand_over(capsys, out, tmp_path / "yolo", "yolo").err
    hand_over(capsys, out, tmp_path / "coco", "coco")
    coco = COCO(tmp_path / "coco" / INSTANCES)
    assert len(coco.anns) == sum(event["sightings"] for event in events)
    sources = defaultdict(set)
    for item in coco.anns.values():
        (x, y, width, height), image = item["bbox"], coco.imgs[item["image_id"]]
        assert is_magenta(tmp_path / "coco/images/default" / image["file_name"], x, y, x + width, y + height)
        sources[item["attributes"]["track_id"]].add(image["source"])
    assert sorted(map(len, sources.values())) == [1, 1, 2]
    for form, pattern, count in ("cvat", "videos/*.xml", 2), ("mcap", "*.mcap", 3):
        hand_over(capsys, out, tmp_path / form, form)
        assert len(list((tmp_path / form).glob(pattern))) == count


def test_what_a_filter_leaves_out_is_not_background(tmp_path, capsys):
    things = [thing(DOG, 1, left=4), thing(CONE, 1, left=84)]
    for event in scanned(record(tmp_path / "a.mp4", things), tmp_path / "out"):
        judge(tmp_path / "out", event, verdict="accepted")
    hand_over(capsys, tmp_path / "out", tmp_path / "set", "coco", "--limit", 1)
    coco = COCO(tmp_path / "set" / INSTANCES)
    marks = {(coco.cats[one["category_id"]]["name"], one["iscrowd"]) for one in coco.anns.values()}
    assert marks == {("anomaly", 0), ("not wanted", 1)}


def test_a_verdict_may_be_chosen(out, tmp_path, capsys):
    hand_over(capsys, out, tmp_path, "coco", "--verdict", "unreviewed")
    marks = [item for item in COCO(tmp_path / INSTANCES).anns.values() if not item["iscrowd"]]
    assert [(item["bbox"][2], item["attributes"]["reviewed"]) for item in marks] == [(CONE, False)] * 3


def test_cvat_has_each_label_that_its_tracks_use_and_the_frame_numbers_of_the_video(out, tmp_path, capsys):
    hand_over(capsys, out, tmp_path, "cvat")
    labels = json.loads((tmp_path / "labels.json").read_text())
    tracks = ElementTree.parse(tmp_path / "annotations.xml").findall("track")
    assert {label["name"] for label in labels} == {track.get("label") for track in tracks}
    assert all(label["attributes"] == [] for label in labels)
    assert max(int(box.get("frame")) for track in tracks for box in track) == 5
    [path] = tmp_path.glob("videos/a-*.xml")
    boxes = [(box.get("frame"), box.get("outside")) for box in ElementTree.parse(path).find("track")]
    assert boxes == [("30", "0"), ("35", "0"), ("40", "0"), ("41", "1")]


@pytest.mark.parametrize("rotation", [0, 90])
def test_cvat_boxes_lie_in_the_stored_picture_and_end_with_the_video(tmp_path, capsys, rotation):
    plain = write_video(tmp_path / "plain.mp4", drive(2.1, [thing(DOG, 1)]), "libx264rgb")
    with av.open(plain) as source, av.open(tmp_path / "wide.mp4", "w") as wide:
        stream = wide.add_stream("libx264rgb", 10, {"qp": "0"}, width=96, height=64, pix_fmt="rgb24")
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(rotation)
        for frame in (*source.decode(), None):
            wide.mux(stream.encode(frame))
    [event] = scanned(tmp_path / "wide.mp4", tmp_path / "out")
    judge(tmp_path / "out", event, verdict="accepted", label="long " * 20)
    hand_over(capsys, tmp_path / "out", tmp_path / "set", "cvat")
    track = ElementTree.parse(next(tmp_path.glob("set/videos/*.xml"))).find("track")
    assert [box.get("frame") for box in track] == ["10", "15", "20"]
    edges = [float(track[0].get(name)) for name in ("xtl", "ytl", "xbr", "ybr")]
    assert edges == pytest.approx([44, 50, 56, 66] if rotation else [30, 44, 46, 56], abs=0.5)
    [label] = json.loads((tmp_path / "set/labels.json").read_text())
    assert label["name"] == track.get("label") and len(label["name"]) <= 64


@pytest.mark.slow
@pytest.mark.skipif(
    "DATUMARO_PYTHON" not in os.environ, reason="needs a Python with Datumaro in DATUMARO_PYTHON"
)
def test_datumaro_reads_every_format(out, tmp_path, capsys):
    for form in ("coco", "cvat", "yolo"):
        hand_over(capsys, out, tmp_path / form, form)
    forms = [
        (tmp_path / "coco", "coco_instances"),
        (tmp_path / "cvat/annotations.xml", "cvat"),
        (tmp_path / "yolo", "yolo"),
        (next(tmp_path.glob("cvat/videos/a-*.xml")), "cvat"),
    ]
    command = [os.environ["DATUMARO_PYTHON"], "-I", "-c", READ_WITH_DATUMARO, json.dumps(forms, default=str)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    coco, cvat, yolo, video = json.loads(done.stdout)
    dog, skip = (LABEL, (4, 44, DOG, 12)), ("anomaly", (30, 44, SKIP, 12))
    cone = "not reviewed", (84, 44, CONE, 12)
    for rows, boxes in (
        (coco, {dog, cone, skip}),
        (cvat, {dog, cone, skip}),
        (yolo, {dog, skip}),
        (video, {dog, cone}),
    ):
        assert {(label, tuple(box)) for _, label, box, _ in rows} == boxes
        assert len({(image, label) for image, label, _, _ in rows}) == 3 * len(boxes)
    for rows in (coco, cvat, video):
        assert len({track for _, label, _, track in rows if label == LABEL} - {None}) == 1


def test_a_set_is_written_once(out, tmp_path, capsys):
    hand_over(capsys, out, tmp_path / "set", "yolo")
    (tmp_path / "set/data.yaml").write_text("corrected")
    before = contents(tmp_path)
    for target in ("set", "set/data.yaml"):
        done = run(capsys, "handover", out, "-o", tmp_path / target, "--format", "yolo")
        assert done.status == 2 and "name a new folder" in done.err
    assert contents(tmp_path) == before


def test_a_full_disk_or_an_empty_choice_leaves_nothing(out, tmp_path, capsys, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(sets, "write_coco", fail)
    for options, cause in ((), "No space"), (("--kind", "animal"), "no set was written"):
        done = run(capsys, "handover", out, "-o", tmp_path / "set", "--format", "coco", *options)
        assert done.status == 1 and cause in done.err
        assert not list(tmp_path.iterdir())


def test_logs_that_moved_along_with_the_scan_are_found(tmp_path, capsys, monkeypatch):
    record(tmp_path / "here/logs/a.mp4", [thing(DOG, 0)])
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path / "here")
        scanned(Path("logs"), Path("out"))
    out = (tmp_path / "here").rename(tmp_path / "there") / "out"
    assert hand_over(capsys, out, tmp_path / "set", "coco", "--verdict", "unreviewed").err == ""
    assert len(list(tmp_path.glob("set/**/*.jpg"))) == 3


def test_with_the_log_archived_a_set_has_the_best_frames_and_says_so(tmp_path, capsys):
    [event] = scanned(video := record(tmp_path / "a.mp4", [thing(DOG, 1)]), tmp_path / "out")
    judge(tmp_path / "out", event, verdict="accepted")
    video.unlink()
    out = shutil.move(tmp_path / "out", tmp_path / "moved")
    for form in ("coco", "yolo", "cvat"):
        assert (
            "a.mp4 is gone or has changed, so the set lacks 2 frames"
            in hand_over(capsys, out, tmp_path / form, form).err
        )
        [picture] = (tmp_path / form).rglob("*.jpg")
        assert is_magenta(picture, *event["box"])
    assert "no map will show 1 event" in hand_over(capsys, out, tmp_path / "map", "geojson").err
    assert json.loads((tmp_path / "map/events.geojson").read_text())["features"][0]["geometry"] is None
    done = run(capsys, "handover", out, "-o", tmp_path / "mcap", "--format", "mcap")
    assert done.status == 1 and "an excerpt needs it" in done.err and not (tmp_path / "mcap").exists()


@pytest.mark.slow
@pytest.mark.parametrize("release", ["", "0.2"])
def test_a_scan_of_an_earlier_release_is_handed_over(data, tmp_path, capsys, release):
    out = shutil.copytree(data / "released" / release / "found", tmp_path / "found")
    wanted = sum(not one["iscrowd"] for one in COCO(out / "accepted/coco.json").anns.values())
    hand_over(capsys, out, tmp_path / "set", "coco")
    assert (
        len(
            {one["attributes"].get("event") for one in COCO(tmp_path / "set" / INSTANCES).anns.values()}
            - {None}
        )
        == wanted
    )
