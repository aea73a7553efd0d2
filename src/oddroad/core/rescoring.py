"""Applies a model's lessons to a frame: each doubtful region gets a close-up, and its score moves."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.boxes import square_around
from oddroad.core.close_up import CloseUp, Tokeniser
from oddroad.core.decision import Decision
from oddroad.core.detected_object import DetectedObject, union_mask
from oddroad.core.lessons import Lessons
from oddroad.core.masks import Mask
from oddroad.core.result import Result

QUIET, RISE = -12.0, 3.0
"""In log-odds: the peak that a false alarm gets, and the gain of a wanted thing under the threshold."""
MOST_LOWERED, MOST_RAISED = 16, 4
"""Close-ups a frame, which bound the time."""
_NEAR_THRESHOLD = 1.0
"""A region this far under it can still become an event."""
_OUTLINE = 1.5
"""A region to be raised is outlined this far under its peak."""
_LEAST_SIDE = 16
"""In pixels. Smaller things are all alike in a close-up, so raising them would raise every speck."""
_LEAST_PART = 0.15


def rescored(
    result: Result, lessons: Lessons, tokens_of: Tokeniser, own: Decision, at: Callable[[Decision], Result]
) -> NDArray[np.float32]:
    """The frame's score, which is `result.score` itself if nothing changes.

    `own` is the model's decision, whatever threshold is in use. `at` gives the frame's result at another.
    """
    image, decision, score = result.image, result.decision, result.score
    if image is None or decision is None:
        return score
    moves: list[tuple[Mask, float]] = []
    flagged = [*result.objects, *result.faint]
    doubtful = [one for one in flagged if decision.threshold - _NEAR_THRESHOLD < one.score < lessons.ceiling]
    for found in sorted(doubtful, key=lambda one: not one.on_path)[:MOST_LOWERED]:
        embeddings = np.stack(list(map(CloseUp(tokens_of, image, found.box).embed, _with_parts(found))))
        if lessons.is_false_alarm(embeddings, found):
            others = [one for one in flagged if one is not found]
            moves.append((_with_skirt(found, others), QUIET - found.score))

    floor = own.threshold - RISE
    if lessons.wants_anything and floor < decision.threshold:
        keen = at(Decision(threshold=floor, outline=floor - _OUTLINE / 2)).objects
        missed = [one for one in keen if one.on_path and one.score <= decision.threshold]
        outlined = (one.mask & (score > one.score - _OUTLINE) for one in missed)
        boxed = ((mask, cv2.boundingRect(mask.view(np.uint8))) for mask in outlined)
        large = ((mask, (x, y, x + w, y + h)) for mask, (x, y, w, h) in boxed if max(w, h) >= _LEAST_SIDE)
        for _, (mask, box) in zip(range(MOST_RAISED), large, strict=False):
            if lessons.is_wanted(CloseUp(tokens_of, image, box).embed(mask)):
                moves.append((mask, RISE))
    if moves:
        score = score.copy()
    for mask, change in moves:
        score[mask] += change
    return score


def _with_parts(found: DetectedObject) -> Iterator[Mask]:
    """Its mask, and those of its thirds and its fragments."""
    yield found.mask
    x0, y0, x1, y1 = found.box
    count, fragments = cv2.connectedComponents(found.box_mask.astype(np.uint8))
    thirds = np.arange(x1 - x0) * 3 // (x1 - x0)
    areas = np.bincount(fragments.ravel(), minlength=count)
    parts = [found.box_mask & (thirds == third) for third in range(3)]
    parts += (fragments == number for number in range(1, count) if areas[number] >= _LEAST_PART * found.area)
    for part in filter(np.any, parts):
        mask = np.zeros(found.frame_shape, bool)
        mask[y0:y1, x0:x1] = part
        yield mask


def _with_skirt(found: DetectedObject, others: list[DetectedObject]) -> Mask:
    """The score is raised for some way around a thing, and would be left as a ring."""
    mask, window = found.mask, square_around(found.box, found.frame_shape, 1.5)
    distance = cv2.distanceTransform((~mask[window]).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)
    mask[window] |= (distance < max(distance.shape) / 12) & ~union_mask(others, found.frame_shape)[window]
    return mask
