"""A small head that scores frozen tokens, with the image's own road and the segmenter's doubt as cues."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.networks.layers import Mixer, masked_mean
from oddroad.networks.uncertainty import entropy

CELLS = 4
"""Outputs along each side of a token."""
LAYOUTS = 4
SHARPNESS = 15


class Cues(NamedTuple):
    """What heads can share. A cue that is None is not used."""

    road: Tensor | None
    """N×1×h×w, the probability of road."""
    doubt: Tensor | None
    """N×2×h×w."""
    lookalikes: Tensor | None
    """N×(hw/4)×hw, from `lookalike_weights`."""


def doubt(logits: Tensor) -> Tensor:
    return torch.cat([entropy(logits), logits.amax(1, keepdim=True) / 10], 1)


def lookalike_weights(tokens: Tensor) -> Tensor:
    """For each token, weights over the tokens that resemble it, which are mostly those of its object."""
    keys = F.normalize(tokens, dim=1)
    # Half the resolution is enough to draw from, and a quarter of the work.
    sources = F.normalize(F.avg_pool2d(keys, 2).flatten(2), dim=1)
    return (SHARPNESS * (keys.flatten(2).transpose(1, 2) @ sources)).softmax(2).transpose(1, 2)


class Head(nn.Module):
    def __init__(
        self, tokens: int, width: int, dropout: float, *, road: bool, doubt: bool, lookalikes: bool
    ) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Dropout2d(dropout), nn.Conv2d(tokens, width, 1), nn.GELU())
        self.from_road = nn.Conv2d(width, width, 1) if road else None
        self.from_doubt = nn.Conv2d(2, width, 1) if doubt else None
        self.from_group = nn.Conv2d(width, width, 1) if lookalikes else None
        self.first, self.second = Mixer(width), Mixer(width)
        self.coarse = nn.Sequential(nn.Conv2d(width, (1 + LAYOUTS) * CELLS**2, 1), nn.PixelShuffle(CELLS))

    def forward(self, tokens: Tensor, cues: Cues) -> tuple[Tensor, Tensor | None]:
        """The score and the layout's logits, N×5×4h×4w, and the distance to this image's road, N×1×h×w."""
        features, distance = self.project(tokens), None
        if self.from_road and cues.road is not None:
            offset = (features - masked_mean(features, cues.road.to(features))).abs()
            distance = offset.mean(1, keepdim=True)
            features = features + self.from_road(offset)
        if self.from_doubt:
            features = features + self.from_doubt(cues.doubt)
        features = self.first(features)
        if self.from_group and cues.lookalikes is not None:
            alike = F.avg_pool2d(features, 2).flatten(2) @ cues.lookalikes
            features = features + self.from_group(alike.reshape_as(features))
        return self.coarse(self.second(features)).float(), distance
