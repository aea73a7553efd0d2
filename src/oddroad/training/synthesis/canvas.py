"""A training picture while it is being made."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from oddroad.core.labels import DRIVABLE, EGO_VEHICLE, GROUND, codes

Array = NDArray[Any]
Item = TypeVar("Item")


@dataclass
class Canvas:
    image: Array
    """H×W×3 float32 in [0, 255]."""
    labels: Array
    """H×W codes of what is seen."""
    under: Array
    """H×W codes before anything was pasted."""
    instances: Array
    """H×W int16, 0 where the data has no instance."""
    zoom: float = 1.0
    """How far the source was enlarged, and so how soft it is."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.labels.shape[0], self.labels.shape[1]

    def road(self) -> Array:
        return np.isin(self.labels, codes(DRIVABLE))

    def ground(self) -> Array:
        return np.isin(self.labels, codes(GROUND))

    def just_out_of_sight(self) -> Array:
        """The top of the own vehicle or, without one, the road at the picture's lower edge."""
        own = self.labels == EGO_VEHICLE
        rim = own & (own.cumsum(0) < 12) & np.logical_or.accumulate(self.road(), 0)
        if not rim.any():
            rim[-1] = self.road()[-1]
        return rim

    def horizon(self) -> int:
        """A row a little above the farthest ground."""
        return int(self.ground().any(1).argmax()) - self.shape[0] // 25

    def blend(self, colour: Array | float, alpha: Array) -> None:
        x, y, width, height = cv2.boundingRect((alpha != 0).view(np.uint8))
        window = np.s_[y : y + height, x : x + width]
        colour, image = np.broadcast_to(colour, self.image.shape)[window], self.image[window]
        image += (colour.astype(np.float32) - image) * alpha[window][..., None].astype(np.float32)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def noise(rng: Generator, shape: tuple[int, int], grain: float, squash: float = 1.0) -> Array:
    """Smooth unit noise with blobs `grain` pixels wide and `squash` times flatter."""
    coarse = (int(shape[0] * squash / grain) + 2, int(shape[1] / grain) + 2)
    return cv2.resize(rng.standard_normal(coarse, np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)


def rough_noise(rng: Generator, shape: tuple[int, int], grain: float, squash: float = 1.0) -> Array:
    """Noise with detail at three scales."""
    return np.sum([noise(rng, shape, max(grain / 3**k, 1), squash) / 1.9**k for k in range(3)], 0)


def pick_from_groups(rng: Generator, groups: Sequence[Sequence[Item]], weights: ArrayLike) -> Item:
    """A group by its weight, and then any of its members."""
    group = groups[rng.choice(len(groups), p=np.divide(weights, np.sum(weights)))]
    return group[int(rng.integers(len(group)))]


def pick_point(rng: Generator, where: Array) -> tuple[int, int] | None:
    """(y, x) in a mask. Rows are drawn evenly, so the narrow far road gets its share."""
    rows = np.flatnonzero(where.any(1))
    if not len(rows):
        return None
    y = rng.choice(rows)
    return int(y), int(rng.choice(np.flatnonzero(where[y])))
