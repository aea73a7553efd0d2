"""`sightings.jsonl`: where each event was in each sampled frame, with whatever else was flagged there."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oddroad.core.names import strict_json
from oddroad.events.event import Event
from oddroad.writers.coco import Rle

SIGHTINGS = "sightings.jsonl"
_KEYS = re.compile(rb'"(?:event|recording)": "([^"]+)"')


@dataclass(frozen=True)
class Flagged:
    event: str | None
    """Its event's id. None for a flicker."""
    box: tuple[int, int, int, int]
    score: float
    on_path: bool
    mask: Rle


@dataclass(frozen=True)
class SampledFrame:
    recording: str
    topic: str | None
    time: float
    frame: int
    stamp_ns: int | None
    log_ns: int | None
    width: int
    height: int
    flagged: list[Flagged]

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "SampledFrame":
        flagged = [Flagged(**{**item, "box": tuple(item["box"])}) for item in values["flagged"]]
        return cls(**{**values, "flagged": flagged})

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "flagged": [vars(item) for item in self.flagged]}

    def line(self) -> bytes:
        return strict_json(self.to_dict()).encode() + b"\n"

    def is_best_of(self, event: Event) -> bool:
        """Asked of a frame in which the event was seen."""
        return event.time is None or (
            event.recording == self.recording and abs(event.time - self.time) < 6e-4
        )


def worth_keeping(frames: Iterable[SampledFrame]) -> Iterator[SampledFrame]:
    """Those with an event, and each next one, at which a viewer stops showing it."""
    showing = None
    for frame in frames:
        has_event = any(item.event for item in frame.flagged)
        if has_event or showing == (frame.recording, frame.topic):
            yield frame
        showing = (frame.recording, frame.topic) if has_event else None


def read_frames(path: Path, keys: Collection[str] | None = None) -> Iterator[SampledFrame]:
    """All frames, or those of the events and recordings with these ids."""
    with path.open("rb") as file:
        for line in file:
            if keys is None or any(key.decode() in keys for key in _KEYS.findall(line)):
                yield SampledFrame.from_dict(json.loads(line))


def by_event(frames: Iterable[SampledFrame], events: Collection[str]) -> dict[str, list[SampledFrame]]:
    tracks: dict[str, list[SampledFrame]] = {}
    for frame in frames:
        for event in {item.event for item in frame.flagged}:
            if event is not None and event in events:
                tracks.setdefault(event, []).append(frame)
    return tracks
