"""Moving a coarse map's edges onto the picture's own, by averaging over neighbours of like colour."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

COLOUR_SCALE = 0.03
"""A neighbour whose mean RGB difference is this large counts 1/e as much as an identical one."""


def _neighbours(maps: Tensor, reaches: Sequence[int]) -> list[Tensor]:
    """An N×h×w map shifted by each reach in eight directions."""
    border = max(reaches)
    padded = F.pad(maps, (border,) * 4, mode="replicate")
    shifts = [(y * reach, x * reach) for reach in reaches for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y]
    return [padded[:, border + y : y - border or None, border + x : x - border or None] for y, x in shifts]


def follow_edges(maps: Tensor, picture: Tensor, reaches: Sequence[int], rounds: int) -> Tensor:
    """A joint bilateral filter of N×1×h×w `maps`, guided by the RGB `picture` of the same size."""
    # Plane by plane, so that a compiler can fuse each weight into one pass.
    # With no axis of channels, for on one of length 1 OpenVINO works a pixel at a time.
    maps, colours = maps[:, 0], [picture[:, channel] for channel in range(3)]
    planes = [(plane, _neighbours(plane, reaches)) for plane in colours]
    red, green, blue = ([(other - plane).abs() for other in others] for plane, others in planes)
    weights = [((r + g + b) / (-3 * COLOUR_SCALE)).exp() for r, g, b in zip(red, green, blue, strict=True)]
    total = sum(weights, torch.ones_like(maps))
    for _ in range(rounds):
        maps = (
            sum((w * other for w, other in zip(weights, _neighbours(maps, reaches), strict=True)), maps)
            / total
        )
    return maps[:, None]
