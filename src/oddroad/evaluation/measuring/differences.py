"""The difference between two models, with an interval from resamples that they share."""

from collections.abc import Sequence
from dataclasses import dataclass

from oddroad.evaluation.measuring.report import COMPONENT_FIGURES, PIXEL_FIGURES, Report
from oddroad.evaluation.metrics import bootstrap


@dataclass(frozen=True)
class Difference:
    """Each figure of `model` less that of `baseline`."""

    dataset: str
    model: str
    baseline: str
    figures: dict[str, float]
    intervals: bootstrap.Intervals


def differences(report: Report, earlier: Sequence[Report]) -> list[Difference]:
    """From each earlier model that was measured on the very same frames. No other can be paired with it."""
    return [
        _difference(report, baseline)
        for baseline in earlier
        if (baseline.dataset, baseline.data_fingerprint) == (report.dataset, report.data_fingerprint)
    ]


def _difference(report: Report, baseline: Report) -> Difference:
    figures: dict[str, float] = {}
    draws: bootstrap.Draws = {}
    for ours, theirs, names in (
        (report.pixels, baseline.pixels, PIXEL_FIGURES),
        (report.components, baseline.components, COMPONENT_FIGURES),
    ):
        figures |= {name: getattr(ours, name) - getattr(theirs, name) for name in names}
        draws |= {name: values - theirs.draws[name] for name, values in ours.draws.items()}
    models = report.provenance.model, baseline.provenance.model
    return Difference(report.dataset, *models, figures, bootstrap.intervals(draws))
