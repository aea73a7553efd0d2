"""A linear layer in 8 bits, from the range that its input had on training crops."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

SMOOTHING = 0.7
"""How much of the channels' unevenness moves from the input to the weights (SmoothQuant, Xiao et al., 2023)."""


@dataclass(frozen=True)
class RoundedLayer:
    """The input times `gain` is rounded to 256 levels, `step` apart, of which level `zero` is 0."""

    gain: Floats
    step: float
    zero: int
    weight: NDArray[np.int8]
    weight_steps: Floats
    bias: Floats


def round_layer(weight: Floats, bias: Floats, ranges: Floats, weight_bits: int = 8) -> RoundedLayer:
    """`weight` is outputs×C. `ranges` is 3×C: the least, greatest and mean value of each input channel."""
    inputs, weights = np.abs(ranges).max(0).clip(min=1e-3), np.linalg.norm(weight, axis=0).clip(min=1e-6)
    smoothing = inputs**SMOOTHING / weights ** (1 - SMOOTHING)
    low, high = min(float((ranges[0] / smoothing).min()), 0), float((ranges[1] / smoothing).max())
    step, weight = (high - low) / 255, weight * smoothing
    weight_steps = np.abs(weight).max(1).clip(min=1e-12) / (2 ** (weight_bits - 1) - 1)
    levels = np.rint(weight / weight_steps[:, None])
    # Takes back the shift that rounded weights give every token alike.
    bias = bias + (weight - levels * weight_steps[:, None]) @ (ranges[2] / smoothing)
    return RoundedLayer(1 / smoothing, step, round(-low / step), levels.astype(np.int8), weight_steps, bias)
