"""A camera's intrinsics, as a recording states them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Calibration:
    """In pixels of a frame of `width` × `height`."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    """In OpenCV's order. Empty for a rectified picture."""
    model: str = "plumb_bob"
    """ROS's name for the distortion: plumb_bob, rational_polynomial or equidistant."""
