"""Where scores come from: a detector, a researcher's function, or a folder of files."""

import hashlib
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.core.files import file_digest, short_digest
from oddroad.core.masks import resized
from oddroad.datasets.benchmarks.benchmark import Benchmark, BenchmarkSample
from oddroad.detector import Detector
from oddroad.evaluation.metrics.frames import as_floats, size_text
from oddroad.evaluation.sources.prediction import Prediction
from oddroad.evaluation.sources.score_files import ScoreFolder, read_scores
from oddroad.evaluation.sources.store import PredictionStore
from oddroad.evaluation.sources.user_function import UserFunction

_STORE_VERSION = 1
"""Of a prediction's stored form, and of how a sample's image is made from its files."""


@dataclass(frozen=True)
class Provenance:
    model: str
    weights_hash: str | None = None
    runtime: str | None = None
    scores_hash: str | None = None


class ScoreSource(ABC):
    title: str
    threshold: float | None
    """The one that the method decides at, if it has one."""

    @abstractmethod
    def predict(self, sample: BenchmarkSample, labels: NDArray) -> Prediction:
        """At the labels' size."""

    @abstractmethod
    def provenance(self, samples: Sequence[BenchmarkSample]) -> Provenance: ...


class ModelSource(ScoreSource):
    threshold: float

    def __init__(self, detector: Detector, store: PredictionStore, title: str) -> None:
        self.detector, self.title, self.threshold = detector, title, float(detector.threshold)
        self._store = store

    def stored(self, sample: BenchmarkSample, *, with_score: bool = True) -> Prediction:
        """Without the score, which is then 1×1, an entry takes next to no room."""

        def run() -> Prediction:
            image = sample.image()
            started = time.perf_counter()
            result = self.detector(image)
            seconds = time.perf_counter() - started
            score = result.score if with_score else result.score[:1, :1]
            return Prediction(score, result.objects, seconds, bool(result.blind))

        key = short_digest(_STORE_VERSION, self.detector.fingerprint, sample.image_digest, with_score)
        return self._store.get_or_make(key, run)

    def predict(self, sample: BenchmarkSample, labels: NDArray) -> Prediction:
        prediction = self.stored(sample)
        _require_one_size(prediction.score, labels)
        return prediction

    def provenance(self, samples: Sequence[BenchmarkSample]) -> Provenance:
        return Provenance(self.title, self.detector.weights_hash, self.detector.runtime_name)


class FunctionSource(ScoreSource):
    """Its store must last for one run only: nobody can tell which files and settings a function reads."""

    def __init__(
        self, function: UserFunction, store: PredictionStore, *, threshold: float | None, resize: bool
    ) -> None:
        self.title, self.threshold = function.name, threshold
        self._function, self._store, self._resize = function, store, resize
        self._score_digests: dict[str, str] = {}

    def predict(self, sample: BenchmarkSample, labels: NDArray) -> Prediction:
        def run() -> Prediction:
            image = sample.image()
            _require_one_size(image, labels)
            started = time.perf_counter()
            score = self._function(image)
            seconds = time.perf_counter() - started
            self._score_digests[sample.image_digest] = hashlib.sha256(score.tobytes()).hexdigest()
            return Prediction(score, None, seconds)

        prediction = self._store.get_or_make(sample.image_digest, run)
        score = _at_label_size(prediction.score, labels, f"the score of {self.title}", resize=self._resize)
        return replace(prediction, score=score)

    def provenance(self, samples: Sequence[BenchmarkSample]) -> Provenance:
        digests = (self._score_digests[sample.image_digest] for sample in samples)
        return Provenance(self.title, runtime="python", scores_hash=short_digest(*digests))


class FileSource(ScoreSource):
    def __init__(
        self, folder: Path, sets: Sequence[Benchmark], *, threshold: float | None, resize: bool
    ) -> None:
        self.title, self.threshold = str(folder), threshold
        self._files, self._resize = ScoreFolder(folder, sets), resize

    def predict(self, sample: BenchmarkSample, labels: NDArray) -> Prediction:
        path = self._files.find(sample)
        return Prediction(_at_label_size(read_scores(path), labels, str(path), resize=self._resize))

    def provenance(self, samples: Sequence[BenchmarkSample]) -> Provenance:
        digests = (file_digest(self._files.find(sample)) for sample in samples)
        return Provenance(self.title, scores_hash=short_digest(*digests))


def _require_one_size(image: NDArray, labels: NDArray) -> None:
    if image.shape[:2] != labels.shape:
        height, width = image.shape[:2]
        raise OddroadError(f"the image is {width}×{height} but the labels are {size_text(labels)}")


def _at_label_size(score: NDArray, labels: NDArray, subject: str, *, resize: bool) -> NDArray:
    if score.shape == labels.shape:
        return score
    if not resize:
        raise OddroadError(
            f"{subject} is {size_text(score)} but the labels are {size_text(labels)}; "
            "--resize-scores resizes it bilinearly"
        )
    return resized(as_floats(score), labels.shape)
