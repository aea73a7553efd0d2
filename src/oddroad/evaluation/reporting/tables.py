"""One report as tables for a terminal."""

import math

from rich import box
from rich.console import Group, RenderableType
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

TITLES = {
    "ap": "AP",
    "fpr95": "FPR95",
    "auroc": "AUROC",
    "best_f1": "Best F1",
    "siou": "sIoU",
    "ppv": "PPV",
    "mean_f1": "Mean F1",
}

Metrics = PixelMetrics | ComponentMetrics | ObjectMetrics | FalseObjectRates


def number(value: float, digits: int = 1, scale: float = 100) -> str:
    return "–" if math.isnan(value) else f"{value * scale:.{digits}f}"


def figure(metrics: Metrics, name: str) -> tuple[str, str]:
    """The text of a value and of its interval. Rates are in percent."""
    scale = 1 if name.endswith("per_frame") else 100
    digits = 3 if scale == 1 else 2 if name in ("fpr95", "auroc") else 1
    interval = "–".join(number(end, digits, scale) for end in metrics.intervals.get(name, ()))
    return number(getattr(metrics, name), digits, scale), interval


def origin(provenance: Provenance) -> str:
    if provenance.weights_hash is None:
        return f"scores {provenance.scores_hash}"
    return f"weights {provenance.weights_hash}, runtime {provenance.runtime}"


def text_table(*headings: str, left: int = 1) -> Table:
    """The first `left` columns hold names, the others numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for place, heading in enumerate(headings):
        table.add_column(Text(heading), justify="left" if place < left else "right", overflow="fold")
    return table


def report_tables(report: Report) -> Group:
    pixels = text_table("Pixels", "%", "95 % interval")
    for name in PIXEL_FIGURES:
        pixels.add_row(TITLES[name], *figure(report.pixels, name))
    facts = {"Protocol": f"{report.protocol}, {report.track} track"}
    if report.seconds_per_frame is not None:
        facts["Time"] = f"{report.seconds_per_frame:.3f} s a frame"
    about = f"{report.layout}; split {report.split}; labels {report.coding}"
    parts: list[RenderableType] = [
        _facts(report, report.frames, about, facts),
        "",
        pixels,
        "",
        _components(report),
    ]
    if report.shipped and report.shipped.objects:
        parts += ["", _objects(report.shipped.objects), "", _sizes(report.shipped.objects)]
    return Group(*parts)


def ordinary_tables(report: OrdinaryReport) -> Group:
    facts = {
        "Protocol": f"ordinary: every object is false; threshold {report.threshold:.4g}",
        "Time": f"{report.seconds_per_frame:.3f} s a frame",
    }
    if report.blind:
        facts["Blind"] = f"{len(report.blind)} of the frames, such as {report.blind[0]}; they have no objects"
    table = text_table("False objects a frame", "Frames", "On the path", "95 % interval", "All")
    parts = list(report.subfolders.items()) if len(report.subfolders) > 1 else []
    for name, rates in [*parts, ("All frames", report.overall)]:
        on_path, everywhere = figure(rates, "false_on_path_per_frame"), figure(rates, "false_per_frame")
        table.add_row(Text(printable(name)), str(rates.frames), *on_path, everywhere[0])
    return Group(_facts(report, report.overall.frames, "no labels", facts), "", table)


def mods_tables(report: ModsReport) -> Group:
    tally = report.tally
    facts = {
        "Protocol": "mods" if report.threshold is None else f"mods, threshold {report.threshold:.4g}",
        "Water edge": f"error {tally.edge_error} px, robustness {number(tally.edge_robustness)} %",
    }
    table = text_table("Obstacles", "TP", "FP", "FN", "Precision %", "Recall %", "F1 %")
    for title, detections in ("Overall", tally.overall), ("Danger zone", tally.danger_zone):
        figures = detections.figures()
        counts = (str(figures[name]) for name in ("tp", "fp", "fn"))
        table.add_row(title, *counts, *(number(figures[name]) for name in ("precision", "recall", "f1")))
    return Group(_facts(report, tally.frames, "MODS", facts), "", table)


def _facts(report: Measurement, frames: int, about: str, more: dict[str, str]) -> Table:
    failed = f", without {len(report.failures)} that failed" if report.failures else ""
    facts = {
        "Model": f"{report.provenance.model} ({origin(report.provenance)})",
        "Data": f"{report.dataset} ({about})",
        "Frames": f"{frames}{failed} (fingerprint {report.data_fingerprint})",
    }
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold")
    grid.add_column(overflow="fold")
    for title, fact in (facts | more).items():
        grid.add_row(title, Text(printable(fact)))
    return grid


def _components(report: Report) -> Table:
    columns = {f"% at oracle {report.pixels.threshold:.4g}": report.components}
    if report.shipped:
        columns[f"% at own {report.shipped.threshold:.4g}"] = report.shipped.components
    table = text_table("Components", *(heading for title in columns for heading in (title, "interval")))
    for name in COMPONENT_FIGURES:
        table.add_row(TITLES[name], *(cell for metrics in columns.values() for cell in figure(metrics, name)))
    return table


def _objects(objects: ObjectMetrics) -> Table:
    table = text_table("Reported objects", "", "95 % interval")
    table.add_row("False, a frame", *figure(objects, "false_per_frame"))
    table.add_row("False and on the path, a frame", *figure(objects, "false_on_path_per_frame"))
    table.add_row("On ignored pixels, a frame", *figure(objects, "unjudged_per_frame"))
    table.add_row("On ignored pixels and the path, a frame", *figure(objects, "unjudged_on_path_per_frame"))
    table.add_row("True objects found, %", *figure(objects, "recall"))
    table.add_row("Found by an on-path object, %", *figure(objects, "on_path_recall"))
    return table


def _sizes(objects: ObjectMetrics) -> Table:
    table = text_table("Size in pixels", "True objects", "Found %", "On the path %")
    for size in objects.by_size:
        span = (
            f"{size.min_pixels:,}–{size.max_pixels - 1:,}"
            if size.max_pixels
            else f"{size.min_pixels:,} and up"
        )
        table.add_row(span, str(size.true_objects), number(size.recall), number(size.on_path_recall))
    return table
