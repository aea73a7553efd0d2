"""A loss on what decides an object: its highest score. A loss on pixels lets a small thing's peak stay low."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

TRUE_PEAK, FALSE_PEAK = 2.0, -1.0
"""An outlier's peak is pushed above the first, and the highest normal places below the second."""
FALSE_WEIGHT = 0.2
"""More would also silence the real things that unlabelled frames hold."""
TOP = 4
"""Cells that make an outlier's peak; and normal places that count in a crop."""
CLEARANCE, PLACE = 4, 8
"""In cells: the distance that a normal place keeps from any outlier, and its side."""


def peak_loss(score: Tensor, outlier: Tensor, taught: Tensor, smallest: int = TOP) -> Tensor:
    """Summed over the crops, for things of `smallest` cells or more. `outlier` is each cell's share, N×1×h×w."""
    clear = taught & (F.max_pool2d(outlier, 2 * CLEARANCE + 1, 1, CLEARANCE) == 0)
    places = F.max_pool2d(score.masked_fill(~clear, -20), PLACE, ceil_mode=True).flatten(1)
    loss = FALSE_WEIGHT * F.softplus(places.topk(min(TOP, places.shape[1])).values - FALSE_PEAK).sum()
    for scores, mask in zip(score.flatten(1), (outlier[:, 0] > 0.5).cpu().numpy(), strict=True):
        count, parts = cv2.connectedComponents(mask.astype(np.uint8))
        for index in range(1, count):
            if len(cells := np.flatnonzero(parts == index)) >= smallest:
                loss = loss + F.softplus(TRUE_PEAK - scores[torch.from_numpy(cells)].topk(TOP).values.mean())
    return loss
