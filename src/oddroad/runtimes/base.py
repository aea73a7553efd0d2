"""What every runtime does, and the size at which it sees a frame."""

import math
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

MULTIPLE = 14
FEWEST_TOKENS = 6
"""Along a side. A strip of any thinness is seen at least this thick."""

Rgb = NDArray[np.uint8]
LowMaps = tuple[NDArray[np.float32], NDArray[np.uint8]]
"""One frame's score and layout, each at the model's own resolution."""


class Runtime(Protocol):
    name: str

    def __call__(self, frames: list[Rgb]) -> list[LowMaps]:
        """Frames are RGB H×W×3, all of one size."""


def working_size(height: int, width: int, pixels: int) -> tuple[int, int]:
    """About `pixels` in area, in the frame's proportions, in whole tokens."""
    tokens = pixels / MULTIPLE**2
    most = max(int(tokens / FEWEST_TOKENS), FEWEST_TOKENS)
    rows, columns = (
        min(max(round(math.sqrt(tokens * ratio)), FEWEST_TOKENS), most)
        for ratio in (height / width, width / height)
    )
    return rows * MULTIPLE, columns * MULTIPLE


def fit_frame(frame: Rgb, pixels: int) -> Rgb:
    """Bilinear to the next multiple of the working size, then the mean of each block.

    That is antialiased, quicker than Pillow, and simple for an exported graph to repeat.
    """
    size = working_size(frame.shape[0], frame.shape[1], pixels)[::-1]
    # Enlarging comes last, so that a long thin strip is never made thick.
    shrunk = np.minimum(frame.shape[1::-1], size)
    multiple = np.ceil(frame.shape[1::-1] / shrunk).astype(int) * shrunk
    for step, interpolation in (
        (multiple, cv2.INTER_LINEAR_EXACT),
        (shrunk, cv2.INTER_AREA),
        (size, cv2.INTER_LINEAR_EXACT),
    ):
        if tuple(step) != frame.shape[1::-1]:
            frame = np.asarray(cv2.resize(frame, tuple(step), interpolation=interpolation), np.uint8)
    return np.require(frame, requirements=["C", "W"])
