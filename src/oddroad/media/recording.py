"""What every kind of recording has in common, and sampling it by time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.media.calibration import Calibration
from oddroad.media.context import Context
from oddroad.media.identity import changed_at, content_id_or_name

Stretch = tuple[float, float]
"""From and to, in seconds."""

_MAX_DAMAGE_NOTES = 5
_SLOT_TOLERANCE = 1e-6
_MILLISECONDS = 1000
# Frames closer together than this are read in one pass; for others, seeking is quicker.
_PASS_SECONDS = 10


@dataclass(frozen=True, eq=False)
class Frame:
    image: NDArray[np.uint8] = field(repr=False)
    """Upright H×W×3 RGB."""
    index: int = 0
    """How many frames, sampled or not, came before it in this reading."""
    time: float | None = None
    """Seconds from the recording's start; None for a still image."""
    stamp_ns: int | None = None
    """The timestamp inside a bag's message."""
    log_ns: int | None = None
    """When the recorder received that message."""
    file: Path | None = None
    """The image file, in a folder of them; or the name of a file on a web server."""


@dataclass(frozen=True)
class LazyFrame:
    """A frame that has not been turned into pixels, since most are never sampled."""

    time: float
    decode: Callable[[], Frame]
    """To be called, if at all, before the next frame is asked for."""


@dataclass(frozen=True)
class Damage:
    """Stands in a stream of frames or messages for a part that could not be read."""

    note: str


@dataclass(frozen=True, kw_only=True)
class Recording(ABC):
    """One camera of one video, bag or image sequence. Holds no open file, so it can go to another process."""

    source: str
    """The path as the user gave it."""
    files: Sequence[Path] = field(repr=False)
    """Absolute paths of everything that is read."""
    duration: float
    topic: str | None = None
    damage: str | None = None
    """What was found wrong on opening it."""
    unreadable: tuple[Stretch, ...] = ()
    """What was found to be lost on opening it. A tail that was cut off lies beyond `duration`."""
    notes: tuple[str, ...] = ()
    """What was assumed or mended."""
    is_timed: bool = True
    """False for photos with no rate. They are no sequence, and their times are only addresses."""

    @property
    def label(self) -> str:
        return self.source if self.topic is None else f"{self.source} {self.topic}"

    @cached_property
    def identity(self) -> str:
        """By content alone, so the cameras of one file share it, as do its copies."""
        ids = [content_id_or_name(file) for file in self.files]
        return ids[0] if len(ids) == 1 else short_digest(*ids)

    def anchor(self, time: float) -> tuple[str, float]:
        """The identity and time by which a moment can be found again."""
        return self.identity, time

    def version(self, start: float, end: float) -> str:
        """Changes with the frames of this stretch, and if it can be helped, with no others."""
        return short_digest(self.identity, self.duration, *map(changed_at, self.files))

    def file_at(self, time: float) -> Path | None:
        """The frame's own file, if it has one."""
        return None

    def contexts(self, times: Sequence[float]) -> list[Context]:
        """When and where the frames at these times were taken."""
        return [Context() for _ in times]

    def calibration(self) -> Calibration | None:
        return None

    def spans(self) -> list[Stretch]:
        """Ordered, disjoint (first, last) times outside which there are no frames."""
        return [(0.0, self.duration)]

    @abstractmethod
    def lazy_frames(self, start: float, end: float) -> Generator[LazyFrame | Damage, None, None]:
        """At least the frames from `start` up to `end` seconds, in the recording's order."""


@dataclass(frozen=True)
class Cameras:
    """All that one video or bag holds."""

    recordings: Sequence[Recording]
    failures: Mapping[str, str] = field(default_factory=dict)
    """Why a camera cannot be read, by its topic."""
    passed_over: Mapping[str, str] = field(default_factory=dict)
    """Why a topic or track is not taken for a camera."""
    on_request: Sequence[Recording] = ()
    """Those of them that are read if they are named."""

    @property
    def names(self) -> list[str]:
        return [*(item.topic for item in self.recordings if item.topic), *self.failures]


def slot_of(time: float, rate: float) -> int:
    """Time is cut into slots of 1/rate seconds, and the first frame in each is its sample.

    So what is sampled does not depend on where reading began.
    """
    return math.floor(time * rate + _SLOT_TOLERANCE)


class Reading:
    """One pass over a recording. It goes on past damage, and notes what it was and when.

    `rate` is in frames a second; None takes every frame. With a rate, the pass can be limited to the slots
    from `first_slot` up to `end_slot`, and within them to `only_slots`. The first slot began `phase` seconds
    before the recording did.
    """

    def __init__(
        self,
        recording: Recording,
        rate: float | None = None,
        first_slot: int = 0,
        end_slot: float = math.inf,
        only_slots: Collection[int] | None = None,
        phase: float = 0.0,
    ) -> None:
        self._recording = recording
        self._rate = rate
        self._first_slot = first_slot
        self._end_slot = end_slot
        self._only_slots = only_slots
        self._phase = phase
        self._start = max(0.0, (first_slot - _SLOT_TOLERANCE) / rate - phase) if rate else 0.0
        self._end = (end_slot - _SLOT_TOLERANCE) / rate - phase if rate else math.inf
        self._lost_since: float | None = None
        self.frames_passed = 0
        self.damage: list[str] = []
        self.unreadable: list[Stretch] = []

    def __iter__(self) -> Iterator[Frame]:
        last_slot, last_time = self._first_slot - 1, self._start
        with closing(self._recording.lazy_frames(self._start, self._end)) as items:
            for item in items:
                if isinstance(item, Damage):
                    self._lose(last_time, item.note)
                    continue
                slot = slot_of(item.time + self._phase, self._rate) if self._rate else self.frames_passed
                if not self._first_slot <= slot < self._end_slot:
                    continue
                self.frames_passed += 1
                last_time = item.time
                if slot <= last_slot or (self._only_slots is not None and slot not in self._only_slots):
                    self._regain(item.time)
                    continue
                try:
                    frame = item.decode()
                except OddroadError as error:
                    self._lose(item.time, str(error))
                    continue
                self._regain(item.time)
                last_slot = slot
                yield replace(frame, index=self.frames_passed - 1, time=item.time)
        self._regain(max(last_time, min(self._end, self._recording.duration)))

    def _lose(self, time: float, note: str) -> None:
        if self._lost_since is None:
            self._lost_since = time
        if len(self.damage) <= _MAX_DAMAGE_NOTES and note not in self.damage:
            self.damage.append(note)

    def _regain(self, time: float) -> None:
        if self._lost_since is not None and time > self._lost_since:
            self.unreadable.append((round(self._lost_since, 3), round(time, 3)))
        self._lost_since = None


def frames_at(recording: Recording, times: Collection[float]) -> Iterator[tuple[float, Frame]]:
    """The frames at those of these times that can be read, in order. Times may be rounded to a millisecond."""
    for _, near in groupby(sorted(set(times)), lambda time: int(time // _PASS_SECONDS)):
        slots = {slot_of(time, _MILLISECONDS) + step: time for time in near for step in (-1, 0, 1)}
        try:
            for frame in Reading(recording, _MILLISECONDS, max(min(slots), 0), max(slots) + 1, slots):
                yield slots[slot_of(frame.time or 0.0, _MILLISECONDS)], frame
        except (OddroadError, OSError):
            return


def joined_stretches(stretches: Iterable[Sequence[float]], gap: float = 0.002) -> list[Stretch]:
    """In order, with those that are at most `gap` apart made one."""
    joined: list[Stretch] = []
    for first, last in sorted(map(tuple, stretches)):
        if joined and first <= joined[-1][1] + gap:
            joined[-1] = joined[-1][0], max(joined[-1][1], last)
        else:
            joined.append((first, last))
    return joined


def describe_damage(
    recording: Recording, notes: Iterable[str], unreadable: Iterable[Sequence[float]] = ()
) -> str | None:
    """One line for all that was wrong with a recording, on opening it and from reading it."""
    parts = _first_few(list(dict.fromkeys(note for note in (recording.damage, *notes) if note)))
    if not parts:
        return None
    if recording.is_timed and (lost := joined_stretches([*recording.unreadable, *unreadable])):
        times = ", ".join(_first_few([f"{first:.1f}–{last:.1f} s" for first, last in lost]))
        parts.append(f"{sum(last - first for first, last in lost):.1f} s unreadable: {times}")
    return f"{recording.label}: {'; '.join(parts)}"


def _first_few(parts: list[str]) -> list[str]:
    return parts if len(parts) <= _MAX_DAMAGE_NOTES else [*parts[:_MAX_DAMAGE_NOTES], "and more"]
