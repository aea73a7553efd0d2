"""What a boat's camera sees and a car's does not: buoys, and the own hull."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from oddroad.core.labels import CODES, EGO_VEHICLE, IGNORE, OUTLIER
from oddroad.datasets.benchmarks.mastr import ashore
from oddroad.training.synthesis.canvas import Array, Canvas, log_uniform, pick_point, rough_noise
from oddroad.training.synthesis.shapes import SHAPE, SIDE, Cutout

PAINTS = (235, 235, 230), (215, 40, 30), (25, 140, 70), (240, 200, 30), (245, 110, 25), (25, 25, 28)
LARGEST_FITTING = 0.03
"""Of the frame. What is larger and reaches up from its lower edge is a quay, and no part of the own boat."""


def sort_obstacles(labels: Array) -> Array:
    """Of all that is an `obstacle`, what water surrounds becomes an outlier, and the own boat's fittings its own."""
    water, labels = labels == CODES["water"], labels.copy()
    _, parts, stats, _ = cv2.connectedComponentsWithStats((~water).view(np.uint8))
    fittings = [part for part in np.unique(parts[-1]) if stats[part, -1] < LARGEST_FITTING * labels.size]
    known = ~water & (labels != IGNORE)
    labels[known & ~ashore(water, labels == CODES["sky"])] = OUTLIER
    labels[known & np.isin(parts, fittings)] = EGO_VEHICLE
    return labels


def _doubt_the_shoreline(canvas: Canvas) -> None:
    """What has water on both sides may be a boat that is seen against the shore. It teaches the score nothing."""
    height, width = canvas.shape
    water, shore = canvas.road().view(np.uint8), canvas.labels == CODES["obstacle"]
    between = cv2.morphologyEx(water, cv2.MORPH_CLOSE, np.ones((1, width // 3 | 1), np.uint8)) & shore
    canvas.labels[shore & (cv2.dilate(between, np.ones((height // 12, 3), np.uint8)) > 0)] = IGNORE


def draw_buoy(rng: Generator, photo: Array) -> Cutout:
    """A ball, can, cone or spar."""
    rows, columns = np.indices(SHAPE, np.float32) / SIDE
    if rng.random() < 0.35:
        radius = np.sqrt((0.25 - (rows - 0.5) ** 2).clip(1e-6))
    else:
        radius = log_uniform(rng, 0.07, 0.3) * (rows + (1 - rows) * rng.choice([0.2, 0.7, 1, 1]))
        radius *= np.where(rows > rng.uniform(0.7, 1.2), 1.6, 1)  # its float
    across = (columns - 0.5) / radius
    first, second = np.array(PAINTS)[rng.integers(len(PAINTS), size=2)] * rng.uniform(0.6, 1.1)
    banded = (rows * rng.integers(1, 6)).astype(int) % 2 * (rng.random() < 0.4)
    shade = 0.6 + 0.45 * np.cos(1.3 * across + rng.uniform(-0.9, 0.9))
    colour = np.where(banded[..., None], second, first) * shade[..., None]
    return colour.astype(np.float32), (abs(across) < 1).astype(np.float32)


def _fitting(canvas: Canvas, cutout: Cutout, rng: Generator) -> Cutout:
    """Anything, turned and stretched, that reaches up from the lower edge or sits on what is drawn of the hull."""
    height, width = canvas.shape
    x, y, *size = cv2.boundingRect((cutout[1] > 0.5).astype(np.uint8))
    place_on_hull = pick_point(rng, canvas.labels == EGO_VEHICLE) if rng.random() < 0.5 else None
    side = height * (log_uniform(rng, 0.04, 0.3) if place_on_hull else log_uniform(rng, 0.12, 0.75))
    stretch = np.diag([side * log_uniform(rng, 0.4, 2), side])
    turn = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 35), 1)[:, :2] @ stretch / max(*size, 1)
    middle = np.flip(place_on_hull or (height - side * rng.uniform(-0.1, 0.25), rng.random() * width))
    place = np.column_stack([turn, middle - turn @ (np.divide(size, 2) + np.array([x, y]))])
    colour, alpha = (cv2.warpAffine(layer, place, (width, height)) for layer in cutout)
    grey = colour.mean(2, keepdims=True)
    return (grey + (colour - grey) * rng.random() ** 2) * log_uniform(rng, 0.12, 1.1), alpha


def _bow(canvas: Canvas, rng: Generator) -> Cutout:
    rows, columns = np.indices(canvas.shape) / np.reshape(canvas.shape, (2, 1, 1))
    across = abs(columns - rng.uniform(0.2, 0.8)) ** rng.uniform(1, 2.5)
    inside = rows - rng.uniform(0.68, 0.95) - rng.uniform(-0.3, 1.5) * across
    shade = 1 + 0.12 * rough_noise(rng, canvas.shape, 90) + rng.uniform(-0.5, 0.5) * (inside < 0.025)
    paint = log_uniform(rng, 15, 230) * (1 + rng.random() ** 2 * rng.uniform(-0.6, 0.6, 3))
    return shade[..., None] * paint, (inside > 0).astype(np.float32)


def _cable(canvas: Canvas, rng: Generator) -> Cutout:
    """Or a rail."""
    height, width = canvas.shape
    alpha = np.zeros(canvas.shape, np.uint8)
    axes = round(width * log_uniform(rng, 0.04, 0.5)), round(height * rng.uniform(0.08, 0.28))
    centre, thickness = (int(rng.integers(width)), round(height * rng.uniform(0.92, 1))), rng.integers(1, 5)
    cv2.ellipse(alpha, centre, axes, rng.normal(0, 15), 0, 360, 255, int(thickness), cv2.LINE_AA)
    return np.array(PAINTS[rng.integers(len(PAINTS))]) * rng.uniform(0.3, 1), alpha / np.float32(255)


def _add_hull(canvas: Canvas, rng: Generator, thing: Callable[[], Cutout]) -> None:
    makers = [lambda: _bow(canvas, rng)] * (rng.random() < 0.35)
    makers += [lambda: _cable(canvas, rng)] * int(rng.choice([0, 0, 1, 5]))
    makers += [lambda: _fitting(canvas, thing(), rng)] * int(rng.integers(1, 10))
    for place in rng.permutation(len(makers)):
        colour, alpha = makers[place]()
        canvas.blend(colour, cv2.GaussianBlur(alpha, (0, 0), 0.6))
        canvas.labels[alpha > 0.3] = canvas.under[alpha > 0.3] = EGO_VEHICLE


def _deepen(canvas: Canvas, rng: Generator) -> None:
    """The one training camera is hazy and green. Others show dark, blue or brown water, with hard ripples."""
    image = canvas.image.clip(1) / 255
    image += (image - cv2.GaussianBlur(image, (0, 0), 2.5)) * rng.uniform(0, 1.5)
    gamma = log_uniform(rng, 0.9, 3) * (1 + rng.uniform(-0.15, 0.3) * np.array([1, 0.3, -1]))
    canvas.image = (255 * image.clip(0, 1) ** gamma).astype(np.float32)


def open_water(canvas: Canvas, rng: Generator) -> Array:
    """Where a thing may float: often far off, and never where it could be taken for a part of the own boat."""
    own = canvas.labels == EGO_VEHICLE
    own[-1] = True
    away = cv2.distanceTransform((~own).view(np.uint8), cv2.DIST_L2, 3)
    water, reach = canvas.road(), 1 / 12 if rng.random() < 0.35 else 1
    return water & (away > len(own) / 14) & (water.cumsum(0) <= reach * len(own))


def add_boat(canvas: Canvas, rng: Generator, thing: Callable[[], Cutout]) -> None:
    _doubt_the_shoreline(canvas)
    if rng.random() < 0.6:
        _deepen(canvas, rng)
    if rng.random() < 0.65:
        _add_hull(canvas, rng, thing)
