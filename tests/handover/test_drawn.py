"""Drawn boxes and added things reach every list and every format."""

import csv
import json
import shutil
from fractions import Fraction
from xml.etree import ElementTree

import av
import pytest
from detecting.command import run
from magenta import read_lines
from media.synthetic import drive, scene, write_ros2, write_video
from PIL import Image
from pycocotools.coco import COCO
from review.fleet import CONE, DOG, SKIP, KindDetector, add, drawn, first, judge, listing, scanned, thing
from rosbags.highlevel import AnyReader

from oddroad import Finder
from oddroad.events.folder import ScanFolder
from oddroad.events.judged import judged_things

THINGS = [thing(DOG, 0.4, left=4), thing(CONE, 0.4, left=40), thing(SKIP, 0.4, left=68)]
# The dog's box is three times as high as the model's, so that the two hardly overlap.
MODELS, CORRECTED, ADDED, OPEN = [4, 52, 20, 56], [4, 44, 20, 56], [40, 44, 48, 56], [68, 52, 92, 56]


def scan_into(out, logs, **options):
    return scanned(logs, out, KindDetector(trim=8, misses=(CONE,)), **options)


def review(out, logs):
    dog = first(scan_into(out, logs), DOG)
    judge(out, dog, verdict="accepted", label="dog", drawn=drawn(dog, CORRECTED))
    add(out, dog, ADDED, label="cone")
    return out


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    write_ros2(folder / "bag", {"/camera": drive(3, THINGS)})
    return review(folder / "out", folder / "bag")


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original, tmp_path / "out")


def hand_over(capsys, out, form, *options):
    done = run(capsys, "handover", out, "-o", out.parent / form, "--format", form, *options)
    assert done.status == 0, done.err
    return out.parent / form


def first_frame(path):
    """Each annotation's label and box, and whether it is a crowd."""
    coco = COCO(path)
    found = []
    for one in coco.imgToAnns[1]:
        x, y, width, height = one["bbox"]
        found.append((coco.cats[one["category_id"]]["name"], [x, y, x + width, y + height], one["iscrowd"]))
    return found


FIRST_FRAME = [("dog", CORRECTED, 0), ("cone", ADDED, 0), ("not reviewed", OPEN, 1)]


def test_they_are_listed_like_other_accepted_events(out, capsys):
    lines = [line for line in read_lines(out / "events.jsonl") if line["verdict"]]
    expected = [(CORRECTED, MODELS, False), (ADDED, None, True)]
    assert [(line["box"], line["model_box"], line["added"]) for line in lines] == expected
    assert lines[1]["rank"] == 3 and (out / lines[1]["image"]).is_file()
    found = map(json.loads, run(capsys, "find", out, "--verdict", "accepted", "--json").out.splitlines())
    assert [(line["box"], line["model_box"], line["added"]) for line in found] == expected
    assert all("kept/drawn/" in event.crop for event in Finder(out).find(verdicts=["accepted"]))
    with (out / "accepted/events.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [[int(row[edge]) for edge in ("x0", "y0", "x1", "y1")] for row in rows] == [CORRECTED, ADDED]
    assert first_frame(out / "accepted/coco.json") == FIRST_FRAME
    assert [list(event.box) for event in ScanFolder.open(out).events if event.drawn] == [MODELS]


@pytest.mark.parametrize("rate", [None, 3.0])
def test_every_format_has_them(original, out, capsys, rate):
    if rate:
        scan_into(out, original.parent / "bag", rate=rate)
    assert first_frame(hand_over(capsys, out, "coco") / "annotations/instances_default.json") == FIRST_FRAME
    labels = min(hand_over(capsys, out, "yolo").glob("labels/*/*"), key=lambda path: path.name)
    rows = [list(map(float, line.split()[1:])) for line in labels.read_text().splitlines()]
    assert [[round(96 * (x - w / 2)), round(64 * (y - h / 2))] for x, y, w, h in rows] == [[4, 44], [40, 44]]
    tracks = ElementTree.parse(hand_over(capsys, out, "cvat") / "annotations.xml").findall("track")
    assert [edges_of(track[0]) for track in tracks] == [CORRECTED, ADDED, OPEN]
    features = json.loads((hand_over(capsys, out, "geojson") / "events.geojson").read_text())["features"]
    assert [one["properties"]["box"] for one in features] == [CORRECTED, ADDED]
    for label, box in (("dog", CORRECTED), ("cone", ADDED)):
        folder = out.parent / "mcap" if label == "cone" else hand_over(capsys, out, "mcap")
        with AnyReader(list(folder.glob(f"*-{label}-*.mcap"))) as reader:
            boxes = (item for item in reader.messages() if item[0].topic.endswith("oddroad"))
            connection, _, data = next(boxes)
            corners = reader.deserialize(data, connection.msgtype).points[0].points
        assert [corners[0].x, corners[0].y, corners[2].x, corners[2].y] == box


def edges_of(box):
    return [float(box.get(name)) for name in ("xtl", "ytl", "xbr", "ybr")]


def test_a_dismissed_thing_is_ignored_where_it_was_drawn_and_never_background(out, capsys):
    skip = first(read_lines(out / "events.jsonl"), SKIP)
    judge(out, skip, verdict="dismissed", drawn=drawn(skip, [68, 44, 92, 56]))
    judge(out, {"id": "added1"}, verdict="dismissed")
    ignored = [("not wanted", [68, 44, 92, 56], 1), ("not wanted", ADDED, 1)]
    assert first_frame(out / "accepted/coco.json") == [("dog", CORRECTED, 0), *ignored]
    judge(out, {"id": "added1"}, verdict="rejected")
    judge(out, first(read_lines(out / "events.jsonl"), DOG), drawn=None)
    assert first_frame(out / "accepted/coco.json") == [("dog", MODELS, 0), ignored[0]]
    assert len(read_lines(out / "events.jsonl")) == 2


def test_a_model_that_finds_an_added_thing_does_not_list_it_twice(original, out):
    events = scanned(original.parent / "bag", out)
    assert [(event["label"], event["added"]) for event in events if event["verdict"]] == [
        ("dog", False),
        ("cone", False),
    ]
    assert first_frame(out / "accepted/coco.json")[:2] == FIRST_FRAME[:2]


def test_another_folders_log_brings_them_and_a_box_outside_its_frame_is_refused(original, tmp_path, capsys):
    bag = original.parent / "bag"
    events = scan_into(tmp_path / "out", bag, rate=3.0, reviewed=original / "verdicts.jsonl")
    assert first_frame(tmp_path / "out/accepted/coco.json")[:2] == FIRST_FRAME[:2]
    listed = listing(tmp_path / "list", (events[0] | {"drawn": drawn(events[0], [90, 0, 97, 9])}, "accepted"))
    done = run(capsys, "scan", bag, "-o", tmp_path / "out", "--reviewed", listed, "--model", "fast")
    assert done.status == 2 and "line 1: drawn" in done.err and "not within its frame" in done.err


def test_photos_keep_them_once_they_are_gone(tmp_path, capsys):
    (photos := tmp_path / "photos").mkdir()
    Image.fromarray(scene()).save(photos / "a.png")
    Image.fromarray(scene(*(box for _, _, box in THINGS))).save(photos / "b.png")
    out = review(tmp_path / "out", photos)
    Image.fromarray(scene(level=80)).save(photos / "0.png")
    scan_into(out, photos, overwrite=True)
    shutil.rmtree(photos)
    assert first_frame(hand_over(capsys, out, "coco") / "annotations/instances_default.json") == FIRST_FRAME


def test_with_pixels_that_are_not_square_a_box_holds_in_the_picture_and_in_the_video(tmp_path, capsys):
    plain = write_video(tmp_path / "plain.mp4", drive(3, THINGS[:2]), "libx264rgb")
    with av.open(plain) as source, av.open(tmp_path / "wide.mp4", "w") as wide:
        stream = wide.add_stream("libx264rgb", 10, {"qp": "0"}, width=96, height=64, pix_fmt="rgb24")
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        for frame in (*source.decode(), None):
            wide.mux(stream.encode(frame))
    [dog] = scanned(tmp_path / "wide.mp4", out := tmp_path / "out", KindDetector(misses=(2 * CONE,)))
    add(out, dog, box := (80, 44, 96, 56))
    [added] = judged_things(scan := ScanFolder.open(out))
    assert added.box == box and added.read_picture(scan)[added.mask()][:, 1].mean() < 30
    [path] = hand_over(capsys, out, "cvat").glob("videos/*.xml")
    assert edges_of(ElementTree.parse(path).find("track")[0]) == ADDED
