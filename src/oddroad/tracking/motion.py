"""How the scene has moved between two glimpses."""

from functools import cached_property, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.tracking.observation import CELL, Glimpse

Plane = NDArray[np.float32]

_SURE_SHIFT = 0.2
"""The peak of phase correlation from which a shift is believed."""
_SHAKE = 3.0
"""Pixels of a glimpse. A smaller shift of the whole picture is no travel."""
_SCENE = 0.05, 0.8
"""The part of the height that is compared. Captions and bonnets lie beyond it, and never move."""
_ROAD_BOTTOM = 0.9
_SAME, _CHANGED = 0.9, 0.6
"""Correlations of a square's detail."""
_LEAST_DETAIL = 1.0
"""Variance in grey levels, for a square to count as textured."""
_DETAIL_OF_GRAIN = 0.16
"""For white noise, the ratio of the two filters' variances."""
_FEWEST_SQUARES = 4
_EDGE_CONTRAST = 4.0
"""Grey levels. Fainter edges count less."""


class View:
    """A glimpse, prepared for comparison with others."""

    def __init__(self, glimpse: Glimpse) -> None:
        self.grey, self.road = glimpse.grey.astype(np.float32), glimpse.road
        self.flagged = glimpse.flagged

    @cached_property
    def detail(self) -> Plane:
        """Without shading, which stays as the scene moves, and without the finest noise."""
        return np.asarray(cv2.GaussianBlur(self.grey, (3, 3), 0) - cv2.blur(self.grey, (5, 5)), np.float32)

    @cached_property
    def noise(self) -> float:
        """The variance that sensor noise adds to `detail`, from the finest grain of the plainest squares."""
        grain = _squares(np.asarray((self.grey - cv2.GaussianBlur(self.grey, (3, 3), 0)) ** 2, np.float32))
        # Black bars and a burnt-out sky have no noise at all.
        grain = np.sort(grain[grain > 0.05])
        return _DETAIL_OF_GRAIN * float(grain[len(grain) // 5]) if len(grain) else 0.0

    @cached_property
    def edges(self) -> NDArray[np.complex64]:
        """Gradients at twice their angle, since chrome is light on a dark road and dark on a light one."""
        x, y = (cv2.Sobel(self.grey, cv2.CV_32F, *axis, ksize=1) for axis in ((1, 0), (0, 1)))
        return np.asarray((x + 1j * y) ** 2 / (x * x + y * y + _EDGE_CONTRAST**2), np.complex64)

    def shift_from(self, earlier: "View") -> complex:
        """How far the picture as a whole has moved, as x + iy in pixels; 0 if that is unclear."""
        rows = slice(int(0.75 * len(self.grey)))
        before, now = earlier.detail[rows], self.detail[rows]
        (x, y), peak = cv2.phaseCorrelate(before * _window(now.shape), now * _window(now.shape))
        return complex(x, y) if peak >= _SURE_SHIFT else 0j

    def has_travelled(self, earlier: "View", shift: complex, covered: NDArray[np.bool_]) -> bool:
        """Whether the camera is somewhere else. Traffic, waves, noise, shaking and light don't make it so.

        The squares `covered` by objects say nothing. Either the scenery or the road can show that it stands.
        """
        before = earlier.detail
        if 0 < abs(shift) < _SHAKE:
            move = np.array([[1, 0, shift.real], [0, 1, shift.imag]])
            before = np.asarray(cv2.warpAffine(before, move, before.shape[::-1]), np.float32)
        then, now, both = (
            _squares(a * b) for a, b in ((before, before), (self.detail,) * 2, (before, self.detail))
        )
        likeness = both / np.sqrt(then * now + 1e-3)
        heights = (np.arange(len(now))[:, None] + 0.5) / len(now)
        compared = (heights > _SCENE[0]) & (heights < _SCENE[1]) & ~covered
        stands_out = np.maximum(then, now) > max(_LEAST_DETAIL, 3 * self.noise, 3 * earlier.noise)
        textured = compared & (stands_out | (likeness > _SAME))
        is_road = self.road & earlier.road
        scenery, road = likeness[textured & ~is_road], is_road & ~covered & (heights < _ROAD_BOTTOM)
        if len(scenery) >= _FEWEST_SQUARES and (scenery > _SAME).mean() > 0.3:
            return False
        if road.sum() >= _FEWEST_SQUARES and (likeness[road] > _CHANGED).mean() > 0.5:
            return False
        # A passing lorry or its shadow may leave only a strip of road as it was.
        if ((road & (likeness > _SAME)).sum(1) > 0.6 * road.shape[1]).any():
            return False
        changed = textured & (likeness < _CHANGED)
        middle = changed.shape[1] // 2
        on_both_sides = min(changed[:, :middle].sum(), changed[:, middle:].sum()) >= _FEWEST_SQUARES / 2
        return bool(on_both_sides and changed.sum() >= 0.3 * textured.sum())


def _squares(plane: Plane) -> Plane:
    return np.asarray(cv2.resize(plane, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA))


@lru_cache(4)
def _window(shape: tuple[int, ...]) -> Plane:
    return np.asarray(cv2.createHanningWindow(shape[::-1], cv2.CV_32F), np.float32)
