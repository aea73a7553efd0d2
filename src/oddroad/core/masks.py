"""Masks and boxes: resizing them, and finding those that lie close together."""

from itertools import chain
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Box = tuple[int, int, int, int]


def resized(
    array: NDArray[Any], shape: tuple[int, ...], interpolation: int = cv2.INTER_LINEAR
) -> NDArray[Any]:
    return array if array.shape == shape else cv2.resize(array, shape[::-1], interpolation=interpolation)


def resized_mask(mask: Mask, shape: tuple[int, ...]) -> Mask:
    return resized(mask.view(np.uint8) * np.uint8(255), shape) > 127


def cells_under(box: Box, frame_shape: tuple[int, ...], grid_shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns of a grid over the frame that the box touches."""
    x0, y0, x1, y1 = box
    (height, width), (rows, columns) = frame_shape[:2], grid_shape[:2]
    return (
        slice(y0 * rows // height, -(-y1 * rows // height)),
        slice(x0 * columns // width, -(-x1 * columns // width)),
    )


def close_groups(boxes: NDArray[Any], kinds: NDArray[Any], gap: float) -> NDArray[np.int32]:
    """A group number for each of N×4 boxes. Two of one kind are linked within `gap` × the smaller's size."""
    # SciPy takes longer to import than all else that a frame needs, and most frames never come here.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    starts, ends = boxes[:, :2], boxes[:, 2:]
    sizes, centres = (ends - starts).max(1), (starts + ends) / 2
    # The larger box of a linked pair finds the smaller's centre within this radius, so no pair is missed.
    near = KDTree(centres).query_ball_point(centres, (1 + gap) * sizes, p=np.inf)
    a = np.repeat(np.arange(len(boxes)), [len(others) for others in near])
    b = np.fromiter(chain.from_iterable(near), int)
    gaps = np.maximum(starts[a] - ends[b], starts[b] - ends[a]).max(1)
    linked = (gaps <= gap * np.minimum(sizes[a], sizes[b])) & (kinds[a] == kinds[b])
    links = coo_array((linked[linked], (a[linked], b[linked])), shape=(len(boxes),) * 2)
    return np.asarray(connected_components(links, directed=False)[1])
