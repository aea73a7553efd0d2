"""The scores of all frames, pooled into one ranking: exactly, or as SegmentMeIfYouCan bins them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Steps(NamedTuple):
    """A stretch of the pooled curve: an entry for each distinct score of an anomaly pixel, descending."""

    thresholds: NDArray[np.floating]
    positives_at: NDArray[np.int64]
    positives_from: NDArray[np.int64]
    """At or above the threshold."""
    negatives_from: NDArray[np.int64]
    negatives_above: NDArray[np.int64]


@dataclass(frozen=True)
class _Run:
    """An ascending array in the scratch file."""

    offset: int
    length: int
    fences: NDArray[np.floating]
    """Every `stride`-th value, to find a range of scores without reading the run."""


class ExactPool:
    """An external merge sort: frames go to `scratch`, and come back one slab of the score range at a time.

    A slab holds at most `stride × (fences_per_slab + 2 × frames)` scores, whatever their distribution.
    """

    def __init__(self, scratch: IO[bytes], *, stride: int = 512, fences_per_slab: int = 4096) -> None:
        self._scratch = scratch
        self._stride = stride
        self._fences_per_slab = fences_per_slab
        self._written = 0
        self._positives: list[_Run] = []
        self._negatives: list[_Run] = []

    def add(self, positives: NDArray[np.floating], negatives: NDArray[np.floating]) -> None:
        """Takes one frame's anomalous and normal scores, each ascending."""
        self._scratch.seek(self._written)
        for runs, scores in (self._positives, positives), (self._negatives, negatives):
            runs.append(_Run(self._written, len(scores), scores[:: self._stride].copy()))
            self._written += self._scratch.write(scores.data)

    def steps(self) -> Iterator[Steps]:
        """The whole curve, from the highest threshold down."""
        fences = np.sort(np.concatenate([run.fences for run in self._positives + self._negatives]))
        edges = [*np.unique(fences[:: self._fences_per_slab]), fences.dtype.type(np.inf)]
        positives_higher = negatives_higher = 0
        for high, low in pairwise(reversed(edges)):
            positives, positives_tied = self._slab(self._positives, low, high)
            negatives, negatives_tied = self._slab(self._negatives, low, high)
            if len(positives):
                values, counts = np.unique(positives, return_counts=True)
                values, counts = values[::-1], counts[::-1]
                negatives.sort()
                negatives_total = negatives_higher + len(negatives)
                yield Steps(
                    values,
                    counts,
                    positives_higher + counts.cumsum(),
                    negatives_total - negatives.searchsorted(values, "left"),
                    negatives_total - negatives.searchsorted(values, "right"),
                )
            positives_higher += len(positives) + positives_tied
            negatives_higher += len(negatives) + negatives_tied
            if positives_tied:
                step = (
                    low,
                    positives_tied,
                    positives_higher,
                    negatives_higher,
                    negatives_higher - negatives_tied,
                )
                yield Steps(*(np.array([value]) for value in step))

    def frame_counts(self, thresholds: NDArray[np.float64]) -> Iterator[NDArray[np.int64]]:
        """For each frame, 2×T: its positives and negatives at or above each threshold."""
        for runs in zip(self._positives, self._negatives, strict=True):
            yield np.stack(
                [run.length - self._read(run, 0, run.length).searchsorted(thresholds) for run in runs]
            )

    def _slab(
        self, runs: list[_Run], low: np.floating, high: np.floating
    ) -> tuple[NDArray[np.floating], int]:
        """The scores strictly between the edges, and the number equal to `low`.

        Those are only counted, because one value may be shared by any number of pixels.
        """
        parts, tied = [], 0
        for run in runs:
            first, last = run.fences.searchsorted([low, high]).tolist()
            scores = self._read(run, max(first - 1, 0) * self._stride, min(last * self._stride, run.length))
            start, stop = scores.searchsorted([low, high]).tolist()
            above = int(scores.searchsorted(low, "right"))
            parts.append(scores[above:stop].copy())
            tied += above - start
        return np.concatenate(parts), tied

    def _read(self, run: _Run, start: int, stop: int) -> NDArray[np.floating]:
        dtype = run.fences.dtype
        self._scratch.seek(run.offset + start * dtype.itemsize)
        return np.frombuffer(self._scratch.read((stop - start) * dtype.itemsize), dtype)


class BinnedPool:
    """Rounds each score down to a quantile of its own frame, as the toolkit's PixBinaryClass does."""

    QUANTILES = 384

    def __init__(self) -> None:
        self._edges: list[NDArray[np.float64]] = []
        self._counts: list[NDArray[np.int64]] = []

    def add(self, positives: NDArray[np.floating], negatives: NDArray[np.floating]) -> None:
        # The toolkit's two outer edges need no place here: no score is rounded down to either.
        edges = np.unique(np.concatenate([self._quantiles(positives), self._quantiles(negatives)]))
        starts = np.stack(
            [scores.searchsorted(np.append(edges, np.inf)) for scores in (positives, negatives)]
        )
        self._edges.append(edges)
        self._counts.append(np.diff(starts))

    def steps(self) -> Iterator[Steps]:
        edges, places = np.unique(np.concatenate(self._edges), return_inverse=True)
        positives, negatives = (
            np.bincount(places, counts).astype(np.int64)[::-1] for counts in np.concatenate(self._counts, 1)
        )
        columns: tuple[NDArray, ...] = (
            edges[::-1],
            positives,
            positives.cumsum(),
            negatives.cumsum(),
            negatives.cumsum() - negatives,
        )
        yield Steps(*(column[positives > 0] for column in columns))

    def frame_counts(self, thresholds: NDArray[np.float64]) -> Iterator[NDArray[np.int64]]:
        for edges, counts in zip(self._edges, self._counts, strict=True):
            below = np.pad(counts.cumsum(1), ((0, 0), (1, 0)))
            yield below[:, -1:] - below[:, edges.searchsorted(thresholds)]

    def _quantiles(self, ascending: NDArray[np.floating]) -> NDArray[np.float64]:
        places = np.linspace(0, 1, min(self.QUANTILES, len(ascending))) * (len(ascending) - 1)
        lower, upper = (
            ascending[side(places).astype(int)].astype(np.float64) for side in (np.floor, np.ceil)
        )
        return lower + (upper - lower) * (places % 1)
