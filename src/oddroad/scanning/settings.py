"""What decides a scan's events, besides the recordings."""

import math
from dataclasses import dataclass

from oddroad.core.errors import UsageError
from oddroad.detector import Detector

FORMAT_VERSION = 1
"""Of `events.jsonl`, `scan.json` and the saved state."""


@dataclass(frozen=True)
class ScanSettings:
    rate: float = 2.0
    """Frames looked at for each second of a recording."""
    sequence_fps: float | None = None
    """The frame rate of image sequences. If unknown it is taken to be `rate`, so that no image is skipped."""
    min_frames: int = 2
    """Sightings in a row that make an event."""
    max_gap: float = 1.5
    """Seconds for which a thing may go unseen and still be the same event."""
    top: int = 5000
    """How many of the best events get pictures, and a place in the report and in COCO."""
    piece_seconds: float = 30.0
    """The length of the unit of work, which is also the most that a worker loses when it is killed."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 0 < value < math.inf:
                raise UsageError(f"--{name.replace('_', '-')} must be above 0, not {value}")


@dataclass(frozen=True)
class ModelIdentity:
    name: str
    weights_hash: str
    threshold: float
    fingerprint: str

    @classmethod
    def of(cls, detector: Detector) -> "ModelIdentity":
        return cls(detector.name, detector.weights_hash, float(detector.threshold), detector.fingerprint)
