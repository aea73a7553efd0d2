"""What every runtime does, and the size at which it sees a frame."""

import math
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

MULTIPLE = 14
FEWEST_TOKENS = 6
"""Along a side. A strip of any thinness is seen at least this thick."""

Frame = NDArray[np.uint8]
LowMaps = tuple[NDArray[np.float32], NDArray[np.uint8]]
"""One frame's score and layout, each at the model's own resolution."""


class Runtime(Protocol):
    name: str

    def __call__(self, frames: list[Frame]) -> list[LowMaps]:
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


def fit_frame(frame: Frame, pixels: int) -> Frame:
    """Antialiased bilinear scaling, which an exported graph can repeat."""
    height, width = working_size(frame.shape[0], frame.shape[1], pixels)
    return np.array(Image.fromarray(frame).resize((width, height), Image.Resampling.BILINEAR))
