import json
import math
import os

import cv2
import numpy as np
import pytest
from evaluation.scenes import save

from oddroad.datasets.benchmarks.danger_zone import danger_zone
from oddroad.datasets.benchmarks.mods import read_mods
from oddroad.datasets.benchmarks.mods_truth import ModsBox, ModsTruth
from oddroad.evaluation.metrics.mods import ModsTally

SHAPE = (300, 400)
CAMERA = np.array([[300.0, 0, 200], [0, 300, 100], [0, 0, 1]])
BOAT = ModsBox(100, 150, 20, 10)
SHORE = [np.array([[0, 110], [399, 110]])]


def painted(*boxes):
    mask = np.zeros(SHAPE, bool)
    for x, y, width, height in boxes:
        mask[y : y + height, x : x + width] = True
    return mask


def tallied(*predicted, includes_sky=False, **truth):
    """The horizon is at row 100, and the danger zone begins at row 200."""
    tally = ModsTally()
    frame = ModsTruth(painted((0, 100, 400, 200)), painted((0, 200, 400, 100)), **truth)
    tally.add(painted(*predicted), frame, includes_sky=includes_sky)
    return tally


@pytest.mark.parametrize(
    ("predicted", "truth", "counts"),
    [
        pytest.param([(100, 150, 10, 10)], {"obstacles": [BOAT]}, (1, 0, 0), id="half covered"),
        pytest.param([(100, 150, 9, 10)], {"obstacles": [BOAT]}, (0, 0, 1), id="under half, inside the box"),
        pytest.param([], {"obstacles": [ModsBox(9, 150, 4, 6)]}, (0, 0, 0), id="a box too small to count"),
        pytest.param(
            [(0, 150, 5, 20)], {"obstacles": [ModsBox(0, 150, 20, 20, 0.5)]}, (1, 0, 0), id="a thin object"
        ),
        pytest.param(
            [(0, 150, 5, 20)],
            {"obstacles": [ModsBox(0, 150, 20, 20, 0.5, 0.9)]},
            (0, 0, 1),
            id="on the shore",
        ),
        pytest.param([(9, 150, 6, 5), (50, 150, 5, 5)], {}, (0, 1, 0), id="blobs of 30 and 25 px"),
        pytest.param([(9, 150, 9, 9)], {"exhaustive": False}, (0, 0, 0), id="not exhaustive"),
        pytest.param([(90, 150, 9, 9)], {"negatives": [BOAT]}, (0, 0, 0), id="beside a negative box"),
        pytest.param([(9, 150, 9, 9)], {"ignored": painted((0, 150, 50, 50))}, (0, 0, 0), id="ignored"),
        pytest.param([(100, 150, 63, 10)], {"obstacles": [BOAT]}, (1, 0, 0), id="rho just under 2"),
        pytest.param([(100, 150, 64, 10)], {"obstacles": [BOAT]}, (1, 1, 0), id="rho 2"),
        pytest.param([(100, 150, 110, 10)], {"obstacles": [BOAT]}, (1, 3, 0), id="rho 4"),
        pytest.param([(9, 40, 9, 10), (50, 50, 9, 9)], {}, (0, 1, 0), id="50 px over the horizon"),
        pytest.param(
            [(9, 60, 9, 9)], {"obstacles": [ModsBox(0, 90, 30, 20)]}, (0, 0, 1), id="over a tall box"
        ),
        pytest.param([(0, 0, 400, 140), (9, 141, 30, 3)], {"water_edges": SHORE}, (0, 0, 0), id="land"),
        pytest.param(
            [(0, 0, 400, 111), (9, 141, 30, 3)], {"water_edges": SHORE}, (0, 1, 0), id="off the land"
        ),
    ],
)
def test_worked_detections(predicted, truth, counts):
    found = tallied(*predicted, **truth).overall
    assert (found.tp, found.fp, found.fn) == counts


@pytest.mark.parametrize(("sky_rows", "false"), [(100, 0), (130, 0), (170, 1)])
def test_a_method_with_no_sky_class_is_not_charged_for_the_sky(sky_rows, false):
    assert tallied((0, 0, 400, sky_rows), includes_sky=True).overall.fp == false


def test_one_shared_row_puts_a_box_in_the_danger_zone():
    boxes = [ModsBox(0, 190, 10, 10), ModsBox(50, 191, 10, 10), ModsBox(90, 250, 10, 10)]
    tally = tallied((0, 190, 10, 10), (50, 191, 10, 10), (200, 150, 9, 9), (200, 250, 9, 9), obstacles=boxes)
    assert (tally.overall.figures()["f1"], tally.danger_zone.figures()["f1"]) == (4 / 7, 2 / 4)


@pytest.mark.parametrize(
    ("land_rows", "error", "robustness"), [(111, 0, 1), (131, 20, 1), (132, 110, 0), (0, 110, 0)]
)
def test_water_edge(land_rows, error, robustness):
    tally = tallied((0, 0, 400, land_rows), water_edges=SHORE)
    assert (tally.edge_error, tally.edge_robustness) == (error, robustness)


def test_edge_columns_behind_an_obstacle_are_skipped():
    land_and_ship = (0, 0, 400, 111), (100, 0, 200, 160)
    assert tallied(*land_and_ship, water_edges=SHORE).edge_robustness == 240 / 400
    assert (
        tallied(*land_and_ship, water_edges=SHORE, obstacles=[ModsBox(100, 90, 200, 70)]).edge_robustness == 1
    )


def danger_rows(pitch, roll):
    camera = np.array([[1000.0, 0, 639], [0, 1000, 479], [0, 0, 1]])
    return danger_zone((958, 1278), camera, np.zeros(5), pitch=pitch, roll=roll).argmax(0)


def test_the_danger_zone_has_the_benchmarks_signs():
    assert danger_rows(math.radians(3.6), 0)[639] == 483
    left, right = danger_rows(0, 0.1)[[100, 1178]]
    assert left - right == pytest.approx(1078 * math.tan(0.1), abs=2)


def test_on_a_level_boat_the_danger_zone_is_the_water_within_fifteen_metres():
    zone = danger_zone(SHAPE, CAMERA, np.zeros(5), pitch=0, roll=0)
    v, u = np.indices(SHAPE)
    assert np.count_nonzero(zone != (np.hypot((u - 200) / 300, 1) <= 15 * (v - 100) / 300)) < 10


@pytest.fixture
def mods(tmp_path):
    """One frame: a shore, a boat that is seen, a swimmer who is not, and a false blob near the camera."""
    root = tmp_path / "mods"
    obstacles = [
        {"id": 0, "bbox": [100, 112, 20, 6], "area": 120, "type": "ship"},
        {"id": 1, "bbox": [300, 250, 20, 20], "area": 400, "type": "person"},
        {"id": 2, "bbox": [0, 280, 9, 9], "area": 81, "type": "negative"},
    ]
    edges = [{"x_axis": [1, 400], "y_axis": [106, 106]}]
    frame = {
        "image_file_name": "10L.png",
        "roll": 0,
        "pitch": -4.18,
        "obstacles": obstacles,
        "water_edges": edges,
    }
    sequence = {"path": "/kope67-00-1/frames/", "exhaustive": 1, "frames": [frame]}
    shapes = [{"id": 1, "expected_coverage": 0.4, "p_above_water_edge": 0}]
    red, blue = painted((100, 112, 20, 6), (200, 250, 9, 9)), painted((0, 0, 400, 106))
    save(root / "sequences/kope67-00-1/frames/10L.png", np.dstack([red, red, blue]) * np.uint8(255))
    save(root / "sequences/kope67-00-1/imus/10L.png", painted((0, 100, 400, 200)))
    save(root / "masks/kope67-00-1/10L.png", np.dstack([~red & ~blue, painted(), red]) * np.uint8(255))
    (root / "mods.json").write_text(json.dumps({"dataset": {"num_seq": 1, "sequences": [sequence]}}))
    (root / "dextr_coverage.json").write_text(
        json.dumps({"sequences": [{"frames": [{"obstacles": shapes}]}]})
    )
    (root / "calibration").mkdir()
    storage = cv2.FileStorage(str(root / "calibration/calibration-kope67.yaml"), cv2.FILE_STORAGE_WRITE)
    storage.write("M1", CAMERA)
    storage.write("D1", np.zeros((1, 5)))
    storage.release()
    return root


def test_the_reader_joins_annotations_coverage_and_calibration(mods):
    save(mods / "sequences/kope67-00-1/ignore_mask.png", painted((0, 290, 400, 10)))
    (sample,) = read_mods(mods)
    truth = sample.truth()
    assert sample.name == "kope67-00-1/10L"
    assert (truth.obstacles[1], truth.negatives) == (ModsBox(300, 250, 20, 20, 0.4), [ModsBox(0, 280, 9, 9)])
    assert truth.water_edges[0].tolist() == [[0, 105], [399, 105]]
    assert truth.ignored.sum() == 4000
    # The pitch is all but the sensor's offset, so the zone begins 300 px × 1 m / 15 m under the centre.
    assert truth.danger_zone[:, 200].argmax() == 120


@pytest.mark.parametrize("masks", [False, True])
def test_evaluate_measures_a_model_or_masks(command, mods, masks):
    arguments = ["evaluate", mods, *(["--scores", mods / "masks"] if masks else [])]
    found = json.loads(command(*arguments, "--json").out)
    assert [found[name] for name in ("edge_error", "edge_robustness", "tp", "fp", "fn", "f1")] == [
        0,
        1,
        1,
        1,
        1,
        0.5,
    ]
    assert [found["danger_zone"][name] for name in ("tp", "fp", "fn")] == [0, 1, 1]
    assert found["data_fingerprint"] in command(*arguments).out


@pytest.mark.parametrize(
    "path",
    [
        "mods.json",
        "dextr_coverage.json",
        "calibration/calibration-kope67.yaml",
        "sequences/kope67-00-1/imus/10L.png",
    ],
)
def test_a_damaged_file_is_named_in_one_line(command, mods, path):
    (mods / path).write_text("{cut")
    done = command("evaluate", mods)
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert path in done.err.replace(os.sep, "/")
