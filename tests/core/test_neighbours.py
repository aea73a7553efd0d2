import cv2
import numpy as np
import pytest

from oddroad.core.decision import Decision
from oddroad.core.masks import area_of
from oddroad.core.objects import build_result

SHAPE, DECISION = (200, 300), Decision(threshold=1.2, outline=0)


def objects(*things, blur=2, decision=DECISION):
    score = np.full(SHAPE, -3, np.float32)
    for box, value in things:
        score[area_of(box)] = value
    return build_result(cv2.GaussianBlur(score, (0, 0), blur), None, SHAPE, decision).objects


@pytest.mark.parametrize("gap", [3, 6, 15])
@pytest.mark.parametrize("count", [2, 4])
def test_things_side_by_side_come_out_one_by_one(gap, count):
    lefts = 20 + np.arange(count) * (40 + gap)
    found = objects(*(((left, 80, left + 40, 130), 6) for left in lefts))
    assert sorted(one.box[0] for one in found) == pytest.approx(lefts, abs=3)
    assert sum(one.mask.astype(int) for one in found).max() == 1


@pytest.mark.parametrize(
    "other",
    [
        pytest.param(((106, 80, 116, 95), 6), id="a head"),
        pytest.param(((106, 125, 166, 165), 6), id="lower down"),
        pytest.param(((100, 80, 160, 130), 3), id="a fainter half"),
    ],
)
def test_the_parts_of_one_thing_stay_together(other):
    assert len(objects(((60, 80, 100, 130), 6), other)) == 1


def test_the_bars_of_a_faint_grate_stay_together():
    bars = (((left, 80, left + 12, 100), 2.5) for left in range(60, 160, 16))
    assert len(objects(((60, 80, 168, 100), 0.2), *bars, blur=1)) == 1


def test_a_model_without_an_outline_level_flags_only_tips_and_these_stay_together():
    tips = ((60, 80, 100, 130), 6), ((110, 80, 150, 130), 6)
    assert len(objects(*tips, decision=Decision(threshold=1.2))) == 1
