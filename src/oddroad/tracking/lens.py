"""Between a picture's points and the directions in which they lie. The lens models are those of ROS."""

import math
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import UsageError
from oddroad.media.calibration import Calibration

Floats = NDArray[np.float64]

_COEFFICIENTS = {"plumb_bob": 8, "rational_polynomial": 8, "equidistant": 4, "fisheye": 4}
_PROPORTION_TOLERANCE = 0.02
_LARGEST_FILE = 1 << 16


@dataclass(frozen=True)
class Lens(Calibration):
    """As in OpenCV and ROS, a pixel's centre is at a whole number of `cx` and `cy`."""

    def __post_init__(self) -> None:
        numbers = self.width, self.height, self.fx, self.fy, self.cx, self.cy, *self.distortion
        if not all(map(math.isfinite, numbers)) or min(numbers[:4]) <= 0:
            raise UsageError("the camera is not calibrated: its size and focal lengths must be above 0")
        if self.model not in _COEFFICIENTS:
            raise UsageError(
                f"the lens model must be one of {', '.join(_COEFFICIENTS)}, not {self.model!r:.40}"
            )
        if any(self.distortion[_COEFFICIENTS[self.model] :]):
            raise UsageError(
                f"{self.model} takes at most {_COEFFICIENTS[self.model]} distortion coefficients"
            )

    @classmethod
    def of_matrix(cls, matrix: Any, size: Any, distortion: Any = (), model: str = "plumb_bob") -> "Lens":
        try:
            (fx, _, cx), (_, fy, cy), _ = np.asarray(matrix, float).reshape(3, 3).tolist()
            width, height = map(int, size)
            coefficients = tuple(np.asarray(() if distortion is None else distortion, float).ravel().tolist())
        except (TypeError, ValueError):
            raise UsageError(
                "intrinsics are a 3×3 matrix, a size (width, height) and a list of numbers"
            ) from None
        return cls(width, height, fx, fy, cx, cy, coefficients, str(model or "plumb_bob"))

    @classmethod
    def of_camera_info(cls, info: Any) -> "Lens":
        """From a bag's calibration as oddroad reads it, or a `sensor_msgs/CameraInfo` of ROS 1 or 2."""
        try:
            if isinstance(info, Calibration):
                return cls(*astuple(info))
            matrix, distortion = (info.k, info.d) if hasattr(info, "k") else (info.K, info.D)
            size, roi = (info.width, info.height), info.roi
            matrix = np.array(matrix, float).reshape(3, 3)
            if roi.width and roi.height:
                size = roi.width, roi.height
                matrix[:2, 2] -= roi.x_offset, roi.y_offset
            return cls.of_matrix(matrix, size, distortion, info.distortion_model)
        except AttributeError:
            raise UsageError(f"a CameraInfo is needed, not {type(info).__name__}") from None

    @classmethod
    def read(cls, path: Path) -> "Lens":
        """From the YAML file of ROS's camera calibration, or a `CameraInfo` that ROS's tools printed."""
        import yaml

        try:
            with path.open("rb") as file:
                text = file.read(_LARGEST_FILE)
        except OSError as error:
            raise UsageError(f"{path}: {error.strerror}") from None
        try:
            # The base loader reads OpenCV's tagged matrices as plain mappings; its header is no valid YAML.
            values = next(yaml.load_all(text.replace(b"%YAML:1.0", b"", 1), yaml.BaseLoader))

            def field(*names: str, default: Any = None) -> Any:
                value = next((values[name] for name in names if name in values), default)
                if value is None:
                    raise KeyError(names[0])
                value = value["data"] if isinstance(value, dict) else value
                return value if isinstance(value, str) else [float(number) for number in value]

            return cls.of_matrix(
                field("camera_matrix", "k", "K"),
                (field("image_width", "width"), field("image_height", "height")),
                field("distortion_coefficients", "d", "D", default=()),
                field("distortion_model", default=""),
            )
        except KeyError as error:
            raise UsageError(f"{path} is no ROS camera calibration: it has no {error.args[0]}") from None
        except (yaml.YAMLError, StopIteration, TypeError, ValueError, RecursionError):
            raise UsageError(f"{path} is no ROS camera calibration: it cannot be read as one") from None
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None

    def directions(self, points: Floats, shape: tuple[int, ...]) -> Floats:
        """N×2 points of a frame, whose corner is (0, 0) → N×3 unit vectors: right, down, along the axis."""
        bent = (points * self._scale(shape) - 0.5 - (self.cx, self.cy)) / (self.fx, self.fy)
        angles, radii = self._bending
        # OpenCV's own inverse goes astray in the corners of wide lenses, so the radial part is looked up.
        radial = bent
        for _ in range(8 if self._tangential else 1):
            radius = np.maximum(np.hypot(*radial.T), 1e-12)
            angle = np.interp(radius, radii, angles)
            directions = np.column_stack([radial * (np.sin(angle) / radius)[:, None], np.cos(angle)])
            radial = bent - self._sideways(directions)
        return directions

    def points(self, directions: Floats, shape: tuple[int, ...]) -> Floats:
        """The reverse, for vectors of any length. NaN where the lens does not look."""
        off_axis = np.maximum(np.hypot(*directions[:, :2].T), 1e-12)
        radius = np.interp(np.arctan2(off_axis, directions[:, 2]), *self._bending, right=np.nan)
        bent = directions[:, :2] * (radius / off_axis)[:, None] + self._sideways(directions)
        return np.asarray((bent * (self.fx, self.fy) + (self.cx, self.cy) + 0.5) / self._scale(shape))

    def _scale(self, shape: tuple[int, ...]) -> Floats:
        across, down = self.width / shape[1], self.height / shape[0]
        if abs(across / down - 1) > _PROPORTION_TOLERANCE:
            raise UsageError(
                f"the camera was calibrated at {self.width}×{self.height}, and a frame of {shape[1]}×{shape[0]} "
                "has other proportions: calibrate it at that size"
            )
        return np.array([across, down])

    @cached_property
    def _is_fisheye(self) -> bool:
        return self.model in ("equidistant", "fisheye")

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
