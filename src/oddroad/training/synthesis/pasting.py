"""Standing a cut-out on the ground."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from oddroad.core.labels import CODES, EGO_VEHICLE, OUTLIER
from oddroad.datasets.training_sets.coco import CocoObject
from oddroad.media.images.stills import read_image
from oddroad.training.synthesis.canvas import Array, Canvas, log_uniform, noise, pick_point
from oddroad.training.synthesis.shapes import Cutout

SMALLEST_SIDE = 7


class Placement(NamedTuple):
    foot: tuple[int, int]
    """(y, x)."""
    size: tuple[int, int]
    """Width and height."""


def cut_out(item: CocoObject) -> Cutout:
    # Eroded, because outlines are loose and a rim of the old background would give the paste away.
    alpha = cv2.erode(item.mask().astype(np.uint8), np.ones((3, 3), np.uint8))
    return read_image(item.picture).astype(np.float32), alpha.astype(np.float32)


def _around(canvas: Canvas, foot: tuple[int, int], size: tuple[int, int]) -> Array:
    reach = max(*size, 70)
    return canvas.image[
        max(foot[0] - reach, 0) : foot[0] + reach // 2, max(foot[1] - reach, 0) : foot[1] + reach
    ]


def _relit(colour: Array, around: Array, rng: Generator) -> Array:
    """Under the light of its surroundings: their cast, their brightness, and their haze."""
    pixels = around[::3, ::3].reshape(-1, 3).clip(1)
    darkest, mean = np.percentile(pixels, 1, axis=0), pixels.mean(0)
    haze = darkest * rng.uniform(0.1, 0.7)
    light = (float((mean - haze).mean()) / 95) ** rng.uniform(0.3, 1) * rng.uniform(0.7, 1.25)
    cast = (mean / mean.mean()) ** rng.uniform(0.2, 0.9)
    grey = colour.mean(2, keepdims=True)
    colour = grey + (colour - grey) * np.float32(rng.uniform(0.55, 1.1))
    return colour * (light * cast).astype(np.float32) + haze.astype(np.float32)


def _grain(around: Array, shape: tuple[int, int], rng: Generator) -> Array:
    """Noise as strong as the sensor's, or a smooth paste would stand out at night."""
    strength = np.median(np.abs(around - cv2.blur(around, (3, 3))))
    return rng.standard_normal((*shape, 3), np.float32) * np.float32(strength * rng.uniform(0.5, 1.5))


def _next_to(other: Placement, width: int, rng: Generator) -> tuple[int, int]:
    gap = log_uniform(rng, 2, 3 + 0.3 * max(other.size))
    across = rng.choice([-1, 1]) * ((other.size[0] + width) / 2 + gap)
    return other.foot[0] + round(other.size[1] * rng.uniform(-0.1, 0.1)), other.foot[1] + round(across)


def _dimmed(colour: Array, inside: Array, surroundings: Array, rng: Generator) -> Array:
    """As in shade or beyond the headlights: no brighter than the ground, with little left of its own pattern."""
    contrast = rng.uniform(0.15, 0.6) * min(float(surroundings.mean() + 20) / 100, 1)
    return (colour - colour[inside].mean(0)) * contrast + surroundings * rng.uniform(0.25, 0.95)


def _reflect(canvas: Canvas, colour: Array, alpha: Array, waterline: int, rng: Generator) -> None:
    rows, columns = np.indices(canvas.shape, np.float32)
    ripples = noise(rng, canvas.shape, 12, 6)
    where = columns + ripples * np.float32(rng.uniform(0.3, 3)), 2 * waterline - 1 - rows
    colour, alpha = (cv2.remap(layer, *where, cv2.INTER_LINEAR) for layer in (colour, alpha))
    strength = (rng.uniform(-0.2, 0.7) + 0.2 * ripples).clip(0, 1)
    canvas.blend(0.7 * colour, alpha * strength * canvas.road())


def paste(
    canvas: Canvas,
    cutout: Cutout,
    label: int,
    rng: Generator,
    *,
    large: bool,
    sides: tuple[float, float] | None = None,
    where: Array | None = None,
    relight: float = 0,
    drab: bool = True,
    dim: bool = False,
    beside: Placement | None = None,
) -> Placement | None:
    """Sizes the cut-out by perspective, matches it to the light, and gives it a shadow or a reflection.

    Its foot is on the ground, or in the mask `where`. `relight` is the chance that it takes the local light.
    With `drab`, an outlier may fade towards the colour of the road. `beside` another, it is about as large and
    does not touch it.
    """
    if where is None:
        where = canvas.road() if rng.random() < 0.8 else canvas.ground()
    foot = pick_point(rng, where)
    x, y, width, height = cv2.boundingRect((cutout[1] > 0.5).astype(np.uint8))
    if foot is None or not width:
        return None
    if afloat := canvas.under[foot] == CODES["water"]:
        height = max(round(height * rng.uniform(0.65, 1)), 1)
    depth = foot[0] - canvas.horizon()
    side = depth * (log_uniform(rng, 0.6, 3.0) if large else log_uniform(rng, 0.09, 0.8))
    side = float(np.clip(side, SMALLEST_SIDE + 5 * rng.random(), canvas.shape[0]))
    if beside:
        sides = (0.7 * max(beside.size), 1.3 * max(beside.size))
    scale = (log_uniform(rng, *sides) if sides else side) / max(width, height)
    size = (max(round(width * scale * rng.uniform(0.85, 1.15)), 3), max(round(height * scale), 3))
    if beside:
        foot = _next_to(beside, size[0], rng)
    smooth = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    colour, alpha = (
        cv2.resize(layer[y : y + height, x : x + width], size, interpolation=smooth) for layer in cutout
    )
    mirror = rng.choice([-1.0, 1.0])
    place = np.array([[mirror, 0, foot[1] - mirror * (size[0] // 2)], [0, 1, foot[0] - size[1]]])
    frame = canvas.shape[::-1]
    colour = cv2.warpAffine(colour, place, frame, borderMode=cv2.BORDER_REPLICATE)
    alpha = cv2.warpAffine(alpha, place, frame)
    if label != EGO_VEHICLE:
        # The own vehicle is nearer than anything on the road.
        alpha[canvas.labels == EGO_VEHICLE] = 0
    inside = alpha > 0.5
    if not inside.any():
        return None

    surroundings = canvas.image[inside].mean(0)
    relit = relight > 0 and rng.random() < relight
    if relit:
        colour = _relit(colour, _around(canvas, foot, size), rng)
    else:
        colour *= (float(canvas.image.mean() + 10) / 125) ** rng.uniform(0.2, 1) * rng.uniform(0.75, 1.25)
    if dim:
        colour = _dimmed(colour, inside, surroundings, rng)
    elif drab and label == OUTLIER and rng.random() < 0.3:
        # Real cargo is often as drab as the road.
        colour += (surroundings * rng.uniform(0.65, 1.35) - colour[inside].mean(0)) * rng.uniform(0.4, 0.9)
    if afloat:
        _reflect(canvas, colour, alpha, foot[0], rng)
    elif rng.random() < 0.75:
        lean, flat = rng.uniform(-0.8, 0.8), rng.uniform(0.05, 0.3)
        ground_line = foot[0] - 0.04 * size[1]
        cast = np.array(
            [[1, lean, -lean * foot[0]], [0, flat, ground_line + 0.06 * size[1] - flat * foot[0]]]
        )
        shadow = cv2.GaussianBlur(
            cv2.warpAffine(alpha, cast, frame), (0, 0), 0.6 + size[0] * rng.uniform(0, 0.06)
        )
        canvas.blend(0, shadow * rng.uniform(0.25, 0.7))
    softness = rng.uniform(0.25, 0.5) * max(canvas.zoom, 1)
    colour = cv2.GaussianBlur(colour, (0, 0), softness)
    if relit:
        colour += _grain(_around(canvas, foot, size), canvas.shape, rng)
    canvas.blend(colour, cv2.GaussianBlur(alpha, (0, 0), softness))
    canvas.labels[inside] = label
    if label != OUTLIER:
        canvas.under[inside] = label
    canvas.instances[inside] = 0
    return Placement(foot, size)
