"""How `detect` and `scan` follow things from frame to frame, and place them on the ground."""

import math
from dataclasses import dataclass

from oddroad.core.errors import UsageError
from oddroad.tracking.camera import CORRIDOR
from oddroad.tracking.mount import Mount
from oddroad.tracking.tracks import MAX_GAP, MIN_FRAMES, Tracks


@dataclass(frozen=True)
class TrackingOptions:
    min_frames: int = MIN_FRAMES
    """Sightings in a row that confirm a thing."""
    max_gap: float = MAX_GAP
    """Seconds for which a thing may go unseen and still be the same."""
    camera: str | None = None
    """As `Mount.parse` reads it."""
    corridor: float = CORRIDOR

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if type(value) in (int, float) and not 0 < value < math.inf:
                raise UsageError(f"--{name.replace('_', '-')} must be above 0, not {value}")

    def mount(self) -> Mount | None:
        return None if self.camera is None else Mount.parse(self.camera)

    def tracks(self, rate: float | None, is_timed: bool = True) -> Tracks:
        """For one camera's frames, sampled at `rate` a second or all taken."""
        return Tracks(self.min_frames, self.max_gap, 1 / rate if rate else None, is_timed)
