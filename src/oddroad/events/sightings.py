"""`sightings.jsonl` has a line for each sampled frame with an event, with every box and mask in that frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import TypeAdapter

from oddroad.core.names import strict_json
from oddroad.events.event import SAME_MOMENT_SECONDS, Event
from oddroad.writers.coco import Rle, encode_box_mask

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
            event.recording == self.recording and abs(event.time - self.time) < SAME_MOMENT_SECONDS
        )


FRAME = TypeAdapter(SampledFrame)


def boxed(event: Event) -> SampledFrame:
    """For a thing of which only the box is known."""
    x0, y0, x1, y1 = box = np.clip(event.box, 0, 2 * (event.width, event.height)).tolist()
    mask = encode_box_mask(
        np.ones((max(y1 - y0, 0), max(x1 - x0, 0)), bool), box, (event.height, event.width)
    )
    flagged = Flagged(event.id, event.box, event.score, event.on_path, mask)
    place = event.recording, event.topic, event.time or 0.0, event.frame or 0, event.stamp_ns, event.log_ns
    return SampledFrame(*place, event.width, event.height, [flagged])


def worth_keeping(frames: Iterable[SampledFrame]) -> Iterator[SampledFrame]:
    """Those with an event, and each next one, at which a viewer stops showing it."""
    showing = None
    for frame in frames:
        has_event = any(item.event for item in frame.flagged)
        if has_event or showing == (frame.recording, frame.topic):
            yield frame
        showing = (frame.recording, frame.topic) if has_event else None
