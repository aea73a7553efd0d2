"""One report as tables for a terminal."""

import math
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from oddroad.core.names import printable
from oddroad.evaluation.components import ComponentMetrics
from oddroad.evaluation.measuring.mods import ModsReport
from oddroad.evaluation.measuring.ordinary import FalseObjectRates, OrdinaryReport
from oddroad.evaluation.measuring.report import COMPONENT_FIGURES, PIXEL_FIGURES, Measurement, Report
from oddroad.evaluation.metrics.objects import ObjectMetrics
from oddroad.evaluation.pixels import PixelMetrics
from oddroad.evaluation.sources.source import Provenance

_OBJECT_TITLES = {
    "false_per_frame": "False, a frame",
    "false_on_path_per_frame": "False and on the path, a frame",
    "unjudged_per_frame": "On ignored pixels, a frame",
    "unjudged_on_path_per_frame": "On ignored pixels and the path, a frame",
    "recall": "True objects found, %",
    "on_path_recall": "Found by an on-path object, %",
}
TITLES = _OBJECT_TITLES | {
    "ap": "AP",
    "fpr95": "FPR95",
    "auroc": "AUROC",
    "best_f1": "Best F1",
    "siou": "sIoU",
    "ppv": "PPV",
    "mean_f1": "Mean F1",
}

Metrics = PixelMetrics | ComponentMetrics | ObjectMetrics | FalseObjectRates


def number(value: float, name: str = "", sign: str = "") -> str:
    """With the unit and the digits of the figure of that name."""
    scale, digits = (1, 3) if name.endswith("per_frame") else (100, 2 if name in ("fpr95", "auroc") else 1)
    return "–" if math.isnan(value) else f"{value * scale:{sign}.{digits}f}"


def figure(metrics: Metrics, name: str) -> tuple[str, str]:
    """The text of a value and of its interval. Rates are in percent."""
    interval = "–".join(number(end, name) for end in metrics.intervals.get(name, ()))
    return number(getattr(metrics, name), name), interval


def origin(provenance: Provenance) -> str:
    if provenance.weights_hash is None:
        return f"scores {provenance.scores_hash}"
    return f"weights {provenance.weights_hash}, runtime {provenance.runtime}"


def text_table(headings: Sequence[str], *rows: Sequence[str]) -> Table:
    """The first column holds names, the others numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for place, heading in enumerate(headings):
        table.add_column(Text(printable(heading)), justify="right" if place else "left", overflow="fold")
    for name, *numbers in rows:
        table.add_row(Text(printable(name)), *numbers)
    return table


def report_tables(report: Report) -> Group:
    facts = {"Protocol": f"{report.protocol}, {report.track} track"}
    if report.seconds_per_frame is not None:
        facts["Time"] = f"{report.seconds_per_frame:.3f} s a frame"
    tables = [_figures(("Pixels", "%"), report.pixels, PIXEL_FIGURES), _components(report)]
    if report.shipped and (objects := report.shipped.objects):
        tables += [_figures(("Reported objects", ""), objects, _OBJECT_TITLES), _sizes(objects)]
    return with_facts(
        report, f"{report.layout}; split {report.split}; labels {report.labels}", facts, *tables
    )


def ordinary_tables(report: OrdinaryReport) -> Group:
    facts = {
        "Protocol": f"ordinary: every object is false; threshold {report.threshold:.4g}",
        "Time": f"{report.seconds_per_frame:.3f} s a frame",
    }
    if report.blind:
        facts["Blind"] = f"{len(report.blind)} of the frames, such as {report.blind[0]}; they have no objects"
    parts = list(report.subfolders.items()) if len(report.subfolders) > 1 else []
    rows = (
        (
            name,
            str(rates.frames),
            *figure(rates, "false_on_path_per_frame"),
            figure(rates, "false_per_frame")[0],
        )
        for name, rates in [*parts, ("All frames", report.overall)]
    )
    headings = "False objects a frame", "Frames", "On the path", "95 % interval", "All"
    return with_facts(report, "no labels", facts, text_table(headings, *rows))


def mods_tables(report: ModsReport) -> Group:
    facts = {
        "Protocol": "mods" if report.threshold is None else f"mods, threshold {report.threshold:.4g}",
        "Water edge": f"error {report.edge_error} px, robustness {number(report.edge_robustness)} %",
    }
    table = text_table(("Obstacles", "TP", "FP", "FN", "Precision %", "Recall %", "F1 %"))
    for title, figures in ("Overall", report.overall), ("Danger zone", report.danger_zone):
        counts = (str(figures[name]) for name in ("tp", "fp", "fn"))
        table.add_row(title, *counts, *(number(figures[name]) for name in ("precision", "recall", "f1")))
    return with_facts(report, "MODS", facts, table)


def with_facts(report: Measurement, about: str, more: dict[str, str], *tables: Table) -> Group:
    failed = f", without {len(report.failed)} that failed" if report.failed else ""
    facts = {
        "Model": f"{report.provenance.model} ({origin(report.provenance)})",
        "Data": f"{report.dataset} ({about})",
        "Frames": f"{report.frames}{failed} (fingerprint {report.data_fingerprint})",
    }
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold")
    grid.add_column(overflow="fold")
    for title, fact in (facts | more).items():
        grid.add_row(title, Text(printable(fact)))
    return Group(grid, *(part for table in tables for part in ("", table)))


def _figures(headings: tuple[str, str], metrics: Metrics, names: Iterable[str]) -> Table:
    return text_table(
        (*headings, "95 % interval"), *((TITLES[name], *figure(metrics, name)) for name in names)
    )


def _components(report: Report) -> Table:
    columns = {f"% at oracle {report.pixels.threshold:.4g}": report.components}
    if report.shipped:
        columns[f"% at own {report.shipped.threshold:.4g}"] = report.shipped.components
    table = text_table(("Components", *(heading for title in columns for heading in (title, "interval"))))
    for name in COMPONENT_FIGURES:
        table.add_row(TITLES[name], *(cell for metrics in columns.values() for cell in figure(metrics, name)))
    return table


def _sizes(objects: ObjectMetrics) -> Table:
    table = text_table(("Size in pixels", "True objects", "Found %", "On the path %"))
    for size in objects.by_size:
        span = (
            f"{size.min_pixels:,}–{size.max_pixels - 1:,}"
            if size.max_pixels
            else f"{size.min_pixels:,} and up"
        )
        table.add_row(span, str(size.true_objects), number(size.recall), number(size.on_path_recall))
    return table
