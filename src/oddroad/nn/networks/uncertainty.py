"""How unsure a segmenter is. Each takes logits N×K×h×w and gives N×1×h×w."""

import math

from torch import Tensor


def entropy(logits: Tensor) -> Tensor:
    """In [0, 1]."""
    log_p = logits.log_softmax(1)
    return -(log_p.exp() * log_p).sum(1, keepdim=True) / math.log(int(logits.shape[1]))


def margin(logits: Tensor) -> Tensor:
    """The largest probability less the second largest."""
    top = logits.softmax(1).topk(2, 1).values
    return top[:, :1] - top[:, 1:]
