"""Masks and boxes: resizing them, and finding those that lie close together."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Box = tuple[int, int, int, int]


def area_of(box: Box) -> tuple[slice, slice]:
    return np.s_[box[1] : box[3], box[0] : box[2]]


def resized(
    array: NDArray[Any], shape: tuple[int, ...], interpolation: int = cv2.INTER_LINEAR
) -> NDArray[Any]:
    return array if array.shape == shape else cv2.resize(array, shape[::-1], interpolation=interpolation)


def fitted(picture: NDArray[Any], side: int, interpolation: int = cv2.INTER_AREA) -> NDArray[Any]:
    """In proportion, with its longer side `side` pixels long."""
    scale = side / max(picture.shape[:2])
    height, width = (max(1, round(length * scale)) for length in picture.shape[:2])
    return cv2.resize(picture, (width, height), interpolation=interpolation)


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


def close_groups(boxes: Sequence[Box], kinds: Sequence[Hashable], gap: float) -> list[int]:
    """For each box, the first of its group. Two of one kind are linked within `gap` × the smaller's size."""
    leaders = list(range(len(boxes)))

    def leader(member: int) -> int:
        while leaders[member] != member:
            leaders[member] = leaders[leaders[member]]
            member = leaders[member]
        return member

    for pair in _close_pairs(boxes, kinds, gap):
        first, second = sorted(map(leader, pair))
        leaders[second] = first
    return [leader(member) for member in range(len(boxes))]


def _close_pairs(boxes: Sequence[Box], kinds: Sequence[Hashable], gap: float) -> Iterator[tuple[int, int]]:
    """Boxes are filed from large to small, each in a grid that suits its size, and look only next door."""
    sizes = [max(x1 - x0, y1 - y0) for x0, y0, x1, y1 in boxes]
    grids: dict[int, dict[tuple[Hashable, int, int], list[int]]] = defaultdict(dict)
    for small in sorted(range(len(boxes)), key=lambda member: -sizes[member]):
        (x0, y0, x1, y1), kind, reach = boxes[small], kinds[small], gap * sizes[small]
        for side, grid in grids.items():
            for column, row in product(*(range(start // side - 1, start // side + 2) for start in (x0, y0))):
                for large in grid.get((kind, column, row), ()):
                    left, top, right, bottom = boxes[large]
                    if max(left - x1, top - y1, x0 - right, y0 - bottom) <= reach:
                        yield small, large
        side = 1 << int((1 + gap) * sizes[small]).bit_length()
        grids[side].setdefault((kind, x0 // side, y0 // side), []).append(small)
