"""Finds what should not be on the road: a per-pixel anomaly map and objects, from one camera."""

from importlib import import_module
from typing import TYPE_CHECKING

from oddroad.core.detected_object import DetectedObject
from oddroad.core.errors import OddroadError
from oddroad.core.kinds import KINDS
from oddroad.core.result import Result
from oddroad.core.scorer import Scorer, Scores
from oddroad.tracking.camera import Camera
from oddroad.tracking.tracker import Tracker

__version__ = "0.3.0"

# Imported on first use: a program that only detects never reads a scan, and the other way round.
_LAZY = {"Detector": "detector", "load": "detector", "Event": "events.event", "Finder": "review.find"}

if TYPE_CHECKING:
    from oddroad.detector import Detector, load
    from oddroad.events.event import Event
    from oddroad.review.find import Finder
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'oddroad' has no attribute {name!r}")
        return getattr(import_module(f"oddroad.{_LAZY[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_LAZY]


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
