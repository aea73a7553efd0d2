"""The shapes that labelling tools draw, as masks. A shape that makes no sense raises a ValueError that says why."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as codec

from oddroad.core.masks import Mask
from oddroad.writers.coco import decode_mask

Size = tuple[int, int]
"""Height and width."""


class NoAreaError(ValueError):
    def __init__(self, shape: str) -> None:
        super().__init__(f"a {shape} has no area; --class can leave its class out")


def numbers(values: Any) -> NDArray[np.float64]:
    array = np.array(values, float)  # which makes a NaN of null
    if not np.isfinite(array).all():
        raise ValueError("a coordinate is not a number")
    return array


def polygon(points: Any, size: Size) -> Mask:
    """From x and y in turn, or from pairs."""
    corners = numbers(points)
    if corners.size < 6 or corners.size % 2:
        raise ValueError(f"a polygon needs three whole points, and this has {corners.size / 2:g}")
    # pycocotools walks every edge, so its memory grows with their length.
    if np.abs(corners).max() > 3 * max(size):
        raise ValueError("it lies far outside the picture")
    return decode_mask(codec.frPyObjects([corners.ravel().tolist()], *size)[0])


def _turned(outline: NDArray, centre: NDArray, degrees: Any, size: Size) -> Mask:
    angle = np.radians(numbers(degrees))
    return polygon(centre + outline @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]], size)


def box(corners: Any, size: Size, degrees: Any = 0) -> Mask:
    """From two opposite corners. It is turned clockwise about its centre."""
    first, last = numbers(corners).reshape(2, 2)
    outline = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (last - first) / 2
    return _turned(outline, (first + last) / 2, degrees, size)


def ellipse(centre: Any, radii: Any, size: Size, degrees: Any = 0) -> Mask:
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    outline = np.stack([np.cos(angles), np.sin(angles)], 1) * numbers(radii)
    return _turned(outline, numbers(centre), degrees, size)


def runs(lengths: Sequence[Any], size: Size) -> Mask:
    """Row by row, and starting with a run of background."""
    counts = numbers(lengths)
    if (counts < 0).any() or counts.sum() != size[0] * size[1]:
        raise ValueError(f"its run lengths do not add up to {size[1]}×{size[0]}")
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts.astype(int)).reshape(size)


def placed(patch: Mask, corner: Any, size: Size) -> Mask:
    """A small mask in the frame, by the x and y of its top left pixel."""
    left, top = map(int, numbers(corner))
    mask = np.zeros(size, bool)
    within = mask[max(top, 0) :, max(left, 0) :]
    patch = patch[max(-top, 0) :, max(-left, 0) :][: within.shape[0], : within.shape[1]]
    within[: patch.shape[0], : patch.shape[1]] = patch
    return mask
