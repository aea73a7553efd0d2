"""Muon (Jordan et al., 2024) for convolutions and linear layers, and AdamW for the rest, as one optimiser.

torch's own takes matrices alone. Small networks learn in about half of AdamW's steps.
"""

import torch
from torch import Tensor

MOMENTUM = 0.95
NARROWEST = 16
"""Layers with fewer inputs or outputs, depthwise ones among them, are left to AdamW."""


def orthogonalised(matrix: Tensor) -> Tensor:
    """With all singular values near 1, by five Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


class Muon(torch.optim.AdamW):
    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                gradient = weight.grad
                if gradient is None or weight.ndim < 2 or min(len(weight), weight[0].numel()) < NARROWEST:
                    continue
                # Loading AdamW's state needs a step.
                state = self.state[weight] or {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
                self.state[weight], weight.grad = state, None
                ahead = gradient + MOMENTUM * state["momentum"].mul_(MOMENTUM).add_(gradient)
                update = orthogonalised(ahead.flatten(1))
                # As large as AdamW's, so that one rate serves both (Liu et al., 2025).
                size = 0.2 * max(update.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * size)
        super().step()
