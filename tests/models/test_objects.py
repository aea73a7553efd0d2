import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddroad.core.labels import OTHER, ROAD, TRAFFIC, VERGE
from oddroad.core.objects import build_result, open_road
from oddroad.models.folder import Decision
from oddroad.runtimes.base import working_size
from oddroad.training.calibration import fit_decision

SHAPE = (60, 100)


@pytest.fixture
def layout():
    layout = np.full(SHAPE, OTHER, np.uint8)
    layout[25:] = VERGE
    layout[25:, 25:75] = ROAD
    return layout


def scores(*boxes):
    score = np.full(SHAPE, -5, np.float32)
    for x0, y0, x1, y1, value in boxes:
        score[y0:y1, x0:x1] = value
    return score


@pytest.mark.parametrize(
    ("box", "on_path"),
    [
        ((45, 40, 55, 46), True),
        ((45, 5, 55, 35), True),  # tall, with only its foot on the road
        ((40, 50, 60, 60), True),  # cut by the frame's edge
        ((5, 40, 15, 46), False),
        ((45, 5, 55, 15), False),  # in the air above the road
    ],
)
def test_on_path_follows_the_foot(layout, box, on_path):
    result = build_result(scores((*box, 3)), layout, SHAPE, Decision(), road_only=False)
    assert [(found.box, found.on_path) for found in result.objects] == [(box, on_path)]
    assert result.drivable[result.objects[0].mask].all() == on_path


def test_the_road_includes_what_stands_on_it(layout):
    layout[15:35, 30:45] = TRAFFIC
    layout[45:50, 50:55] = OTHER
    layout[20:30, 60:65] = OTHER
    layout[15:35, 5:15] = TRAFFIC
    road = open_road(layout)
    assert road[15:35, 30:45].all()
    assert road[25:, 25:75].all()
    assert not road[:, :25].any()
    assert not road[:15].any()


def test_a_road_model_keeps_its_objects_within_drivable(layout):
    score = np.where(layout == ROAD, scores((45, 40, 55, 46, 3)), 9).astype(np.float32)
    result = build_result(score, layout, SHAPE, Decision(), road_only=True)
    assert [found.box for found in result.objects] == [(45, 40, 55, 46)]


def test_an_object_is_outlined_below_its_threshold(layout):
    score = scores((30, 30, 50, 40, 1), (35, 33, 38, 36, 6), (55, 45, 65, 55, 2))
    result = build_result(score, layout, SHAPE, Decision(threshold=4, outline=0), road_only=False)
    assert [(found.box, found.score) for found in result.objects] == [((30, 30, 50, 40), 6)]


@pytest.mark.parametrize("outline", [None, 0.0])
@pytest.mark.parametrize("rate", [0, 0.2, 0.5])
def test_the_fitted_threshold_keeps_its_rate(layout, outline, rate):
    maps = [(scores((45, 40, 55, 46, peak), (5, 40, 15, 46, 30)), layout) for peak in range(1, 11)]
    decision = fit_decision(maps, rate, outline, road_only=False)
    results = [build_result(score, layout, SHAPE, decision, road_only=False) for score, _ in maps]
    alarms = sum(found.on_path for result in results for found in result.objects)
    assert 10 * rate - (0 if outline == 0 else 2) <= alarms <= 10 * rate


def test_traffic_does_not_raise_a_road_models_threshold(layout):
    layout[30:40, 30:45] = TRAFFIC
    clean = scores((30, 30, 45, 40, 9), (60, 45, 66, 50, 1))
    decision = fit_decision([(clean, layout)], 0.25, None, road_only=True)
    assert 1 <= decision.threshold < 3


@settings(derandomize=True, max_examples=200)
@given(st.integers(1, 20_000), st.integers(1, 20_000))
def test_the_working_size_keeps_area_and_proportions(height, width):
    rows, columns = working_size(height, width, 504 * 896)
    assert rows % 14 == columns % 14 == 0
    assert 0.85 < rows * columns / (504 * 896) < 1.15
    if 0.2 < height / width < 5:
        assert rows / columns == pytest.approx(height / width, rel=0.03)
