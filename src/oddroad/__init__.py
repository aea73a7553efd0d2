"""Finds what should not be on the road: a per-pixel anomaly map and objects, from one camera."""

from importlib import import_module
from typing import TYPE_CHECKING

from oddroad.core.detected_object import DetectedObject
from oddroad.core.errors import OddroadError
from oddroad.core.kinds import KINDS
from oddroad.core.result import Result
from oddroad.core.scorer import Scorer, Scores
from oddroad.detector import Detector, load
from oddroad.tracking.camera import Camera
from oddroad.tracking.tracker import Tracker

if TYPE_CHECKING:
    from oddroad.events.event import Event
    from oddroad.review.find import Finder
else:

    def __getattr__(name: str) -> object:
        """Reading scans takes a tenth of a second to import, which a program that only detects is spared."""
        if name not in __all__:
            raise AttributeError(f"module 'oddroad' has no attribute {name!r}")
        return getattr(import_module("oddroad.review.find"), name)


__all__ = [
    "KINDS",
    "Camera",
    "DetectedObject",
    "Detector",
    "Event",
    "Finder",
    "OddroadError",
    "Result",
    "Scorer",
    "Scores",
    "Tracker",
    "load",
]
