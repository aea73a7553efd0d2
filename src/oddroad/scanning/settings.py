"""What decides a scan's events, besides the recordings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oddroad.core.files import short_digest
from oddroad.detector import Detector
from oddroad.models.folder import bundled_names
from oddroad.scanning.prefilter import Prefilter
from oddroad.tracking.options import TrackingOptions

WORK_VERSION = 4
"""Raise it when the same frames and model give other saved pieces or close-ups, so that they are made again."""


@dataclass(frozen=True, kw_only=True)
class ScanSettings(TrackingOptions):
    rate: float = 2.0
    """Frames looked at for each second of a recording."""
    sequence_fps: float | None = None
    """The frame rate of image sequences. Without it, images are separate photos."""
    top: int = 5000
    """How many of the best events get pictures, and a place in the report and in COCO."""
    clips: int | None = 200
    """How many of those get a clip too."""
    piece_seconds: float = 30.0
    """The length of the unit of work, which is also the most that a worker loses when it is killed."""
    thorough: bool = False
    """The model sees every sample."""

    @property
    def skips_samples(self) -> bool:
        """Skipping counts on a thing being in two samples."""
        return not self.thorough and self.min_frames > 1


@dataclass(frozen=True)
class ModelIdentity:
    name: str
    weights_hash: str
    threshold: float
    fingerprint: str
    """Of all that changes a result, the prefilter included, but not of the processor."""
    source: str | None
    """What `oddroad.load` takes to open it again."""
    is_on_gpu: bool

    @classmethod
    def of(cls, detector: Detector, prefilter: Prefilter | None, model: str | Path | None) -> "ModelIdentity":
        detectors = (detector, *(prefilter.detectors if prefilter else ()))
        fingerprints = [one.portable_fingerprint for one in detectors]
        source = None if model is None else str(model if model in bundled_names() else Path(model).absolute())
        return cls(
            detector.name,
            detector.weights_hash,
            float(detector.threshold),
            short_digest(fingerprints, prefilter and prefilter.sure_threshold),
            source,
            "cuda" in detector.runtime_name.lower(),
        )

    def described(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "is_on_gpu"}
