"""Measures a detector, or a folder of predicted masks, on MODS."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import short_digest
from oddroad.core.masks import Mask
from oddroad.datasets.benchmarks.benchmark import content_digest
from oddroad.datasets.benchmarks.mods import ANNOTATIONS, COVERAGE, ModsSample, read_predicted_obstacles
from oddroad.datasets.benchmarks.mods_truth import ModsTruth
from oddroad.detector import Detector
from oddroad.evaluation.measuring.benchmark import require_survivors, tracked
from oddroad.evaluation.measuring.report import Failure, without_nan
from oddroad.evaluation.metrics.frames import require_finite, size_text
from oddroad.evaluation.metrics.mods import ModsTally
from oddroad.evaluation.sources.source import Provenance


@dataclass(frozen=True)
class ModsReport:
    provenance: Provenance
    threshold: float | None
    dataset: str
    data_fingerprint: str
    tally: ModsTally
    failures: Sequence[Failure]

    def as_json(self) -> dict[str, Any]:
        return without_nan(
            {
                "edge_error": self.tally.edge_error,
                "edge_robustness": self.tally.edge_robustness,
                **self.tally.overall.figures(),
                "danger_zone": self.tally.danger_zone.figures(),
                "threshold": self.threshold,
                **asdict(self.provenance),
                "dataset": self.dataset,
                "data_fingerprint": self.data_fingerprint,
                "protocol": "mods",
                "frames": self.tally.frames,
                "failed": [asdict(failure) for failure in self.failures],
            }
        )


def measure_detector(root: Path, samples: Sequence[ModsSample], detector: Detector, title: str) -> ModsReport:
    def not_free_water(sample: ModsSample, truth: ModsTruth) -> Mask:
        result = detector(sample.image())
        require_finite(result.score)
        if result.score.shape != truth.below_horizon.shape:
            sizes = size_text(result.score), size_text(truth.below_horizon)
            raise OddroadError(f"the image is {sizes[0]} but its horizon mask is {sizes[1]}")
        return ~result.drivable | (result.score > detector.threshold)

    tally, measured, failures = _tally(samples, not_free_water, includes_sky=True)
    provenance = Provenance(title, detector.weights_hash, detector.runtime_name)
    threshold = float(detector.threshold)
    return ModsReport(
        provenance, threshold, root.resolve().name, _fingerprint(root, measured), tally, failures
    )


def measure_masks(root: Path, samples: Sequence[ModsSample], folder: Path) -> ModsReport:
    def predicted(sample: ModsSample, truth: ModsTruth) -> Mask:
        return read_predicted_obstacles(folder / f"{sample.name}.png", truth.below_horizon.shape)

    if not folder.is_dir():
        raise UsageError(f"--scores: {folder} is not a folder")
    tally, measured, failures = _tally(samples, predicted, includes_sky=False)
    digests = (content_digest(folder / f"{sample.name}.png") for sample in measured)
    provenance = Provenance(str(folder), scores_hash=short_digest(*digests))
    return ModsReport(provenance, None, root.resolve().name, _fingerprint(root, measured), tally, failures)


def _tally(
    samples: Sequence[ModsSample], obstacles: Callable[[ModsSample, ModsTruth], Mask], *, includes_sky: bool
) -> tuple[ModsTally, list[ModsSample], list[Failure]]:
    tally, measured, failures = ModsTally(), [], []
    for sample in tracked(samples, "MODS"):
        try:
            truth = sample.truth()
            tally.add(obstacles(sample, truth), truth, includes_sky=includes_sky)
            measured.append(sample)
        except OddroadError as error:
            failures.append(Failure(sample.name, str(error)))
    require_survivors(len(measured), failures)
    return tally, measured, failures


def _fingerprint(root: Path, samples: Sequence[ModsSample]) -> str:
    paths = [root / ANNOTATIONS, root / COVERAGE, *(path for sample in samples for path in sample.files)]
    return short_digest(*map(cache(content_digest), paths))
