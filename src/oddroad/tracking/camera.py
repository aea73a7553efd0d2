"""From pixels to metres, by taking the ground to be flat."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddroad.core.detected_object import union_mask
from oddroad.core.errors import UsageError
from oddroad.core.result import Result
from oddroad.media.calibration import Calibration
from oddroad.media.source import calibration_of
from oddroad.tracking.lens import Floats, Lens

CORRIDOR = 2.5
"""Metres: a car's width and a little room."""
_RAYS_A_BEAM = 3
_RANGE_STEP = 1.01
_NEAREST = 0.05
"""Of the camera's height: where a range scan starts."""


class Place(NamedTuple):
    distance: float | None = None
    bearing: float | None = None
    in_corridor: bool | None = None


class RangeScan(NamedTuple):
    bearings: Floats
    """Degrees, evenly spaced from left (negative) to right."""
    ranges: Floats
    """Metres as far as the ground is seen to be free, or else to the nearest ground in view. 0 when blind."""


def check_number(name: str, value: object, low: float, high: float = math.inf) -> None:
    if not (isinstance(value, Real) and low < float(value) < high):
        limits = f"above {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise UsageError(f"{name} must be a number {limits}, not {value!r:.40}")


@dataclass(frozen=True)
class Camera:
    """A camera that looks ahead, level from side to side."""

    height: float
    """Metres above the ground or water."""
    fov: float | None = None
    """Degrees across the frame, for a lens without distortion."""
    pitch: float = 0
    """Degrees down."""
    lens: Lens | None = field(default=None, kw_only=True)
    """In place of `fov`; see the `from_` constructors."""

    def __post_init__(self) -> None:
        check_number("the camera's height", self.height, 0)
        check_number("the camera's pitch", self.pitch, -90, 90)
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
        pitch: float = 0,
    ) -> "Camera":
        """From OpenCV's 3×3 `matrix` and `distortion`, found at `size`: (width, height)."""
        return cls(height, None, pitch, lens=Lens.of_matrix(matrix, size, distortion, model))

    @classmethod
    def from_calibration(cls, path: str | PathLike[str], *, height: float, pitch: float = 0) -> "Camera":
        """From a calibration file of ROS, OpenCV or Kalibr, for frames that are not rectified."""
        from oddroad.tracking.lens_files import read_lens

        return cls(height, None, pitch, lens=read_lens(Path(path)))

    @classmethod
    def from_camera_info(cls, info: Any, *, height: float, pitch: float = 0) -> "Camera":
        """From a `sensor_msgs/CameraInfo`, for frames that are not rectified."""
        from oddroad.tracking.lens_files import lens_of_message

        lens = Lens(**vars(info)) if isinstance(info, Calibration) else lens_of_message(info)
        return cls(height, None, pitch, lens=lens)

    @classmethod
    def from_bag(
        cls, path: str | PathLike[str], topic: str | None = None, *, height: float, pitch: float = 0
    ) -> "Camera":
        """From the `CameraInfo` that goes with a bag's image `topic`."""
        return cls.from_camera_info(calibration_of(Path(path), topic), height=height, pitch=pitch)

    def check_shape(self, shape: tuple[int, ...]) -> None:
        """Refuses frames of other proportions than the calibration's."""
        self._lens_for(shape).scale(shape)

    def locate(self, foot: Any, shape: tuple[int, ...], corridor: float = CORRIDOR) -> Place:
        """Where a thing stands, from N×2 points (x, y) along its lower edge in a frame of `shape`."""
        right, down, ahead = self._level(np.asarray(foot, float).reshape(-1, 2), shape).T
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

    def range_scan(self, result: Result, *, step: float = 0.5, max_range: float = 50) -> RangeScan:
        """Free space as a laser scanner on the ground would give it: a beam every `step` degrees."""
        check_number("step", step, 0.09, 45)
        check_number("max_range", max_range, _NEAREST * self.height, 1e4 * self.height)
        bearings, distances, pixels = _beams(self, result.score.shape, step, max_range)
        in_view = pixels >= 0
        # What the tracker takes for a part of the vehicle may be an obstacle that has kept its place.
        fixtures = union_mask([found for found in result.fixtures if found.on_path], result.score.shape)
        blocked = (result.blocked | fixtures).ravel()[pixels] & in_view
        known_free = result.free.ravel()[pixels] & in_view & ~np.logical_or.accumulate(blocked, 1)
        beyond_ego = in_view & ~(result.own & ~fixtures).ravel()[pixels]
        nearest = distances[np.where(beyond_ego.any(1), beyond_ego.argmax(1), in_view.argmax(1))]
        farthest = np.where(known_free.any(1), distances[::-1][known_free[:, ::-1].argmax(1)], nearest)
        farthest *= not result.blind
        return RangeScan(bearings.copy(), farthest.reshape(-1, _RAYS_A_BEAM).min(1))

    def _lens_for(self, shape: tuple[int, ...]) -> Lens:
        return self.lens or _pinhole(self.fov, shape[0], shape[1])

    def _tilt(self) -> Floats:
        """From the camera's axes to level ones: right, down, ahead."""
        cos, sin = math.cos(math.radians(self.pitch)), math.sin(math.radians(self.pitch))
        return np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])

    def _level(self, points: Floats, shape: tuple[int, ...]) -> Floats:
        return self._lens_for(shape).directions(points, shape) @ self._tilt().T


@lru_cache(8)
def _pinhole(fov: float, height: int, width: int) -> Lens:
    focal = width / 2 / math.tan(math.radians(fov) / 2)
    return Lens(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


@lru_cache(8)
def _beams(
    camera: Camera, shape: tuple[int, int], step: float, max_range: float
) -> tuple[Floats, Floats, NDArray[np.int32]]:
    """The bearings that see ground; distances; and for each ray and distance the pixel's number, or -1."""
    nearest = _NEAREST * camera.height
    distances = np.geomspace(nearest, max_range, 2 + int(math.log(max_range / nearest, _RANGE_STEP)))
    bearings = step * np.arange(-(90 // step), 90 // step + 1)
    rays = np.radians(
        np.add.outer(bearings, step * (np.arange(_RAYS_A_BEAM) - _RAYS_A_BEAM // 2) / _RAYS_A_BEAM)
    )
    right, ahead = (np.outer(turn(rays), distances).ravel() for turn in (np.sin, np.cos))
    ground = np.column_stack([right, np.full_like(right, camera.height), ahead])
    x, y = np.floor(camera._lens_for(shape).points(ground @ camera._tilt(), shape)).T
    in_view = (x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])
    pixels = np.where(in_view, y * shape[1] + x, -1).astype(np.int32).reshape(len(bearings), _RAYS_A_BEAM, -1)
    seeing = np.flatnonzero(pixels.max(2).min(1) >= 0)
    if not len(seeing):
        raise UsageError(f"this camera sees no ground within {max_range:g} m: is its pitch right?")
    kept = slice(seeing[0], seeing[-1] + 1)
    return bearings[kept], distances, pixels[kept].reshape(-1, len(distances)).copy()
