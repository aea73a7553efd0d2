"""What MODS annotates in a frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class ModsBox:
    x: int
    y: int
    width: int
    height: int
    expected_coverage: float = 1.0
    """The share of the box that the object itself fills."""
    above_water_edge: float = 0.0

    @property
    def area(self) -> int:
        return self.width * self.height

    def window(self, margin: int = 0) -> tuple[slice, slice]:
        return (
            slice(max(self.y - margin, 0), max(self.y + self.height + margin, 0)),
            slice(max(self.x - margin, 0), max(self.x + self.width + margin, 0)),
        )


@dataclass(frozen=True, eq=False)
class ModsTruth:
    """One frame's annotation. Masks are H×W."""

    below_horizon: NDArray[np.bool_]
    danger_zone: NDArray[np.bool_]
    obstacles: Sequence[ModsBox] = ()
    negatives: Sequence[ModsBox] = ()
    water_edges: Sequence[NDArray] = ()
    """Polylines, each N×2 as (x, y) from 0."""
    ignored: NDArray[np.bool_] | None = None
    exhaustive: bool = True
    """Whether every obstacle is annotated, so that false positives can be counted."""
