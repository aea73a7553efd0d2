"""A mixture of Gaussians over unit tokens, with equal weights and one shape of covariance."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator

from oddroad.core.appearance import unit
from oddroad.core.kind_head import Floats
from oddroad.training.finetuning.tokens import Tokens, spread_out

ROUNDS, BLOCK = 4, 8192
FEWEST_MEMBERS = 12
"""The mean of fewer tokens is close to a copy of one."""


@dataclass(frozen=True)
class Mixture:
    centres: Floats
    """K×C."""
    spreads: Floats
    """K: the root mean square distance of each one's tokens."""
    axes: Floats
    """C×C: a factor of their covariance, whose trace is 1."""

    def draw(self, count: int, rng: Generator) -> Tokens:
        """K×count×C."""
        noise = rng.standard_normal((len(self.centres) * count, len(self.axes)), np.float32) @ self.axes
        noise = noise.reshape(len(self.centres), count, -1) * self.spreads[:, None, None]
        return unit(self.centres[:, None] + noise).astype(np.float16)


def fit_mixture(tokens: Tokens, count: int, rng: Generator) -> Mixture:
    """By k-means, from starts that favour rare looks: those are the ones that a head would mistake."""
    points = torch.from_numpy(tokens).float()
    centres = points[spread_out(tokens, count, rng)]
    for _ in range(ROUNDS):
        halves = centres.square().sum(1) / 2
        members = torch.cat([(some @ centres.T - halves).argmax(1) for some in points.split(BLOCK)])
        sizes = members.bincount(minlength=len(centres))
        centres = torch.zeros_like(centres).index_add_(0, members, points) / sizes[:, None].clamp(min=1)
    offsets = points.sub_(centres[members])
    spreads = (members.bincount(offsets.norm(dim=1).square(), len(centres)) / sizes.clamp(min=1)).sqrt()
    variances, directions = torch.linalg.eigh(offsets.T @ offsets)
    axes = (directions * (variances.clamp(min=0) / variances.sum()).sqrt()).T
    kept = sizes >= FEWEST_MEMBERS
    return Mixture(centres[kept].numpy(), spreads[kept].numpy(), axes.numpy())
