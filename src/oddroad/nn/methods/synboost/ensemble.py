"""The grid search for the weights of the network's probability and the three uncertainty maps."""

from itertools import product
from math import gcd

import torch
from torch import Tensor

from oddroad.core.errors import OddroadError


def candidates(heaviest: int = 3) -> Tensor:
    """K×4: the network's weight up to `heaviest` and the others up to 3, not all equal, scaled to sum to 1.

    The paper's grid, with 3, has 224.
    """
    every = product(range(heaviest + 1), *[range(4)] * 3)
    grid = torch.tensor([weights for weights in every if gcd(*weights) == 1 and len(set(weights)) > 1])
    return grid / grid.sum(1, keepdim=True)


def search_weights(members: Tensor, anomalous: Tensor, heaviest: int = 3) -> Tensor:
    """The candidate with the lowest FPR95, for pixels×4 `members` and their truth."""
    positives, negatives = members[anomalous], members[~anomalous]
    if not len(positives) or not len(negatives):
        raise OddroadError(
            "the validation crops need both anomalous and normal pixels to choose the ensemble"
        )

    def fpr95(weights: Tensor) -> float:
        threshold = (positives @ weights).kthvalue(len(positives) // 20 + 1).values
        return float((negatives @ weights >= threshold).float().mean())

    return min(candidates(heaviest).to(members), key=fpr95)
