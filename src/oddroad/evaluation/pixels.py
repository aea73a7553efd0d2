"""Pixel metrics from one curve pooled over all frames: AP, FPR95, AUROC and best F1."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER, Protocol
from oddroad.evaluation.metrics import bootstrap
from oddroad.evaluation.metrics.bootstrap import ratio
from oddroad.evaluation.metrics.frames import checked_frames
from oddroad.evaluation.metrics.pools import BinnedPool, ExactPool
from oddroad.evaluation.metrics.scratch import scratch_parent

_SCORE_BYTES_IN_MEMORY = 384 << 20
_GRID_QUANTILES = 512
_QUANTILES_PER_FRAME = 128


@dataclass(frozen=True, eq=False)
class Curve:
    """The pooled curve thinned for drawing, from the highest threshold down."""

    recall: NDArray[np.float64]
    precision: NDArray[np.float64]
    false_positive_rate: NDArray[np.float64]


@dataclass(frozen=True)
class PixelMetrics:
    """Rates are fractions."""

    ap: float
    fpr95: float
    auroc: float
    best_f1: float
    threshold: float
    """The highest score at or above which F1 is best."""
    intervals: bootstrap.Intervals
    draws: bootstrap.Draws = field(repr=False, compare=False)
    curve: Curve = field(repr=False, compare=False)


def pixel_metrics(
    frames: Iterable[tuple[NDArray, NDArray]],
    protocol: str = "exact",
    *,
    resamples: int = bootstrap.RESAMPLES,
) -> PixelMetrics:
    """Measures H×W (score, labels) pairs, read once. Labels: 0 normal, 1 anomaly, 255 ignore.

    `resamples=0` leaves out the intervals.
    """
    with pixel_tally(Protocol(protocol)) as tally:
        for score, labels in checked_frames(frames, Protocol(protocol)):
            tally.add(score, labels)
        return tally.metrics(resamples)


@contextmanager
def pixel_tally(protocol: Protocol) -> Iterator["PixelTally"]:
    if protocol is Protocol.SMIYC:
        yield PixelTally(BinnedPool())
        return
    with SpooledTemporaryFile(_SCORE_BYTES_IN_MEMORY, dir=scratch_parent()) as scratch:
        yield PixelTally(ExactPool(scratch))


class PixelTally:
    def __init__(self, pool: ExactPool | BinnedPool) -> None:
        self._pool = pool
        self._positives: list[int] = []
        self._negatives = 0
        self._quantiles: list[NDArray[np.floating]] = []

    def add(self, score: NDArray[np.floating], labels: NDArray) -> None:
        positives, negatives = score[labels == ANOMALY], score[labels == INLIER]
        positives.sort()
        negatives.sort()
        self._pool.add(positives, negatives)
        self._positives.append(len(positives))
        self._negatives += len(negatives)
        places = np.linspace(0, len(positives) - 1, min(len(positives), _QUANTILES_PER_FRAME))
        self._quantiles.append(positives[places.round().astype(int)])

    def metrics(self, resamples: int = bootstrap.RESAMPLES) -> PixelMetrics:
        positives, negatives = sum(self._positives), self._negatives
        if not positives or not negatives:
            raise OddroadError(
                f"no pixel is labelled {'normal' if positives else 'an anomaly'}, so AP is undefined"
            )
        precision_sum = outranked = best_f1 = threshold = 0.0
        fpr95 = 1.0
        for steps in self._pool.steps():
            found, false = steps.positives_from, steps.negatives_from
            precision_sum += float((steps.positives_at * (found / (found + false))).sum())
            outranked += float((steps.positives_at * ((false + steps.negatives_above) / 2)).sum())
            fpr95 = min(fpr95, int(false[20 * found >= 19 * positives].min(initial=negatives)) / negatives)
            f1 = 2 * found / (found + false + positives)
            if f1.max() > best_f1:
                best_f1, threshold = float(f1.max()), float(steps.thresholds[f1.argmax()])
        tallies = self._frame_tallies()
        draws = bootstrap.resampled(tallies, _grid_statistics, resamples)
        return PixelMetrics(
            ap=precision_sum / positives,
            fpr95=fpr95,
            auroc=1 - outranked / (positives * negatives),
            best_f1=best_f1,
            threshold=threshold,
            intervals=bootstrap.intervals(draws),
            draws=draws,
            curve=_curve(tallies.sum(0)),
        )

    def _frame_tallies(self) -> NDArray[np.float64]:
        """frames×2T: the positives, then the negatives, at or above each threshold of a descending grid."""
        grid = self._grid()
        tallies = np.empty((len(self._positives), 2 * len(grid)))
        for row, counts in zip(tallies, self._pool.frame_counts(grid), strict=True):
            row[:] = counts.ravel()
        return tallies

    def _grid(self) -> NDArray[np.float64]:
        """Quantiles of the positives by pixel and by frame, as a resample may lack the large objects."""
        scores = np.concatenate(self._quantiles).astype(np.float64)
        sizes = np.array([len(quantiles) for quantiles in self._quantiles])
        pixels = np.repeat(np.array(self._positives) / sizes.clip(1), sizes)
        levels = np.linspace(0, 1, _GRID_QUANTILES)
        by_frame = np.quantile(scores, levels, method="inverted_cdf")
        by_pixel = np.quantile(scores, levels, method="inverted_cdf", weights=pixels)
        grid = np.union1d(by_frame, by_pixel)
        # A threshold just above each one keeps ties apart from the scores between two thresholds.
        return np.concatenate([[-np.inf], np.union1d(grid, np.nextafter(grid, np.inf)), [np.inf]])[::-1]


def _curve(tally: NDArray[np.float64]) -> Curve:
    found, false = np.split(tally, 2)
    return Curve(found / found[-1], np.nan_to_num(ratio(found, found + false), nan=1), false / false[-1])


def _grid_statistics(tallies: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    found, false = np.split(tallies, 2, axis=1)
    positives, negatives = found[:, -1], false[:, -1]
    flagged = np.maximum(found + false, 1)
    gained = np.diff(found)
    first_at_95 = (20 * found >= 19 * positives[:, None]).argmax(1)
    undefined = np.where(positives > 0, 0, np.nan)
    return {
        "ap": ratio((gained * (found / flagged)[:, 1:]).sum(1), positives),
        "fpr95": ratio(false[np.arange(len(false)), first_at_95], negatives) + undefined,
        "auroc": 1 - ratio((gained * (false[:, 1:] + false[:, :-1])).sum(1), 2 * positives * negatives),
        "best_f1": 2 * (found / (flagged + positives[:, None])).max(1) + undefined,
    }
