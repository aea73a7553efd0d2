"""Learning what is fixed to the camera: an emblem, a bow fitting, a caption, a drop on the glass.

Each time the camera has travelled, the directions of the picture's edges go into a running mean. Those of the
scene cancel out, and those of fixtures remain. Nothing is learnt at a standstill, however long it lasts.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.masks import cells_under
from oddroad.tracking.motion import View
from oddroad.tracking.observation import Sighting

FEWEST_PLACES = 10
"""Views from different places, before anything is taken to be fixed."""
_REMEMBERED_PLACES = 24
_FIXED = 0.5
"""The length of a mean direction, at most 1, from which an edge is fixed."""
_EXPLAINED = 0.7
"""The share of a sighting's edges that must lie beside fixed ones. An obstacle behind the emblem adds its own."""
_AGREEMENT, _CORNERS = 0.5, 0.1
_TURN = 0.12
"""Of the frame's width."""


class Fixtures:
    def __init__(self) -> None:
        self.places = 0
        self._last: View | None = None
        self._mean = np.zeros((0, 0), np.complex64)
        self._turned = np.zeros((2, 0, 0), np.float32)
        """For each fixed edge, how far the scene has swung past it to either side."""
        self._confidence = np.zeros((0, 0), np.float32)
        """1 where a fixture has just been recognised. It fades as the camera travels."""

    def learn(self, view: View, covered: NDArray[np.bool_]) -> None:
        if self._last is None:
            self._last, self._mean = view, np.zeros(view.grey.shape, np.complex64)
            self._turned = np.zeros((2, *view.grey.shape), np.float32)
            self._confidence = np.zeros_like(view.grey)
            return
        shift = view.shift_from(self._last)
        if not view.has_travelled(self._last, shift, covered):
            return
        self._last = view
        self.places += 1
        edges = view.edges
        self._turned[int(shift.real > 0)] += (
            abs(shift.real) / edges.shape[1] * ((edges * self._mean.conj()).real > 0.25)
        )
        self._mean += (edges - self._mean) / min(self.places, _REMEMBERED_PLACES)
        self._turned *= abs(self._mean) > 0.8 * _FIXED
        self._confidence *= 1 - 1 / _REMEMBERED_PLACES

    def explain(self, sighting: Sighting, shape: tuple[int, int], view: View) -> bool:
        """Whether a sighting in a frame of `shape` shows nothing but what is fixed."""
        if self.places < FEWEST_PLACES:
            return False
        rows, columns = cells_under(sighting.box, shape, self._mean.shape)
        window = np.s_[max(rows.start - 1, 0) : rows.stop + 1, max(columns.start - 1, 0) : columns.stop + 1]
        mean = self._mean[window]
        fixed = abs(mean) > _FIXED
        if fixed.sum() < 4:
            return False
        edges, learnt = view.edges[window], mean[fixed]
        strength, directions = abs(edges), learnt / abs(learnt)
        beside_fixed = cv2.dilate(fixed.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        if strength[beside_fixed].sum() < _EXPLAINED * strength.sum():
            return False
        agreement = (edges[fixed] * directions.conj()).real
        # A part of a fixture, or one that hardly shows against this background, needs less proof.
        if self._confidence[rows, columns].min() > 0.5:
            return bool(agreement.sum() >= _AGREEMENT / 2 * abs(learnt).sum())
        # A lane's line and the horizon stay in place too, but each runs one way only.
        corners = agreement.sum() - abs((agreement * directions).sum())
        if agreement.sum() < _AGREEMENT * abs(learnt).sum() or corners < _CORNERS * strength.sum():
            return False
        # What travels ahead stays in place too, but not through bends in both directions.
        if self._may_lead(sighting, shape) and np.median(self._turned.min(0)[window][fixed]) < _TURN:
            return False
        self._confidence[window] = 1
        return True

    def _may_lead(self, sighting: Sighting, shape: tuple[int, int]) -> bool:
        left, top, right, bottom = np.divide(sighting.box, shape[::-1] * 2)
        is_central = left < 0.8 and right > 0.2 and bottom > 0.35
        if not (sighting.on_path or is_central):
            return False
        return not (top > 0.5 and (bottom > 0.85 or self._is_at_bonnet((left + right) / 2, bottom)))

    def _is_at_bonnet(self, across: float, bottom: float) -> bool:
        """Whether a long, level, fixed edge lies just about there."""
        height, width = self._mean.shape
        rows = slice(int(max(bottom - 0.05, 0.65) * height), int((bottom + 0.12) * height))
        columns = slice(int(max(across - 0.25, 0) * width), int((across + 0.25) * width))
        return bool((self._mean[rows, columns].real < -_FIXED).any(0).mean() > 0.8)
