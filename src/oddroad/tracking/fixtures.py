"""Learning what is fixed to the camera: an emblem, a bow fitting, a caption, a drop on the glass.

Each time the camera has travelled, the directions of the picture's edges go into a running mean. Those of the
scene cancel out, and those of fixtures remain. Nothing is learnt at a standstill, however long it lasts.

A thing that travels ahead also stays in place. So on the road, and in the middle of the picture, a thing is a
fixture only if it is in the lower half and reaches the bonnet or the lowest 15 % of the frame, or has stayed
while the scene swung past by 12 % of the width both ways. An obstacle that shows behind a fixture is reported,
as one object with it.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.masks import Box, cells_under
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
_OFTEN_FLAGGED = 0.3
_MARGIN, _MOST_NEW = np.ones((7, 7), np.uint8), 3
"""In pixels of a glimpse: how far a fixture's outline wavers, and how much may be flagged beyond that."""


class Fixtures:
    def __init__(self) -> None:
        self.places = 0
        self._last: View | None = None
        self._mean: NDArray[np.complex64] = np.zeros((0, 0), np.complex64)
        self._flagged = np.zeros((0, 0), np.float32)
        """In what share of the places each pixel was flagged."""
        self._turned = np.zeros((2, 0, 0), np.float32)
        """For each fixed edge, how far the scene has swung past it to either side."""
        self._confidence = np.zeros((0, 0), np.float32)
        """1 where a fixture has just been recognised. It fades as the camera travels."""

    def learn(self, view: View, covered: NDArray[np.bool_]) -> None:
        if self._last is None:
            self._last, self._mean = view, np.zeros(view.grey.shape, np.complex64)
            self._turned = np.zeros((2, *view.grey.shape), np.float32)
            self._confidence, self._flagged = np.zeros_like(view.grey), np.zeros_like(view.grey)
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
        self._flagged += (view.flagged - self._flagged) / min(self.places, _REMEMBERED_PLACES)
        self._turned *= abs(self._mean) > 0.8 * _FIXED
        self._confidence *= 1 - 0.5 / _REMEMBERED_PLACES

    def explain(self, sighting: Sighting, shape: tuple[int, int], view: View) -> bool:
        """Whether a sighting in a frame of `shape` shows nothing but what is fixed."""
        if self.places < FEWEST_PLACES:
            return False
        window = self._window(sighting.box, shape)
        mean = self._mean[window]
        fixed = abs(mean) > _FIXED
        if fixed.sum() < 4:
            return False
        edges, learnt = view.edges[window], mean[fixed]
        strength, directions = abs(edges), learnt / abs(learnt)
        beside_fixed = cv2.dilate(fixed.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        if strength[beside_fixed].sum() < _EXPLAINED * strength.sum():
            return False
        # A hull's box holds much water, and what floats there is joined to it.
        usual = (fixed | (self._flagged[window] > _OFTEN_FLAGGED)).view(np.uint8)
        if (view.flagged[window] & ~cv2.dilate(usual, _MARGIN).view(bool)).sum() > _MOST_NEW:
            return False
        agreement = (edges[fixed] * directions.conj()).real
        # A part of a fixture, or one that hardly shows against this background, needs less proof.
        if self.cover(sighting.box, shape):
            return bool(agreement.sum() >= _AGREEMENT / 2 * abs(learnt).sum())
        # A lane's line and the horizon stay in place too, but each runs one way only.
        corners = agreement.sum() - abs((agreement * directions).sum())
        if agreement.sum() < _AGREEMENT * abs(learnt).sum() or corners < _CORNERS * strength.sum():
            return False
        # What travels ahead stays in place too, but not through bends in both directions.
        return not self._may_lead(sighting, shape) or bool(
            np.median(self._turned.min(0)[window][fixed]) >= _TURN
        )

    def remember(self, box: Box, shape: tuple[int, int]) -> None:
        if not self.cover(box, shape):
            self._confidence[self._window(box, shape)] = 1

    def cover(self, box: Box, shape: tuple[int, int]) -> bool:
        """Whether the box lies where a fixture has lately been recognised."""
        return bool(self._confidence[cells_under(box, shape, self._mean.shape)].min() > 0.5)

    def _window(self, box: Box, shape: tuple[int, int]) -> tuple[slice, slice]:
        rows, columns = cells_under(box, shape, self._mean.shape)
        return slice(max(rows.start - 1, 0), rows.stop + 1), slice(
            max(columns.start - 1, 0), columns.stop + 1
        )

    def _may_lead(self, sighting: Sighting, shape: tuple[int, int]) -> bool:
        """Whether it could be out there, ahead. All on the road could, but for what is low and at the bonnet."""
        left, top, right, bottom = np.divide(sighting.box, shape[::-1] * 2)
        is_central = left < 0.8 and right > 0.2 and bottom > 0.35
        if not (sighting.on_path or is_central):
            return False
        return not (top > 0.5 and (bottom > 0.85 or self._is_at_bonnet(bottom)))

    def _is_at_bonnet(self, bottom: float) -> bool:
        """Whether a level, fixed edge crosses the middle of the picture at about that height."""
        height, width = self._mean.shape
        rows = slice(int(max(bottom - 0.05, 0.65) * height), int((bottom + 0.12) * height))
        return bool((self._mean[rows, width // 4 : -width // 4].real < -_FIXED).any(0).mean() > 0.8)
