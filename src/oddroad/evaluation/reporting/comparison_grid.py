"""A grid of pictures: a column a frame, and under the labelled frames a row of scores for each model."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.core.masks import fitted
from oddroad.core.names import printable
from oddroad.datasets.benchmarks.benchmark import BenchmarkSample
from oddroad.datasets.benchmarks.conventions import ANOMALY, VOID
from oddroad.evaluation.metrics.frames import as_floats
from oddroad.evaluation.reporting.curves import names_as_text, save_figure

_TILE_SIDE = 320
_THRESHOLD_SHADE = 0.6
_LEGEND = "Green: labelled anomalies. Cyan: the outline at the best-F1 threshold. Dimmed: ignored."

Tile = NDArray[np.uint8]


def frame_tile(sample: BenchmarkSample, labels: NDArray[np.uint8], side: int = _TILE_SIDE) -> Tile:
    """The frame, dimmed where it is ignored. Saved scores need no images, so the labels may stand in for it."""
    try:
        image = sample.image()
    except OddroadError:
        image = None
    if image is None or image.shape[:2] != labels.shape:
        image = np.dstack([np.where(labels == ANOMALY, np.uint8(230), np.uint8(120))] * 3)
    return _dimmed(fitted(image, side), labels)


def truth_tile(sample: BenchmarkSample, labels: NDArray[np.uint8]) -> Tile:
    return _outlined(frame_tile(sample, labels), labels == ANOMALY, (0, 255, 0))


def shortened(name: str, letters: int) -> str:
    name = printable(name)
    return name if len(name) <= letters else f"{name[: letters // 2 - 1]}…{name[-(letters // 2) :]}"


def score_tile(score: NDArray[np.floating], labels: NDArray[np.uint8], threshold: float) -> Tile:
    """The threshold has one colour for all models, whose scores share no scale."""
    small = fitted(as_floats(score), _TILE_SIDE)
    low = float(np.quantile(small, 0.05))
    span = threshold - low if threshold > low else 1.0
    shade = (_THRESHOLD_SHADE * (1 + (small - threshold) / span)).clip(0, 1)
    heat = colormaps["inferno"](shade, bytes=True)[..., :3].copy()
    return _outlined(_dimmed(heat, labels), (score >= threshold) & (labels != VOID), (0, 255, 255))


@names_as_text
def write_grid(path: Path, columns: Sequence[str], rows: Sequence[tuple[str, Mapping[str, Tile]]]) -> None:
    """Each row has a title, and its tiles by column. The first row has them all."""
    aspect = max(tile.shape[0] / tile.shape[1] for tile in rows[0][1].values())
    left, top, bottom = 1.4, 0.3, 0.3  # inches
    width, height = left + max(2.6 * len(columns), 5), top + bottom + 2.6 * min(aspect, 1) * len(rows)
    figure = Figure(figsize=(width, height))
    margins = {"left": left / width, "right": 0.995, "top": 1 - top / height, "bottom": bottom / height}
    cells = figure.subplots(len(rows), len(columns), squeeze=False, gridspec_kw=margins)
    figure.subplots_adjust(wspace=0.02, hspace=0.03)
    for (title, tiles), row in zip(rows, cells, strict=True):
        for column, axes in zip(columns, row, strict=True):
            axes.set_axis_off()
            if column in tiles:
                axes.imshow(tiles[column])
        name = textwrap.fill(printable(title), 16)
        row[0].text(-0.03, 0.5, name, transform=row[0].transAxes, ha="right", va="center", size=9)
    for column, axes in zip(columns, cells[0], strict=True):
        axes.set_title(shortened(column, 38), size=8)
    figure.text(0.5, 0.1 / height, _LEGEND, ha="center", size=8, color="0.35")
    save_figure(figure, path)


def _dimmed(tile: Tile, labels: NDArray[np.uint8]) -> Tile:
    tile[
        cv2.resize((labels == VOID).astype(np.float32), tile.shape[1::-1], interpolation=cv2.INTER_AREA) > 0.5
    ] //= 2
    return tile


def _outlined(tile: Tile, outlined: NDArray[np.bool_], colour: tuple[int, int, int]) -> Tile:
    inside = (fitted(outlined.astype(np.float32), _TILE_SIDE) > 0).astype(np.uint8)
    # Drawn outside the region, so that one of a few pixels still shows.
    tile[cv2.dilate(inside, np.ones((3, 3), np.uint8)) > inside] = colour
    return tile
