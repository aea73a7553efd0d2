"""Finds what should not be on the road: a per-pixel anomaly map and objects, from one camera."""

from oddroad.core.detected_object import DetectedObject
from oddroad.core.errors import OddroadError
from oddroad.core.kinds import KINDS
from oddroad.core.result import Result
from oddroad.core.scorer import Scorer, Scores
from oddroad.detector import Detector, load
from oddroad.events.event import Event
from oddroad.review.find import Finder
from oddroad.tracking.camera import Camera
from oddroad.tracking.tracker import Tracker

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
