"""One thing that a scan found."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Protocol

from pydantic import TypeAdapter

from oddroad.core.kinds import Kind
from oddroad.core.masks import Box
from oddroad.core.names import slug, strict_json

FORMAT_VERSION = 1
"""Of `events.jsonl`, `scan.json` and the verdicts. A new field leaves it as it is; a new meaning would not."""

VerdictName = Literal["accepted", "rejected", "dismissed"]
"""Rejected is a false alarm. Dismissed is real, but not wanted."""


LARGEST_SIDE = 2**16 - 1
SAME_MOMENT_SECONDS = 6e-4  # times are rounded to a millisecond


class Moment(Protocol):
    @property
    def time(self) -> float | None: ...
    @property
    def log_ns(self) -> int | None: ...
    @property
    def width(self) -> int: ...
    @property
    def height(self) -> int: ...


@dataclass(frozen=True, kw_only=True)
class Drawn:
    """A box that a reviewer drew, with the frame in which it holds: another scan may have another best frame."""

    box: Box
    width: int
    height: int
    recording: str
    time: float | None = None
    frame: int | None = None
    stamp_ns: int | None = None
    log_ns: int | None = None

    def __post_init__(self) -> None:
        x0, y0, x1, y1 = self.box
        if not (0 <= x0 < x1 <= self.width <= LARGEST_SIDE and 0 <= y0 < y1 <= self.height <= LARGEST_SIDE):
            raise ValueError("the box is empty, or not within its frame")

    def is_of(self, event: "Event") -> bool:
        """Whether it was drawn in the event's best frame."""
        return self.is_at(event) and (self.recording == event.recording or self.log_ns is not None)

    def is_at(self, seen: Moment) -> bool:
        """Asked of a frame of the same camera. A bag's times shift with its first part, but its clock does not."""
        if (self.width, self.height) != (seen.width, seen.height):
            return False
        if self.log_ns is not None and seen.log_ns is not None:
            return self.log_ns == seen.log_ns
        return self.time is None or abs(self.time - (seen.time or 0)) < SAME_MOMENT_SECONDS


@dataclass(frozen=True, kw_only=True)
class Event:
    """A line of `events.jsonl`, whose fields `docs/scan.md` describes."""

    version: int = FORMAT_VERSION
    id: str
    rank: int | None = None
    source: str
    topic: str | None = None
    recording: str
    photo: str | None = None
    start: float | None = None
    end: float | None = None
    score: float = 0.0
    on_path: bool = False
    sightings: int = 1
    kind: Kind | None = None
    time: float | None = None
    frame: int | None = None
    stamp_ns: int | None = None
    log_ns: int | None = None
    box: Box
    width: int
    height: int
    utc: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    distance: float | None = None
    bearing: float | None = None
    in_corridor: bool | None = None
    verdict: VerdictName | None = None
    label: str | None = None
    note: str | None = None
    image: str | None = None
    crop: str | None = None
    overlay: str | None = None
    clip: str | None = None
    group: str | None = None
    clip_start: float | None = None
    new: bool = False
    drawn: Drawn | None = None
    model_box: Box | None = None
    added: bool = False

    @property
    def camera(self) -> tuple[str, str | None]:
        return self.recording, self.topic

    @property
    def pictures(self) -> list[str]:
        """Their names within the scan's folder."""
        return [name for name in (self.image, self.crop, self.overlay, self.clip) if name]

    def corrected(self) -> "Event":
        """As users get it: with the drawn box for its own, if that is of its best frame."""
        if self.model_box or not (self.drawn and self.drawn.is_of(self)):
            return self
        return replace(self, box=self.drawn.box, model_box=None if self.added else self.box)

    def line(self) -> str:
        return strict_json(vars(self) | {"drawn": self.drawn and vars(self.drawn)})


EVENT = TypeAdapter(Event)


def stem_of(source: str, topic: str | None = None) -> str:
    return slug(Path(source).stem) + (f"-{slug(topic)}" if topic else "")


def by_place_and_score(event: Event) -> tuple[bool, float, str, str, float, str]:
    return not event.on_path, -event.score, event.source, event.topic or "", event.start or 0, event.id
