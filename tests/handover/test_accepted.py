"""What is handed over, read back by other readers."""

import base64
import csv
import io
import json
import os
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from mcap.reader import make_reader
from media.synthetic import drive, log_ns, write_foxglove, write_ros1, write_ros2
from PIL import Image
from pycocotools.coco import COCO
from review.fleet import CONE, DOG, SKIP, accepted, first, judge, record, scanned, thing

from oddroad.handover.publish import publish

LABEL = '=1+1 "no": <é>'
THINGS = [thing(DOG, 3, left=4), thing(CONE, 3, left=84), thing(SKIP, 8)]
TRACKS = "tracks/annotations/instances_train.json"
READ_WITH_DATUMARO = """
import json, sys
import datumaro
found = {}
for path, form in json.loads(sys.argv[1]):
    data = datumaro.Dataset.import_from(path, form)
    names = data.categories()[datumaro.AnnotationType.label]
    found[path] = [
        [item.id, names[one.label].name, [round(side) for side in one.get_bbox()], one.attributes.get("track_id")]
        for item in data if item.subset != "val"
        for one in item.annotations if not one.attributes.get("outside")
    ]
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """The dog and the skip are accepted. The cone, beside the dog, has not been reviewed."""
    folder = tmp_path_factory.mktemp("accepted")
    events = scanned(record(folder / "-a.mp4", THINGS), folder / "out")
    judge(folder / "out", first(events, DOG), verdict="accepted", label=LABEL, note="@x,\n2")
    judge(folder / "out", first(events, SKIP), verdict="accepted")
    return folder / "out" / "accepted"


def marks(path):
    coco = COCO(path)
    return [
        (coco.cats[item["category_id"]]["name"], item["bbox"][2], item["iscrowd"])
        for item in coco.anns.values()
    ]


def test_labels_are_categories_and_the_rest_is_marked_as_not_reviewed(out):
    assert marks(out / "coco.json") == [(LABEL, DOG, 0), ("not reviewed", CONE, 1), ("anomaly", SKIP, 0)]


def test_a_rejected_neighbour_is_background_and_an_edited_file_is_spared(tmp_path):
    events, said = scanned(video := record(tmp_path / "a.mp4", THINGS), out := tmp_path / "out"), []
    judge(out, first(events, DOG), verdict="accepted")
    (out / "accepted" / "events.csv").write_text("mine")
    (out / "accepted" / "tracks" / "notes.txt").write_text("mine")
    judge(out, first(events, CONE), verdict="rejected")
    assert marks(out / "accepted" / "coco.json") == [("anomaly", DOG, 0)]
    scanned(video, out, notify=said.append)
    assert "events.csv is in the way" in publish(out)[0]
    assert [path.read_text() for path in out.glob("accepted/**/[en]*s.[ct]*")] == ["mine", "mine"]


def test_an_event_beyond_the_top_gets_its_picture_from_the_recording(tmp_path):
    events = scanned(record(tmp_path / "a.mp4", THINGS), tmp_path / "out", top=1)
    assert first(events, CONE)["image"] is None
    judge(tmp_path / "out", first(events, CONE), verdict="accepted")
    assert accepted(tmp_path / "out") == [CONE]


def test_every_sighting_is_in_a_track_with_its_picture(out):
    coco = COCO(out / TRACKS)
    assert [item["attributes"].get("track_id") for item in coco.anns.values()] == [1, None] * 3 + [2] * 3
    for item in coco.anns.values():
        picture = np.array(Image.open(out / "tracks/images/train" / coco.imgs[item["image_id"]]["file_name"]))
        x, y, width, height = item["bbox"]
        assert picture[y : y + height, x : x + width, 0].mean() > 200


def test_tracks_for_the_video_have_its_frame_numbers_and_end(out):
    [path] = out.glob("cvat/*.xml")
    track = ElementTree.parse(path).find("track")
    assert track.get("label") == LABEL
    assert [(box.get("frame"), box.get("outside")) for box in track] == [
        ("30", "0"),
        ("35", "0"),
        ("40", "0"),
        ("41", "1"),
    ]


def test_the_table_keeps_text_as_text(out):
    with (out / "events.csv").open(encoding="utf-8-sig", newline="") as file:
        dog, _ = csv.DictReader(file)
    assert (dog["label"], dog["note"], dog["start"], dog["x0"]) == (f"'{LABEL}", "'@x,\n2", "3.0", "4")
    assert (out / dog["image"]).is_file()
    assert (out / dog["excerpt"]).is_file()


@pytest.mark.skipif(
    "DATUMARO_PYTHON" not in os.environ, reason="needs a Python with Datumaro in DATUMARO_PYTHON"
)
def test_datumaro_reads_every_format(out, tmp_path):
    shutil.copytree(out / "frames", tmp_path / "images" / "train")  # it takes COCO only in this layout
    (tmp_path / "annotations").mkdir()
    shutil.copy(out / "coco.json", tmp_path / "annotations" / "instances_train.json")
    forms = {
        out / TRACKS: "coco_instances",
        out / "tracks": "yolo",
        out / "tracks" / "cvat.xml": "cvat",
        next(out.glob("cvat/*.xml")): "cvat",
        tmp_path: "coco_instances",
    }
    command = [
        os.environ["DATUMARO_PYTHON"],
        "-I",
        "-c",
        READ_WITH_DATUMARO,
        json.dumps(list(forms.items()), default=str),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *tracks, best = json.loads(done.stdout).values()
    boxes = {(LABEL, (4, 44, DOG, 12)), ("not reviewed", (84, 44, CONE, 12)), ("anomaly", (30, 44, SKIP, 12))}
    for rows in [*tracks, best]:
        assert {(label, tuple(box)) for _, label, box, _ in rows} == boxes
        assert len({(image, label) for image, label, _, _ in rows}) == (3 if rows is best else 9)
    for rows in (tracks[0], *tracks[2:]):
        assert len({track for _, label, _, track in rows if label == LABEL} - {None}) == 1


def messages(folder):
    [path], topics = folder.glob("excerpts/*.mcap"), {}
    with path.open("rb") as file:
        for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages():
            topics.setdefault(channel.topic, []).append((schema, message))
    return topics


@pytest.mark.parametrize(
    ("write", "name"), [(write_ros1, "a.bag"), (write_ros2, "a"), (write_foxglove, "a.mcap")]
)
def test_an_excerpt_of_a_bag_has_its_topics_and_the_boxes(tmp_path, write, name):
    bag = write(tmp_path / name, {"/front": drive(12, [thing(DOG, 4)]), "/rear": drive(12)})
    [event] = scanned(bag, tmp_path / "out")
    judge(tmp_path / "out", event, verdict="accepted", label="dog")
    topics = messages(tmp_path / "out" / "accepted")
    for camera in ("/front", "/rear"):
        assert [message.log_time for _, message in topics[camera]] == [
            log_ns(at / 10) for at in range(20, 71)
        ]
        assert topics[camera][0][0].data
    shown = [(message.log_time, json.loads(message.data)["texts"]) for _, message in topics["/front/oddroad"]]
    assert [time for time, _ in shown] == [log_ns(time) for time in (4, 4.5, 5, 5.5)]
    assert [[text["text"] for text in texts] for _, texts in shown] == [["dog"]] * 3 + [[]]


def test_an_excerpt_of_a_video_has_its_pictures(tmp_path):
    [event] = scanned(record(tmp_path / "a.mp4", [thing(DOG, 3)]), tmp_path / "out")
    judge(tmp_path / "out", event, verdict="accepted")
    topics = messages(tmp_path / "out" / "accepted")
    pictures = {message.log_time: json.loads(message.data) for _, message in topics["/camera"]}
    for _, message in topics["/oddroad"][:-1]:
        picture, [outline] = pictures[message.log_time], json.loads(message.data)["points"]
        assert outline["timestamp"] == picture["timestamp"]
        assert Image.open(io.BytesIO(base64.b64decode(picture["data"]))).getpixel((38, 50))[0] > 200
