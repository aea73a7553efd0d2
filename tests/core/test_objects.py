import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from oddroad.calibration.thresholds import fit_decision
from oddroad.core.decision import Decision
from oddroad.core.ground import open_road
from oddroad.core.labels import EGO, OTHER, ROAD, TRAFFIC, VERGE
from oddroad.core.masks import close_groups
from oddroad.core.objects import build_result
from oddroad.core.scorer import Scores
from oddroad.runtimes.fitting import fit_frame, working_size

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
    maps = [Scores(scores((45, 40, 55, 46, peak), (5, 40, 15, 46, 30)), layout) for peak in range(1, 11)]
    decision = fit_decision(maps, rate, outline, road_only=False)
    results = [build_result(one.score, layout, SHAPE, decision) for one in maps]
    alarms = sum(found.on_path for result in results for found in result.objects)
    assert 10 * rate - (0 if outline == 0 else 2) <= alarms <= 10 * rate


def test_traffic_does_not_raise_a_road_models_threshold(layout):
    layout[30:40, 30:45] = TRAFFIC
    clean = scores((30, 30, 45, 40, 9), (60, 45, 66, 50, 1))
    decision = fit_decision([Scores(clean, layout)], 0.25, None, road_only=True)
    assert 1 <= decision.threshold < 3


@settings(derandomize=True, max_examples=200)
@given(st.integers(1, 20_000), st.integers(1, 20_000))
def test_the_working_size_keeps_area_and_proportions(height, width):
    rows, columns = working_size(height, width, 504 * 896)
    assert rows % 14 == columns % 14 == 0
    assert 0.85 < rows * columns / (504 * 896) < 1.15
    if 0.2 < height / width < 5:
        assert rows / columns == pytest.approx(height / width, rel=0.03)


@pytest.mark.parametrize("resizing", ["smooth", "quick"])
@pytest.mark.parametrize("width", [100, 290, 400, 431, 896, 2001])
def test_resizing_loses_no_thin_line_and_moves_none(resizing, width):
    for column in range(width // 3, width // 3 + 9):
        frame = np.zeros((width * 9 // 16, width, 3), np.uint8)
        frame[:, column] = 255
        row = fit_frame(frame, 224 * 126, resizing)[60, :, 0].astype(float)
        assert row.sum() * width / len(row) > 0.3 * 255
        centre = np.average(np.arange(len(row)) + 0.5, weights=row)
        assert centre == pytest.approx((column + 0.5) * len(row) / width, abs=0.7)


def boxes_of(result):
    return [found.box for found in result.objects]


def test_fragments_are_one_object_and_neighbours_are_two(layout):
    score = scores((30, 40, 38, 48, 2), (40, 41, 47, 48, 5), (60, 40, 68, 48, 3))
    first, second = build_result(score, layout, SHAPE, Decision()).objects
    assert (first.box, first.score, first.area) == ((30, 40, 47, 48), 5, 64 + 49)
    assert second.box == (60, 40, 68, 48)


@settings(derandomize=True, max_examples=150)
@given(st.lists(st.tuples(*[st.integers(0, 200)] * 2, *[st.integers(1, 60)] * 2), min_size=1, max_size=30))
def test_close_groups_agree_with_comparing_every_pair(corners):
    boxes = np.array([(x, y, x + width, y + height) for x, y, width, height in corners])
    sizes = (boxes[:, 2:] - boxes[:, :2]).max(1)
    gaps = np.maximum(boxes[:, None, :2] - boxes[:, 2:], boxes[:, :2] - boxes[:, None, 2:]).max(2)
    expected = connected_components(gaps <= 0.5 * np.minimum.outer(sizes, sizes), directed=False)[1]
    leaders = close_groups(boxes.tolist(), [0] * len(boxes), 0.5)
    assert np.array_equal(np.unique(leaders, return_inverse=True)[1], expected)


def test_free_space_has_nothing_on_it(layout):
    layout[15:35, 30:45] = TRAFFIC
    layout[36:40, 50:55] = OTHER
    layout[54:] = EGO
    result = build_result(scores((60, 42, 70, 48, 3)), layout, SHAPE, Decision())
    assert np.array_equal(result.traffic, layout == TRAFFIC)
    expected = (layout == ROAD) & ~result.objects[0].mask
    expected[14:36, 29:46] = False
    assert np.array_equal(result.free, expected)
    assert result.drivable[15:35, 30:45].all()
    assert not result.drivable[54:].any()
    assert result.nearest_obstacle[[10, 27, 35, 52, 65]].tolist() == [60, 25, 36, 40, 48]


@pytest.mark.parametrize("seen_as", [ROAD, OTHER, TRAFFIC])
def test_the_bonnet_hides_its_emblem_but_not_an_obstacle_behind_it(layout, seen_as):
    layout[50:] = EGO
    layout[38:50, 40:52] = seen_as
    score = scores((40, 38, 52, 52, 3), (62, 49, 68, 58, 4), (5, 40, 15, 51, 2))
    result = build_result(score, layout, SHAPE, Decision())
    places = [(found.box, found.on_path) for found in result.objects]
    assert places == [((40, 38, 52, 52), True), ((5, 40, 15, 51), False)]
    assert not result.drivable[50:].any()
    assert result.nearest_obstacle[45] == 50


def test_a_blind_frame_has_no_objects_and_no_free_space(layout):
    result = build_result(scores((45, 40, 55, 46, 3)), layout, SHAPE, Decision(), blind=True)
    assert (result.objects, result.to_dict()["blind"]) == ([], True)
    assert not (result.free.any() or result.drivable.any() or result.traffic.any())
    assert (result.nearest_obstacle == SHAPE[0]).all()


def test_without_a_layout_there_are_objects_and_no_road():
    result = build_result(scores((45, 40, 55, 46, 3)), None, SHAPE, Decision(), road_only=True)
    assert boxes_of(result) == [(45, 40, 55, 46)]
    assert not result.free.any()


def test_embeddings_come_from_the_finest_tokens_or_else_from_colour(layout):
    score = scores((30, 30, 40, 40, 3), (60, 40, 70, 50, 2))
    tokens = np.full((6, 10, 3), (1, 0, 0), np.float32)
    tokens[3, 3] = 0, 5, 0
    far = {"far_tokens": np.full((7, 9, 3), (0, 0, 2.0)), "far_box": (0.5, 0.5, 1, 1)}
    result = build_result(score, layout, SHAPE, Decision(), tokens=tokens, **far)
    assert [found.embedding.tolist() for found in result.objects] == [[0, 1, 0], [0, 0, 1]]
    assert np.array_equal(result.embed(result.objects[0].mask), result.objects[0].embedding)

    image = np.zeros((*SHAPE, 3), np.uint8)
    image[:, :50, 0] = image[:, 50:, 2] = 200
    red, blue = build_result(score, layout, SHAPE, Decision(), image=image).objects
    assert red.embedding @ red.embedding == pytest.approx(1)
    assert red.embedding @ blue.embedding < 0.1
