"""Places in a frame that matter more than the rest: real obstacles, their lookalikes, the own vehicle."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.labels import EGO_VEHICLE, GROUND, IGNORE, NORMAL, OUTLIER, THINGS, codes
from oddroad.core.masks import Box
from oddroad.core.sample import Sample
from oddroad.core.schema import Schema
from oddroad.media.images.masks import read_mask

Place = tuple[float, float]
"""(y, x)."""

EDGE_DOUBT = 0.015
"""Of the height: how far the noted edge of the own vehicle may be off."""
PLAIN = ("road", "sky", "vegetation", "car", "own vehicle")
"""What is still taught in a frame with obstacles, since not all of them are noted."""
CITYSCAPES_DYNAMIC = 5
LOOSE_AREAS = (1e-4, 0.02)
"""Of the frame. Larger things of that class are stalls and awnings."""


class FrameNotes(Schema):
    own_edge: tuple[int, ...] = ()
    """The own vehicle's top row, at evenly spaced columns from the left edge to the right."""
    obstacles: tuple[tuple[tuple[int, int], ...], ...] = ()
    """Outlines, as (x, y)."""
    doubtful: tuple[Box, ...] = ()
    lookalikes: tuple[Box, ...] = ()
    """Normal things that a model took for obstacles."""

    def places(self, kind: str) -> list[Place]:
        return [tuple(np.reshape(shape, (-1, 2)).mean(0)[::-1]) for shape in getattr(self, kind)]


@dataclass(frozen=True)
class NotedSample(Sample):
    places: list[Place] = field(kw_only=True)
    """Each crop holds one."""


def apply_notes(labels: NDArray[np.uint8], notes: FrameNotes) -> NDArray[np.uint8]:
    height, width = labels.shape
    labels = labels.copy()
    if notes.obstacles or notes.doubtful:
        labels[~np.isin(labels, codes(PLAIN))] = IGNORE
    for x0, y0, x1, y1 in notes.lookalikes:
        window = labels[y0:y1, x0:x1]
        window[~np.isin(window, codes(GROUND))] = NORMAL
    if notes.own_edge:
        edge = np.interp(np.arange(width), np.linspace(0, width - 1, len(notes.own_edge)), notes.own_edge)
        below = (np.arange(height)[:, None] - edge) / height
        labels[(below > -EDGE_DOUBT) & (edge < height)] = NORMAL
        labels[below > EDGE_DOUBT] = EGO_VEHICLE
    for x0, y0, x1, y1 in notes.doubtful:
        labels[y0:y1, x0:x1] = IGNORE
    for outline in notes.obstacles:
        cv2.fillPoly(labels, [np.array(outline, np.int32)], (OUTLIER,))
    return labels


def _loose_objects(sample: Sample) -> tuple[NDArray[np.uint8], list[Place]]:
    """Its labels, with the movable things that stand on the ground, and that nobody holds, as outliers."""
    dynamic = (read_mask(sample.files[1]) == CITYSCAPES_DYNAMIC).view(np.uint8)
    count, parts, stats, centres = cv2.connectedComponentsWithStats(dynamic)
    labels, places = sample.labels(), []
    for index in range(1, count):
        x, y, width, height, area = stats[index]
        around = labels[max(y - 2, 0) : y + height + 2, max(x - 2, 0) : x + width + 2]
        stands = np.isin(labels[y + height : y + height + 3, x : x + width], codes(GROUND)).sum() > width
        if (
            stands
            and LOOSE_AREAS[0] < area / labels.size < LOOSE_AREAS[1]
            and not np.isin(around, codes(THINGS[:2])).any()
        ):
            labels[parts == index] = OUTLIER
            places.append((centres[index, 1], centres[index, 0]))
    return labels, places


def _loose_labels(sample: Sample) -> NDArray[np.uint8]:
    return _loose_objects(sample)[0]


def with_loose_objects(cityscapes: Iterable[Sample]) -> Iterator[Sample]:
    """Bins, cones, buggies and barriers are real outliers, where nearly all others are pasted."""
    for sample in cityscapes:
        if places := _loose_objects(sample)[1]:
            labels = partial(_loose_labels, sample)
            yield NotedSample(sample.name, sample.image, labels, files=sample.files, places=places)
