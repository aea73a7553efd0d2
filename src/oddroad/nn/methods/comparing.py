"""What the methods share that compare a photograph with a drawing of it."""

import math

from torch import Tensor
from torch.nn import functional as F

from oddroad.nn.networks.dinov2 import PATCH
from oddroad.nn.networks.layers import resize

NORMAL, ANOMALY, IGNORED = range(3)


def working_photo(image: Tensor, pixels_a_token: int) -> Tensor:
    """Its sides are multiples of 8."""
    size = [(side * pixels_a_token + 8 * PATCH - 1) // (8 * PATCH) * 8 for side in image.shape[2:]]
    return resize(F.avg_pool2d(image, 2), size)


def balanced_loss(score: Tensor, targets: Tensor, anomaly_share: float) -> Tensor:
    """Cross-entropy in which a class weighs 1 / ln(1.02 + its share)."""
    weights = [1 / math.log(1.02 + share) for share in (1 - anomaly_share, anomaly_share)]
    weight = score.new_tensor([*weights, 0])[targets.long()]
    loss = F.binary_cross_entropy_with_logits(
        score[:, 0], (targets == ANOMALY).float(), weight, reduction="sum"
    )
    return loss / weight.sum().clamp(min=1)
