"""95 % intervals from resampling whole frames, since the pixels of one frame are not independent."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
_RESAMPLES_AT_ONCE = 50

Intervals = dict[str, tuple[float, float]]
Draws = dict[str, NDArray[np.float64]]
"""Each figure in each resample."""
Statistics = Callable[[NDArray[np.float64]], Mapping[str, NDArray[np.float64]]]
"""From summed tallies, R×K, to named figures of length R; NaN where a figure is undefined."""


def ratio(numerator: NDArray, denominator: NDArray) -> NDArray[np.float64]:
    """NaN where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def wilson(count: int, of: int) -> tuple[float, float] | None:
    """Wilson's interval of a share. Resampling would call 5 of 5 certain."""
    if not of:
        return None
    z = 1.959964
    middle, half = count + z**2 / 2, z * (count * (of - count) / of + z**2 / 4) ** 0.5
    return max((middle - half) / (of + z**2), 0), min((middle + half) / (of + z**2), 1)


def pooled(tallies: NDArray[np.float64], statistics: Statistics) -> dict[str, float]:
    """The figures of all frames together. `tallies` is frames×K."""
    return {name: float(value[0]) for name, value in statistics(tallies.sum(0, keepdims=True)).items()}


def resampled(tallies: NDArray[np.float64], statistics: Statistics, resamples: int = RESAMPLES) -> Draws:
    """The resamples depend on the frame count alone, so two models' draws on the same frames are paired."""
    frames = len(tallies)
    if frames < 2 or resamples < 1:
        return {}
    random = np.random.default_rng(0)
    batches = []
    for done in range(0, resamples, _RESAMPLES_AT_ONCE):
        count = min(_RESAMPLES_AT_ONCE, resamples - done)
        repeats = random.multinomial(frames, np.full(frames, 1 / frames), size=count)
        batches.append(statistics(repeats.astype(np.float64) @ tallies))
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def intervals(draws: Draws) -> Intervals:
    """Percentile intervals."""
    found = {}
    for name, values in draws.items():
        if not np.isnan(values).all():
            low, high = np.nanquantile(values, [0.025, 0.975])
            found[name] = (float(low), float(high))
    return found
