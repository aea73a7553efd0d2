"""Counts a model's objects on ordinary frames, where every one is false."""

import posixpath
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from oddroad.core.files import short_digest
from oddroad.datasets.benchmarks.benchmark import BenchmarkSample
from oddroad.datasets.benchmarks.ordinary import OrdinaryFrames
from oddroad.evaluation.measuring.benchmark import each_frame
from oddroad.evaluation.measuring.report import Measurement
from oddroad.evaluation.metrics import bootstrap
from oddroad.evaluation.sources.source import ModelSource


@dataclass(frozen=True)
class FalseInFrame:
    frame: str
    false: int
    false_on_path: int


@dataclass(frozen=True)
class FalseObjectRates:
    frames: int
    false: int
    false_on_path: int
    false_per_frame: float
    false_on_path_per_frame: float
    intervals: bootstrap.Intervals


@dataclass(frozen=True)
class OrdinaryReport(Measurement):
    """Of ordinary frames. In JSON, the keys of `overall` stand at the top level."""

    threshold: float
    blind: list[str]
    """Frames in which the camera sees nothing. They have no objects, and so lower the rates."""
    seconds_per_frame: float
    overall: FalseObjectRates
    subfolders: dict[str, FalseObjectRates]
    flagged: list[FalseInFrame]
    """The frames that have a false object, the worst first."""
    protocol: str = "ordinary"


def measure_ordinary(ordinary: OrdinaryFrames, source: ModelSource) -> OrdinaryReport:
    def count(sample: BenchmarkSample) -> FalseInFrame:
        prediction = source.stored(sample, with_score=False)
        times.append(prediction.seconds or 0.0)
        blind.extend([sample.name] if prediction.blind else [])
        objects = prediction.objects or ()
        return FalseInFrame(sample.name, len(objects), sum(bool(found.on_path) for found in objects))

    times: list[float] = []
    blind: list[str] = []
    samples, counts, failures = each_frame(ordinary.frames, ordinary.name, count)
    return OrdinaryReport(
        provenance=source.provenance(samples),
        threshold=source.threshold,
        dataset=ordinary.name,
        data_fingerprint=short_digest(*(sample.digest for sample in samples)),
        frames=len(samples),
        failed=failures,
        blind=blind,
        seconds_per_frame=statistics.median(times),
        overall=_rates(counts),
        subfolders={name: _rates(group) for name, group in _by_subfolder(counts).items()},
        flagged=sorted(
            (one for one in counts if one.false), key=lambda one: (-one.false_on_path, -one.false)
        ),
    )


def _by_subfolder(counts: Sequence[FalseInFrame]) -> dict[str, list[FalseInFrame]]:
    """Divides the frames at the first level where their folders differ."""
    shared = len(PurePosixPath(posixpath.commonpath([posixpath.dirname(one.frame) for one in counts])).parts)
    groups = defaultdict(list)
    for one in counts:
        groups["/".join(PurePosixPath(one.frame).parent.parts[: shared + 1]) or "."].append(one)
    return groups


def _rates(counts: Sequence[FalseInFrame]) -> FalseObjectRates:
    tallies = np.array([(1, one.false, one.false_on_path) for one in counts], np.float64)
    frames, false, false_on_path = tallies.sum(0).astype(int).tolist()
    return FalseObjectRates(
        frames,
        false,
        false_on_path,
        **bootstrap.pooled(tallies, _statistics),
        intervals=bootstrap.intervals(bootstrap.resampled(tallies, _statistics)),
    )


def _statistics(tallies: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    frames, false, false_on_path = tallies.T
    return {"false_per_frame": false / frames, "false_on_path_per_frame": false_on_path / frames}
