"""The size at which a model sees a frame, and scaling the frame to it. `export` repeats this in a graph."""

import math

import cv2
import numpy as np

from oddroad.core.scorer import Rgb
from oddroad.models.info import Resizing

MULTIPLE = 14
FEWEST_TOKENS = 6
"""Along a side. A strip of any thinness is seen at least this thick."""
LEAST_EIGHTHS = 7
"""Quick resizing halves a side as long as that leaves this many eighths of the working size."""


def working_size(height: int, width: int, pixels: int) -> tuple[int, int]:
    """About `pixels` in area, in the frame's proportions, in whole tokens."""
    tokens = pixels / MULTIPLE**2
    most = max(int(tokens / FEWEST_TOKENS), FEWEST_TOKENS)
    rows, columns = (
        min(max(round(math.sqrt(tokens * ratio)), FEWEST_TOKENS), most)
        for ratio in (height / width, width / height)
    )
    return rows * MULTIPLE, columns * MULTIPLE


def fit_frame(frame: Rgb, pixels: int, resizing: Resizing = "smooth") -> Rgb:
    """Bilinear to a whole number of blocks, the mean of each block, and bilinear to the working size.

    Smooth resizing takes a block for each pixel of the result, which is antialiased and quicker than Pillow. Quick
    resizing takes blocks of a power of two, which most cameras' frames hold as they are.
    """
    given = np.array(frame.shape[1::-1])
    size = np.array(working_size(frame.shape[0], frame.shape[1], pixels)[::-1])
    if resizing == "quick":
        halvings = np.log2((8 * given // (LEAST_EIGHTHS * size)).clip(min=1)).astype(int)
        # One at a time, since OpenCV is quick at blocks of two alone.
        means = [given >> halvings << (halvings - done).clip(min=0) for done in range(halvings.max() + 1)]
        bilinear = cv2.INTER_LINEAR  # within one level of the exact, in a third of the time
    else:
        # Enlarging comes last, so that a long thin strip is never made thick.
        shrunk = np.minimum(given, size)
        means = [np.ceil(given / shrunk).astype(int) * shrunk, shrunk]
        bilinear = cv2.INTER_LINEAR_EXACT
    for step, interpolation in (
        (means[0], bilinear),
        *((smaller, cv2.INTER_AREA) for smaller in means[1:]),
        (size, bilinear),
    ):
        if tuple(step) != frame.shape[1::-1]:
            frame = np.asarray(cv2.resize(frame, tuple(step), interpolation=interpolation), np.uint8)
    return np.require(frame, requirements=["C", "W"])
