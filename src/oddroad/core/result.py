"""What a detector says of one frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.appearance import TokenGrid, embed_region
from oddroad.core.conversions import to_supervision
from oddroad.core.decision import Decision
from oddroad.core.detected_object import DetectedObject, union_mask
from oddroad.core.errors import UsageError
from oddroad.core.ground import kept_to_road
from oddroad.core.labels import EGO, ROAD, TRAFFIC
from oddroad.core.masks import Mask, resized_mask
from oddroad.core.pavement_head import PavementHead

if TYPE_CHECKING:
    import supervision

DETECTIONS_VERSION = 1
"""Of `Result.to_dict()`, and so of `detections.jsonl`."""
_TRAFFIC_MARGIN = 0.008
"""Of the frame's height."""
_SEAM = 0.02
"""Of the frame's height. A model is unsure of the classes this close to the own vehicle's edge."""


class Pose(NamedTuple):
    """A camera's, for one frame, in degrees."""

    pitch: float
    """Down from the horizon."""
    roll: float
    """Clockwise, seen from behind."""
    pitch_uncertainty: float
    """A standard deviation."""


@dataclass(frozen=True, eq=False)
class Result:
    """What a detector says of one frame. The masks besides `drivable` are built on first use."""

    score: NDArray[np.float32] = field(repr=False)
    """H×W at the input's size. Higher is more anomalous; not squashed into [0, 1]."""
    drivable: Mask = field(repr=False)
    """H×W: the road (or water), with whatever stands on it."""
    objects: list[DetectedObject]
    """Most anomalous first."""
    blind: bool = False
    """The camera sees nothing: covered, dazzled or all noise. Then there are no objects and nothing is free."""
    time: float | None = None
    """From a tracker: the frame's time in seconds."""
    faint: list[DetectedObject] = field(default_factory=list, repr=False)
    """Regions a little under the threshold, which a tracker reports if they last."""
    pending: list[DetectedObject] = field(default_factory=list, repr=False)
    """From a tracker: objects that it has not yet seen for long enough to report. They are not free."""
    fixtures: list[DetectedObject] = field(default_factory=list, repr=False)
    """From a tracker: objects that it has learnt to be part of the own vehicle or of the picture."""
    layout: NDArray[np.uint8] | None = field(default=None, repr=False)
    """The model's coarse classes at its own resolution; see `core.labels`."""
    ignored: Mask | None = field(default=None, repr=False)
    """H×W: what an ignore mask hides."""
    image: NDArray[np.uint8] | None = field(default=None, repr=False)
    """The frame, RGB H×W×3."""
    decision: Decision | None = field(default=None, repr=False)
    """The threshold and outline that gave the objects."""
    token_grids: tuple[TokenGrid, ...] = field(default=(), repr=False)
    """The model's features, finest first."""
    provenance: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Further fields of `to_dict()`: the model, and the frame's source where that is known."""
    pose: Pose | None = None
    """From a tracker with a camera: the pose that gave the metres."""
    rotate: int = field(default=0, repr=False)
    """Degrees by which the detector turned the frame clockwise."""
    pavement_head: PavementHead | None = field(default=None, repr=False)
    """Takes the pavement out of `free`."""

    @cached_property
    def traffic(self) -> Mask:
        """H×W: people and vehicles."""
        return self._of_class(TRAFFIC) & ~self.own

    @cached_property
    def own(self) -> Mask:
        """H×W: the own vehicle, and whatever is ignored."""
        own = self._of_class(EGO) | union_mask(self.fixtures, self.score.shape)
        return own if self.ignored is None else own | self.ignored

    @cached_property
    def free(self) -> Mask:
        """H×W: drivable, with nothing on it: no object, no traffic, no part of the own vehicle."""
        if self.blind:
            return np.zeros(self.score.shape, bool)
        surface = self.drivable
        if self.layout is not None:
            # The layout is coarse, and legs and wheels stick out of it.
            margin = np.ones((1 + 2 * max(round(_TRAFFIC_MARGIN * len(self.layout)), 1),) * 2, np.uint8)
            near_traffic = cv2.dilate((self.layout == TRAFFIC).view(np.uint8), margin).view(bool)
            clear = (self.layout == ROAD) & ~near_traffic
            if self.pavement_head:
                chances = self.pavement_head(np.asarray(self.token_grids[-1].tokens, np.float32))
                clear = kept_to_road(clear, self.layout, chances)
            surface = surface & resized_mask(clear, self.score.shape)
        return surface & ~union_mask([*self.objects, *self.pending, *self.fixtures], self.score.shape)

    @cached_property
    def blocked(self) -> Mask:
        """H×W: what ends free space, which is all but itself and the own vehicle."""
        blocked = ~(self.free | self.own)
        if not self.own.any():
            return blocked
        # A sliver of the wrong class along the bonnet's edge would otherwise be a wall.
        seam = 2 * round(_SEAM * len(blocked) / 2) + 1
        near_ego = cv2.dilate(self.own.view(np.uint8), np.ones((2 * seam + 1,) * 2, np.uint8)).view(bool)
        solid = cv2.morphologyEx(blocked.view(np.uint8), cv2.MORPH_OPEN, np.ones((seam, 1), np.uint8)).view(
            bool
        )
        return blocked & (~near_ego | solid | union_mask([*self.objects, *self.pending], blocked.shape))

    @cached_property
    def nearest_obstacle(self) -> NDArray[np.int32]:
        """For each of the W columns, the row at which free space ends, going up from the own vehicle.

        The rows from this one down are free or the own vehicle's: H means that nothing is free, and 0 that all is.
        """
        upwards = self.blocked[::-1]
        rows = np.where(upwards.any(0), len(upwards) - upwards.argmax(0), 0)
        return np.where(self.free.any(0), rows, len(upwards)).astype(np.int32)

    def embed(self, mask: Mask) -> NDArray[np.float32] | None:
        """The embedding of any H×W region, flagged or not. None for an empty one."""
        mask = np.ascontiguousarray(mask, bool)
        if mask.shape != self.score.shape:
            raise UsageError(f"the mask is {mask.shape}, and the frame is {self.score.shape}")
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        if not width:
            return None
        box = x, y, x + width, y + height
        return embed_region(box, mask[y : y + height, x : x + width], self.token_grids, self.image)

    def plot(self) -> NDArray[np.uint8]:
        """The overlay, RGB H×W×3."""
        from oddroad.core.overlay import draw_overlay

        if self.image is None:
            raise UsageError("this result was made without its frame, so there is nothing to draw on")
        return draw_overlay(self.image, self.objects, self.free, "blind" if self.blind else None)

    def to_dict(self) -> dict[str, Any]:
        """What a line of `detections.jsonl` holds, in plain types.

        - `version` is 1.
        - `source` is the input as you named it, with bytes that are not UTF-8 spelt out. `topic` is the bag's
          topic or the video's track.
        - `frame` counts from 0, skipped frames too. `time` is in seconds from the start, and null for an image.
          `stamp_ns` is the timestamp inside a bag's message.
        - `width` and `height` are of the upright frame. `blind`, `pose` and `objects` are as in the result.
        - `model`, `weights_hash` and `threshold` say what gave it.

        `detect` adds `pending`, and the paths `overlay`, `score_map`, `mask`, `image` and `explain` of those
        that it wrote.
        """
        height, width = self.score.shape
        return {
            "version": DETECTIONS_VERSION,
            "source": None,
            "topic": None,
            "frame": 0,
            "time": None if self.time is None else round(self.time, 6),
            "stamp_ns": None,
            "width": width,
            "height": height,
            "blind": bool(self.blind),
            "pose": self.pose and {name: round(angle, 2) for name, angle in self.pose._asdict().items()},
            "objects": [found.to_dict() for found in self.objects],
            **self.provenance,
        }

    def to_supervision(self, *, masks: bool = True) -> "supervision.Detections":
        """The objects for the `supervision` package, which you install yourself.

        `confidence` is the logistic function of the score, and `data` has `kind`, `score`, `on_path` and the
        metres. Its masks take H×W bytes each.
        """
        return to_supervision(self.objects, self.score.shape if masks else None)

    def _of_class(self, value: int) -> Mask:
        if self.layout is None or not (cells := self.layout == value).any():
            return np.zeros(self.score.shape, bool)
        return resized_mask(cells, self.score.shape)
