"""From a model's maps to a result: the one definition of an object."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.appearance import TokenGrid, embed_region
from oddroad.core.decision import Decision
from oddroad.core.detected_object import DetectedObject
from oddroad.core.ground import Ground
from oddroad.core.kind_head import KindHead
from oddroad.core.kinds import HARMLESS, hazard_chance, name_kind
from oddroad.core.masks import Box, Mask, area_of, close_groups, resized, resized_mask
from oddroad.core.neighbours import split_neighbours
from oddroad.core.result import Result

SMALLEST_OBJECT = 5e-6
"""Of the frame: 10 pixels at 1920×1080."""
FRAGMENT_GAP = 0.5
"""Regions closer than this share of the smaller one's size are parts of one thing."""
HAZARDOUS_PART = 0.5
"""The chance of a hazard from which a third of an object has a say of its own in the kind."""
MOST_FAINT = 16
"""Faint regions kept of a frame."""


def join_fragments(fragments: Sequence[DetectedObject]) -> list[DetectedObject]:
    """One object for each thing, most anomalous first: a model often flags a thing in several parts."""
    boxes, on_path = [part.box for part in fragments], [part.on_path for part in fragments]
    groups = defaultdict(list)
    for group, part in zip(close_groups(boxes, on_path, FRAGMENT_GAP), fragments, strict=True):
        groups[group].append(part)
    return sorted(map(_joined, groups.values()), key=lambda found: -found.score)


def find_things(
    fragments: Sequence[DetectedObject], score: NDArray[np.float32], decision: Decision
) -> list[DetectedObject]:
    """Joins the fragments that pass the threshold, and cuts neighbours apart. The most anomalous first."""
    things = join_fragments([part for part in fragments if part.score > decision.threshold])
    if decision.outline is None:  # its regions are only the tips of things
        return things
    parts = (part for found in things for part in split_neighbours(found, score, decision))
    return sorted(parts, key=lambda found: -found.score)


def _joined(parts: Sequence[DetectedObject]) -> DetectedObject:
    if len(parts) == 1:
        return parts[0]
    lefts, tops, rights, bottoms = zip(*(part.box for part in parts), strict=True)
    left, top, right, bottom = box = min(lefts), min(tops), max(rights), max(bottoms)
    mask = np.zeros((bottom - top, right - left), bool)
    for part in parts:
        x0, y0, x1, y1 = part.box
        mask[y0 - top : y1 - top, x0 - left : x1 - left] |= part.box_mask
    return replace(max(parts, key=lambda part: part.score), box=box, box_mask=mask)


def regions(flagged: Mask) -> Iterator[tuple[Box, Mask]]:
    left, top, width, height = cv2.boundingRect(flagged.view(np.uint8))
    if not width:
        return
    window = np.ascontiguousarray(flagged[top : top + height, left : left + width])
    _, parts, stats, _ = cv2.connectedComponentsWithStats(window.view(np.uint8))
    for index in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= SMALLEST_OBJECT * flagged.size) + 1:
        x, y, width, height = stats[index, :4].tolist()
        box = left + x, top + y, left + x + width, top + y + height
        yield box, parts[y : y + height, x : x + width] == index


def build_result(
    low_score: NDArray[np.float32],
    layout: NDArray[np.uint8] | None,
    shape: tuple[int, int],
    decision: Decision,
    *,
    road_only: bool = False,
    ignored: Mask | None = None,
    tokens: NDArray[np.floating] | None = None,
    far_tokens: NDArray[np.floating] | None = None,
    far_box: tuple[float, float, float, float] | None = None,
    kind_head: KindHead | None = None,
    image: NDArray[np.uint8] | None = None,
    blind: bool = False,
    provenance: Mapping[str, Any] | None = None,
) -> Result:
    """Every map covers the whole frame, at any resolution.

    Args:
        layout: Without one nothing is drivable, and no object can be ruled off the path.
        shape: The frame's height and width.
        ignored: Takes the frame's lowest score, and is neither drivable nor an object.
        tokens: h×w×C, from which objects get their embeddings. Without them the frame's colours serve.
        far_tokens: Finer ones, over `far_box`: (x0, y0, x1, y1) as shares of the frame.
        image: The frame, for `Result.plot`. It is copied, since cameras reuse their buffers.
    """
    score = resized(low_score, shape)
    if ignored is not None:
        ignored = resized(ignored.view(np.uint8), shape, cv2.INTER_NEAREST_EXACT).view(bool)
        score = np.where(ignored, score.min(), score)
    ground = None if layout is None or blind else Ground(layout, shape)
    drivable = resized_mask(ground.road, shape) if ground else np.zeros(shape, bool)
    if ignored is not None:
        drivable &= ~ignored
    kept = None if image is None else image.copy()
    empty = Result(score, drivable, [], blind, ignored=ignored, image=kept, provenance=provenance or {})
    if blind:
        return empty

    flagged = score > decision.level
    if ignored is not None:
        flagged &= ~ignored
    if road_only and ground:
        flagged &= drivable
    fragments = []
    for box, mask in regions(flagged):
        if not (ground and ground.is_ego(box, mask)):
            peak = float(score[area_of(box)][mask].max())
            on_path = road_only or not ground or ground.is_on_path(box, mask)
            fragments.append(DetectedObject(box, peak, on_path, mask, shape))
    objects = find_things(fragments, score, decision)
    faint = join_fragments([part for part in fragments if part.score <= decision.threshold])[:MOST_FAINT]

    if ground:
        for found in objects:
            x0, y0, x1, y1 = found.box
            drivable[y0:y1, x0:x1] |= found.box_mask & found.on_path
        if ground.ego.any():
            drivable &= ~resized_mask(ground.ego, shape)

    grids = tuple(
        TokenGrid(grid, _in_pixels(window, shape))
        for grid, window in ((far_tokens, far_box), (tokens, (0, 0, 1, 1)))
        if grid is not None and window is not None
    )
    objects, faint = (
        [_described(found, grids, image, kind_head, group is faint) for found in group]
        for group in (objects, faint)
    )
    return replace(empty, objects=objects, faint=faint, layout=layout, decision=decision, token_grids=grids)


def _described(
    found: DetectedObject,
    grids: tuple[TokenGrid, ...],
    image: NDArray[np.uint8] | None,
    head: KindHead | None,
    is_faint: bool,
) -> DetectedObject:
    if not (head and grids):
        return replace(found, embedding=embed_region(found.box, found.box_mask, grids, image))
    # Each pass that saw the thing has a say in its kind.
    seeing = [grid for grid in grids if grid.covers(found.box)]
    views = np.stack([grid.embed(found.box, found.box_mask) for grid in seeing])
    chances = head(views).mean(0)
    if name_kind(chances.tolist()) in HARMLESS and not is_faint:
        # A dog beside cones is one object with them, and their look would drown its own.
        parts = [head(np.stack([grid.embed(*third) for grid in seeing])).mean(0) for third in _thirds(found)]
        worst = max(parts, key=hazard_chance)
        if hazard_chance(worst) > HAZARDOUS_PART:
            chances = (chances + worst) / 2
    return replace(found, embedding=views[0], kind_chances=tuple(chances.tolist()))


def _thirds(found: DetectedObject) -> Iterator[tuple[Box, Mask]]:
    x0, y0, x1, y1 = found.box
    for left, right in pairwise(x0 + (x1 - x0) * third // 3 for third in range(4)):
        if (mask := found.box_mask[:, left - x0 : right - x0]).any():
            yield (left, y0, right, y1), mask


def _in_pixels(shares: Sequence[float], shape: tuple[int, int]) -> Box:
    x0, y0, x1, y1 = (round(float(share) * side) for share, side in zip(shares, shape[::-1] * 2, strict=True))
    return x0, y0, x1, y1
