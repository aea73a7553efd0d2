"""One picture of the stages that a method goes through."""

import math
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from oddroad.core.overlay import font_of_size

_TILE_SIDE = 560
_TITLE_HEIGHT = 30
_GAP = 8
_BACKGROUND = (24, 24, 27)


def draw_stages(stages: Mapping[str, NDArray[Any]], frame_shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """A titled grid of H×W×3 uint8 pictures and H×W float maps. Each covers the frame, at any resolution."""
    scale = _TILE_SIDE / max(frame_shape[:2])
    width, height = max(1, round(frame_shape[1] * scale)), max(1, round(frame_shape[0] * scale))
    cell_width, cell_height = max(width, 300) + _GAP, height + _TITLE_HEIGHT + _GAP
    columns = math.ceil(math.sqrt(len(stages)))
    rows = math.ceil(len(stages) / columns)
    sheet = Image.new("RGB", (columns * cell_width + _GAP, rows * cell_height), _BACKGROUND)
    for index, (title, stage) in enumerate(stages.items()):
        if stage.ndim == 2:
            stage, (low, high) = _heat_map(stage)
            title = f"{title}  ({low:.3g} to {high:.3g})"
        left, top = _GAP + index % columns * cell_width, index // columns * cell_height
        tile = Image.fromarray(stage).resize((width, height), Image.Resampling.BILINEAR)
        sheet.paste(tile, (left, top + _TITLE_HEIGHT))
        ImageDraw.Draw(sheet).text((left, top + 7), title, "white", font_of_size(16))
    return np.array(sheet)


def _heat_map(values: NDArray[Any]) -> tuple[NDArray[Any], tuple[float, float]]:
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    levels = (np.nan_to_num(values.astype(np.float32), nan=low).clip(low, high) - low) / (high - low or 1)
    colours = cv2.applyColorMap((255 * levels).astype(np.uint8), cv2.COLORMAP_INFERNO)
    return cv2.cvtColor(colours, cv2.COLOR_BGR2RGB), (low, high)
