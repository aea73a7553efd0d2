"""Scoring whole things: a promptable segmenter outlines each suspect region, whose weak parts are then lifted."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from oddroad.core.boxes import box_iou
from oddroad.core.masks import Box, area_of, resized
from oddroad.core.objects import regions
from oddroad.core.scorer import Rgb, Scores
from oddroad.runtimes.base import ModelScorer, ScorerAround
from oddroad.runtimes.quantisation import Floats
from oddroad.runtimes.sheet import lay_out

Segment = Callable[[Rgb, Floats], tuple[Floats, Floats]]
"""A sheet and N×4 boxes → N maps of logits over it, and the IoU that it expects of each."""

LEVELS = (-2.5, -1.0, 1.0, 3.0)
"""Regions above each are tried. The low ones hold a large thing whole, and the high ones tell neighbours apart."""
FAINTEST, MOST_BOXES, SAME_BOX = -1.0, 20, 0.75
LEAST_QUALITY = 0.7
LIFT = 0.5
"""The share of the way to its thing's median score that a pixel rises. An outline may hold two things."""
SURE = 2.0
"""The segmenter's logit from which a pixel counts in full."""


def suspects(score: Floats) -> list[Box]:
    """The most anomalous first."""
    found = [
        (float(score[area_of(box)][mask].max()), level, box)
        for level in LEVELS
        for box, mask in regions(score > level)
    ]
    boxes: list[Box] = []
    for peak, _, box in sorted(found, reverse=True):
        if peak > FAINTEST and not (boxes and box_iou(box, boxes).max() > SAME_BOX):
            boxes.append(box)
    return boxes[:MOST_BOXES]


def outlines(frame: Rgb, score: Floats, segment: Segment) -> Iterator[tuple[Box, Floats]]:
    """Windows of the frame, each with the logits of a thing."""
    if boxes := suspects(score):
        sheet, views = lay_out(frame, boxes)
        prompts = np.stack([view.on_sheet(box) for view, box in zip(views, boxes, strict=True)])
        for view, logits, quality in zip(views, *segment(sheet, prompts), strict=True):
            if quality > LEAST_QUALITY and (outline := view.in_window(logits)).max() > 0:
                yield view.window, outline


def scored_whole(score: Floats, things: Iterable[tuple[Box, Floats]]) -> Floats:
    lift = np.zeros_like(score)
    for window, logits in things:
        area, belongs = area_of(window), (logits / (2 * SURE) + 0.5).clip(0, 1)
        lift[area] = np.maximum(lift[area], belongs * (np.median(score[area][logits > 0]) - score[area]))
    return score + np.float32(LIFT) * lift


class WholeObjects(ScorerAround):
    def __init__(self, plain: ModelScorer, segment: Segment, segmenter: str) -> None:
        super().__init__(plain, segmenter)
        self._segment = segment

    def changed(self, frame: Rgb, scores: Scores) -> Scores:
        frame = self.fitted(frame)
        score = resized(scores.score, frame.shape[:2])
        return replace(scores, score=scored_whole(score, outlines(frame, score, self._segment)))
