"""The figures of one model on one data set, with what is needed to reproduce them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

from oddroad.datasets.benchmarks.conventions import ComponentTrack, Protocol
from oddroad.evaluation.components import ComponentMetrics
from oddroad.evaluation.metrics import bootstrap
from oddroad.evaluation.metrics.objects import FrameCounts, ObjectMetrics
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
    """What every report says of itself. Fields have the names of their JSON keys."""

    provenance: Provenance
    """Its keys stand at the top level: `model`, `weights_hash`, `runtime` and `scores_hash`."""
    dataset: str
    data_fingerprint: str
    """Of the names, images and labels of the frames measured, and the label coding, but not of the folder's path."""
    frames: int
    failed: Sequence[Failure]

    def as_json(self) -> dict[str, Any]:
        values = json_values(self)
        return values.pop("provenance") | values.pop("overall", {}) | values


@dataclass(frozen=True)
class Report(Measurement):
    """Of a labelled set. In JSON, the keys of `pixels` and `components` stand at the top level."""

    layout: str
    split: str
    labels: str
    protocol: Protocol
    track: ComponentTrack
    unlabelled: int
    seconds_per_frame: float | None
    """The median time from a decoded frame to its result."""
    pixels: PixelMetrics
    components: ComponentMetrics
    """At the oracle threshold, `pixels.threshold`."""
    shipped: AtThreshold | None
    """At the model's own `threshold`: the components' keys, and `objects`."""
    by_frame: dict[str, FrameCounts] = field(repr=False)
    """At the shipped threshold, or else at the oracle."""

    def as_json(self) -> dict[str, Any]:
        values = super().as_json()
        pixels, components = values.pop("pixels"), values.pop("components")
        if shipped := values["shipped"]:
            shipped |= shipped.pop("components")
        return pixels | components | {"intervals": pixels["intervals"] | components["intervals"]} | values

    def is_paired_with(self, other: "Report") -> bool:
        """Only models that were measured on the very same frames share their resamples."""
        return (self.dataset, self.data_fingerprint) == (other.dataset, other.data_fingerprint)

    def less(self, baseline: "Report") -> tuple[dict[str, float], bootstrap.Intervals]:
        """Each figure less that of a paired report, and the intervals of those differences."""
        figures: dict[str, float] = {}
        draws: bootstrap.Draws = {}
        for ours, theirs, names in (
            (self.pixels, baseline.pixels, PIXEL_FIGURES),
            (self.components, baseline.components, COMPONENT_FIGURES),
        ):
            figures |= {name: getattr(ours, name) - getattr(theirs, name) for name in names}
            draws |= {name: values - theirs.draws[name] for name, values in ours.draws.items()}
        return figures, bootstrap.intervals(draws)


def json_values(value: Any) -> Any:
    """A dataclass gives the fields that its repr shows. JSON has no NaN, so an undefined figure is null."""
    if is_dataclass(value):
        value = {one.name: getattr(value, one.name) for one in fields(value) if one.repr}
    if isinstance(value, dict):
        return {key: json_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_values(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value
