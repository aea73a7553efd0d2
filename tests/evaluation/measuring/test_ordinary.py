import json

import numpy as np
import pytest
from evaluation.scenes import picture, save, square

EMPTY = np.dstack([square(0), square(200), square(0)])
OFF_PATH = np.dstack([square(200), square(0), square(9, 9)])


@pytest.fixture
def drives(tmp_path):
    root = tmp_path / "drives"
    for name, image in {
        "day/0": EMPTY,
        "day/1": OFF_PATH,
        "night/a/0": picture(),
        "night/b/0": EMPTY,
    }.items():
        save(root / f"{name}.png", image)
    return root


def test_false_objects_are_counted_by_subfolder(command, drives):
    found = json.loads(command("evaluate", drives, "--json").out)
    assert (found["frames"], found["false_per_frame"], found["false_on_path_per_frame"]) == (4, 0.5, 0.25)
    rates = {
        name: (one["false"], one["false_on_path_per_frame"]) for name, one in found["subfolders"].items()
    }
    assert rates == {"day": (1, 0), "night": (1, 0.5)}
    assert [one["frame"] for one in found["flagged"]] == ["night/a/0.png", "day/1.png"]
    done = command("evaluate", drives)
    rows = [line.split() for line in done.out.splitlines()]
    assert done.status == 0 and ["night", "2", "0.500", "0.000–1.000", "0.500"] in rows


def test_a_flat_folder_and_a_threshold(command, drives):
    assert json.loads(command("evaluate", drives / "day", "--json").out)["false_per_frame"] == 0.5
    assert json.loads(command("evaluate", drives / "day", "--threshold", 250, "--json").out)["false"] == 0


def test_what_is_left_out_is_named(command, drives):
    (drives / "day/cut.png").write_text("cut")
    (drives / "clip.mp4").touch()
    done = command("evaluate", drives, "--json")
    assert (done.status, json.loads(done.out)["frames"]) == (1, 4)
    assert "day/cut.png" in done.err and "clip.mp4 is left out" in done.err


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("gt/0.png", picture()),
        ("Annotations/0.xml", None),
        ("day/0_mask.png", picture()),
        ("day/0.json", None),
        ("_annotations.coco.json", None),
        ("answers/0.png", square()),
        ("answers/1.bmp", picture()),
    ],
)
def test_misplaced_labels_are_not_taken_for_ordinary_frames(command, drives, scorers, name, content):
    if content is not None:
        save(drives / name, content)
    (drives / name).parent.mkdir(exist_ok=True)
    (drives / name).touch()
    done = command("evaluate", drives)
    assert (done.status, scorers) == (2, []) and "looks like labels" in done.err
    assert command("evaluate", drives, "--ordinary").status == 0


def test_a_labelled_set_named_from_too_high_or_too_low_is_refused(command, road):
    for folder in road.parent, road / "images":
        done = command("evaluate", folder)
        assert done.status == 2 and "labels_masks looks like labels" in done.err


def test_an_unrelated_folder_of_labels_nearby_is_no_obstacle(command, drives, tmp_path):
    save(tmp_path / "labels/day/other.png", square())
    assert command("evaluate", drives).status == 0


def test_options_that_need_labels_are_refused(command, drives, tmp_path):
    done = command("evaluate", drives, "--curves", tmp_path / "curves.png")
    assert done.status == 2 and "has no labels" in done.err


def test_blind_frames_are_named(command, drives):
    save(drives / "day/dazzled.png", np.full_like(EMPTY, 255))
    assert json.loads(command("evaluate", drives, "--json").out)["blind"] == ["day/dazzled.png"]
    assert "day/dazzled.png" in command("evaluate", drives).out
