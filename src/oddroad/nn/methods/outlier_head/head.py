"""A small head that scores frozen tokens, with the image's own road and the segmenter's doubt as cues."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.nn.networks.layers import Mixer, masked_mean
from oddroad.nn.networks.uncertainty import entropy

CELLS = 4
"""Outputs along each side of a token."""
SHARPNESS = 15


class Cues(NamedTuple):
    """What heads can share."""

    road: Tensor
    """N×1×h×w, the probability of road."""
    doubt: Tensor
    """N×2×h×w: the entropy, and the largest logit."""
    lookalikes: Tensor
    """N×(hw/4)×hw: for each token, weights over those that resemble it, which are mostly of its object."""


def find_cues(logits: Tensor, tokens: Tensor) -> Cues:
    """From the segmenter's logits and the last block's tokens, on one grid."""
    keys = F.normalize(tokens, dim=1)
    # Half the resolution is enough to draw from, and a quarter of the work.
    sources = F.normalize(F.avg_pool2d(keys, 2).flatten(2), dim=1)
    return Cues(
        logits.softmax(1)[:, :1],
        torch.cat([entropy(logits), logits.amax(1, keepdim=True) / 10], 1),
        (SHARPNESS * (keys.flatten(2).transpose(1, 2) @ sources)).softmax(2).transpose(1, 2),
    )


class Head(nn.Module):
    def __init__(
        self,
        tokens: int,
        width: int,
        layouts: int,
        dropout: float,
        *,
        road: bool,
        doubt: bool,
        lookalikes: bool,
    ) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Dropout2d(dropout), nn.Conv2d(tokens, width, 1), nn.GELU())
        self.from_road = nn.Conv2d(width, width, 1) if road else None
        self.from_doubt = nn.Conv2d(2, width, 1) if doubt else None
        self.from_group = nn.Conv2d(width, width, 1) if lookalikes else None
        self.first, self.second = Mixer(width), Mixer(width)
        self.coarse = nn.Sequential(nn.Conv2d(width, (1 + layouts) * CELLS**2, 1), nn.PixelShuffle(CELLS))

    def forward(self, tokens: Tensor, cues: Cues) -> tuple[Tensor, Tensor | None]:
        """The score and the layout's logits, N×(1 + layouts)×4h×4w, and the distance to this image's road, N×1×h×w."""
        features, distance = self.project(tokens), None
        if self.from_road:
            offset = (features - masked_mean(features, cues.road.to(features))).abs()
            distance = offset.mean(1, keepdim=True)
            features = features + self.from_road(offset)
        if self.from_doubt:
            features = features + self.from_doubt(cues.doubt)
        features = self.first(features)
        if self.from_group:
            alike = F.avg_pool2d(features, 2).flatten(2) @ cues.lookalikes
            features = features + self.from_group(alike.reshape_as(features))
        return self.coarse(self.second(features)).float(), distance
