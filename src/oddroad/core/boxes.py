"""Boxes (x0, y0, x1, y1): how much they overlap, and the picture around one."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oddroad.core.masks import Box


def box_iou(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Intersection over union, of boxes along the last axis. The other axes are broadcast."""
    first, second = np.asarray(first), np.asarray(second)
    sides = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    shared = sides.clip(0).prod(-1)
    areas = sum((box[..., 2:] - box[..., :2]).prod(-1) for box in (first, second))
    return np.asarray(shared / np.maximum(areas - shared, 1e-12))


def square_around(box: Box, shape: tuple[int, ...], context: float, least: int = 1) -> tuple[slice, slice]:
    """The rows and columns of a square `context` times the box's longer side, moved to lie within the frame."""
    x0, y0, x1, y1 = box
    side = max(least, round(context * max(x1 - x0, y1 - y0)))
    left = max(0, min((x0 + x1 - side) // 2, shape[1] - side))
    top = max(0, min((y0 + y1 - side) // 2, shape[0] - side))
    return slice(top, top + side), slice(left, left + side)
