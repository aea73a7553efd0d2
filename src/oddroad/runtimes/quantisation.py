"""A linear layer in 8 bits, from the range that its input had on training crops."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Quantisation = Literal["products", "convolutions"]
"""The operator that an 8-bit layer is given to the runtime as. The numbers are the same."""

SMOOTHING = 0.7
"""How much of the channels' unevenness moves from the input to the weights (SmoothQuant, Xiao et al., 2023)."""


@dataclass(frozen=True)
class QuantisedLayer:
    """The input times `gain` is rounded to 256 levels, `step` apart, of which level `zero` is 0."""

    gain: Floats
    step: float
    zero: int
    weight: NDArray[np.int8]
    weight_steps: Floats
    bias: Floats


def quantise_layer(weight: Floats, bias: Floats, ranges: Floats) -> QuantisedLayer:
    """`weight` is outputs×C. `ranges` is 3×C: the least, greatest and mean value of each input channel."""
    # In single precision the last bit of a power depends on the platform, and then so would the rounded weights.
    weight, ranges = weight.astype(np.float64), ranges.astype(np.float64)
    inputs, weights = np.abs(ranges).max(0).clip(min=1e-3), np.linalg.norm(weight, axis=0).clip(min=1e-6)
    smoothing = inputs**SMOOTHING / weights ** (1 - SMOOTHING)
    low, high = min(float((ranges[0] / smoothing).min()), 0), float((ranges[1] / smoothing).max())
    step, weight = (high - low) / 255, weight * smoothing
    # Without VNNI, x86 adds the products of two neighbouring channels in 16 bits. So their sum must fit, as each does.
    pairs = weight[:, ::2] + weight[:, 1::2]
    weight_steps = np.abs(np.hstack([weight, pairs])).max(1).clip(min=1e-12) / 127
    levels = np.rint(weight / weight_steps[:, None])
    # Takes back the shift that rounded weights give every token alike.
    bias = bias + (weight - levels * weight_steps[:, None]) @ (ranges[2] / smoothing)
    gain, weight_steps, bias = (array.astype(np.float32) for array in (1 / smoothing, weight_steps, bias))
    return QuantisedLayer(gain, step, round(-low / step), levels.astype(np.int8), weight_steps, bias)
