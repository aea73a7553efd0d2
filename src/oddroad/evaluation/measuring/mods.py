"""Measures a detector, or a folder of predicted masks, on MODS."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import short_digest
from oddroad.datasets.benchmarks.benchmark import content_digest
from oddroad.datasets.benchmarks.mods import (
    ANNOTATIONS,
    COVERAGE,
    ModsSample,
    read_mods,
    read_predicted_obstacles,
)
from oddroad.detector import DetectorOptions
from oddroad.evaluation.measuring.benchmark import each_frame
from oddroad.evaluation.measuring.report import Measurement
from oddroad.evaluation.metrics.frames import size_text
from oddroad.evaluation.metrics.mods import ModsTally
from oddroad.evaluation.sources.source import Provenance, model_provenance


@dataclass(frozen=True)
class ModsReport(Measurement):
    threshold: float | None
    edge_error: int
    edge_robustness: float
    overall: dict[str, float]
    danger_zone: dict[str, float]
    protocol: str = "mods"


def measure_mods(root: Path, options: DetectorOptions) -> ModsReport:
    """A `model` that is a `Path` is a folder of masks."""

    def add_result(sample: ModsSample) -> None:
        truth, result = sample.truth(), detector(sample.image())
        if result.score.shape != truth.below_horizon.shape:
            sizes = size_text(result.score), size_text(truth.below_horizon)
            raise OddroadError(f"the image is {sizes[0]} but its horizon mask is {sizes[1]}")
        tally.add(~result.drivable | (result.score > detector.threshold), truth, includes_sky=True)

    def add_mask(sample: ModsSample) -> str:
        truth, path = sample.truth(), Path(options.model, f"{sample.name}.png")
        tally.add(read_predicted_obstacles(path, truth.below_horizon.shape), truth)
        return content_digest(path)

    samples, tally = read_mods(root), ModsTally()
    if isinstance(options.model, Path):
        if options.threshold is not None:
            raise UsageError("MODS predictions are masks, which take no --threshold")
        samples, digests, failures = each_frame(samples, "MODS", add_mask)
        provenance, threshold = Provenance(str(options.model), scores_hash=short_digest(*digests)), None
    else:
        detector = options.load()
        samples, _, failures = each_frame(samples, "MODS", add_result)
        provenance, threshold = model_provenance(detector, options), detector.threshold
    files = [root / ANNOTATIONS, root / COVERAGE, *(path for sample in samples for path in sample.files)]
    return ModsReport(
        provenance=provenance,
        dataset=root.resolve().name,
        data_fingerprint=short_digest(*map(cache(content_digest), files)),
        frames=len(samples),
        failed=failures,
        threshold=threshold,
        edge_error=tally.edge_error,
        edge_robustness=tally.edge_robustness,
        overall=tally.overall.figures(),
        danger_zone=tally.danger_zone.figures(),
    )
