"""The drivable area, and whether a thing stands on it. The geometry is done at the model's resolution."""

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.labels import EGO, OTHER, ROAD, TRAFFIC, VERGE
from oddroad.core.masks import Box, Mask, cells_under, resized, resized_mask

GRID_CELLS = 144 * 256
"""Finer maps are reduced to about this many cells for the geometry."""
SMALLEST_ROAD = 0.004
"""Of the frame. Smaller islands of road are taken for mistakes."""
FOOTING = 0.5
"""The share of the ground around an object's foot that must be drivable for it to be on the path."""
HIDDEN_FOOT = 0.25
"""With this share of the own vehicle around it, a foot is taken to be out of sight."""
PAVEMENT_CHANCE, ROAD_CHANCE = 0.2, 0.6
"""The pavement head's chances from which a place is not free, and is free though the layout doubts it. The first is the
highest, in steps of 0.05, that leaves under a tenth of the pavement free in each held-out city."""
_FINER = 3
"""A kerb runs between the cells of a layout, so it is drawn on a grid this much finer."""
SURFACES = ("road", "pavement", "both")


def with_surface(layout: NDArray[np.uint8], chances: NDArray[np.float32], surface: str) -> NDArray[np.uint8]:
    """The layout whose road is the pavement, or both. `chances` are the pavement head's."""
    road, pavement, _ = resized(chances, layout.shape).transpose(2, 0, 1)
    is_surface = pavement + road * (surface == "both") > 0.5
    is_ground = (layout == ROAD) | (layout == VERGE)
    return np.where(is_ground, np.where(is_surface, ROAD, VERGE), layout).astype(np.uint8)


def kept_to_road(clear: Mask, layout: NDArray[np.uint8], chances: NDArray[np.float32]) -> Mask:
    """What is `clear` by the layout, corrected by the pavement head's `chances`."""
    shape = _FINER * chances.shape[0], _FINER * chances.shape[1]
    road, pavement, _ = resized(chances, shape).transpose(2, 0, 1)
    is_road = (road > ROAD_CHANCE) & ~resized_mask(layout == TRAFFIC, shape)
    return (resized_mask(clear, shape) | is_road) & (pavement < PAVEMENT_CHANCE)


def _stands_on(mask: Mask, ground: Mask) -> Mask:
    """The vertical runs of `mask` that end on `ground`."""
    height = len(mask)
    rows = np.where(mask, height - 1, np.arange(height, dtype=np.int32)[:, None])
    first_gap_below = np.minimum.accumulate(rows[::-1])[::-1]
    return mask & np.take_along_axis(ground, first_gap_below, 0)


def open_road(layout: NDArray[np.uint8]) -> Mask:
    """The road, with the traffic on it and whatever it surrounds to the left, right and below."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats((layout == ROAD).view(np.uint8))
    large = stats[:, cv2.CC_STAT_AREA] >= SMALLEST_ROAD * layout.size
    large[0] = False
    road, ego = large[parts], layout == EGO
    _, gaps = cv2.connectedComponents((~(road | ego)).view(np.uint8), connectivity=4)
    outside = np.zeros(gaps.max() + 1, bool)
    outside[np.concatenate([gaps[0], gaps[-1], gaps[:, 0], gaps[:, -1]])] = True
    holes = np.bincount(gaps.ravel()) < SMALLEST_ROAD * 5 * layout.size
    between = np.logical_or.accumulate(road, 1) & np.logical_or.accumulate(road[:, ::-1], 1)[:, ::-1]
    road = road | ((holes & ~outside)[gaps] & between)
    # The road goes on under the bonnet, so what reaches down behind that stands on it.
    road |= _stands_on(~road & ((layout == TRAFFIC) | (between & (layout == OTHER))), road | ego)
    # One stray cell under a vehicle would otherwise leave a slit through all of it.
    road = cv2.morphologyEx(road.view(np.uint8), cv2.MORPH_CLOSE, np.ones((1, 5), np.uint8)).view(bool)
    return road & ~ego


class Ground:
    """One frame's layout, asked about boxes and masks in the frame's own pixels."""

    def __init__(self, layout: NDArray[np.uint8], frame_shape: tuple[int, int]) -> None:
        step = max(round((layout.size / GRID_CELLS) ** 0.5), 1)
        self._layout = np.ascontiguousarray(layout[step // 2 :: step, step // 2 :: step])
        self._frame_shape = frame_shape
        self.road = open_road(self._layout)
        self.ego: Mask = self._layout == EGO

    def is_ego(self, box: Box, mask: Mask) -> bool:
        """Whether most of the mask lies on the own vehicle."""
        cells = self.ego[cells_under(box, self._frame_shape, self.ego.shape)]
        if not cells.any():
            return False
        return bool(resized(cells.astype(np.uint8), mask.shape, cv2.INTER_NEAREST_EXACT)[mask].mean() > 0.5)

    def is_on_path(self, box: Box, mask: Mask) -> bool:
        """Looks at the ground under, and just beyond, the lowest quarter of the object."""
        x0, y0, _, y1 = box
        foot_height = max((y1 - y0) // 4, 1)
        columns = x0 + np.flatnonzero(mask[-foot_height:].any(0))
        height, width = self.road.shape
        down, across = height / self._frame_shape[0], width / self._frame_shape[1]
        bottom = min(int(y1 * down), height - 1)
        left, right = max(int(columns[0] * across) - 1, 0), int(columns[-1] * across) + 2
        foot = np.s_[max(bottom - 1, 0) : bottom + 3, left:right]
        if self.ego[foot].mean() < HIDDEN_FOOT:
            return bool(self.road[foot].mean() >= FOOTING)
        # What can be seen of the ground beside it decides. If it hides all of that, being ahead does.
        margin = max((right - left) // 2, 3)
        beside = np.s_[int((y0 + y1) / 2 * down) : bottom + 3, max(left - margin, 0) : right + margin]
        road, verge = self.road[beside].sum(), (self._layout[beside] == VERGE).sum()
        is_ahead = left < 2 * width / 3 and right > width / 3 and bottom > height / 2
        return bool(road >= verge if road or verge else is_ahead)
