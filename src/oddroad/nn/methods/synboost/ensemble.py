"""The grid search for the weights of the network's probability and the three uncertainty maps."""

from itertools import product
from math import gcd

import torch
from torch import Tensor

from oddroad.core.errors import OddroadError


def candidates() -> Tensor:
    """224×4: each weight from 0 to 3, not all equal, scaled to sum to 1, without repeats."""
    grid = torch.tensor(
        [weights for weights in product(range(4), repeat=4) if gcd(*weights) == 1 and len(set(weights)) > 1]
    )
    return grid / grid.sum(1, keepdim=True)


def mixed_candidates() -> Tensor:
    """The paper's in which the network has a partner, and the same with thrice its weight."""
    grid = candidates()
    grid = grid[(grid[:, 0] > 0) & (grid[:, 0] < 1)]
    heavier = grid * torch.tensor([3, 1, 1, 1])
    return torch.cat([grid, heavier / heavier.sum(1, keepdim=True)])


def search_weights(members: Tensor, anomalous: Tensor, grid: Tensor) -> Tensor:
    """The row of `grid` with the lowest FPR95, for pixels×4 `members` and their truth."""
    positives, negatives = members[anomalous], members[~anomalous]
    if not len(positives) or not len(negatives):
        raise OddroadError(
            "the validation crops need both anomalous and normal pixels to choose the ensemble"
        )

    def fpr95(weights: Tensor) -> float:
        threshold = (positives @ weights).kthvalue(len(positives) // 20 + 1).values
        return float((negatives @ weights >= threshold).float().mean())

    return min(grid.to(members), key=fpr95)
