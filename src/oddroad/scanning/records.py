"""What is kept of a frame once the model has seen it."""

from dataclasses import dataclass, replace
from typing import Any

from oddroad.core.result import Result
from oddroad.media.recording import Frame
from oddroad.tracking.observation import Observation, observe
from oddroad.writers.coco import Rle, encode_box_mask


@dataclass(frozen=True)
class FrameRecord:
    index: int
    time: float
    stamp_ns: int | None
    log_ns: int | None
    observed: dict[str, Any]
    """The tracker's observation, as JSON."""
    masks: list[Rle]
    """One for each of its sightings."""
    was_seen: bool
    """False if the model skipped the frame, which then has the findings of the one before."""

    @classmethod
    def of(cls, frame: Frame, result: Result, was_seen: bool) -> "FrameRecord":
        flagged = [*result.objects, *result.faint]
        masks = [encode_box_mask(found.box_mask, found.box, found.frame_shape) for found in flagged]
        observed = observe(result).to_json()
        return cls(frame.index, frame.time or 0.0, frame.stamp_ns, frame.log_ns, observed, masks, was_seen)

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.observed["shape"]
        return height, width

    @property
    def is_blind(self) -> bool:
        return self.observed["blind"]

    @property
    def may_start_a_track(self) -> bool:
        return any(sighting["weight"] for sighting in self.observed["sightings"])

    def without_glimpse(self) -> "FrameRecord":
        return replace(self, observed=self.observed | {"glimpse": None})

    def observation(self) -> Observation:
        return Observation.from_json(self.observed)
