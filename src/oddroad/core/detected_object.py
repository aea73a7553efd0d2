"""One thing in one frame."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.kinds import Kind, name_kind
from oddroad.core.masks import Box, Mask


@dataclass(frozen=True, eq=False)
class DetectedObject:
    """One thing: a region that scores above the threshold, or several that lie close together."""

    box: Box
    """(x0, y0, x1, y1) in pixels; x1 and y1 are exclusive."""
    score: float
    """Higher is more anomalous, on the scale of `Result.score`."""
    on_path: bool
    """Whether it stands on the road (or water)."""
    box_mask: Mask = field(repr=False)
    """The mask within `box`."""
    frame_shape: tuple[int, int] = field(repr=False)
    """(height, width) of the frame."""
    embedding: NDArray[np.float32] | None = field(default=None, repr=False)
    """A unit vector: things that look alike are near. Comparable only within one model."""
    id: int | None = None
    """From a tracker: the same in every frame that shows this thing."""
    distance: float | None = None
    """From a tracker with a camera: metres along the ground to its nearest point. None above the horizon."""
    bearing: float | None = None
    """Degrees from straight ahead to the middle of its foot, positive to the right."""
    in_corridor: bool | None = None
    """Whether any of its foot lies in the strip of ground straight ahead."""
    kind_chances: tuple[float, ...] | None = field(default=None, repr=False)
    """The chance of each of `oddroad.KINDS`. From a tracker, over all its sightings so far."""
    distance_uncertainty: float | None = None
    """Metres, as a standard deviation."""
    closing_speed: float | None = None
    """Metres a second by which its distance falls, over the last second.

    None for its first 0.2 s, and while its foot is under the frame or its distance is very uncertain.
    """

    @property
    def kind(self) -> Kind | None:
        """What it is, such as "animal". None when unsure, and with a model that names no kinds."""
        return name_kind(self.kind_chances)

    @property
    def mask(self) -> Mask:
        """H×W bool. Built on each use, so that many objects do not hold many frames of memory."""
        return union_mask([self], self.frame_shape)

    @property
    def area(self) -> int:
        """In pixels."""
        return int(np.count_nonzero(self.box_mask))

    def to_dict(self) -> dict[str, Any]:
        """Its `box`, `score`, `on_path`, `kind`, `area`, `id` and metres, which are None where unknown."""
        return {
            "box": [int(side) for side in self.box],
            "score": round(float(self.score), 4),
            "on_path": bool(self.on_path),
            "kind": self.kind,
            "area": self.area,
            "id": self.id,
            "distance": self.distance and round(self.distance, 3),
            "distance_uncertainty": self.distance_uncertainty and round(self.distance_uncertainty, 3),
            "closing_speed": self.closing_speed and round(self.closing_speed, 2),
            "bearing": self.bearing and round(self.bearing, 2),
            "in_corridor": self.in_corridor,
        }


def union_mask(objects: Iterable[DetectedObject], shape: tuple[int, ...]) -> Mask:
    mask = np.zeros(shape, bool)
    for found in objects:
        x0, y0, x1, y1 = found.box
        mask[y0:y1, x0:x1] |= found.box_mask
    return mask
