"""From a model's maps to the drivable area and objects. The geometry is done at the model's resolution."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.labels import OTHER, ROAD, TRAFFIC
from oddroad.core.result import DetectedObject, Result
from oddroad.models.folder import Decision

Mask = NDArray[np.bool_]

GRID_CELLS = 144 * 256
"""Finer maps are reduced to about this many cells for the geometry."""
SMALLEST_ROAD = 0.004
"""Of the frame. Smaller islands of road are taken for mistakes."""
SMALLEST_OBJECT = 2e-5
"""Of the frame: 18 pixels at 1280×720."""
FOOTING = 0.5
"""The share of the ground around an object's foot that must be drivable for it to be on the path."""


def resized(
    array: NDArray[Any], shape: tuple[int, ...], interpolation: int = cv2.INTER_LINEAR
) -> NDArray[Any]:
    return array if array.shape == shape else cv2.resize(array, shape[::-1], interpolation=interpolation)


def _resized_mask(mask: Mask, shape: tuple[int, ...]) -> Mask:
    return resized(mask.view(np.uint8) * np.uint8(255), shape) > 127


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
    road = large[parts]
    _, gaps = cv2.connectedComponents((~road).view(np.uint8), connectivity=4)
    outside = np.zeros(gaps.max() + 1, bool)
    outside[np.concatenate([gaps[0], gaps[-1], gaps[:, 0], gaps[:, -1]])] = True
    holes = np.bincount(gaps.ravel()) < SMALLEST_ROAD * 5 * layout.size
    road = road | (holes & ~outside)[gaps]
    between = np.logical_or.accumulate(road, 1) & np.logical_or.accumulate(road[:, ::-1], 1)[:, ::-1]
    road |= _stands_on(~road & ((layout == TRAFFIC) | (between & (layout == OTHER))), road)
    # One stray cell under a vehicle would otherwise leave a slit through all of it.
    return cv2.morphologyEx(road.view(np.uint8), cv2.MORPH_CLOSE, np.ones((1, 5), np.uint8)).view(bool)


def _on_path(box: tuple[int, int, int, int], mask: Mask, road: Mask, frame_shape: tuple[int, ...]) -> bool:
    """Looks at the ground under, and just beyond, the lowest quarter of the object."""
    x0, y0, _, y1 = box
    foot_height = max((y1 - y0) // 4, 1)
    columns = x0 + np.flatnonzero(mask[-foot_height:].any(0))
    down, across = road.shape[0] / frame_shape[0], road.shape[1] / frame_shape[1]
    bottom = min(int(y1 * down), road.shape[0] - 1)
    left, right = max(int(columns[0] * across) - 1, 0), int(columns[-1] * across) + 2
    return bool(road[max(bottom - 1, 0) : bottom + 3, left:right].mean() >= FOOTING)


def build_result(
    low_score: NDArray[np.float32],
    layout: NDArray[np.uint8],
    shape: tuple[int, int],
    decision: Decision,
    *,
    road_only: bool,
    ignored: Mask | None = None,
) -> Result:
    """`ignored`, a mask of any size, takes the frame's lowest score and is neither drivable nor an object."""
    step = max(round((layout.size / GRID_CELLS) ** 0.5), 1)
    road = open_road(np.ascontiguousarray(layout[step // 2 :: step, step // 2 :: step]))
    score, drivable = resized(low_score, shape), _resized_mask(road, shape)
    level = decision.threshold if decision.outline is None else min(decision.outline, decision.threshold)
    flagged = score > level
    if ignored is not None:
        ignored = resized(ignored.view(np.uint8), shape, cv2.INTER_NEAREST_EXACT).view(bool)
        score = np.where(ignored, score.min(), score)
        drivable &= ~ignored
        flagged &= ~ignored
    if road_only:
        flagged &= drivable

    objects = []
    left, top, width, height = cv2.boundingRect(flagged.view(np.uint8))
    if width:
        window = np.ascontiguousarray(flagged[top : top + height, left : left + width])
        _, parts, stats, _ = cv2.connectedComponentsWithStats(window.view(np.uint8))
        for index in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= SMALLEST_OBJECT * score.size) + 1:
            x, y, width, height = stats[index, :4].tolist()
            mask = parts[y : y + height, x : x + width] == index
            x0, y0, x1, y1 = box = (left + x, top + y, left + x + width, top + y + height)
            peak = float(score[y0:y1, x0:x1][mask].max())
            if peak > decision.threshold:
                on_path = road_only or _on_path(box, mask, road, shape)
                objects.append(DetectedObject(box, peak, on_path, mask, shape))
                drivable[y0:y1, x0:x1] |= mask & on_path
    return Result(score, drivable, sorted(objects, key=lambda found: -found.score))
