"""Training pictures from a boat."""

import numpy as np
import pytest

from oddroad.core.labels import CODES, EGO_VEHICLE, IGNORE, OUTLIER
from oddroad.training.synthesis import water
from oddroad.training.synthesis.canvas import Canvas
from oddroad.training.synthesis.pasting import paste

OBSTACLE = CODES["obstacle"]
BUOY, FITTING, QUAY, MOORED = (
    np.s_[150:160, 60:68],
    np.s_[190:, 100:110],
    np.s_[80:, 170:],
    np.s_[80:110, 20:50],
)


def harbour():
    labels = np.repeat([CODES["sky"], OBSTACLE, CODES["water"]], [60, 20, 120]).astype(np.uint8)
    labels = np.tile(labels[:, None], 200)
    for part in (BUOY, FITTING, QUAY, MOORED):
        labels[part] = OBSTACLE
    return labels


def test_what_floats_is_an_outlier_and_the_shore_is_none():
    labels = water.sort_obstacles(harbour())
    for part, code in ((BUOY, OUTLIER), (FITTING, EGO_VEHICLE), (QUAY, OBSTACLE), (MOORED, OBSTACLE)):
        assert (labels[part] == code).all()


@pytest.mark.parametrize("seed", range(12))
def test_a_buoy_floats_clear_of_the_hull_and_a_moored_boat_teaches_only_the_layout(seed):
    rng, labels = np.random.default_rng(seed), harbour()
    canvas = Canvas(
        np.full((200, 200, 3), 90, np.float32), labels, labels.copy(), np.zeros((200, 200), np.int16)
    )
    water.add_boat(canvas, rng, lambda: water.draw_buoy(rng, None))
    hull = canvas.labels == EGO_VEHICLE
    assert (canvas.labels[MOORED] == IGNORE)[~hull[MOORED]].all()
    assert (canvas.under[MOORED] == OBSTACLE)[~hull[MOORED]].all()
    where = water.open_water(canvas, rng)
    placed = paste(canvas, water.draw_buoy(rng, None), OUTLIER, rng, large=False, where=where)
    assert canvas.under[placed.foot] == CODES["water"] and placed.foot[0] < 190
    assert np.array_equal(canvas.labels == EGO_VEHICLE, hull) and np.isfinite(canvas.image).all()
