"""`sightings.jsonl`: where each event was in each sampled frame, with whatever else was flagged there."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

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

    def line(self) -> bytes:
        return strict_json(_FRAME.dump_python(self)).encode() + b"\n"

    def is_best_of(self, event: Event) -> bool:
        """Asked of a frame in which the event was seen."""
        return event.time is None or (
            event.recording == self.recording and abs(event.time - self.time) < 6e-4
        )


_FRAME = TypeAdapter(SampledFrame)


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
                yield _FRAME.validate_json(line)
