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
    """A line of `events.jsonl`, and what `Finder.find` returns. Its best frame is where it scored highest."""

    version: int = FORMAT_VERSION
    id: str
    """A key of the recording's content, the best frame and the box."""
    rank: int | None = None
    """From 1. It changes only with a scan."""
    source: str
    """The file of its best frame as you named it, or a ROS 2 bag's folder."""
    topic: str | None = None
    """The bag's topic, or the video's track."""
    recording: str
    """A key of that file's content, the same under any path."""
    photo: str | None = None
    """The file's name, for an image."""
    start: float | None = None
    """The first sighting, in seconds from that file's start. Below 0 if it is in an earlier file of the drive."""
    end: float | None = None
    """The last sighting, likewise."""
    score: float = 0.0
    """In the best frame, which is on the path if the event is."""
    on_path: bool = False
    sightings: int = 1
    """In how many samples it was seen."""
    kind: Kind | None = None
    """None when the model is unsure."""
    time: float | None = None
    """Of the best frame, in seconds. None for a photo."""
    frame: int | None = None
    """Its number among the camera's frames, from 0."""
    stamp_ns: int | None = None
    """That message's own timestamp, in a bag."""
    log_ns: int | None = None
    """The recorder's."""
    box: Box
    """(x0, y0, x1, y1) in that frame, with x1 and y1 exclusive. It is the drawn box, if one was drawn there."""
    width: int
    """Of the frame."""
    height: int
    utc: str | None = None
    """This and the position are of that frame, where the recording tells them."""
    latitude: float | None = None
    longitude: float | None = None
    distance: float | None = None
    """This and the next two need `--camera`."""
    bearing: float | None = None
    in_corridor: bool | None = None
    verdict: VerdictName | None = None
    label: str | None = None
    note: str | None = None
    image: str | None = None
    """This and the next three are paths within the scan's folder."""
    crop: str | None = None
    overlay: str | None = None
    clip: str | None = None
    group: str | None = None
    """The `id` of its group's best event. None if it has no embedding."""
    clip_start: float | None = None
    """Where the clip begins, in the recording's seconds."""
    new: bool = False
    """Whether it is in footage that the last scan added."""
    drawn: Drawn | None = None
    model_box: Box | None = None
    """The model's, where `box` is a drawn one."""
    added: bool = False
    """A reviewer added it. Such events come last, and `scan.json` does not count them."""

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
