"""95 % intervals from resampling whole frames, since the pixels of one frame are not independent."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
_RESAMPLES_AT_ONCE = 50

Intervals = dict[str, tuple[float, float]]
Statistics = Callable[[NDArray[np.float64]], Mapping[str, NDArray[np.float64]]]
"""From summed tallies, R×K, to named figures of length R; NaN where a figure is undefined."""


def ratio(numerator: NDArray, denominator: NDArray) -> NDArray[np.float64]:
    """NaN where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def pooled(tallies: NDArray[np.float64], statistics: Statistics) -> dict[str, float]:
    """The figures of all frames together. `tallies` is frames×K."""
    return {name: float(value[0]) for name, value in statistics(tallies.sum(0, keepdims=True)).items()}


def intervals(tallies: NDArray[np.float64], statistics: Statistics, resamples: int = RESAMPLES) -> Intervals:
    """Percentile intervals. The draws depend on the frame count alone, so all models get the same ones."""
    frames = len(tallies)
    if frames < 2 or resamples < 1:
        return {}
    random = np.random.default_rng(0)
    batches = []
    for done in range(0, resamples, _RESAMPLES_AT_ONCE):
        count = min(_RESAMPLES_AT_ONCE, resamples - done)
        repeats = random.multinomial(frames, np.full(frames, 1 / frames), size=count)
        batches.append(statistics(repeats.astype(np.float64) @ tallies))
    found = {}
    for name in batches[0]:
        values = np.concatenate([batch[name] for batch in batches])
        if not np.isnan(values).all():
            low, high = np.nanquantile(values, [0.025, 0.975])
            found[name] = (float(low), float(high))
    return found
