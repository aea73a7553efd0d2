"""From scenes to examples: the embeddings of what a model flags in them, and of what it passes over."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from oddroad import Detector, Result
from oddroad.core.decision import Decision
from oddroad.core.kind_head import Floats
from oddroad.core.kinds import KINDS
from oddroad.core.masks import Mask
from oddroad.models.folder import ModelFolder
from oddroad.models.info import CutPoints
from oddroad.nn.graphs import make_graph
from oddroad.runtimes.compiled import CompiledScorer
from oddroad.training.kinds.scenes import Instance, Scene

LEVEL = -0.5
"""Objects are outlined at this score, which lies between the models' own."""
LEAST_SHARE, MOST_RIVAL = 0.17, 0.3
"""An object is a thing's if that fills so much of it, and no thing of another kind fills this much of that."""
BACKGROUND_SHARE = 0.25
"""What the road or a car counts for in that, since an outline bleeds over them."""
FEWEST_PIXELS = 25
FOLDS = 5


class Example(NamedTuple):
    embedding: Floats
    kind: int
    score: float
    is_flagged: bool
    fold: int
    """By its thing's origin. `FOLDS` for what is drawn, which is never held out."""


class Examiner:
    """Runs one pass of a model on a scene, at the scene's own size."""

    def __init__(self, folder: ModelFolder) -> None:
        settings = folder.info.settings | {"second_look": False, "close_ups": 0, "bands": 1}
        changes = {"settings": settings, "cut_points": CutPoints(), "decision": Decision(threshold=LEVEL)}
        graph = make_graph(folder.info.method, settings)
        assert graph
        self._scorer = CompiledScorer(
            replace(folder, info=folder.info.model_copy(update=changes)), graph, None
        )

    def __call__(self, scene: Scene, rng: Generator) -> Iterator[Example]:
        instances = scene.canvas.instances
        result = Detector(self._scorer.at_size(instances.size))(scene.canvas.image.astype(np.uint8))
        for found in result.objects:
            if thing := _thing_under(instances[found.mask], scene.things):
                yield _example(result, found.mask, thing, is_flagged=True)
        for number, thing in enumerate(scene.things, 1):
            mask = instances == number
            if mask.any() and not thing.is_whole:
                mask = _oddest_part(mask, result.score, rng)
            if mask.sum() >= FEWEST_PIXELS:
                bleed = np.ones((2 * rng.integers(3) + 1,) * 2, np.uint8)
                yield _example(
                    result, cv2.dilate(mask.view(np.uint8), bleed).view(bool), thing, is_flagged=False
                )


def _thing_under(numbers: np.ndarray, things: list[Instance]) -> Instance | None:
    counts = np.bincount(numbers, minlength=len(things) + 1)[1:] / len(numbers)
    shares = [
        (count * (1 if one.is_whole else BACKGROUND_SHARE), one)
        for count, one in zip(counts, things, strict=True)
    ]
    if not shares:
        return None
    share, thing = max(shares)
    rival = max((part for part, other in shares if other.is_whole and other.kind != thing.kind), default=0)
    return thing if share > LEAST_SHARE and rival < MOST_RIVAL * share else None


def _oddest_part(mask: Mask, score: Floats, rng: Generator) -> Mask:
    places = np.argwhere(mask)
    centre = places[(score[mask] + rng.gumbel(scale=0.5, size=len(places))).argmax()]
    near = places[abs(places - centre).max(1) < rng.integers(4, 22)]
    part = np.zeros_like(mask)
    part[near[:, 0], near[:, 1]] = True
    return part


def _example(result: Result, mask: Mask, thing: Instance, *, is_flagged: bool) -> Example:
    embedding = result.embed(mask)
    assert embedding is not None
    fold = zlib.crc32(thing.origin.encode()) % FOLDS if thing.origin else FOLDS
    return Example(embedding, KINDS.index(thing.kind), float(result.score[mask].max()), is_flagged, fold)
