"""From pixels to metres, by taking the ground to be flat."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from oddroad.core.detected_object import union_mask
from oddroad.core.errors import UsageError
from oddroad.core.result import Pose, Result
from oddroad.media.calibration import Calibration
from oddroad.media.source import calibration_of
from oddroad.tracking.lens import Floats, Lens

CORRIDOR = 2.5
"""Metres: a car's width and a little room."""
_RAYS_A_BEAM = 3
_RANGE_STEP, _ROUGH = 1.01, 16
_FOOT_UNCERTAINTY = 0.2
"""Degrees."""
_NEAREST = 0.05
"""Of the camera's height: where a range scan starts."""


class Place(NamedTuple):
    distance: float | None = None
    bearing: float | None = None
    in_corridor: bool | None = None


class _Beams(NamedTuple):
    bearings: Floats
    """Degrees, evenly spaced from left (negative) to right."""
    ranges: Floats
    """Metres as far as the ground is seen to be free, or else to the nearest ground in view.

    It is 0 when the camera is blind, or this frame's pose shows no ground within `max_range`.
    """


class RangeScan(_Beams):
    """Unpacks as `bearings, ranges`."""

    nearest: Floats
    """Metres to the nearest ground in view. What is there may reach any way towards the camera, unseen."""
    farthest: Floats
    """Metres to where the view ends, at most `max_range`. A range that gets there has met nothing."""

    @classmethod
    def of(cls, bearings: Floats, ranges: Floats, nearest: Floats, farthest: Floats) -> "RangeScan":
        scan = cls(bearings, ranges)
        scan.nearest, scan.farthest = nearest, farthest
        return scan


def check_number(name: str, value: object, low: float, high: float = math.inf) -> None:
    if not (isinstance(value, Real) and low < cast(float, value) < min(high, 1e12)):
        limits = f"above {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise UsageError(f"{name} must be a number {limits}, not {value!r:.40}")


def check_pose(pitch: float | None, roll: float | None = None) -> None:
    for name, angle in (("pitch", pitch), ("roll", roll)):
        if angle is not None:
            check_number(f"the camera's {name}", angle, -90, 90)


@dataclass(frozen=True)
class Camera:
    """A camera that looks ahead."""

    height: float
    """Metres above the ground or water."""
    fov: float | None = None
    """Degrees across the frame, for a lens without distortion."""
    pitch: float | None = None
    """Degrees down. Without it, a tracker estimates it from the footage."""
    roll: float = 0
    """Degrees clockwise, seen from behind: its right side is lower."""
    lens: Lens | None = field(default=None, kw_only=True)
    """In place of `fov`; see the `from_` constructors."""

    def __post_init__(self) -> None:
        check_number("the camera's height", self.height, 0)
        check_pose(self.pitch)
        check_number("the camera's roll", self.roll, -90, 90)
        if (self.fov is None) == (self.lens is None):
            raise UsageError("a camera needs either its field of view (fov) or a calibration")
        if self.fov is not None:
            check_number("the camera's fov, in degrees,", self.fov, math.pi, 170)

    @classmethod
    def from_intrinsics(
        cls,
        height: float,
        matrix: Any,
        size: tuple[int, int],
        distortion: Any = (),
        model: str = "plumb_bob",
        pitch: float | None = None,
        roll: float = 0,
    ) -> "Camera":
        """From OpenCV's 3×3 `matrix` and `distortion`, found at `size`: (width, height)."""
        return cls(height, None, pitch, roll, lens=Lens.of_matrix(matrix, size, distortion, model))

    @classmethod
    def from_calibration(
        cls, path: str | PathLike[str], *, height: float, pitch: float | None = None, roll: float = 0
    ) -> "Camera":
        """From a calibration file of ROS, OpenCV or Kalibr, for frames that are not rectified."""
        from oddroad.tracking.lens_files import read_lens

        return cls(height, None, pitch, roll, lens=read_lens(Path(path)))

    @classmethod
    def from_camera_info(
        cls, info: Any, *, height: float, pitch: float | None = None, roll: float = 0
    ) -> "Camera":
        """From a `sensor_msgs/CameraInfo`, for frames that are not rectified."""
        from oddroad.tracking.lens_files import lens_of_message

        lens = Lens(**vars(info)) if isinstance(info, Calibration) else lens_of_message(info)
        return cls(height, None, pitch, roll, lens=lens)

    @classmethod
    def from_bag(
        cls,
        path: str | PathLike[str],
        topic: str | None = None,
        *,
        height: float,
        pitch: float | None = None,
        roll: float = 0,
    ) -> "Camera":
        """From the `CameraInfo` that goes with a bag's image `topic`."""
        return cls.from_camera_info(calibration_of(Path(path), topic), height=height, pitch=pitch, roll=roll)

    def posed(self, pose: Pose | None, rotate: int = 0) -> "Camera":
        """As it was for one frame, which the detector turned clockwise by `rotate` degrees."""
        lens = self.lens and replace(self.lens, rotate=rotate)
        return (
            replace(self, lens=lens, pitch=pose.pitch, roll=pose.roll) if pose else replace(self, lens=lens)
        )

    def check_shape(self, shape: tuple[int, ...]) -> None:
        """Refuses frames of other proportions than the calibration's."""
        self.directions(np.zeros((1, 2)), shape)

    def directions(self, points: Floats, shape: tuple[int, ...]) -> Floats:
        """N×2 points of a frame → N×3 unit vectors: right, down and ahead on the level."""
        return self._lens_for(shape).directions(points, shape) @ self._tilt().T

    def points(self, directions: Floats, shape: tuple[int, ...]) -> Floats:
        """The reverse, for vectors of any length. NaN where the lens does not look."""
        return self._lens_for(shape).points(directions @ self._tilt(), shape)

    def locate(self, foot: Any, shape: tuple[int, ...], corridor: float = CORRIDOR) -> Place:
        """Where a thing stands, from N×2 points (x, y) along its lower edge in a frame of `shape`."""
        right, down, ahead = self.directions(np.asarray(foot, float).reshape(-1, 2), shape).T
        flat = np.hypot(right, ahead)
        nearest = np.argmax(down)
        if down[nearest] <= 1e-6:
            return Place()
        scale = self.height / down[nearest]
        bearings = np.arctan2(right, ahead)
        # Parts off the ground would seem farther and so wider of the mark, so all are put as near as the nearest.
        offsets = scale * np.where(ahead > 1e-6, abs(ahead[nearest]) * np.tan(bearings), right)
        return Place(
            float(scale * flat[nearest]),
            math.degrees(bearings.min() + bearings.max()) / 2,
            bool(offsets.min() <= corridor / 2 and offsets.max() >= -corridor / 2),
        )

    def distance_uncertainty(self, distance: float, pitch_uncertainty: float) -> float:
        """In metres, from that of the pitch and that of the thing's lower edge."""
        angle = math.radians(math.hypot(pitch_uncertainty, _FOOT_UNCERTAINTY))
        return angle * (distance**2 + self.height**2) / self.height

    def range_scan(self, result: Result, *, step: float = 0.5, max_range: float = 50) -> RangeScan:
        """Free space as a laser scanner on the ground would give it: a beam every `step` degrees."""
        check_number("step", step, 0.09, 45)
        check_number("max_range", max_range, _NEAREST * self.height, 1e4 * self.height)
        shape = result.score.shape
        rays = _rays(self.posed(result.pose, result.rotate), shape, step, max_range)
        if rays is None and result.pose and result.pose[:2] != (self.pitch, self.roll):
            # It has tilted for a moment, which must stop a robot and not its program.
            return RangeScan.of(step * np.arange(-1.0, 2), *np.zeros((3, 3)))
        if rays is None:
            raise UsageError(f"this camera sees no ground within {max_range:g} m: is its pitch right?")
        bearings, distances, pixels = rays
        in_view = pixels >= 0
        # What the tracker takes for a part of the vehicle may be an obstacle that has kept its place.
        fixtures = union_mask([found for found in result.fixtures if found.on_path], result.score.shape)
        blocked = (result.blocked | fixtures).ravel()[pixels] & in_view
        known_free = result.free.ravel()[pixels] & in_view & ~np.logical_or.accumulate(blocked, 1)
        beyond_ego = in_view & ~(result.own & ~fixtures).ravel()[pixels]
        seen = np.where(beyond_ego.any(1, keepdims=True), beyond_ego, in_view)
        nearest = distances[seen.argmax(1)]
        farthest, free_to = (distances[::-1][mask[:, ::-1].argmax(1)] for mask in (seen, known_free))
        ranges = np.where(known_free.any(1), free_to, nearest) * (not result.blind)
        by_beam = (metres.reshape(-1, _RAYS_A_BEAM).min(1) for metres in (ranges, nearest, farthest))
        return RangeScan.of(bearings.copy(), *by_beam)

    def _lens_for(self, shape: tuple[int, ...]) -> Lens:
        return self.lens or _pinhole(self.fov, shape[0], shape[1])

    def _tilt(self) -> Floats:
        """From the camera's axes to level ones: right, down, ahead."""
        pitch, roll = math.radians(self.pitch or 0), math.radians(self.roll)
        nod = [[1, 0, 0], [0, math.cos(pitch), math.sin(pitch)], [0, -math.sin(pitch), math.cos(pitch)]]
        lean = [[math.cos(roll), -math.sin(roll), 0], [math.sin(roll), math.cos(roll), 0], [0, 0, 1]]
        return np.array(nod, float) @ np.array(lean, float)


@lru_cache(8)
def _pinhole(fov: float, height: int, width: int) -> Lens:
    focal = width / 2 / math.tan(math.radians(fov) / 2)
    return Lens(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


@lru_cache(4)
def _rays(
    camera: Camera, shape: tuple[int, int], step: float, max_range: float
) -> tuple[Floats, Floats, NDArray[np.int32]] | None:
    """The bearings that see ground; distances; and for each ray and distance the pixel's number, or -1."""

    def pixels(bearings: Floats, distances: Floats) -> NDArray[np.int32]:
        right, ahead = (np.outer(turn(np.radians(bearings)), distances).ravel() for turn in (np.sin, np.cos))
        ground = np.column_stack([right, np.full_like(right, camera.height), ahead])
        x, y = np.floor(camera.points(ground, shape)).T
        in_view = (x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])
        return np.where(in_view, y * shape[1] + x, -1).astype(np.int32).reshape(*bearings.shape, -1)

    nearest = _NEAREST * camera.height
    distances = np.geomspace(nearest, max_range, 2 + int(math.log(max_range / nearest, _RANGE_STEP)))
    bearings = step * np.arange(-(90 // step), 90 // step + 1)
    # A camera that moves needs these for every frame, so a rough pass first finds what is in view.
    rough = pixels(bearings, distances[::-_ROUGH]) >= 0
    if not rough.any():
        return None
    bearings = bearings[_span(np.asarray(rough.any(1)))]
    distances = distances[-_ROUGH * _span(np.asarray(rough.any(0))).stop - 1 :]
    spread = step * (np.arange(_RAYS_A_BEAM) - _RAYS_A_BEAM // 2) / _RAYS_A_BEAM
    fine = pixels(np.add.outer(bearings, spread), distances)
    if not (seeing := fine.max(2).min(1) >= 0).any():
        return None
    return bearings[_span(seeing)], distances, fine[_span(seeing)].reshape(-1, len(distances))


def _span(chosen: NDArray[np.bool_]) -> slice:
    return slice(int(chosen.argmax()), len(chosen) - int(chosen[::-1].argmax()))
