"""Telling apart things that stand side by side, and were flagged as one."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.decision import Decision
from oddroad.core.detected_object import DetectedObject
from oddroad.core.masks import area_of

VALLEY = 0.3
"""Between two things, a column holds at most this share of the score in the fullest column of either."""
LEAST_DROP = 3.0
"""And the score falls so far below the peak of either. Less is the pattern of a grate or a pallet."""
LEAST_SHARE = 0.2
"""Each has this much of the other's score. Less is a head, a tail or a shadow."""
LEAST_ROWS_SHARED = 0.5
"""Of the shorter one's height."""


def _part(found: DetectedObject, columns: slice, score: NDArray[np.float32]) -> DetectedObject:
    mask = np.zeros_like(found.box_mask)
    mask[:, columns] = found.box_mask[:, columns]
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    mask, left, top = mask[y : y + height, x : x + width], found.box[0] + x, found.box[1] + y
    box = left, top, left + width, top + height
    return replace(found, box=box, box_mask=mask, score=float(score[area_of(box)][mask].max()))


def split_neighbours(
    found: DetectedObject, score: NDArray[np.float32], decision: Decision
) -> Iterator[DetectedObject]:
    """Cuts it at each column that holds little of its score, where both sides pass the threshold by themselves."""
    x0, y0, x1, y1 = found.box
    mass = ((score[y0:y1, x0:x1] - decision.level) * found.box_mask).sum(0, dtype=np.float64)
    fullest = np.minimum(np.maximum.accumulate(mass), np.maximum.accumulate(mass[::-1])[::-1])
    before, after = mass.cumsum(), mass[::-1].cumsum()[::-1]
    balanced = np.minimum(before, after) >= LEAST_SHARE * np.maximum(before, after)
    depth = np.where(balanced, mass / fullest, 1)
    cut = int(depth.argmin())
    if depth[cut] <= VALLEY:
        left, right = parts = [_part(found, columns, score) for columns in (np.s_[:cut], np.s_[cut:])]
        shared = min(left.box[3], right.box[3]) - max(left.box[1], right.box[1])
        least_peak = max(decision.threshold, score[y0:y1, x0 + cut].max() + LEAST_DROP)
        shortest = min(len(part.box_mask) for part in parts)
        if min(left.score, right.score) > least_peak and shared >= LEAST_ROWS_SHARED * shortest:
            for part in parts:
                yield from split_neighbours(part, score, decision)
            return
    yield found
