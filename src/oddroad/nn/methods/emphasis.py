"""Weights for a loss on pixels, which by itself hears only the large anomalies."""

import torch
from torch import Tensor
from torch.nn import functional as F

from oddroad.nn.networks.layers import resize


def emphasis(anomalous: Tensor, small_object_weight: float, rim_weight: float) -> Tensor:
    """For each cell's share N×1×h×w: a power of an anomaly's sparseness, and more for what is beside a large one."""
    density = resize(F.avg_pool2d(F.avg_pool2d(anomalous, 4), 5, 1, 2), anomalous.shape[2:])
    return torch.lerp(1 + rim_weight * density, density.clamp(min=0.01) ** -small_object_weight, anomalous)
