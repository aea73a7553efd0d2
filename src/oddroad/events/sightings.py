"""`sightings.jsonl`: where each event was in each sampled frame, with whatever else was flagged there."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pydantic import TypeAdapter

from oddroad.core.names import strict_json
from oddroad.events.event import Event
from oddroad.writers.coco import Rle

SIGHTINGS = "sightings.jsonl"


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
        return strict_json(FRAME.dump_python(self)).encode() + b"\n"

    def is_best_of(self, event: Event) -> bool:
        """Asked of a frame in which the event was seen."""
        return event.time is None or (
            event.recording == self.recording and abs(event.time - self.time) < 6e-4
        )


FRAME = TypeAdapter(SampledFrame)


def worth_keeping(frames: Iterable[SampledFrame]) -> Iterator[SampledFrame]:
    """Those with an event, and each next one, at which a viewer stops showing it."""
    showing = None
    for frame in frames:
        has_event = any(item.event for item in frame.flagged)
        if has_event or showing == (frame.recording, frame.topic):
            yield frame
        showing = (frame.recording, frame.topic) if has_event else None
