"""The model's tokens of a picture, kept in the cache so that an interrupted run goes on, and sorted by their labels."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from oddroad.core.appearance import unit
from oddroad.core.cache import RESULT_VERSION, Cache, identity
from oddroad.core.masks import Mask
from oddroad.core.scorer import Rgb, Scores
from oddroad.models.tensors import serialised
from oddroad.runtimes.base import ModelScorer

Tokens = NDArray[np.float16]
"""N×C, of unit length."""


class CachedScorer:
    def __init__(self, scorer: ModelScorer) -> None:
        self.model, self._cache = scorer, Cache("finetune")
        self._identity = identity(scorer.fingerprint, scorer.runtime_fingerprint, RESULT_VERSION)
        self.reused = 0

    def __call__(self, image: Rgb) -> Scores:
        """Its tokens have unit length, and are in half precision."""
        key = identity(self._identity, image)
        if stored := self._cache.get(key):
            self.reused += 1
        else:
            maps = {name: np.asarray(one) for name, one in vars(self.model(image)).items() if one is not None}
            maps |= {name: unit(maps[name]).astype(np.float16) for name in maps if name.endswith("tokens")}
            self._cache.put(key, stored := serialised(maps))
        arrays: dict = load(stored)
        box = arrays.pop("far_box", None)
        return Scores(**arrays, far_box=None if box is None else tuple(box.tolist()))


def passes(scores: Scores, *masks: Mask) -> Iterator[list[NDArray]]:
    """For each pass, its h×w×C tokens, and then the share of each that the `masks` of the whole frame cover."""
    for tokens, box in ((scores.tokens, (0, 0, 1, 1)), (scores.far_tokens, scores.far_box)):
        if tokens is not None and box is not None:
            yield [tokens, *(_shares(mask, box, tokens.shape) for mask in masks)]


def _shares(mask: Mask, box: tuple[float, ...], grid: tuple[int, ...]) -> NDArray:
    # A small frame's pixels are larger than a part of a token, so the window is cut from a finer copy.
    factor = -(-4 * grid[0] // max(int(len(mask) * (box[3] - box[1])), 1))
    fine = cv2.resize(mask.view(np.uint8), None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST_EXACT)
    x0, y0, x1, y1 = np.multiply(box, fine.shape[::-1] * 2)
    window = fine[int(y0) : int(np.ceil(y1)), int(x0) : int(np.ceil(x1))].astype(np.float32)
    return cv2.resize(window, grid[1::-1], interpolation=cv2.INTER_AREA)


def touched(share: NDArray) -> Mask:
    """The tokens that show a thing: those that it covers well and, of a small one, the best."""
    return (share > 0.3) | ((share > 0.08) & (share >= cv2.dilate(share, np.ones((3, 3), np.uint8))))


def near(share: NDArray) -> Mask:
    """The tokens that are touched, and their neighbours, which look much like them."""
    return cv2.dilate((share > 0).view(np.uint8), np.ones((3, 3), np.uint8)) > 0


def spread_out(tokens: Tokens, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """The places of `count` tokens that cover the rest: each is drawn by its distance from those before it."""
    if len(tokens) <= count:
        return np.arange(len(tokens))
    vectors, likeness, chosen = tokens.astype(np.float32), np.zeros(len(tokens)), []
    for turn in np.array_split(np.arange(count), min(count, 64)):
        chances = (1 - likeness).clip(min=1e-3) ** 4
        chosen.append(rng.choice(len(tokens), len(turn), replace=False, p=chances / chances.sum()))
        likeness = np.maximum(likeness, (vectors @ vectors[chosen[-1]].T).max(1))
    return np.concatenate(chosen)
