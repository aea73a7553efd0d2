"""Training crops from a few frames, at the scales at which the model will see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from oddroad.core.labels import CODES, IGNORE, NORMAL, OUTLIER, VOID_OBJECT
from oddroad.core.masks import Mask, resized
from oddroad.core.sample import Sample
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER
from oddroad.evaluation.metrics.regions import Regions
from oddroad.training.synthesis import camera
from oddroad.training.synthesis.canvas import Array, Canvas, log_uniform, pick_point
from oddroad.training.synthesis.debris import draw_debris
from oddroad.training.synthesis.marks import add_marks
from oddroad.training.synthesis.pasting import paste
from oddroad.training.synthesis.shapes import draw_shape

SIZE = (224, 336)
TAUGHT = VOID_OBJECT
"""The label of the user's anomalies. Drawn outliers are OUTLIER."""
DRAWN_SIDES = (10, 130)
RIM = 6
"""Pixels of its surroundings that a moved anomaly takes along, and over which it fades."""


@dataclass(frozen=True)
class Studied:
    """A labelled frame, and what the starting model makes of it."""

    sample: Sample
    scale: float
    """By which the model's global pass enlarges it."""
    road: Mask
    suspect: Mask
    """Both at the model's resolution."""
    has_anomaly: bool


def _cut(frame: Studied, centre_on: str, zoom: float, rng: Generator) -> tuple[Canvas, Mask]:
    """A crop around an "anomaly", a "suspect" place or the "road", and the road in it."""
    image, truth = frame.sample.image(), frame.sample.labels()
    shape = np.array(truth.shape)
    road, suspect = (
        resized(mask.view(np.uint8), truth.shape, cv2.INTER_NEAREST_EXACT).view(bool)
        for mask in (frame.road, frame.suspect)
    )
    scale = max(frame.scale * zoom, *(SIZE / shape))
    extent = np.minimum(np.ceil(np.divide(SIZE, scale)), shape).astype(int)
    place = None
    if centre_on == "anomaly":
        x0, y0, x1, y1 = rng.choice(Regions(truth == ANOMALY).boxes[1:])
        place = rng.integers(y0, y1), rng.integers(x0, x1)
    elif centre_on == "suspect":
        place = pick_point(rng, suspect & (truth == INLIER))
    place = place or pick_point(rng, road) or tuple(rng.integers(shape))
    top, left = (place - rng.uniform(0.15, 0.85, 2) * extent).clip(0, shape - extent).astype(int)
    step = rng.choice([-1, 1])

    def cut(layer: Array, interpolation: int = cv2.INTER_NEAREST_EXACT) -> Array:
        window = layer[top : top + extent[0], left : left + extent[1]][:, ::step]
        return cv2.resize(window, SIZE[::-1], interpolation=interpolation)

    truth = cut(truth)
    labels = np.select([truth == ANOMALY, truth == INLIER], [TAUGHT, NORMAL], IGNORE).astype(np.uint8)
    picture = cut(image, cv2.INTER_LINEAR if scale > 1 else cv2.INTER_AREA).astype(np.float32)
    canvas = Canvas(picture, labels, labels.copy(), np.zeros(SIZE, np.int16), scale)
    return canvas, cut(road.view(np.uint8)).view(bool) & (labels != TAUGHT)


def _graft(canvas: Canvas, picture: Array, mask: Mask, road: Mask, rng: Generator) -> Mask:
    """Moves a masked part of `picture` onto the road, in the colours of its new place. Returns where it lands."""
    place = pick_point(rng, road)
    if place is None:
        return np.zeros(SIZE, bool)
    centre = np.argwhere(mask).mean(0)[::-1]
    move = cv2.getRotationMatrix2D(centre, rng.uniform(-10, 10), log_uniform(rng, 0.5, 1.3))
    move[1] *= log_uniform(rng, 0.75, 1.33)
    move[:, 2] += place[::-1] - move @ [*centre, 1]
    picture = cv2.warpAffine(picture, move, SIZE[::-1], borderMode=cv2.BORDER_REFLECT)
    inside = cv2.warpAffine(mask.view(np.uint8), move, SIZE[::-1], flags=cv2.INTER_NEAREST)
    alpha = (1 - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 3) / RIM).clip(0, 1)
    rim = (alpha > 0) & (inside == 0)
    if rim.any() and road[alpha > 0].mean() > 0.7 and not (canvas.labels[alpha > 0] == TAUGHT).any():
        gain = (canvas.image[rim].mean(0) + 5) / (picture[rim].mean(0) + 5)
        canvas.blend(picture * gain.clip(0.4, 2.5), alpha)
        return inside.view(bool)
    return np.zeros(SIZE, bool)


def make_example(frames: Sequence[Studied], most_zoom: float, rng: Generator) -> Canvas:
    """One crop. All that it shows comes from `frames`, of which at least one must have an anomaly."""
    anomalous = [frame for frame in frames if frame.has_anomaly]
    zoom = log_uniform(rng, 0.65, most_zoom)

    def cut(centre_on: str) -> tuple[Canvas, Mask]:
        among = anomalous if centre_on == "anomaly" else frames
        return _cut(among[int(rng.integers(len(among)))], centre_on, zoom, rng)

    centre_on = str(rng.choice(["anomaly", "suspect", "road"], p=[0.4, 0.2, 0.4]))
    canvas, road = cut(centre_on)
    if centre_on != "anomaly" and road.any() and not (canvas.labels == TAUGHT).any() and rng.random() < 0.6:
        # Other roads have paving, paint, grit and leaves, which these frames may lack.
        add_marks(replace(canvas, labels=np.where(road, CODES["road"], IGNORE)), rng)
    for _ in range(rng.integers(4) if centre_on != "anomaly" else 0):
        donor, _ = cut("anomaly")
        regions = Regions(donor.labels == TAUGHT)
        if len(regions.sizes) < 2:
            continue
        x0, y0, x1, y1 = regions.boxes[index := int(rng.integers(1, len(regions.sizes)))]
        mask = np.zeros(SIZE, bool)
        mask[y0:y1, x0:x1] = regions.box_mask(index)
        canvas.labels[_graft(canvas, donor.image, mask, road, rng)] = TAUGHT
        # Plain ground is moved in the same way, so that the seam is no cue.
        beside = np.roll(mask, rng.integers(SIZE[1]), 1)
        if (donor.labels[beside] == NORMAL).all() and rng.random() < 0.7:
            _graft(canvas, donor.image, beside, road, rng)
    for _ in range(rng.choice(4, p=[0.3, 0.3, 0.2, 0.2])):
        draw = draw_shape if rng.random() < 0.75 else draw_debris
        drawn = draw(rng, canvas.image.clip(0, 255).astype(np.uint8))
        paste(canvas, drawn, OUTLIER, rng, large=False, sides=DRAWN_SIDES, where=road, relight=0.5)
    camera.expose(canvas, rng)
    camera.develop(canvas, rng, hue=0.03)
    return canvas
