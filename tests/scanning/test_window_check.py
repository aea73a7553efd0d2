import numpy as np
import pytest

from oddroad.core.masks import area_of
from oddroad.core.scorer import Scores
from oddroad.scanning.suspects import Suspect
from oddroad.scanning.window_check import MOST_CHECKED, WindowCheck

CHECK = WindowCheck(lambda window: Scores(np.float32(window[..., 0])), 100)


def suspect(box):
    return Suspect(box, 0, 640, False)


@pytest.mark.parametrize("box", [(0, 0, 9, 9), (300, 200, 330, 220), (631, 351, 640, 360)])
def test_a_suspect_holds_up_by_the_score_at_its_own_place(box):
    image = np.zeros((360, 640, 3), np.uint8)
    image[:, abs(box[0] - 30)] = 255
    assert not CHECK.holds_up(image, [suspect(box)])
    image[area_of(box)] = 255
    assert CHECK.holds_up(image, [suspect((100, 100, 110, 110)), suspect(box)])


def test_a_large_suspect_or_many_are_left_to_the_whole_frame():
    image = np.zeros((360, 640, 3), np.uint8)
    assert not CHECK.holds_up(image, [])
    assert CHECK.holds_up(image, [suspect((100, 100, 300, 130))])
    assert CHECK.holds_up(image, [suspect((0, 0, 9, 9))] * (MOST_CHECKED + 1))
