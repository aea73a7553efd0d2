"""A small convolutional network that tells the pavement from the road, which a layout does too roughly."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from oddroad.core.errors import OddroadError

Floats = NDArray[np.float32]

CLASSES = ("road", "pavement", "rest")
CELLS = 4
"""Outputs along each side of a token."""


def standardised(tokens: Floats) -> Floats:
    return np.asarray(tokens / np.sqrt(np.mean(tokens**2, -1, keepdims=True) + 1e-6), np.float32)


@dataclass(frozen=True, eq=False)
class PavementHead:
    """Each matrix is inputs × outputs, with the bias as its last row."""

    first: Floats
    blocks: Floats
    """One matrix for each residual 3×3 convolution."""
    last: Floats

    def __call__(self, tokens: Floats) -> Floats:
        """h×w×C → 4h×4w×3: the chance of each of `CLASSES`."""
        height, width, _ = tokens.shape
        features = _linear(standardised(tokens), self.first).clip(min=0)
        for block in self.blocks:
            around = sliding_window_view(np.pad(features, ((1, 1), (1, 1), (0, 0))), (3, 3), (0, 1))
            features += _linear(around.reshape(height, width, -1), block).clip(min=0)
        logits = _linear(features, self.last).reshape(height, width, len(CLASSES), CELLS, CELLS)
        odds = np.exp(logits - logits.max(2, keepdims=True))
        chances = (odds / odds.sum(2, keepdims=True)).transpose(0, 3, 1, 4, 2)
        return np.asarray(chances.reshape(CELLS * height, CELLS * width, -1), np.float32)

    def packed(self) -> bytes:
        return save({name: np.ascontiguousarray(array, np.float16) for name, array in vars(self).items()})


def _linear(features: Floats, matrix: Floats) -> Floats:
    # Not `@`: BLAS would wake its threads, which then spin on the cores that the next frame needs.
    return np.asarray(np.einsum("hwi,io->hwo", features, matrix[:-1]) + matrix[-1], np.float32)


def unpack_pavement_head(content: bytes, model: str) -> PavementHead:
    try:
        return PavementHead(**{name: array.astype(np.float32) for name, array in load(content).items()})
    except (SafetensorError, TypeError):
        raise OddroadError(
            f"the pavement head of {model} is damaged: copy or install the model again"
        ) from None
