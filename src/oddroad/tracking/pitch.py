"""A camera's pitch, from its footage.

Lines along the ground meet on the horizon, which fixes the pitch. Between such fixes the picture's shift carries it
on. The road's far end only bounds it: that may be the horizon, or the foot of a wall.
"""

import math

import cv2
import numpy as np

from oddroad.core.ground import SMALLEST_ROAD
from oddroad.core.labels import ROAD, VERGE
from oddroad.core.masks import Mask, fitted, resized_mask
from oddroad.core.result import Pose, Result
from oddroad.tracking.camera import Camera
from oddroad.tracking.lens import Floats
from oddroad.tracking.motion import View

# Angles are in degrees, and uncertainties are standard deviations.
_SIDE, _SHORTEST, _MOST_LINES = 512, 12, 32
"""Lines are sought in a picture of this many pixels, and are at least so many long."""
_FLATTEST = 0.1
"""A line's slope. Flatter ones cross the way, and meet far outside the picture."""
_WIDEST = 30
"""How far aside lines may meet."""
_AIM = 1.5
"""How exactly a line points at where they meet."""
_AGREEING, _FEWEST_LINES = 0.5, 3
"""The share of all lines' length that must agree, and their number."""
_UNEVEN, _WEAKEST_FIX = 0.3, 1.5
"""The uncertainty that the road's own slope adds to a fix, and the most that one may have."""
_OVERSHOOT = 2
"""How far above the horizon a layout may show road."""
_HIGHEST_TILT = 4
"""With nothing else to go by, a camera is level rather than tilted further up than this."""
_BY_ROAD_END, _UNKNOWN = 2.0, 5.0
"""The uncertainty with only the road's end to go by, and with nothing."""
_SLIP, _DRIFT = 0.05, 0.3
"""The error of a shift as a share of it, and what a second adds besides."""
_UNSEEN_NOD = 2.0


class PitchEstimator:
    """For one camera's frames, in order."""

    def __init__(self) -> None:
        self._pitch, self._variance = 0.0, _UNKNOWN**2
        self._last: tuple[View, float] | None = None

    def update(self, camera: Camera, result: Result, view: View | None, time: float) -> Pose:
        """`camera` has this frame's roll, and no pitch. Without a `view`, it stands by itself."""
        bound = _road_end(camera, result)
        if view and self._last and view.grey.shape == self._last[0].grey.shape:
            self._carry(camera, result, view, abs(time - self._last[1]), bound)
        elif result.blind:
            self._variance = _UNKNOWN**2
        elif bound is not None and bound > -_HIGHEST_TILT:
            self._pitch, self._variance = bound, _BY_ROAD_END**2
        else:
            self._pitch, self._variance = 0.0, _UNKNOWN**2
        self._last = (view, time) if view else self._last
        if fix := _vanishing_point(camera, result, -90 if bound is None else bound - _OVERSHOOT):
            self._correct(*fix)
        if bound is not None and self._pitch < max(
            bound - _OVERSHOOT * self._has_fix, _feet(camera, result, bound)
        ):
            self._pitch, self._variance = bound, max(self._variance, _BY_ROAD_END**2)
        uncertainty = min(max(math.sqrt(self._variance), _UNEVEN), _UNKNOWN)
        return Pose(min(max(self._pitch, -89), 89), camera.roll, uncertainty)

    def _carry(self, camera: Camera, result: Result, view: View, seconds: float, bound: float | None) -> None:
        assert self._last
        shape = result.score.shape
        shift = view.shift_from(self._last[0])
        # The far scene, which a shift is measured on, lies about the horizon.
        ahead = camera.points(np.array([[0, -math.tan(math.radians(self._pitch)), 1]]), shape)
        row = np.nan_to_num(ahead[0, 1], nan=shape[0] / 2).clip(0, shape[0])
        moved = np.array([shift.real, shift.imag]) * shape[::-1] / view.grey.shape[::-1]
        before, now = camera.directions(np.add([[0, 0], moved], (shape[1] / 2, row)), shape)
        self._pitch += float(_elevation(now) - _elevation(before))
        slip = _SLIP * math.degrees(np.linalg.norm(now - before))
        self._variance += slip**2 + _DRIFT**2 * seconds + (_UNSEEN_NOD**2 if shift == 0 else 0)
        self._variance = min(self._variance, _UNKNOWN**2)
        if bound is not None and not self._has_fix and self._pitch > bound:
            # Only as quickly as it may have slipped, or it would follow the foot of a wall that draws near.
            self._pitch = max(self._pitch - slip, bound)

    def _correct(self, pitch: float, uncertainty: float) -> None:
        error, variance = pitch - self._pitch, self._variance + uncertainty**2
        if error**2 > 9 * variance:
            # One such fix is taken for a mistake, but not several.
            self._variance += variance
            return
        gain = self._variance / variance
        self._pitch, self._variance = self._pitch + gain * error, self._variance * (1 - gain)

    @property
    def _has_fix(self) -> bool:
        return self._variance < _WEAKEST_FIX**2


def _elevation(directions: Floats) -> Floats:
    """The pitch at which they would be level."""
    return np.degrees(np.arctan2(-directions[..., 1], directions[..., 2]))


def _road_end(camera: Camera, result: Result) -> float | None:
    """The least pitch that puts all of the road under the horizon."""
    if result.layout is None or (road := result.layout == ROAD).all():
        return None
    _, parts, stats, _ = cv2.connectedComponentsWithStats(road.view(np.uint8), connectivity=4)
    areas = stats[1:, cv2.CC_STAT_AREA]
    if not len(areas) or areas.max() < SMALLEST_ROAD * road.size:
        return None
    road = parts == 1 + areas.argmax()
    columns, shape = np.flatnonzero(road.any(0)), result.score.shape
    tops = np.column_stack([columns + 0.5, road.argmax(0)[columns]]) * shape[::-1] / road.shape[::-1]
    return float(_elevation(camera.directions(tops, shape)).max())


def _feet(camera: Camera, result: Result, bound: float) -> float:
    """The least pitch, up to `bound`, that puts the things on the path under the horizon, and so gives them metres."""
    feet = [((one.box[0] + one.box[2]) / 2, one.box[3]) for one in result.objects if one.on_path]
    directions = camera.directions(np.array(feet, float), result.score.shape) if feet else np.zeros((0, 3))
    return min(float(_elevation(directions).max(initial=-90)) + _UNEVEN, bound)


def _ground_lines(result: Result) -> Floats:
    """N×2×2: the ends of the longest straight edges on the ground, in the frame's pixels."""
    if result.image is None or result.layout is None:
        return np.zeros((0, 2, 2))
    # Halving last is as smooth as averaging every pixel, and quicker.
    colours = fitted(fitted(result.image, 2 * _SIDE, cv2.INTER_LINEAR), _SIDE)
    grey = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)
    ground: Mask = resized_mask((result.layout == ROAD) | (result.layout == VERGE), grey.shape)
    ground = cv2.dilate(ground.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
    if result.ignored is not None:
        ground &= ~resized_mask(result.ignored, grey.shape)
    top = int(ground.any(1).argmax())
    if min(grey[top:].shape) < _SHORTEST or not ground.any():
        return np.zeros((0, 2, 2))
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD).detect(grey[top:])[0]
    ends = np.add(np.reshape(() if found is None else found, (-1, 2, 2)), (0.5, top + 0.5))
    x, y = ends.clip(0, np.subtract(grey.shape[::-1], 1)).astype(int).transpose(2, 0, 1)
    across, down = abs(ends[:, 1] - ends[:, 0]).T
    lengths = np.hypot(across, down) * ground[y, x].all(1) * (down > _FLATTEST * across)
    longest = np.argsort(-lengths, kind="stable")[:_MOST_LINES]
    return np.asarray(
        ends[longest[lengths[longest] >= _SHORTEST]] * result.image.shape[1::-1] / grey.shape[::-1]
    )


def _vanishing_point(camera: Camera, result: Result, least: float) -> tuple[float, float] | None:
    """The pitch, from `least` up, that puts it on the horizon; and its uncertainty."""
    if len(lines := _ground_lines(result)) < _FEWEST_LINES:
        return None
    ends = camera.directions(lines.reshape(-1, 2), result.score.shape).reshape(-1, 2, 3)
    normals, middles = np.cross(ends[:, 0], ends[:, 1]), ends.mean(1)
    lengths = np.linalg.norm(normals, axis=1) + 1e-12
    normals /= lengths[:, None]
    first, second = np.triu_indices(len(lines), 1)
    points = np.cross(normals[first], normals[second])
    points *= (np.sign(points[:, 2]) / (np.linalg.norm(points, axis=1) + 1e-12))[:, None]
    points = points[(abs(points[:, 0]) < math.sin(math.radians(_WIDEST))) & (_elevation(points) >= least)]
    if not len(points):
        return None
    # A line misses by more the further it is drawn out.
    spreads = math.radians(_AIM) * np.maximum(np.linalg.norm(points[:, None] - middles, axis=2), 0.05)
    is_under = _elevation(ends).max(1) < _elevation(points)[:, None] + 0.5
    agreement = np.exp(-0.5 * (points @ normals.T / spreads) ** 2) * is_under
    best = np.argmax(agreement @ lengths)
    if (agreement[best] > 0.3).sum() < _FEWEST_LINES or agreement[best] @ lengths < _AGREEING * lengths.sum():
        return None
    # Least squares for the point (x, y, 1). Long lines aim better.
    weights = agreement[best] * lengths / lengths.max() / spreads[best] ** 2
    weighted = normals[:, :2].T * weights
    covariance = np.linalg.inv(weighted @ normals[:, :2] + 1e-3 * np.eye(2))
    _, y = covariance @ -(weighted @ normals[:, 2])
    uncertainty = math.hypot(math.degrees(math.sqrt(covariance[1, 1])), _UNEVEN)
    return (math.degrees(math.atan(-y)), uncertainty) if uncertainty < _WEAKEST_FIX else None
