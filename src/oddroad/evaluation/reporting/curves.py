"""Precision–recall and ROC curves as pictures."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import LineStyleType

from oddroad.core.names import printable
from oddroad.evaluation.measuring.report import Report
from oddroad.evaluation.reporting.comparison import by_dataset, data_note
from oddroad.evaluation.reporting.tables import origin

_SIGNATURE = "Drawn by oddroad"
_LARGEST_BYTES = 20 << 20
_DASHES: tuple[LineStyleType, ...] = ("-", "--", ":", "-.")

names_as_text = matplotlib.rc_context({"text.parse_math": False})
"""Decorates a function that draws users' names, in which $ must not start a formula."""


def save_figure(figure: Figure, path: Path) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(path, dpi=120, metadata={"Title": _SIGNATURE})


def is_our_figure(path: Path) -> bool:
    return path.stat().st_size < _LARGEST_BYTES and _SIGNATURE.encode() in path.read_bytes()


@names_as_text
def write_curves(path: Path, report: Report) -> None:
    """One model's precision–recall and ROC curves."""
    pixels, curve = report.pixels, report.pixels.curve
    figure = Figure(figsize=(10, 5), layout="constrained")
    precision, roc = figure.subplots(1, 2)
    _draw_precision(precision, report, "C0", "-")
    _frame_precision(precision, f"AP {pixels.ap:.1%}, best F1 {pixels.best_f1:.1%}")
    roc.plot(100 * curve.false_positive_rate, 100 * curve.recall)
    roc.plot(100 * pixels.fpr95, 95, "o", color="C3", clip_on=False)
    roc.set_xscale("symlog", linthresh=0.001, linscale=0.5)
    roc.xaxis.set_major_formatter("{x:g}")
    roc.set(xlim=(0, 100), ylim=(0, 101), xlabel="False-positive rate, %", ylabel="Recall, %")
    roc.set_title(f"AUROC {pixels.auroc:.2%}, FPR95 {pixels.fpr95:.2%}")
    roc.grid(alpha=0.3)
    figure.suptitle(printable(f"{report.provenance.model} on {report.dataset}"))
    figure.supxlabel(printable(f"{origin(report.provenance)}; {data_note(report)}"), fontsize=8, color="0.35")
    save_figure(figure, path)


@names_as_text
def write_compared_curves(path: Path, reports: Sequence[Report]) -> None:
    """Precision–recall: a panel a data set, a line a model."""
    datasets = list(by_dataset(reports))
    models = dict.fromkeys(report.provenance.model for report in reports)
    styles = {model: (f"C{place % 10}", _DASHES[place // 10 % 4]) for place, model in enumerate(models)}
    size = 4.6 * len(datasets) + 2.6, max(4.6, 0.24 * len(models))
    figure = Figure(figsize=size, layout="constrained")
    for axes, (fullest, group) in zip(
        figure.subplots(1, len(datasets), squeeze=False)[0], datasets, strict=True
    ):
        for report in group:
            _draw_precision(axes, report, *styles[report.provenance.model])
        _frame_precision(axes, printable(fullest.dataset))
        axes.text(0.5, -0.17, data_note(fullest), transform=axes.transAxes, ha="center", size=8, color="0.35")
    lines = [Line2D([], [], color=colour, linestyle=dashes) for colour, dashes in styles.values()]
    figure.legend(lines, [printable(model) for model in models], loc="outside right upper", frameon=False)
    save_figure(figure, path)


def _draw_precision(axes: Axes, report: Report, colour: str, dashes: LineStyleType) -> None:
    curve = report.pixels.curve
    # Steps, as AP sums them: a slope would promise precision that no threshold has.
    axes.step(100 * curve.recall, 100 * curve.precision, where="pre", color=colour, linestyle=dashes)


def _frame_precision(axes: Axes, title: str) -> None:
    axes.set(xlim=(0, 100), ylim=(0, 101), xlabel="Recall, %", ylabel="Precision, %", title=title)
    axes.grid(alpha=0.3)
