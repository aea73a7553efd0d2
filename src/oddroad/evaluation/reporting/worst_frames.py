"""A grid of the frames on which each model makes the most mistakes."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from oddroad.core.masks import Box
from oddroad.core.names import printable
from oddroad.datasets.benchmarks.benchmark import Benchmark, BenchmarkSample
from oddroad.evaluation.measuring.benchmark import decided_objects
from oddroad.evaluation.measuring.report import Report
from oddroad.evaluation.metrics.objects import match_objects
from oddroad.evaluation.reporting.comparison_grid import Tile, frame_tile, shortened
from oddroad.evaluation.reporting.curves import names_as_text, save_figure
from oddroad.evaluation.sources.source import ScoreSource

_SIDE = 420
_INCHES = _SIDE / 120
_COLOURS = {"found": (0, 220, 90), "missed": (255, 0, 200), "false": (255, 200, 0)}


class WorstRow(NamedTuple):
    title: str
    tiles: list[tuple[str, Tile]]
    """Each with its caption, the worst first."""


def worst_row(report: Report, benchmark: Benchmark, source: ScoreSource, count: int) -> WorstRow:
    """By missed and false objects together. Among equals, by missed ones."""
    counts, samples = report.by_frame, {sample.name: sample for sample in benchmark.samples}
    worst = sorted(counts, key=lambda name: (-counts[name].missed - counts[name].false, -counts[name].missed))
    tiles = [
        (
            f"{shortened(name, 26)}: {counts[name].missed} missed, {counts[name].false} false",
            _tile(report, samples[name], source),
        )
        for name in worst[:count]
    ]
    return WorstRow(f"{report.provenance.model} on {report.dataset}", tiles)


@names_as_text
def write_worst_frames(path: Path, rows: Sequence[WorstRow]) -> None:
    left, caption, bottom, gap = 1.5, 0.3, 0.4, 0.05  # inches
    heights = [_INCHES * max(len(tile) for _, tile in row.tiles) / _SIDE for row in rows]
    width = left + (_INCHES + gap) * max(len(row.tiles) for row in rows)
    top = total = bottom + sum(heights) + caption * len(rows)
    figure = Figure(figsize=(width, top))
    inches = figure.dpi_scale_trans
    for row, height in zip(rows, heights, strict=True):
        top -= caption + height
        title = textwrap.fill(printable(row.title), 18)
        figure.text(left - 0.1, top + height / 2, title, transform=inches, ha="right", va="center", size=9)
        for place, (text, tile) in enumerate(row.tiles):
            x = left + place * (_INCHES + gap)
            axes = figure.add_axes((x / width, top / total, _INCHES / width, height / total))
            axes.imshow(tile)
            axes.set_axis_off()
            axes.set_title(text, size=8, pad=3)
    keys = [Patch(fill=False, linewidth=2, color=f"#{bytes(colour).hex()}") for colour in _COLOURS.values()]
    figure.legend(
        [*keys, Patch(color="0.3")],
        [*_COLOURS, "dimmed: ignored"],
        loc="lower center",
        ncols=4,
        frameon=False,
        fontsize=9,
    )
    save_figure(figure, path)


def _tile(report: Report, sample: BenchmarkSample, source: ScoreSource) -> Tile:
    labels = (sample.component_labels or sample.labels)()
    prediction = source.predict(sample, labels)
    objects = decided_objects(
        prediction, labels, source.threshold, report.pixels.threshold, report.protocol, report.track
    )
    matched = match_objects(objects, labels, report.track)
    tile = frame_tile(sample, labels, _SIDE)
    scale = _SIDE / max(labels.shape)
    for kind, boxes in (
        ("false", [found.box for found in matched.false]),
        ("found", matched.true_boxes[matched.found]),
        ("missed", matched.true_boxes[~matched.found]),
    ):
        for box in boxes:
            _draw_box(tile, box, scale, _COLOURS[kind])
    return tile


def _draw_box(tile: Tile, box: Box, scale: float, colour: tuple[int, int, int]) -> None:
    """It stands off, so that it does not hide a small object."""
    x0, y0, x1, y1 = (round(side * scale) for side in box)
    cv2.rectangle(tile, (x0 - 4, y0 - 4), (x1 + 3, y1 + 3), colour, 2 if x1 - x0 > 40 else 1)
