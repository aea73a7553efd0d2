"""Between a picture's points and the directions in which they lie. The lens models are those of ROS."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import UsageError
from oddroad.media.calibration import Calibration

Floats = NDArray[np.float64]

FISHEYE = "equidistant"
_COEFFICIENTS = {"plumb_bob": 8, "rational_polynomial": 8, FISHEYE: 4}
_OTHER_NAMES = {
    **dict.fromkeys(("", "none", "radtan", "radial-tangential", "brown_conrady"), "plumb_bob"),
    **dict.fromkeys(("fisheye", "kannala_brandt", "kannala_brandt4", "equi"), FISHEYE),
}
_PROPORTION_TOLERANCE = 0.02
_LARGEST = 1e12


def lens_model(name: str) -> str:
    """ROS's name for a model of distortion."""
    model = _OTHER_NAMES.get(name.lower(), name.lower())
    if model not in _COEFFICIENTS:
        raise UsageError(
            f"the lens model (distortion_model) must be one of {', '.join(_COEFFICIENTS)}, not {name!r:.40}"
        )
    return model


@dataclass(frozen=True)
class Lens(Calibration):
    """As in OpenCV and ROS, a pixel's centre is at a whole number of `cx` and `cy`."""

    skew: float = 0
    rotate: int = 0
    """Degrees by which frames have been turned clockwise since. Points and directions are of the turned frame."""

    def __post_init__(self) -> None:
        numbers = self.width, self.height, self.fx, self.fy, self.cx, self.cy, self.skew, *self.distortion
        if not all(abs(number) < _LARGEST for number in numbers) or min(numbers[:4]) <= 0:
            raise UsageError(
                "the camera is not calibrated: its size and focal lengths must be above 0, and finite"
            )
        object.__setattr__(self, "model", lens_model(self.model))
        if any(self.distortion[_COEFFICIENTS[self.model] :]):
            raise UsageError(
                f"{self.model} takes at most {_COEFFICIENTS[self.model]} distortion coefficients"
            )

    @classmethod
    def of_matrix(cls, matrix: Any, size: Any, distortion: Any = (), model: str = "plumb_bob") -> "Lens":
        try:
            (fx, skew, cx), (zero, fy, cy), last_row = np.asarray(matrix, float).reshape(3, 3).tolist()
            width, height = map(int, size)
            coefficients = tuple(np.asarray(() if distortion is None else distortion, float).ravel().tolist())
        except (TypeError, ValueError, OverflowError):
            raise UsageError(
                "intrinsics are a 3×3 camera_matrix, a size (width, height) and a list of numbers"
            ) from None
        lens = cls(width, height, fx, fy, cx, cy, coefficients, str(model or ""), skew)
        if [zero, *last_row] != [0, 0, 0, 1]:
            raise UsageError("camera_matrix must have the rows (fx, skew, cx), (0, fy, cy) and (0, 0, 1)")
        return lens

    def cropped(self, left: int, top: int, width: int, height: int) -> "Lens":
        if left + width > self.width or top + height > self.height:
            raise UsageError(f"roi reaches beyond the picture of {self.width}×{self.height}")
        return replace(self, width=width, height=height, cx=self.cx - left, cy=self.cy - top)

    def binned(self, across: int, down: int) -> "Lens":
        """With so many pixels to one."""
        size = self.width // across, self.height // down
        centre = (self.cx - (across - 1) / 2) / across, (self.cy - (down - 1) / 2) / down
        return Lens(
            *size, self.fx / across, self.fy / down, *centre, self.distortion, self.model, self.skew / across
        )

    def directions(self, points: Floats, shape: tuple[int, ...]) -> Floats:
        """N×2 points of a frame, whose corner is (0, 0) → N×3 unit vectors: right, down, along the axis."""
        for _ in range(self.rotate // 90):
            points, shape = np.column_stack([points[:, 1], shape[1] - points[:, 0]]), (shape[1], shape[0])
        bent = (points * self.scale(shape) - 0.5 - (self.cx, self.cy)) @ np.linalg.inv(self._to_pixels)
        angles, radii = self._bending
        # OpenCV's own inverse goes astray in the corners of wide lenses, so the radial part is looked up.
        radial = bent
        for _ in range(8 if self._tangential else 1):
            radius = np.maximum(np.hypot(*radial.T), 1e-12)
            angle = np.interp(radius, radii, angles)
            directions = np.column_stack([radial * (np.sin(angle) / radius)[:, None], np.cos(angle)])
            radial = bent - self._sideways(directions)
        for _ in range(self.rotate // 90):
            directions = directions[:, [1, 0, 2]] * (-1, 1, 1)
        return directions

    def points(self, directions: Floats, shape: tuple[int, ...]) -> Floats:
        """The reverse, for vectors of any length. NaN where the lens does not look."""
        for _ in range(self.rotate // 90):
            directions, shape = directions[:, [1, 0, 2]] * (1, -1, 1), (shape[1], shape[0])
        off_axis = np.maximum(np.hypot(*directions[:, :2].T), 1e-12)
        radius = np.interp(np.arctan2(off_axis, directions[:, 2]), *self._bending, right=np.nan)
        bent = directions[:, :2] * (radius / off_axis)[:, None] + self._sideways(directions)
        points = np.asarray((bent @ self._to_pixels + (self.cx, self.cy) + 0.5) / self.scale(shape))
        for _ in range(self.rotate // 90):
            points, shape = np.column_stack([shape[0] - points[:, 1], points[:, 0]]), (shape[1], shape[0])
        return points

    def scale(self, shape: tuple[int, ...]) -> Floats:
        """The calibration's pixels to one of a frame, across and down."""
        across, down = self.width / shape[1], self.height / shape[0]
        if abs(across / down - 1) > _PROPORTION_TOLERANCE:
            raise UsageError(
                f"the camera was calibrated at {self.width}×{self.height}, and a frame of {shape[1]}×{shape[0]} "
                "has other proportions: calibrate it at that size"
            )
        return np.array([across, down])

    @property
    def _to_pixels(self) -> Floats:
        return np.array([[self.fx, 0], [self.skew, self.fy]])

    @property
    def _is_fisheye(self) -> bool:
        return self.model == FISHEYE

    @cached_property
    def _tangential(self) -> tuple[float, ...]:
        pair = (*self.distortion, 0, 0, 0, 0)[2:4]
        return pair if any(pair) and not self._is_fisheye else ()

    @cached_property
    def _bending(self) -> tuple[Floats, Floats]:
        """Angles from the axis, and how far out each lands, as far as that keeps growing."""
        k = (*self.distortion, *[0.0] * 8)
        polynomial = np.polynomial.polynomial.polyval
        angles = np.linspace(0, np.radians(120 if self._is_fisheye else 85), 4096)
        if self._is_fisheye:
            radii = angles * polynomial(angles**2, (1, *k[:4]))
        else:
            flat = np.tan(angles)
            radii = flat * polynomial(flat**2, (1, k[0], k[1], k[4])) / polynomial(flat**2, (1, *k[5:8]))
        count = 1 + int(np.logical_and.accumulate(np.diff(radii) > 0).sum())
        return angles[:count], radii[:count]

    def _sideways(self, directions: Floats) -> Floats | float:
        if not self._tangential:
            return 0.0
        (p1, p2), (x, y) = self._tangential, directions[:, :2].T / np.maximum(directions[:, 2], 1e-3)
        square = x * x + y * y
        return np.column_stack(
            [2 * p1 * x * y + p2 * (square + 2 * x * x), p1 * (square + 2 * y * y) + 2 * p2 * x * y]
        )
