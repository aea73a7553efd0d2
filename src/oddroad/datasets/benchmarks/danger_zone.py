"""MODS's danger zone: the water within 15 m of the boat, as the camera sees it."""

import cv2
import numpy as np
from numpy.typing import NDArray

RANGE_METRES = 15.0
CAMERA_HEIGHT_METRES = 1.0


def danger_zone(
    shape: tuple[int, int], camera: NDArray, distortion: NDArray, *, pitch: float, roll: float
) -> NDArray[np.bool_]:
    """H×W. Angles are in radians: positive pitch dips the bow, and positive roll the right side."""
    bearings = np.radians(np.linspace(140, 40, 100))
    # The camera's axes: x to the right, y down, z ahead.
    arc = RANGE_METRES * np.stack([np.cos(bearings), np.zeros_like(bearings), np.sin(bearings)], axis=1)
    pitched, _ = cv2.Rodrigues(np.array([pitch, 0.0, 0.0]))
    rolled, _ = cv2.Rodrigues(np.array([0.0, 0.0, -roll]))
    # As in the benchmark's program, the arc is lowered after it is turned.
    lowered = np.array([0.0, CAMERA_HEIGHT_METRES, 0.0])
    points, _ = cv2.projectPoints(arc @ (rolled @ pitched).T, np.zeros(3), lowered, camera, distortion)
    x, y = points.reshape(-1, 2).T
    # A lens model folds back far outside the field of view, so only the arc between its extremes is used.
    seen = slice(x[:50].argmin(), 50 + x[50:].argmax() + 1)
    return np.arange(shape[0])[:, None] >= np.interp(np.arange(shape[1]), x[seen], y[seen])
