"""The component metrics of SegmentMeIfYouCan (Chan et al., 2021): sIoU, PPV and mean F1."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.datasets.benchmarks.conventions import ANOMALY, VOID, ComponentTrack, Protocol
from oddroad.evaluation.metrics import bootstrap
from oddroad.evaluation.metrics.bootstrap import ratio
from oddroad.evaluation.metrics.frames import checked_frames
from oddroad.evaluation.metrics.regions import Regions

_LEVELS = {
    Protocol.EXACT: np.arange(25, 80, 5) / 100,
    Protocol.SMIYC: np.linspace(0.25, 0.75, 11),  # its 0.6 is a hair too high, like the toolkit's
}


@dataclass(frozen=True)
class ComponentMetrics:
    """Rates are fractions, and NaN where there is no component to average over."""

    siou: float
    ppv: float
    mean_f1: float
    true_components: int
    predicted_components: int
    intervals: bootstrap.Intervals
    draws: bootstrap.Draws = field(repr=False, compare=False)


def component_metrics(
    frames: Iterable[tuple[NDArray, NDArray]],
    threshold: float,
    track: str = "obstacle",
    protocol: str = "exact",
    *,
    resamples: int = bootstrap.RESAMPLES,
) -> ComponentMetrics:
    """Measures H×W (score, labels) pairs at a threshold, such as `PixelMetrics.threshold`."""
    tally = ComponentTally(ComponentTrack(track), Protocol(protocol))
    for score, labels in checked_frames(frames, Protocol(protocol)):
        tally.add(flagged_at(score, threshold, Protocol(protocol)), labels)
    return tally.metrics(resamples)


def flagged_at(score: NDArray[np.floating], threshold: float, protocol: Protocol) -> NDArray[np.bool_]:
    """The toolkit chooses its threshold under ≥ but applies it with >; `exact` keeps to ≥."""
    return score > np.float64(threshold) if protocol is Protocol.SMIYC else score >= np.float64(threshold)


def component_overlaps(
    flagged: NDArray[np.bool_], labels: NDArray, track: ComponentTrack
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The sIoU of each true component and the PPV of each predicted one, in one frame."""
    flagged = flagged & (labels != VOID)
    anomalous = labels == ANOMALY
    truth, prediction = Regions(anomalous), Regions(flagged)
    true_sizes, predicted_sizes = truth.sizes, prediction.sizes
    true_counts = true_sizes >= track.smallest_true
    predicted_counts = predicted_sizes >= track.smallest_predicted

    shared = flagged & anomalous
    pairs = truth.ids_under(shared).astype(np.int64) * len(predicted_sizes) + prediction.ids_under(shared)
    pairs, overlaps = np.unique(pairs, return_counts=True)
    true, predicted = np.divmod(pairs, len(predicted_sizes))
    # Pixels on a true component too small to count are ignored, so they are neither here nor on the truth.
    off_truth = predicted_sizes - np.bincount(predicted, overlaps, len(predicted_sizes))
    kept = true_counts[true] & predicted_counts[predicted]
    true, predicted, overlaps = true[kept], predicted[kept], overlaps[kept]
    on_truth = np.bincount(predicted, overlaps, len(predicted_sizes))

    intersections = np.bincount(true, overlaps, len(true_sizes))
    unions = true_sizes + np.bincount(true, off_truth[predicted], len(true_sizes))
    remaining = on_truth + off_truth
    predicted_counts &= remaining > 0
    return (
        intersections[true_counts] / unions[true_counts],
        on_truth[predicted_counts] / remaining[predicted_counts],
    )


class ComponentTally:
    def __init__(self, track: ComponentTrack, protocol: Protocol) -> None:
        self._track = track
        self._levels = _LEVELS[protocol]
        self._frames: list[list[float]] = []

    def add(self, flagged: NDArray[np.bool_], labels: NDArray) -> None:
        siou, ppv = component_overlaps(flagged, labels, self._track)
        found, false = (siou[:, None] >= self._levels).sum(0), (ppv[:, None] < self._levels).sum(0)
        self._frames.append([len(siou), len(ppv), siou.sum(), ppv.sum(), *found, *false])

    def metrics(self, resamples: int = bootstrap.RESAMPLES) -> ComponentMetrics:
        if not self._frames:
            raise OddroadError("there are no frames to measure")
        tallies = np.array(self._frames, np.float64)
        draws = bootstrap.resampled(tallies, _statistics, resamples)
        return ComponentMetrics(
            **bootstrap.pooled(tallies, _statistics),
            true_components=int(tallies[:, 0].sum()),
            predicted_components=int(tallies[:, 1].sum()),
            intervals=bootstrap.intervals(draws),
            draws=draws,
        )


def _statistics(tallies: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    true, predicted, siou, ppv = tallies[:, :4].T
    found, false = np.split(tallies[:, 4:], 2, axis=1)
    return {
        "siou": ratio(siou, true),
        "ppv": ratio(ppv, predicted),
        "mean_f1": ratio(2 * found, found + true[:, None] + false).mean(1),
    }
