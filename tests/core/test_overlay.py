from dataclasses import replace

import numpy as np
from magenta import MagentaDetector
from media.synthetic import scene

from oddroad.core.overlay import OFF_PATH_COLOUR, ON_PATH_COLOUR, draw_overlay


def test_objects_are_boxed_by_place_and_the_input_is_untouched():
    image = scene((100, 200, 140, 230), (300, 50, 330, 80), size=(400, 300))
    before, result = image.copy(), MagentaDetector()(image)
    overlay = draw_overlay(image, result.objects, result.drivable)
    assert np.array_equal(image, before)
    assert tuple(overlay[215, 97]) == ON_PATH_COLOUR
    assert tuple(overlay[65, 297]) == OFF_PATH_COLOUR
    assert tuple(overlay[10, 10]) == (90, 90, 90)
    assert overlay[290, 10, 2] > overlay[290, 10, 0]


def test_a_label_grows_with_the_id_and_distance():
    image = scene((100, 200, 140, 230), size=(400, 300))
    (found,) = MagentaDetector()(image).objects
    plain, tracked = (draw_overlay(image, [shown]) for shown in (found, replace(found, id=7, distance=12.3)))
    assert (tracked[:195] == ON_PATH_COLOUR).all(2).sum() > 1.5 * (plain[:195] == ON_PATH_COLOUR).all(2).sum()
