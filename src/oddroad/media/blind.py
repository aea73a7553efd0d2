"""Whether a camera sees anything.

A scene has edges that stand out from its noise. A lens cap, a finger, tape or glare leaves at most a smooth
gradient under even noise, and perhaps the recorder's caption.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.masks import fitted

_SAMPLE_SIDE, _CELL = 320, 4
# Edges are in grey levels, of a cell against its neighbours.
_FAINTEST_EDGE = 4.5
# Compressed noise leaves blocks with edges up to this, or stronger ones in this share of the cells.
_STRONGEST_BLOCK, _WIDESPREAD = 10, 0.02
# The spread of grey levels over large parts of the frame. The flattest real nights have 10.
_FAINTEST_SHAPES = 3
# Even noise peaks at about five times its median.
_NOISE_PEAK = 8
_STRONGEST_SENSOR_NOISE = 2.5
_BLACK, _DARK = 4, 40
_CAPTION_MARGIN, _CAPTION_CONTRAST, _FEWEST_STROKES = 0.2, 50, 4
_FLAT, _STROKES_OF_A_CARD = 6, 8


def is_blind(rgb: NDArray[np.uint8]) -> bool:
    """True if an H×W×3 frame is covered, dazzled, all noise or a "no signal" card."""
    sample = _without_captions(_without_bars(_shrunk(rgb, _SAMPLE_SIDE, cv2.INTER_NEAREST)))
    if min(sample.shape[:2]) < 8:
        return bool(np.ptp(sample, axis=(0, 1)).max() < _FAINTEST_EDGE)
    if _is_card(sample):
        return True
    if max(rgb.shape[:2]) >= _SAMPLE_SIDE:
        sample = np.asarray(cv2.medianBlur(sample, 3))  # hot pixels
    cells = _shrunk(sample, _SAMPLE_SIDE // _CELL, cv2.INTER_AREA).astype(np.float32)
    edges = cv2.absdiff(cells, cv2.blur(cells, (5, 5)))[2:-2, 2:-2]
    if not edges.size or (peak := edges.max()) < _FAINTEST_EDGE:
        return True
    noise = max(float(np.median(edges[::2, ::2, channel])) for channel in range(3))
    has_shapes = cv2.meanStdDev(_shrunk(cells, 8, cv2.INTER_AREA))[1].max() > max(_FAINTEST_SHAPES, noise / 2)
    if not has_shapes and (peak < _STRONGEST_BLOCK or (edges > peak / 3).mean() > _WIDESPREAD):
        return True
    # A glow under even noise. Gravel or leaves can fill a frame as evenly, but are far stronger.
    return bool(peak <= _NOISE_PEAK * noise and noise < _STRONGEST_SENSOR_NOISE)


def _is_card(sample: NDArray[np.uint8]) -> bool:
    """A recorder's "no signal": a line or two of writing in the middle of one flat colour."""
    grey, (height, width, _) = cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY), sample.shape
    marks = cv2.inRange(grey, int(grey[0, 0]) - _FLAT, int(grey[0, 0]) + _FLAT) == 0
    left, top, across, down = cv2.boundingRect(marks.view(np.uint8))
    is_central = abs(2 * left + across - width) < width / 2 and abs(2 * top + down - height) < height / 2
    if not (is_central and down < min(height / 2, across / 2)):
        return False
    is_ink = cv2.absdiff(grey, np.full_like(grey, grey[0, 0])) > _CAPTION_CONTRAST
    return bool((is_ink[:, 1:] > is_ink[:, :-1]).sum(1).max() >= _STROKES_OF_A_CARD)


def _shrunk(image: NDArray, side: int, interpolation: int) -> NDArray:
    return fitted(image, min(side, max(image.shape[:2])), interpolation)


def _without_bars(sample: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Cuts off black bars on two opposite sides, whose edges are not the scene's."""
    height, width, _ = sample.shape
    _, _, lit_width, lit_height = cv2.boundingRect(
        cv2.threshold(cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY), _BLACK, 1, cv2.THRESH_BINARY)[1]
    )
    if lit_width == width and height / 2 < lit_height < height:
        bar = (height - lit_height) // 2 + 2
        return sample[bar:-bar] if sample[[0, -1]].max() <= _BLACK else sample
    if lit_height == height and width / 4 < lit_width < width:
        bar = (width - lit_width) // 2 + 2
        return sample[:, bar:-bar] if sample[:, [0, -1]].max() <= _BLACK else sample
    return sample


def _without_captions(sample: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Cuts off the top and the bottom where they hold writing, or on a dark frame any mark, such as a logo."""
    margin = int(_CAPTION_MARGIN * len(sample))
    if margin < 2 or sample.shape[1] < 2:
        return sample
    grey = np.asarray(cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY))
    strokes = (cv2.absdiff(grey[:, 1:], grey[:, :-1]) > _CAPTION_CONTRAST).sum(1) / 2
    fewest = 1 if grey.mean() < _DARK and sample.shape[1] > _SAMPLE_SIDE / 2 else _FEWEST_STROKES
    top = margin if strokes[:margin].max() >= fewest else 0
    bottom = margin if strokes[-margin:].max() >= fewest else 0
    return sample[top : len(sample) - bottom]
