"""Reads frames of the scanned recordings again, where they are still there and unchanged."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.media.inputs import find_inputs, open_recordings
from oddroad.media.recording import Recording

CameraKey = tuple[str, str | None]
"""A recording's identity, and the topic."""
_GLANCE = 64, 36
_SAME_PICTURE_LEVELS = 3.0


class Recordings:
    def __init__(
        self, summary: Mapping[str, Any], opened: Mapping[CameraKey, Recording] | None = None
    ) -> None:
        self._opened: dict[CameraKey, Recording | None] = dict(opened or {})
        self._fps = summary.get("settings", {}).get("sequence_fps")
        self._entries = {
            (entry.get("recording"), entry["topic"]): entry for entry in summary.get("recordings", ())
        }

    def of(self, event: Mapping[str, Any]) -> Recording | None:
        """None if it is gone or has changed, and for a photo."""
        key = event["recording"], event["topic"]
        if event["recording"] is None or event["time"] is None:
            return None
        if key not in self._opened:
            self._opened[key] = self._open(key)
        return self._opened[key]

    def _open(self, key: CameraKey) -> Recording | None:
        path = self._entries.get(key, {}).get("path")
        try:
            found = (
                open_recordings(find_inputs([Path(path)]).inputs, (), self._fps).recordings if path else []
            )
            return next((one for one in found if (one.identity, one.topic) == key), None)
        except (OddroadError, OSError):
            return None


def is_same_picture(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> bool:
    """But for lossy coding."""
    small = [cv2.resize(image, _GLANCE, interpolation=cv2.INTER_AREA) for image in (first, second)]
    return bool(cv2.absdiff(*small).mean() < _SAME_PICTURE_LEVELS)
