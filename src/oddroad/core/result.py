"""What a detector says of one frame."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class DetectedObject:
    """One connected region that scores above the threshold."""

    box: tuple[int, int, int, int]
    """(x0, y0, x1, y1) in pixels; x1 and y1 are exclusive."""
    score: float
    """Higher is more anomalous, on the scale of `Result.score`."""
    on_path: bool
    """Whether it stands on the road (or water)."""
    box_mask: NDArray[np.bool_] = field(repr=False)
    """The mask within `box`."""
    frame_shape: tuple[int, int] = field(repr=False)
    """(height, width) of the frame."""

    @property
    def mask(self) -> NDArray[np.bool_]:
        """H×W bool. Built on each use, so that many objects do not hold many frames of memory."""
        x0, y0, x1, y1 = self.box
        mask = np.zeros(self.frame_shape, bool)
        mask[y0:y1, x0:x1] = self.box_mask
        return mask

    @property
    def area(self) -> int:
        return int(self.box_mask.sum())


@dataclass(frozen=True, eq=False)
class Result:
    score: NDArray[np.float32] = field(repr=False)
    """H×W at the input's size. Higher is more anomalous; not squashed into [0, 1]."""
    drivable: NDArray[np.bool_] = field(repr=False)
    """H×W: the road (or water), with whatever stands on it."""
    objects: list[DetectedObject]
    """Most anomalous first."""
