"""Weights for a loss on pixels, which by itself hears only the large anomalies."""

import torch
from torch import Tensor
from torch.nn import functional as F

from oddroad.nn.networks.layers import resize


def density(anomalous: Tensor) -> Tensor:
    """From each cell's share N×1×h×w, that of the twenty by twenty around it."""
    return resize(F.avg_pool2d(F.avg_pool2d(anomalous, 4), 5, 1, 2), anomalous.shape[2:])


def emphasis(anomalous: Tensor, small_object_weight: float, rim_weight: float) -> Tensor:
    """On an anomaly, a power of its sparseness. Beside one, more the larger it is."""
    around = density(anomalous)
    return torch.lerp(1 + rim_weight * around, around.clamp(min=0.01) ** -small_object_weight, anomalous)
