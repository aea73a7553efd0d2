"""The synthetic anomalies of DaCUP and JSR-Net: convex polygons with hard edges."""

import cv2
import numpy as np
from numpy.random import Generator

from oddroad.core.labels import OUTLIER
from oddroad.training.synthesis.canvas import Canvas

ATTEMPTS = 9


def paste_polygons(canvas: Canvas, rng: Generator, sides: tuple[int, int]) -> None:
    """`sides` bounds the square around a polygon; the paper has 32 to 255 on crops of 896."""
    original, road = canvas.image.copy(), canvas.road()
    road_rows = np.flatnonzero(road.any(1))
    if not len(road_rows):
        return
    height, width = canvas.shape
    first, span = road_rows[0], road_rows[-1] - road_rows[0]
    for _ in range(rng.integers(ATTEMPTS + 1)):
        side = int(rng.integers(sides[0], sides[1] + 1))
        nearest = first + span * side / (sides[1] + 1)
        rows = road_rows[(road_rows > (first + nearest) / 2) & (road_rows < nearest)]
        if not len(rows):
            continue
        y = rng.choice(rows)
        x = rng.choice(np.flatnonzero(road[y]))
        if y + side > height or x + side > width:
            continue
        hull = cv2.convexHull(rng.integers(side, size=(10, 2)).astype(np.int32))
        inside = cv2.fillConvexPoly(np.zeros((side, side), np.uint8), hull, 1) > 0
        kind = rng.random()
        if kind < 0.5:
            top, left = rng.integers(height - side + 1), rng.integers(width - side + 1)
            source = np.s_[top : top + side, left : left + side]
            fill, inside = original[source], inside & ~road[source]
        elif kind < 0.85:
            fill = (rng.uniform(0, 255, 3) + rng.uniform(-12, 13, (side, side, 3))).clip(0, 255)
        else:
            fill = rng.uniform(0, 255, (side, side, 3))
        target = np.s_[y : y + side, x : x + side]
        canvas.image[target][inside] = fill[inside]
        canvas.labels[target][inside] = OUTLIER
