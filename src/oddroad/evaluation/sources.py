"""Where scores come from: a detector, or a folder of files."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core import files
from oddroad.core.errors import OddroadError
from oddroad.core.result import DetectedObject, Result
from oddroad.datasets.benchmarks.benchmark import BenchmarkSample
from oddroad.evaluation.cache import ResultCache
from oddroad.evaluation.frames import size_text
from oddroad.evaluation.score_files import ScoreFolder, read_scores

if TYPE_CHECKING:
    from oddroad.detector import Detector


@dataclass(frozen=True, eq=False)
class Prediction:
    score: NDArray
    objects: Sequence[DetectedObject] | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Provenance:
    model: str
    weights_hash: str | None = None
    runtime: str | None = None
    scores_hash: str | None = None


class ScoreSource(ABC):
    threshold: float | None
    """The one that the method decides at, if it has one."""

    @abstractmethod
    def predict(self, sample: BenchmarkSample, labels: NDArray | None = None) -> Prediction: ...

    @abstractmethod
    def provenance(self, samples: Sequence[BenchmarkSample]) -> Provenance: ...


@contextmanager
def result_cache(*, keep: bool = True) -> Iterator[ResultCache]:
    """The user's cache, or one that lasts for the block: measuring reads each result twice."""
    if keep:
        yield ResultCache(files.cache_folder("results"))
        return
    with TemporaryDirectory(dir=files.cache_folder("scratch")) as folder:
        yield ResultCache(Path(folder))


def model_title(name: str, *, inpaint_filter: bool) -> str:
    return f"{name} + inpaint filter" if inpaint_filter else name


class ModelSource(ScoreSource):
    def __init__(self, detector: "Detector", cache: ResultCache, title: str | None = None) -> None:
        self.threshold: float = float(detector.threshold)
        self._detector = detector
        self._cache = cache
        self._title = title or detector.name

    def result(self, sample: BenchmarkSample) -> tuple[Result, float]:
        """The result, and the seconds from decoded frame to result when it was computed."""
        key = files.short_digest(self._detector.fingerprint, self.threshold, sample.image_digest)
        if cached := self._cache.get(key):
            return cached
        image = sample.image()
        started = time.perf_counter()
        result = self._detector(image)
        seconds = time.perf_counter() - started
        self._cache.put(key, result, seconds)
        return result, seconds

    def predict(self, sample: BenchmarkSample, labels: NDArray | None = None) -> Prediction:
        result, seconds = self.result(sample)
        if labels is not None and result.score.shape != labels.shape:
            raise OddroadError(
                f"the image is {size_text(result.score)} but the labels are {size_text(labels)}"
            )
        return Prediction(result.score, result.objects, seconds)

    def provenance(self, samples: Sequence[BenchmarkSample]) -> Provenance:
        return Provenance(self._title, self._detector.weights_hash, self._detector.runtime_name)


class FileSource(ScoreSource):
    def __init__(self, folder: Path, *, threshold: float | None = None, resize: bool = False) -> None:
        self.threshold = threshold
        self.scores = ScoreFolder(folder)
        self._resize = resize

    def predict(self, sample: BenchmarkSample, labels: NDArray | None = None) -> Prediction:
        path = self.scores.find(sample.name, sample.alias)
        score = read_scores(path)
        if labels is None or score.shape == labels.shape:
            return Prediction(score)
        if not self._resize:
            raise OddroadError(
                f"{path} is {size_text(score)} but the labels are {size_text(labels)}; "
                "--resize-scores resizes it bilinearly"
            )
        score = score.astype(np.result_type(score.dtype, np.float32))
        return Prediction(cv2.resize(score, labels.shape[::-1], interpolation=cv2.INTER_LINEAR))

    def provenance(self, samples: Sequence[BenchmarkSample]) -> Provenance:
        digests = (files.file_digest(self.scores.find(sample.name, sample.alias)) for sample in samples)
        return Provenance(str(self.scores.folder), scores_hash=files.short_digest(*digests))
