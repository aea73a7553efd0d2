"""Measures one source of scores on one benchmark."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from oddroad.core.detected_object import DetectedObject
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import short_digest
from oddroad.core.progress import progress_bar
from oddroad.core.sample import Sample
from oddroad.datasets.benchmarks.benchmark import Benchmark, BenchmarkSample
from oddroad.datasets.benchmarks.conventions import VOID, ComponentTrack, Protocol
from oddroad.evaluation.components import ComponentTally, flagged_at
from oddroad.evaluation.measuring.report import AtThreshold, Failure, Report
from oddroad.evaluation.metrics.frames import checked_score
from oddroad.evaluation.metrics.objects import ObjectTally, regions_as_objects
from oddroad.evaluation.pixels import pixel_tally
from oddroad.evaluation.sources.prediction import Prediction
from oddroad.evaluation.sources.source import ScoreSource

Item = TypeVar("Item")
AnySample = TypeVar("AnySample", bound=Sample)


def measure(
    benchmark: Benchmark,
    source: ScoreSource,
    protocol: Protocol = Protocol.EXACT,
    track: ComponentTrack | None = None,
    *,
    by_frame: bool = False,
) -> Report:
    """Reads the frames twice, because components are counted at a threshold that all the pixels decide.

    A frame that cannot be used is left out, and listed in `Report.failed`.
    `by_frame` fills `Report.by_frame`.
    """
    require_labels(benchmark)
    track = track or benchmark.track

    def rank(sample: BenchmarkSample) -> float | None:
        prediction = source.predict(sample, labels := sample.labels())
        tally.add(checked_score(prediction.score, labels, protocol), labels)
        return prediction.seconds

    with pixel_tally(protocol) as tally:
        samples, times, failures = each_frame(benchmark.samples, f"{benchmark.name}: pixels", rank)
        pixels = tally.metrics()

    at_oracle, at_shipped = ComponentTally(track, protocol), ComponentTally(track, protocol)
    objects, has_objects = ObjectTally(track), False
    for sample in tracked(samples, f"{benchmark.name}: components"):
        labels = (sample.component_labels or sample.labels)()
        prediction = source.predict(sample, labels)
        score = checked_score(prediction.score, labels, protocol)
        at_oracle.add(flagged_at(score, pixels.threshold, protocol), labels)
        if source.threshold is not None:
            at_shipped.add(score > np.float64(source.threshold), labels)
        has_objects = prediction.objects is not None
        if has_objects or by_frame:
            decided = decided_objects(prediction, labels, source.threshold, pixels.threshold, protocol, track)
            objects.add(decided, labels)

    shipped = None
    if source.threshold is not None:
        shipped = AtThreshold(
            source.threshold, at_shipped.metrics(), objects.metrics() if has_objects else None
        )
    return Report(
        provenance=source.provenance(samples),
        dataset=benchmark.name,
        layout=benchmark.layout,
        split=benchmark.split,
        labels=benchmark.coding,
        data_fingerprint=short_digest(benchmark.coding, *(sample.digest for sample in samples)),
        protocol=protocol,
        track=track,
        frames=len(samples),
        unlabelled=benchmark.unlabelled,
        failed=failures,
        seconds_per_frame=statistics.median(filter(None, times)) if any(times) else None,
        pixels=pixels,
        components=at_oracle.metrics(),
        shipped=shipped,
        by_frame=dict(zip((one.name for one in samples), objects.frames, strict=True)) if by_frame else {},
    )


def decided_objects(
    prediction: Prediction,
    labels: NDArray,
    shipped: float | None,
    oracle: float,
    protocol: Protocol,
    track: ComponentTrack,
) -> Sequence[DetectedObject]:
    """A model's own objects. From scores alone, the regions at the method's threshold, or else at the oracle's."""
    if prediction.objects is not None:
        return prediction.objects
    score = checked_score(prediction.score, labels, protocol)
    flagged = flagged_at(score, oracle, protocol) if shipped is None else score > np.float64(shipped)
    return regions_as_objects(flagged & (labels != VOID), track)


def require_labels(benchmark: Benchmark) -> None:
    if not benchmark.samples:
        raise OddroadError(
            f"{benchmark.root} has no labels in split {benchmark.split} ({len(benchmark.frames)} images)"
        )
    unpaired = [frame.name for frame in benchmark.frames if not frame.label_file]
    if unpaired and not any(sample.image_files for sample in benchmark.samples):
        raise UsageError(
            f"none of the {len(benchmark.samples)} masks in {benchmark.root} has the name of one of its "
            f"{len(unpaired)} images, such as {benchmark.samples[0].label_file} and {unpaired[0]}"
        )


def require_images(benchmark: Benchmark) -> None:
    """For a check before a model is loaded."""
    if benchmark.frames and not any(frame.image_files for frame in benchmark.frames + benchmark.others):
        fix = (
            "name its source set with --images" if benchmark.layout.startswith("Fishyscapes") else "add them"
        )
        raise UsageError(
            f"{benchmark.root} has {len(benchmark.samples)} label files and no images; {fix}, or use --scores"
        )


def each_frame(
    samples: Sequence[AnySample], description: str, work: Callable[[AnySample], Item]
) -> tuple[list[AnySample], list[Item], list[Failure]]:
    """The frames that could be measured, what `work` gave for each, and why the others failed."""
    measured, results, failures = [], [], []
    for sample in tracked(samples, description):
        try:
            results.append(work(sample))
            measured.append(sample)
        except OddroadError as error:
            failures.append(Failure(sample.name, str(error)))
    if not measured:
        raise OddroadError(
            f"none of the {len(failures)} frames could be measured; the first is {failures[0]}"
        )
    return measured, results, failures


def tracked(items: Sequence[Item], description: str) -> Iterator[Item]:
    with progress_bar() as bar:
        yield from bar.track(items, description=description)
