"""Keeps predictions, because measuring reads each twice."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

from oddroad.core.cache import Cache
from oddroad.evaluation.metrics.scratch import scratch_parent
from oddroad.evaluation.sources.prediction import Prediction


class PredictionStore:
    """What the cache does not take goes to a scratch file, so that no frame is scored twice in a run."""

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


@contextmanager
def prediction_store(*, lasting: bool) -> Iterator[PredictionStore]:
    with TemporaryFile(dir=scratch_parent()) as scratch:
        yield PredictionStore(scratch, Cache("results") if lasting else None)
