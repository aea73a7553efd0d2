"""Small pictures of a frame's labels, scores or mistakes, and a sheet of rows of them."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.core.masks import fitted
from oddroad.core.names import printable
from oddroad.datasets.benchmarks.benchmark import BenchmarkSample
from oddroad.datasets.benchmarks.conventions import ANOMALY, VOID
from oddroad.evaluation.metrics.frames import as_floats
from oddroad.evaluation.metrics.objects import MatchedFrame
from oddroad.evaluation.reporting.curves import names_as_text, save_figure

Tile = NDArray[np.uint8]
Colour = tuple[int, int, int]
Row = tuple[str, Sequence[tuple[str, Tile | None]]]
"""A title, and tiles with their captions."""

_SIDE = 420
_INCHES = _SIDE / 120
_THRESHOLD_SHADE = 0.6
_GREEN, _CYAN = (0, 255, 0), (0, 255, 255)
OUTLINES = {"labelled anomalies": _GREEN, "the outline at the best-F1 threshold": _CYAN}
BOXES = {"found": (0, 220, 90), "missed": (255, 0, 200), "false": (255, 200, 0)}


def truth_tile(sample: BenchmarkSample, labels: NDArray[np.uint8]) -> Tile:
    return _outlined(_frame_tile(sample, labels), labels == ANOMALY, _GREEN)


def score_tile(score: NDArray[np.floating], labels: NDArray[np.uint8], threshold: float) -> Tile:
    """The threshold has one colour for all models, whose scores share no scale."""
    small = fitted(as_floats(score), _SIDE)
    low = float(np.quantile(small, 0.05))
    span = threshold - low if threshold > low else 1.0
    shade = (_THRESHOLD_SHADE * (1 + (small - threshold) / span)).clip(0, 1)
    heat = colormaps["inferno"](shade, bytes=True)[..., :3].copy()
    return _outlined(_dimmed(heat, labels), (score >= threshold) & (labels != VOID), _CYAN)


def mistakes_tile(sample: BenchmarkSample, labels: NDArray[np.uint8], matched: MatchedFrame) -> Tile:
    tile, scale = _frame_tile(sample, labels), _SIDE / max(labels.shape)
    for kind, boxes in (
        ("false", [found.box for found in matched.false]),
        ("found", matched.true_boxes[matched.found]),
        ("missed", matched.true_boxes[~matched.found]),
    ):
        for box in boxes:
            x0, y0, x1, y1 = (round(side * scale) for side in box)
            # It stands off, so that it does not hide a small object.
            cv2.rectangle(tile, (x0 - 4, y0 - 4), (x1 + 3, y1 + 3), BOXES[kind], 2 if x1 - x0 > 40 else 1)
    return tile


@names_as_text
def write_sheet(path: Path, rows: Sequence[Row], legend: Mapping[str, Colour]) -> None:
    left, caption, bottom, gap = 1.5, 0.3, 0.4, 0.05  # inches
    heights = [_INCHES * max(0 if tile is None else len(tile) for _, tile in row) / _SIDE for _, row in rows]
    width = left + (_INCHES + gap) * max(len(row) for _, row in rows)
    top = total = bottom + sum(heights) + caption * len(rows)
    figure = Figure(figsize=(width, top))
    inches = figure.dpi_scale_trans
    for (title, row), height in zip(rows, heights, strict=True):
        top -= caption + height
        title = textwrap.fill(printable(title), 18)
        figure.text(left - 0.1, top + height / 2, title, transform=inches, ha="right", va="center", size=9)
        for place, (text, tile) in enumerate(row):
            if tile is not None:
                x = left + place * (_INCHES + gap)
                axes = figure.add_axes((x / width, top / total, _INCHES / width, height / total))
                axes.imshow(tile)
                axes.set_axis_off()
                axes.set_title(text, size=8, pad=3)
    keys = [
        Patch(fill=False, linewidth=2, color=f"#{bytes(rgb).hex()}", label=key) for key, rgb in legend.items()
    ]
    keys.append(Patch(color="0.3", label="dimmed: ignored"))
    figure.legend(handles=keys, loc="lower center", ncols=len(keys), frameon=False, fontsize=8)
    save_figure(figure, path)


def _frame_tile(sample: BenchmarkSample, labels: NDArray[np.uint8]) -> Tile:
    """The frame, dimmed where it is ignored. Saved scores need no images, so the labels may stand in for it."""
    try:
        image = sample.image()
    except OddroadError:
        image = None
    if image is None or image.shape[:2] != labels.shape:
        image = np.dstack([np.where(labels == ANOMALY, np.uint8(230), np.uint8(120))] * 3)
    return _dimmed(fitted(image, _SIDE), labels)


def _dimmed(tile: Tile, labels: NDArray[np.uint8]) -> Tile:
    tile[fitted((labels == VOID).astype(np.float32), _SIDE) > 0.5] //= 2
    return tile


def _outlined(tile: Tile, outlined: NDArray[np.bool_], colour: Colour) -> Tile:
    inside = (fitted(outlined.astype(np.float32), _SIDE) > 0).astype(np.uint8)
    # Drawn outside the region, so that one of a few pixels still shows.
    tile[cv2.dilate(inside, np.ones((3, 3), np.uint8)) > inside] = colour
    return tile
