"""One thing that a scan found."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from oddroad.core.kinds import Kind
from oddroad.core.masks import Box
from oddroad.core.names import slug

FORMAT_VERSION = 1
"""Of `events.jsonl` and `scan.json`."""

VerdictName = Literal["accepted", "rejected", "dismissed"]
"""Rejected is a false alarm. Dismissed is real, but not wanted."""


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

    @property
    def camera(self) -> tuple[str, str | None]:
        return self.recording, self.topic

    @property
    def pictures(self) -> list[str]:
        """Their names within the scan's folder."""
        return [name for name in (self.image, self.crop, self.overlay, self.clip) if name]


EVENT = TypeAdapter(Event)


def stem_of(source: str, topic: str | None = None) -> str:
    return slug(Path(source).stem) + (f"-{slug(topic)}" if topic else "")


def by_place_and_score(event: Event) -> tuple[bool, float, str, str, float, str]:
    return not event.on_path, -event.score, event.source, event.topic or "", event.start or 0, event.id
