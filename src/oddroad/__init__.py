"""Finds what should not be on the road: a per-pixel anomaly map and objects, from one camera."""

from oddroad.detector import Detector, load
from oddroad.errors import OddroadError
from oddroad.result import DetectedObject, Result

__all__ = ["DetectedObject", "Detector", "OddroadError", "Result", "load"]
