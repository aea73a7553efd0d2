"""Whether one clip's last pictures run on into another's first."""

import math
from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.media.recording import Reading
from oddroad.media.video.track import Video

LONGEST_OVERLAP = 5.0
"""Dash cameras begin a clip with the last second or few of the one before."""
_NEAR_SECONDS, _CLOCK_SLACK = 0.2, 1.2
_PROBES_A_SECOND = 4
_THUMBNAIL = 64, 36
# In grey levels: what encoding a picture anew does to its thumbnail, usually and at the most.
_NOISE, _MOST_NOISE = 0.6, 4.0
# A key frame codes a still view anew, and the more so the more there is in it.
_NOISE_OF_CONTRAST = 0.025
# A thing may come into view just at the cut, so the cells that differ most are left out.
_SHARE_COMPARED = 0.9
_MILLISECONDS = 1000


class Fit(IntEnum):
    NONE = 0
    ALIKE = 1
    """The same kind of view, as after a few seconds that were lost."""
    STILL = 2
    """The same view, in which nothing moves. It could be of another day."""
    MOVING = 3
    """The step across the cut is like those on either side of it."""


class Seam(NamedTuple):
    fit: Fit
    distance: float = math.inf
    overlap: float = 0.0
    """Seconds that both clips have."""


class _Strip(NamedTuple):
    times: list[float]
    pictures: NDArray[np.float32]
    """A flat thumbnail for each time."""
    shape: tuple[int, ...]


def seam_between(before: Video, after: Video, gap: float | None) -> Seam:
    """`gap` is what their clocks put between them, to a second."""
    step = before.duration - before.last_time
    near = max(_NEAR_SECONDS, step) + step / 2
    tail, head = _strip(before, before.last_time - near, math.inf), _strip(after, 0, near)
    if not (tail.times and head.times) or tail.shape != head.shape:
        return Seam(Fit.NONE)
    last, first = tail.pictures[-1], head.pictures[0]
    distance, contrast = _distance(last, first), float(np.abs(last - last.mean()).mean())
    behind = [_distance(last, one) for one in tail.pictures[-2::-1]]
    ahead = [_distance(first, one) for one in head.pictures[1:]]
    # The mean of both sides, as a fade on one of them would excuse any jump.
    motion = (max(behind or ahead, default=0) + max(ahead or behind, default=0)) / 2
    next_step = max([0, *behind[:1], *ahead[:1]])
    # Seconds of video are decoded only if clocks tell of an overlap, or the clips jump within the same light.
    jumps = distance > next_step + _NOISE and _distance(np.sort(last), np.sort(first)) <= contrast / 2
    reach = LONGEST_OVERLAP if gap is None else min(LONGEST_OVERLAP, _CLOCK_SLACK - gap)
    if gap is None or gap > -0.5:
        reach = (
            _repeat_within(last, after, reach, near, min(next_step + 2 * _NOISE, 0.75 * distance))
            if jumps and reach > 0
            else 0
        )
    if reach > 0 and (overlap := _overlap(before, after, reach + near)):
        return Seam(Fit.MOVING, 0.0, overlap)
    # Unrelated pictures differ by more than their own contrast, as do a clip's own if it is all noise.
    if distance <= min(1.5 * motion, 0.9 * contrast) + max(_NOISE, _NOISE_OF_CONTRAST * contrast):
        return Seam(Fit.MOVING if max([0, *behind, *ahead]) > _NOISE else Fit.STILL, distance)
    return Seam(Fit.ALIKE if distance <= 0.6 * contrast + _NOISE else Fit.NONE, distance)


def _repeat_within(
    picture: NDArray[np.float32], video: Video, reach: float, near: float, most: float
) -> float:
    """By when the video has shown this picture again, or 0. A coarse search comes first, as few frames are decoded."""
    start, end = 0.0, reach + near
    for rate in _PROBES_A_SECOND, _MILLISECONDS:
        strip = _strip(video, start, end, rate)
        distances = [_distance(picture, one) for one in strip.pictures]
        distance, time = min(zip(distances, strip.times, strict=True), default=(math.inf, 0.0))
        start, end = time - near, time + near
    return end if distance <= most else 0.0


def _overlap(before: Video, after: Video, reach: float) -> float:
    """Only where every repeated frame is the same, since those of the later clip will be passed over."""
    tail, head = _strip(before, before.duration - reach, math.inf), _strip(after, 0, reach)
    errors = {
        count: np.sqrt(np.square(tail.pictures[-count:] - head.pictures[:count]).mean(1).max())
        for count in range(1, min(len(tail.times), len(head.times)) + 1)
    }
    count = min(errors, key=errors.__getitem__, default=0)
    is_clear = count > 1 and errors[count] <= min(_MOST_NOISE, errors[1] / 2)
    return before.duration - tail.times[-count] + head.times[0] if is_clear else 0.0


def _strip(video: Video, start: float, end: float, rate: float = _MILLISECONDS) -> _Strip:
    times, pictures, shape = [], [], ()
    for frame in Reading(video, rate, max(0, round(start * rate)), end * rate):
        grey, shape = cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY), frame.image.shape
        times.append(frame.time or 0.0)
        pictures.append(cv2.resize(grey, _THUMBNAIL, interpolation=cv2.INTER_AREA).ravel())
    return _Strip(times, np.array(pictures, np.float32), shape)


def _distance(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    return float(np.sort(np.abs(first - second))[: round(_SHARE_COMPARED * len(first))].mean())
