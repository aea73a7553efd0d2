"""Where scores come from: a detector here, and beside it a researcher's function or a folder of files."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.core.masks import resized
from oddroad.datasets.benchmarks.benchmark import BenchmarkSample
from oddroad.detector import Detector, DetectorOptions
from oddroad.evaluation.metrics.frames import as_floats, size_text
from oddroad.evaluation.sources.prediction import Prediction, PredictionStore

_STORE_VERSION = 1
"""Of a prediction's stored form, and of how a sample's image is made from its files."""


@dataclass(frozen=True)
class Provenance:
    model: str
    weights_hash: str | None = None
    runtime: str | None = None
    scores_hash: str | None = None


def model_provenance(detector: Detector, options: DetectorOptions) -> Provenance:
    title = f"{detector.name} + inpaint filter" if options.inpaint_filter else detector.name
    return Provenance(title, detector.weights_hash, detector.runtime_name)


class ScoreSource(ABC):
    title: str
    threshold: float | None
    """The one that the method decides at, if it has one."""

    @abstractmethod
    def predict(self, sample: BenchmarkSample, labels: NDArray) -> Prediction:
        """At the labels' size. Where there may be none, the image stands for them."""

    @abstractmethod
    def provenance(self, samples: Sequence[BenchmarkSample]) -> Provenance: ...


class ModelSource(ScoreSource):
    threshold: float

    def __init__(self, options: DetectorOptions, store: PredictionStore) -> None:
        self._detector, self._store = options.load(), store
        self._provenance = model_provenance(self._detector, options)
        self.title, self.threshold = self._provenance.model, self._detector.threshold

    def stored(self, sample: BenchmarkSample, *, with_score: bool = True) -> Prediction:
        """Without the score, which is then 1×1, an entry takes next to no room."""

        def run() -> Prediction:
            image = sample.image()
            started = time.perf_counter()
            result = self._detector(image)
            seconds = time.perf_counter() - started
            score = result.score if with_score else result.score[:1, :1]
            return Prediction(score, result.objects, seconds, bool(result.blind))

        key = short_digest(_STORE_VERSION, self._detector.fingerprint, sample.image_digest, with_score)
        return self._store.get_or_make(key, run)

    def predict(self, sample: BenchmarkSample, labels: NDArray) -> Prediction:
        prediction = self.stored(sample)
        require_one_size(prediction.score, labels, "the image")
        return prediction

    def provenance(self, samples: Sequence[BenchmarkSample]) -> Provenance:
        return replace(self._provenance, model=self.title)


def require_one_size(array: NDArray, labels: NDArray, subject: str, fix: str = "") -> None:
    """`labels` may be an RGB image instead."""
    if array.shape != labels.shape[:2]:
        other = (
            f"labels are {size_text(labels)}" if labels.ndim == 2 else f"image is {size_text(labels[..., 0])}"
        )
        raise OddroadError(f"{subject} is {size_text(array)} but the {other}{fix}")


def at_label_size(score: NDArray, labels: NDArray, subject: str, *, resize: bool) -> NDArray:
    if not resize:
        require_one_size(score, labels, subject, "; --resize-scores resizes it bilinearly")
    return resized(as_floats(score), labels.shape[:2])
