"""What is kept of a frame once the model has seen it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.sparse.csgraph import connected_components

from oddroad.core.result import DetectedObject
from oddroad.writers.coco import Rle, encode_mask

# Regions closer than this share of the smaller one's size are parts of one thing.
_FRAGMENT_GAP = 0.5


@dataclass(frozen=True)
class Sighting:
    box: tuple[int, int, int, int]
    score: float
    on_path: bool
    mask: Rle


@dataclass(frozen=True)
class Look:
    index: int
    time: float
    stamp_ns: int | None
    log_ns: int | None
    width: int
    height: int
    sightings: list[Sighting]


def sightings_of(objects: Sequence[DetectedObject]) -> list[Sighting]:
    """One sighting for each thing: a model often flags one object in several parts."""
    if not objects:
        return []
    boxes = np.array([found.box for found in objects])
    on_path = np.array([found.on_path for found in objects])
    sizes = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    gaps = np.maximum(boxes[:, None, :2] - boxes[None, :, 2:], boxes[None, :, :2] - boxes[:, None, 2:]).max(
        axis=2
    )
    linked = (gaps <= _FRAGMENT_GAP * np.minimum.outer(sizes, sizes)) & (on_path[:, None] == on_path)
    count, groups = connected_components(linked, directed=False)
    return [_joined(list(compress(objects, groups == group))) for group in range(count)]


def _joined(parts: Sequence[DetectedObject]) -> Sighting:
    mask = np.zeros(parts[0].frame_shape, bool, order="F")  # the order in which run lengths are counted
    for part in parts:
        x0, y0, x1, y1 = part.box
        mask[y0:y1, x0:x1] |= part.box_mask
    lefts, tops, rights, bottoms = zip(*(part.box for part in parts), strict=True)
    box = int(min(lefts)), int(min(tops)), int(max(rights)), int(max(bottoms))
    score = round(float(max(part.score for part in parts)), 3)
    return Sighting(box, score, bool(parts[0].on_path), encode_mask(mask))
