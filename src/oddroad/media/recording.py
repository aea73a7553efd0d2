"""What every kind of recording has in common, and sampling it by time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError

_MAX_DAMAGE_NOTES = 5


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


@dataclass(frozen=True)
class LazyFrame:
    """A frame that has not been turned into pixels, since most are never sampled."""

    time: float
    decode: Callable[[], Frame]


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

    @property
    def label(self) -> str:
        return self.source if self.topic is None else f"{self.source} {self.topic}"

    def spans(self) -> list[tuple[float, float]]:
        """Ordered, disjoint (first, last) times outside which there are no frames."""
        return [(0.0, self.duration)]

    @abstractmethod
    def lazy_frames(self, start: float, end: float) -> Generator[LazyFrame | Damage, None, None]:
        """At least the frames from `start` to `end` seconds, in the recording's order."""


def slot_of(time: float, rate: float) -> int:
    """Time is cut into slots of 1/rate seconds, and the first frame in each is its sample.

    So what is sampled does not depend on where reading began.
    """
    return math.floor(time * rate + 1e-6)


class Reading:
    """One pass over a recording. It goes on past damage, and notes it.

    `rate` is in frames a second; None takes every frame. With a rate, the pass can be limited to the slots
    from `first_slot` up to `end_slot`, and within them to `only_slots`.
    """

    def __init__(
        self,
        recording: Recording,
        rate: float | None = None,
        first_slot: int = 0,
        end_slot: float = math.inf,
        only_slots: Collection[int] | None = None,
    ) -> None:
        self._recording = recording
        self._rate = rate
        self._first_slot = first_slot
        self._end_slot = end_slot
        self._only_slots = only_slots
        self.frames_passed = 0
        self.damage: list[str] = []

    def __iter__(self) -> Iterator[Frame]:
        last_slot = self._first_slot - 1
        for slot, lazy in self._in_range():
            self.frames_passed += 1
            if slot <= last_slot or (self._only_slots is not None and slot not in self._only_slots):
                continue
            try:
                frame = lazy.decode()
            except OddroadError as error:
                self._note(f"at {lazy.time:.1f} s: {error}")
                continue
            last_slot = slot
            yield Frame(frame.image, self.frames_passed - 1, lazy.time, frame.stamp_ns, frame.log_ns)

    def _in_range(self) -> Iterator[tuple[int, LazyFrame]]:
        rate = self._rate
        start = max(0.0, (self._first_slot - 1e-3) / rate) if rate else 0.0
        end = self._end_slot / rate if rate else math.inf
        previous_time = 0.0
        with closing(self._recording.lazy_frames(start, end)) as items:
            for item in items:
                if isinstance(item, Damage):
                    self._note(item.note)
                    continue
                if rate and item.time < previous_time - 1:
                    self._note(
                        f"time runs backwards at {previous_time:.1f} s; earlier frames are passed over"
                    )
                previous_time = item.time
                slot = slot_of(item.time, rate) if rate else self.frames_passed
                if self._first_slot <= slot < self._end_slot:
                    yield slot, item

    def _note(self, note: str) -> None:
        if len(self.damage) <= _MAX_DAMAGE_NOTES and note not in self.damage:
            self.damage.append(note)


def describe_damage(recording: Recording, notes: Iterable[str]) -> str | None:
    """One line for all that was wrong with a recording, on opening it and in `notes` from reading it."""
    distinct = list(dict.fromkeys(note for note in (recording.damage, *notes) if note))
    more = "; and more" if len(distinct) > _MAX_DAMAGE_NOTES else ""
    return f"{recording.label}: {'; '.join(distinct[:_MAX_DAMAGE_NOTES])}{more}" if distinct else None
