"""The levels at which a tuned head's perceptron reports a thing, from the peaks that it gave on held-out frames."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.masks import Mask, resized, resized_mask
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER
from oddroad.evaluation.metrics.regions import Regions
from oddroad.models.memory import ALIKE
from oddroad.training.validation import TRACK

APART = 0.04
"""Of the frame's longer side: peaks closer than this are one object."""
PEAKS_A_FRAME = 20
FALSE_A_FRAME, FALSE_A_FIND = 0.5, 2
"""The most false objects that a head may add: in a frame, and for each thing that the starting model missed."""
ROOM = 2.0
"""The level lies no further than this below the lowest true peak."""
UNFAMILIAR = 0.25
"""The share of held-out frames that count as somewhat strange."""


@dataclass
class Peaks:
    true: list[float] = field(default_factory=list)
    """Of the things that the starting model misses."""
    false: list[float] = field(default_factory=list)
    frames: int = 0
    of_other_roads: list[float] = field(default_factory=list)
    """The highest of each group."""
    familiarities: list[float] = field(default_factory=list)

    def add(self, odds: NDArray, labels: NDArray, flagged: Mask) -> None:
        things, large = Regions(labels == ANOMALY), resized(odds, labels.shape)
        flagged = resized_mask(flagged, labels.shape)
        for index in np.flatnonzero(things.sizes >= TRACK.smallest_true).tolist():
            x0, y0, x1, y1 = things.boxes[index]
            if not flagged[y0:y1, x0:x1][mask := things.box_mask(index)].any():
                self.true.append(float(large[y0:y1, x0:x1][mask].max()))
        around = np.ones((2 * round(APART * max(odds.shape)) + 1,) * 2, np.uint8)
        other = resized((labels != INLIER).astype(np.float32), odds.shape, cv2.INTER_AREA)
        is_false = (odds >= cv2.dilate(odds, around)) & (cv2.dilate(other, around[::2, ::2]) == 0)
        self.false += np.unique(odds[is_false])[-PEAKS_A_FRAME:].tolist()
        self.frames += 1

    def _levels(self, false_a_frame: float) -> NDArray[np.float64]:
        """Falling: the lowest with no false object, with one, and so on."""
        ranked = np.sort([*self.false, min(self.false, default=0)])[::-1]
        return ranked[: int(false_a_frame * self.frames) + 1] + 0.01

    def level_for(self, false_a_frame: float) -> float:
        return float(self._levels(false_a_frame)[-1])

    def best_level(self) -> float:
        """As low as false objects allow. The best F1 would hang on the few true ones, and jump from run to run."""
        levels, missed = self._levels(FALSE_A_FRAME), np.array(self.true)
        gained = (missed > levels[:, None]).sum(1)
        lowest = levels[np.arange(len(levels)) <= FALSE_A_FIND * gained][-1]
        return float(max(lowest, min(missed, default=-np.inf) - ROOM))

    def cautious_level(self) -> float:
        """For roads unlike the user's, of which their frames say nothing: above every false peak, anywhere."""
        return max([self.level_for(0), *self.of_other_roads])

    def familiar(self) -> float:
        """Near copies would otherwise make every other frame strange."""
        return min(float(np.quantile(self.familiarities, UNFAMILIAR)), ALIKE)
