"""Pictures on lorries, buses and walls. What they show is not there."""

import cv2
import numpy as np
from numpy.random import Generator

from oddroad.core.labels import NORMAL, codes
from oddroad.training.synthesis.canvas import Array, Canvas, pick_point

LEAST_REACH = 14


def add_advert(canvas: Canvas, photo: Array, rng: Generator) -> None:
    """A piece of `photo`, flat on the largest vehicle or, failing that, on a building."""
    for hosts in (("truck", "bus", "train", "vehicle"), ("car",), ("building",)):
        host = np.pad(np.isin(canvas.labels, codes(hosts)), 1).view(np.uint8)
        room = cv2.distanceTransform(host, cv2.DIST_C, 3)[1:-1, 1:-1]
        if room.max() >= LEAST_REACH * (2 if hosts == ("car",) else 1):
            break
    else:
        return
    y, x = pick_point(rng, room > 0.85 * room.max()) or (0, 0)
    tall, wide = (min(room[y, x], 70) * rng.uniform(0.5, 0.95, 2)).astype(int).tolist()
    side = int(min(photo.shape[:2]) * rng.uniform(0.3, 1))
    top, left = (rng.integers(length - side + 1) for length in photo.shape[:2])
    piece = cv2.resize(
        photo[top : top + side, left : left + side], (2 * wide, 2 * tall), interpolation=cv2.INTER_AREA
    )
    window = np.s_[y - tall : y + tall, x - wide : x + wide]
    surface = canvas.image[window]
    light = (float(surface.mean()) + 40) / 170 * rng.uniform(0.7, 1.2)
    surface += (cv2.GaussianBlur(piece, (0, 0), 0.4 * max(canvas.zoom, 1)) * light - surface) * rng.uniform(
        0.6, 0.95
    )
    canvas.labels[window] = NORMAL
