"""The figures of one model on one data set, with what is needed to reproduce them."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from oddroad.datasets.benchmarks.conventions import ComponentTrack
from oddroad.evaluation.components import ComponentMetrics
from oddroad.evaluation.metrics.objects import FrameCounts, ObjectMetrics
from oddroad.evaluation.metrics.protocol import Protocol
from oddroad.evaluation.pixels import PixelMetrics
from oddroad.evaluation.sources.source import Provenance

PIXEL_FIGURES = ("ap", "fpr95", "auroc", "best_f1")
COMPONENT_FIGURES = ("siou", "ppv", "mean_f1")


@dataclass(frozen=True)
class Failure:
    frame: str
    reason: str

    def __str__(self) -> str:
        return f"frame {self.frame}: {self.reason}"


@dataclass(frozen=True)
class AtThreshold:
    """The figures at the method's own threshold."""

    threshold: float
    components: ComponentMetrics
    objects: ObjectMetrics | None


@dataclass(frozen=True)
class Measurement:
    """What every report says of itself."""

    provenance: Provenance
    dataset: str
    data_fingerprint: str
    failures: Sequence[Failure]

    def origin(self) -> dict[str, Any]:
        failed = [asdict(failure) for failure in self.failures]
        data = {"dataset": self.dataset, "data_fingerprint": self.data_fingerprint, "failed": failed}
        return asdict(self.provenance) | data


@dataclass(frozen=True)
class Report(Measurement):
    layout: str
    split: str
    coding: str
    protocol: Protocol
    track: ComponentTrack
    frames: int
    unlabelled: int
    seconds_per_frame: float | None
    pixels: PixelMetrics
    components: ComponentMetrics
    """At the oracle threshold, `pixels.threshold`."""
    shipped: AtThreshold | None
    by_frame: dict[str, FrameCounts]
    """At `deciding_threshold`."""

    @property
    def deciding_threshold(self) -> float:
        return self.shipped.threshold if self.shipped else self.pixels.threshold

    def as_json(self) -> dict[str, Any]:
        shipped = None
        if self.shipped:
            objects = asdict(self.shipped.objects) if self.shipped.objects else None
            shipped = {
                "threshold": self.shipped.threshold,
                **_figures(self.shipped.components),
                "objects": objects,
            }
        return without_nan(
            {
                **_figures(self.pixels),
                **_figures(self.components),
                "intervals": self.pixels.intervals | self.components.intervals,
                "shipped": shipped,
                **self.origin(),
                "layout": self.layout,
                "split": self.split,
                "labels": self.coding,
                "protocol": self.protocol,
                "track": self.track,
                "frames": self.frames,
                "unlabelled": self.unlabelled,
                "seconds_per_frame": self.seconds_per_frame,
            }
        )


def without_nan(value: Any) -> Any:
    """JSON has no NaN, so an undefined figure is null."""
    if isinstance(value, dict):
        return {key: without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_nan(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def _figures(metrics: PixelMetrics | ComponentMetrics) -> dict[str, Any]:
    return {name: value for name, value in vars(metrics).items() if name not in ("curve", "draws")}
