"""The time of every packet of a video whose own timestamps cannot be used as they are, or sought by."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from oddroad.core.names import counted
from oddroad.media.timing import ASSUMED_FPS, Times, evened, has_bursts, packed, usual_step

_SECTION_SECONDS = 1.0
# Players take a longer jump in a transport stream for the start of another clip.
_JUMP_SECONDS = 10.0
_MOST_REORDERED = 32
_HIDDEN = -1.0


class Section(NamedTuple):
    """Packets from a key frame on. The first is known by its number, or by its position, size and timestamp."""

    time: float
    number: int
    position: int
    size: int
    seconds: float
    begins_clip: bool
    times: bytes
    """Packed, in the stored order."""


@dataclass(frozen=True)
class Timetable:
    sections: list[Section]
    last_time: float
    duration: float
    notes: list[str]


class Survey:
    """What some packets say of themselves, in the stored order. Timestamps are in seconds."""

    def __init__(self, packets: Iterable[tuple[av.Packet | None, bool]], has_display_times: bool) -> None:
        rows, tick = array("d"), 0.0
        for packet, follows_loss in packets:
            if packet is not None:
                tick = tick or float(packet.time_base or 0)
                rows.extend(np.nan if ticks is None else ticks * tick for ticks in (packet.pts, packet.dts))
                rows.extend(((packet.duration or 0) * tick, packet.pos or 0, packet.size))
                rows.extend((packet.is_keyframe, packet.is_discard, follows_loss))
        pts, self._dts, self._lengths, self.positions, self._sizes, *flags = np.reshape(rows, (-1, 8)).T
        self._is_key, self._is_hidden, self._follows_loss = (flag > 0 for flag in flags)
        by_dts = not has_display_times or bool(np.isnan(pts).any())
        self.seconds = (
            _without_holes(np.asarray(np.where(np.isnan(self._dts), pts, self._dts))) if by_dts else pts
        )
        self.in_turn = by_dts or not (np.diff(pts)[~self._is_key[1:]] < 0).any()
        """Whether timestamps may go by the stored order, as when a bare stream was copied into a container."""

    @cached_property
    def shown(self) -> Times:
        return np.sort(self.seconds[~self._is_hidden])

    @property
    def end(self) -> float:
        last = self.seconds.argmax()
        return float(self.seconds[last] + (self._lengths[last] or usual_step(self.shown) or 1 / ASSUMED_FPS))

    @property
    def first_key(self) -> float:
        return float(self.seconds[self._is_key.argmax()] if self._is_key.any() else self.shown[0])

    @property
    def is_regular(self) -> bool:
        has_times = len(self.shown) > 0 and not np.isnan(self.shown).any()
        return has_times and not has_bursts(self.shown) and len(self._clip_starts(is_stream=False)) == 1

    def timetable(self, fps: float | None, is_stream: bool) -> Timetable:
        """With `fps`, packets are counted. In a stream, a clock that leaps ahead begins a new clip too."""
        notes, count = [], len(self.seconds)
        if fps is None and np.isnan(self.seconds).all():
            fps = ASSUMED_FPS
            notes.append(f"it has no timestamps, so {fps:g} frames a second are assumed")
        if fps:
            starts, times, duration = [0], np.arange(count) / fps, count / fps
        else:
            starts, times, duration = self._clip_starts(is_stream), np.full(count, _HIDDEN), 0.0
            for first, end in pairwise([*starts, count]):
                duration = self._time_clip(times, first, end, duration, notes)
        if len(starts) > 1:
            notes.append(f"it joins {len(starts)} clips, each with its own clock; times run on across them")
        if lost := sum(self._hide_before_key(times, *clip) for clip in pairwise([*starts, count])):
            notes.append(f"{counted(lost, 'frame')} before a first key frame cannot be decoded")
        return Timetable(
            self._sections(times, starts), float(times.max()), duration, list(dict.fromkeys(notes))
        )

    def _clip_starts(self, is_stream: bool) -> list[int]:
        steps, usual = np.diff(self.seconds), usual_step(self.shown) or 0
        # A key frame is shown after all that is stored before it. Others may be reordered, but not far.
        is_start = np.where(self._is_key[1:], steps < 0, steps < -max(1, _MOST_REORDERED * usual))
        if is_stream:  # only there are decoding times stored; elsewhere FFmpeg guesses them
            is_start |= np.diff(self._dts) < 0
            is_start |= (steps > max(_JUMP_SECONDS, _MOST_REORDERED * usual)) & ~self._follows_loss[1:]
        return [0, *(np.flatnonzero(is_start) + 1).tolist()]

    def _time_clip(self, times: Times, first: int, end: int, start: float, notes: list[str]) -> float:
        """Fills in one clip's times from `start` on, and returns when it ends."""
        numbers = first + np.flatnonzero(~self._is_hidden[first:end])
        if not len(numbers):
            return start
        numbers = numbers[self.seconds[numbers].argsort(kind="stable")]
        shown, length = self.seconds[numbers] - self.seconds[numbers[0]], self._lengths[numbers[-1]]
        if has_bursts(shown):
            (shown, is_assumed), length = evened(shown), 0
            notes.append(
                f"its frames have next to the same time, so {ASSUMED_FPS:g} a second are assumed"
                if is_assumed
                else "its frames come in bursts, which are spread evenly"
            )
        times[numbers] = start + shown
        return float(start + shown[-1] + (length or usual_step(shown) or 1 / ASSUMED_FPS))

    def _hide_before_key(self, times: Times, first: int, end: int) -> int:
        clip, is_key = times[first:end], self._is_key[first:end]
        if not is_key.any():
            return 0
        is_lost = (clip >= 0) & (clip < clip[is_key.argmax()])
        clip[is_lost] = _HIDDEN
        return int(is_lost.sum())

    def _sections(self, times: Times, clip_starts: list[int]) -> list[Section]:
        clips, firsts = set(clip_starts), [0]
        has_own_position = np.diff(np.maximum.accumulate(self.positions), prepend=0) > 0
        keys: NDArray[np.intp] = np.flatnonzero(self._is_key & has_own_position)
        for number in sorted(clips.union(keys.tolist()))[1:]:
            if number in clips or times[number] >= times[firsts[-1]] + _SECTION_SECONDS:
                firsts.append(number)
        # Sections are sought by time, so one whose first packet is hidden takes the time reached before it.
        reached = np.maximum.accumulate(times)
        return [
            Section(
                float(reached[first]),
                first,
                int(self.positions[first]),
                int(self._sizes[first]),
                float(self.seconds[first]),
                first in clips,
                packed(times[first:end]),
            )
            for first, end in pairwise([*firsts, len(times)])
        ]


def _without_holes(seconds: Times) -> Times:
    known = np.flatnonzero(~np.isnan(seconds))
    return np.interp(np.arange(len(seconds)), known, seconds[known]) if len(known) else seconds
