"""What measuring needs of a method's answer. It is stored losslessly, so cached figures equal fresh ones."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import IO

import numpy as np
from numpy.typing import NDArray

from oddroad.core.cache import Cache
from oddroad.core.detected_object import DetectedObject


@dataclass(frozen=True, eq=False)
class Prediction:
    score: NDArray
    objects: Sequence[DetectedObject] | None = None
    """None from a method that gives only scores."""
    seconds: float | None = None
    """From the decoded frame to the answer."""
    blind: bool = False

    def to_bytes(self) -> bytes:
        found = [(one.box, one.score, bool(one.on_path)) for one in self.objects or ()]
        objects = None if self.objects is None else found
        facts, content = json.dumps([objects, self.seconds, self.blind]), BytesIO()
        np.savez(content, facts, self.score, *(one.box_mask for one in self.objects or ()))
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Prediction":
        facts, score, *masks = np.load(BytesIO(content)).values()
        objects, seconds, blind = json.loads(facts.item())
        objects = objects and [
            DetectedObject(tuple(box), peak, on_path, mask, score.shape)
            for (box, peak, on_path), mask in zip(objects, masks, strict=True)
        ]
        return cls(score, objects, seconds, blind)


class PredictionStore:
    """Measuring reads each twice. What the cache does not take goes to `scratch`, so that none is made twice."""

    def __init__(self, scratch: IO[bytes], cache: Cache | None) -> None:
        self._scratch, self._cache = scratch, cache
        self._places: dict[str, tuple[int, int]] = {}

    def get_or_make(self, key: str, make: Callable[[], Prediction]) -> Prediction:
        if key in self._places:
            offset, size = self._places[key]
            self._scratch.seek(offset)
            return Prediction.from_bytes(self._scratch.read(size))
        if self._cache and (packed := self._cache.get(key)):
            return Prediction.from_bytes(packed)
        prediction = make()
        packed = prediction.to_bytes()
        if self._cache:
            self._cache.put(key, packed)
        if not (self._cache and self._cache.keep(key)):
            self._places[key] = self._scratch.seek(0, os.SEEK_END), self._scratch.write(packed)
        return prediction
