"""`accepted/` follows the verdicts."""

import csv
import json
import shutil
import sys
from unicodedata import normalize

import pytest
from media.synthetic import scene
from PIL import Image
from pycocotools.coco import COCO
from review.fleet import CONE, DOG, SKIP, accepted, first, judge, record, scanned, thing

from oddroad.handover.publish import publish
from oddroad.writers.output import visit_folder

LABEL = '=1+1 "no": <é>'
THINGS = [thing(DOG, 3, left=4), thing(CONE, 3, left=84), thing(SKIP, 8)]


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
    assert {path.name for path in out.iterdir()} == {"frames", "coco.json", "events.csv"}


def test_labels_that_differ_in_case_are_one_category(out, tmp_path):
    copy = shutil.copytree(out.parent, tmp_path / "copy")
    events = [json.loads(line) for line in (copy / "events.jsonl").read_text().splitlines()]
    judge(copy, first(events, SKIP), label=normalize("NFD", LABEL.upper()))
    assert [name for name, _, crowd in marks(copy / "accepted" / "coco.json") if not crowd] == [LABEL] * 2
    with (copy / "accepted" / "events.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["label"] for row in csv.DictReader(file)} == {f"'{LABEL}"}


def test_a_rejected_neighbour_is_background_and_an_edited_file_is_spared(tmp_path):
    events = scanned(record(tmp_path / "a.mp4", THINGS), out := tmp_path / "out")
    judge(out, first(events, DOG), verdict="accepted")
    (out / "accepted" / "events.csv").write_text("mine")
    judge(out, first(events, CONE), verdict="rejected")
    assert marks(out / "accepted" / "coco.json") == [("anomaly", DOG, 0)]
    assert "events.csv is in the way" in publish(out)[0]
    assert (out / "accepted" / "events.csv").read_text() == "mine"


def test_tracks_and_excerpts_of_an_earlier_release_are_left_alone(tmp_path):
    [event] = scanned(video := record(tmp_path / "a.mp4", [thing(DOG, 1)]), out := tmp_path / "out")
    earlier = [f"accepted/{name}" for name in ("tracks/data.yaml", "cvat/a.xml", "excerpts/a.mcap")]
    with visit_folder(out, "scan") as output:
        for name in earlier:
            output.write_text(name, "as it was")
    for verdict in ("accepted", "rejected"):
        judge(out, event, verdict=verdict)
    scanned(video, out, overwrite=True)
    assert [(out / name).read_text() for name in earlier] == ["as it was"] * 3


def test_an_event_beyond_the_top_gets_its_picture_from_the_recording(tmp_path):
    events = scanned(record(tmp_path / "a.mp4", THINGS), tmp_path / "out", top=1)
    assert first(events, CONE)["image"] is None
    judge(tmp_path / "out", first(events, CONE), verdict="accepted")
    assert accepted(tmp_path / "out") == [CONE]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file name that is not UTF-8")
@pytest.mark.parametrize("name", ["b\udcff.mp4", "b\udcff.png", "photos/b.png"])
def test_so_does_a_photo_and_a_file_whose_name_is_not_unicode(tmp_path, name):
    best, path = record(tmp_path / "logs/a.mp4", [thing(SKIP, 0)]), tmp_path / "logs" / name
    if path.suffix == ".mp4":
        record(tmp_path / "b.mp4", [thing(CONE, 0)]).rename(path)
    else:
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(scene(thing(CONE, 0)[2])).save(path)
    _, event = scanned(best.parent, tmp_path / "out", top=1)
    judge(tmp_path / "out", event, verdict="accepted")
    assert (event["image"], accepted(tmp_path / "out")) == (None, [CONE])


def test_the_table_keeps_text_as_text(out):
    with (out / "events.csv").open(encoding="utf-8-sig", newline="") as file:
        dog, _ = csv.DictReader(file)
    assert (dog["label"], dog["note"], dog["start"], dog["x0"]) == (f"'{LABEL}", "'@x,\n2", "3.0", "4")
    assert (out / dog["image"]).is_file()
