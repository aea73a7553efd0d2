"""Mending timestamps that come in bursts or run backwards, so that every frame can be sampled."""

import zlib

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.float64]

ASSUMED_FPS = 25.0
# No road camera takes frames closer together than this.
_SQUEEZED_SECONDS = 0.0035
_CLOCK_RESET_SECONDS = 1.0


def usual_step(times: Times) -> float | None:
    """Seconds from frame to frame, outside bursts."""
    steps = np.diff(times)
    steps = steps[steps >= _SQUEEZED_SECONDS]
    return float(np.median(steps)) if len(steps) else None


def has_bursts(times: Times) -> bool:
    """Whether three or more frames in a row have next to the same time. A slow-motion video has no bursts."""
    steps = np.diff(times)
    is_squeezed = steps < _SQUEEZED_SECONDS
    is_slow_motion = len(steps) > 0 and steps.min() > 0 and steps.max() < 3 * steps.min()
    return not is_slow_motion and bool((is_squeezed[1:] & is_squeezed[:-1]).any())


def evened(times: Times, stamps: Times | None = None) -> tuple[Times, bool]:
    """Rising times for frames that arrived at `times`, and whether their rate had to be assumed.

    A frame is never later than it arrived, and is moved back as far as is needed to keep its distance from the
    next: by the camera's own `stamps` where these are not NaN and make sense, or else by the rate at which
    frames came. So a burst fills the silence before it, and a real gap stays.
    """
    arrivals = np.diff(times)
    own = np.full(len(arrivals), np.nan) if stamps is None else np.diff(stamps)
    own_period = usual_step(stamps) if stamps is not None and (own > 0).sum() >= (own <= 0).sum() else None
    period = own_period or _period_of_bursts(arrivals)
    step = period or 1 / ASSUMED_FPS
    steps = np.where(arrivals < _SQUEEZED_SECONDS, step, np.minimum(arrivals, step))
    if own_period:
        steps = np.where((own > 0) & (own <= 10 * own_period), own, steps)
    arrived = np.cumsum([times[0], *np.where(arrivals < -_CLOCK_RESET_SECONDS, steps, arrivals)])
    taken = np.cumsum([0, *steps])
    mended = taken + np.minimum.accumulate((arrived - taken)[::-1])[::-1]
    return mended - min(0, mended[0]), period is None


def packed(times: Times) -> bytes:
    """To the microsecond. Regular times take a fraction of a byte each, so long recordings stay small."""
    return zlib.compress(np.diff(np.rint(times * 1e6).astype("<i8"), prepend=0).tobytes())


def unpacked(data: bytes) -> list[float]:
    return list((np.frombuffer(zlib.decompress(data), "<i8").cumsum() / 1e6).tolist())


def _period_of_bursts(arrivals: Times) -> float | None:
    """The usual time a frame, from the end of one burst to the end of the next. A lone frame is a burst too."""
    ends = np.append(np.flatnonzero(arrivals >= _SQUEEZED_SECONDS), len(arrivals))
    clock = np.cumsum([0, *arrivals.clip(0)])
    return float(np.median(np.diff(clock[ends]) / np.diff(ends))) if len(ends) > 1 else None
