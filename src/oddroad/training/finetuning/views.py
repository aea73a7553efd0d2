"""Varied copies of a few labelled frames, each of which the model sees as it would a frame of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from oddroad.core.labels import CODES, IGNORE
from oddroad.core.masks import Mask, resized
from oddroad.core.sample import Sample
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER, VOID
from oddroad.evaluation.metrics.regions import Regions
from oddroad.training.synthesis import camera
from oddroad.training.synthesis.canvas import Array, Canvas, log_uniform, pick_point
from oddroad.training.synthesis.marks import add_marks

MOST_PIXELS = 600_000
ZOOM = (0.8, 1.8)
GRAFTS, DONORS = 8, 2
RIM = 0.012
"""Of the frame's width: the surroundings that a moved anomaly takes along, and over which it fades."""

View = tuple[Array, Array]
"""An RGB picture and its labels."""


@dataclass(frozen=True)
class Studied:
    """A labelled frame, and what the starting model makes of it."""

    sample: Sample
    road: Mask
    """At the model's resolution."""
    has_anomaly: bool


def _canvas(frame: Studied) -> Canvas:
    """Its labels are the frame's own, and `under` is 1 on the road."""
    image, labels = frame.sample.image(), frame.sample.labels()
    scale = min(1, (MOST_PIXELS / labels.size) ** 0.5)
    height, width = (max(1, round(side * scale)) for side in labels.shape)
    image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
    labels, road = (
        resized(layer, (height, width), cv2.INTER_NEAREST_EXACT).copy()
        for layer in (labels, frame.road.view(np.uint8))
    )
    return Canvas(image, labels, road, np.zeros(labels.shape, np.int16))


def _zoomed(canvas: Canvas, rng: Generator) -> Canvas:
    """About an anomaly or a place on the road, which stays in view. Mirrored half of the time."""
    size, zoom = canvas.shape[::-1], log_uniform(rng, *ZOOM)
    y, x = pick_point(rng, canvas.labels == ANOMALY) or pick_point(rng, canvas.under) or (0, 0)
    move = cv2.getRotationMatrix2D((x, y), rng.uniform(-4, 4), zoom)
    if rng.random() < 0.5:
        move[0] = [0, 0, size[0] - 1] - move[0]
    image, labels, road = (
        cv2.warpAffine(layer, move, size, flags=flags, borderMode=cv2.BORDER_REFLECT)
        for layer, flags in (
            (canvas.image, cv2.INTER_LINEAR),
            (canvas.labels, cv2.INTER_NEAREST),
            (canvas.under, cv2.INTER_NEAREST),
        )
    )
    return replace(canvas, image=image, labels=labels, under=road)


def _graft(canvas: Canvas, picture: Array, mask: Mask, rng: Generator) -> Mask:
    """Moves a masked part of `picture` onto the road, in the colours of its new place. Returns where it lands."""
    free, size = (canvas.under > 0) & (canvas.labels == INLIER), canvas.shape[::-1]
    place = pick_point(rng, free)
    if place is None:
        return np.zeros(canvas.shape, bool)
    centre = np.argwhere(mask).mean(0)[::-1]
    move = cv2.getRotationMatrix2D(centre, rng.uniform(-10, 10), log_uniform(rng, 0.7, 2))
    move[0] *= rng.choice([-1, 1])
    move[1] *= log_uniform(rng, 0.75, 1.5)
    move[:, 2] += place[::-1] - move @ [*centre, 1]
    inside = cv2.warpAffine(mask.view(np.uint8), move, size, flags=cv2.INTER_NEAREST)
    alpha = (1 - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 3) / (RIM * size[0] + 1)).clip(0, 1)
    rim = (alpha > 0) & (inside == 0)
    if not rim.any() or free[alpha > 0].mean() < 0.7 or (canvas.labels[alpha > 0] != INLIER).any():
        return np.zeros(canvas.shape, bool)
    picture = cv2.warpAffine(picture, move, size, borderMode=cv2.BORDER_REFLECT)
    gain = (canvas.image[rim].mean(0) + 5) / (picture[rim].mean(0) + 5)
    canvas.blend(picture * gain.clip(0.4, 2.5), alpha)
    return inside.view(bool)


def _graft_from(donor: Canvas, canvas: Canvas, count: int, rng: Generator) -> None:
    regions = Regions(donor.labels == ANOMALY)
    for index in rng.integers(1, len(regions.sizes), size=count) if len(regions.sizes) > 1 else ():
        x0, y0, x1, y1 = regions.boxes[index]
        mask = np.zeros(donor.shape, bool)
        mask[y0:y1, x0:x1] = regions.box_mask(index)
        canvas.labels[_graft(canvas, donor.image, mask, rng)] = ANOMALY
        # Plain ground is moved in the same way, so that the seam is no cue.
        beside = np.roll(mask, rng.integers(donor.shape[1]), 1)
        if (donor.labels[beside] == INLIER).all() and donor.under[beside].all():
            _graft(canvas, donor.image, beside, rng)


def _developed(canvas: Canvas, rng: Generator) -> View:
    camera.expose(canvas, rng)
    camera.develop(canvas, rng, hue=0.03)
    return canvas.image.astype(np.uint8), canvas.labels


def grafted_view(frame: Studied, donors: Sequence[Studied], rng: Generator) -> View:
    """With anomalies of the `donors` on its road."""
    canvas = _zoomed(_canvas(frame), rng)
    for place in rng.integers(len(donors), size=DONORS):
        _graft_from(_canvas(donors[place]), canvas, GRAFTS // DONORS, rng)
    return _developed(canvas, rng)


def marked_view(frame: Studied, rng: Generator) -> View:
    """With paving, paint, grit and leaves, which other roads have. They may cover an anomaly, so none is taught."""
    canvas = _zoomed(_canvas(frame), rng)
    canvas.labels[canvas.labels == ANOMALY] = VOID
    if canvas.under.any():
        add_marks(replace(canvas, labels=np.where(canvas.under, CODES["road"], IGNORE)), rng)
    return _developed(canvas, rng)
