"""Measures a detector, or a folder of predicted masks, on MODS."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import short_digest
from oddroad.datasets.benchmarks.benchmark import content_digest
from oddroad.datasets.benchmarks.mods import ANNOTATIONS, COVERAGE, ModsSample, read_predicted_obstacles
from oddroad.detector import Detector
from oddroad.evaluation.measuring.benchmark import each_frame
from oddroad.evaluation.measuring.report import Measurement, without_nan
from oddroad.evaluation.metrics.frames import size_text
from oddroad.evaluation.metrics.mods import ModsTally
from oddroad.evaluation.sources.source import Provenance


@dataclass(frozen=True)
class ModsReport(Measurement):
    threshold: float | None
    tally: ModsTally

    def as_json(self) -> dict[str, Any]:
        return without_nan(
            {
                "edge_error": self.tally.edge_error,
                "edge_robustness": self.tally.edge_robustness,
                **self.tally.overall.figures(),
                "danger_zone": self.tally.danger_zone.figures(),
                "threshold": self.threshold,
                **self.origin(),
                "protocol": "mods",
                "frames": self.tally.frames,
            }
        )


def measure_detector(root: Path, samples: Sequence[ModsSample], detector: Detector, title: str) -> ModsReport:
    def add(sample: ModsSample) -> None:
        truth, result = sample.truth(), detector(sample.image())
        if result.score.shape != truth.below_horizon.shape:
            sizes = size_text(result.score), size_text(truth.below_horizon)
            raise OddroadError(f"the image is {sizes[0]} but its horizon mask is {sizes[1]}")
        tally.add(~result.drivable | (result.score > detector.threshold), truth, includes_sky=True)

    tally = ModsTally()
    measured, _, failures = each_frame(samples, "MODS", add)
    provenance = Provenance(title, detector.weights_hash, detector.runtime_name)
    return ModsReport(
        provenance, root.resolve().name, _fingerprint(root, measured), failures, detector.threshold, tally
    )


def measure_masks(root: Path, samples: Sequence[ModsSample], folder: Path) -> ModsReport:
    def add(sample: ModsSample) -> str:
        truth, path = sample.truth(), folder / f"{sample.name}.png"
        tally.add(read_predicted_obstacles(path, truth.below_horizon.shape), truth)
        return content_digest(path)

    if not folder.is_dir():
        raise UsageError(f"--scores: {folder} is not a folder")
    tally = ModsTally()
    measured, digests, failures = each_frame(samples, "MODS", add)
    provenance = Provenance(str(folder), scores_hash=short_digest(*digests))
    return ModsReport(provenance, root.resolve().name, _fingerprint(root, measured), failures, None, tally)


def _fingerprint(root: Path, samples: Sequence[ModsSample]) -> str:
    paths = [root / ANNOTATIONS, root / COVERAGE, *(path for sample in samples for path in sample.files)]
    return short_digest(*map(cache(content_digest), paths))
