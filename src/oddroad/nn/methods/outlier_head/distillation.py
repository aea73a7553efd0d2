"""Learning from a stronger model's scores, beside the labels."""

import torch
from torch import Tensor

TEACHER_SHARE = 0.4
"""Of the target, where there is a label too."""
UNLABELLED_WEIGHT = 0.5


def distilled(outlier: Tensor, weight: Tensor, taught: Tensor, teacher: Tensor) -> tuple[Tensor, Tensor]:
    """The target and its weight, all N×1×h×w. The `teacher`'s log-odds are NaN for a crop that it has not seen."""
    seen, chance = teacher.isfinite(), teacher.nan_to_num().sigmoid()
    share = seen * torch.where(taught, TEACHER_SHARE, 1.0)
    return torch.lerp(outlier, chance, share), weight + UNLABELLED_WEIGHT * (seen & ~taught)
