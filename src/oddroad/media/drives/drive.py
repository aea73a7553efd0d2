"""The files of one camera's drive, on one clock."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from oddroad.core.errors import OddroadError
from oddroad.media.calibration import Calibration
from oddroad.media.recording import Frame, Reading, Recording, describe_damage, slot_of

# Times are rounded to a microsecond in each file, which must not move a frame into the slot before.
_ROUNDING_SECONDS = 1e-4
_SAME_FRAME_SECONDS = 2e-3


class _Timed(Protocol):
    @property
    def time(self) -> float | None: ...


Timed = TypeVar("Timed", bound=_Timed)


@dataclass(frozen=True, eq=False)
class Part:
    """It keeps its own identity and times, so that what is known of it holds whichever files lie beside it."""

    recording: Recording
    start: float = 0.0
    """Seconds from the drive's start."""

    def phase(self, rate: float | None) -> float:
        """How far into one of the drive's slots it begins. With that, it is sampled as if it were never cut."""
        return (self.start + _ROUNDING_SECONDS) % (1 / rate) if rate and self.start else 0.0


@dataclass(frozen=True, eq=False)
class Drive:
    parts: Sequence[Part]
    gap: str | None = None
    """What seems to be missing just before it."""

    @property
    def notes(self) -> list[str]:
        first, last = self.parts[0].recording, self.parts[-1].recording
        joined = f"{first.label} to {last.source}: one drive in {len(self.parts)} files"
        return [f"{first.label}: {self.gap}"] * bool(self.gap) + [joined] * (first is not last)

    def calibration(self) -> Calibration | None:
        """A bag may hold it only in its first part."""
        return next(filter(None, (part.recording.calibration() for part in self.parts)), None)

    def frames(self, rate: float | None, on_damage: Callable[[str], None]) -> Iterator[tuple[Part, Frame]]:
        """`on_damage` gets a line for each part that could not all be read."""

        def read(part: Part) -> Iterator[Frame]:
            reading = Reading(part.recording, rate, phase=part.phase(rate))
            try:
                yield from reading
            except (OddroadError, OSError) as error:  # such as a file that has vanished
                reading.damage.append(str(error))
            if line := describe_damage(part.recording, reading.damage, reading.unreadable):
                on_damage(line)

        return self.run_through(read, rate)

    def run_through(
        self, read: Callable[[Part], Iterable[Timed]], rate: float | None, off_beat: Collection[Part] = ()
    ) -> Iterator[tuple[Part, Timed]]:
        """What `read` gives for each part, but for the frames or slots that the part before has given.

        Parts that are `off_beat` were sampled in slots of their own, so none of their samples can be spared.
        """
        reached = -math.inf
        for part in self.parts:
            given = reached + _SAME_FRAME_SECONDS
            if rate and part not in off_beat and reached >= 0:
                given = (slot_of(reached, rate) + 1) / rate
            for item in read(part):
                if (time := part.start + (item.time or 0) + _ROUNDING_SECONDS) >= given:
                    reached = time
                    yield part, item
