"""A perceptron that says whether the thing in the middle of a close-up is an outlier."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDTH, DROPOUT = 192, 0.5
BATCH = 256


def describe(tokens: Tensor) -> Tensor:
    """M×C×8×8 → M×3C: the means of the middle four tokens, of the middle sixteen, and of the rest."""
    places = (2 * torch.arange(8) - 7).abs()
    ring = torch.maximum(places, places[:, None]).flatten()
    zones = torch.stack([ring < 2, ring < 4, ring > 4]).float()
    weights = (zones / zones.sum(1, keepdim=True)).to(tokens.device)
    return (weights @ tokens.permute(0, 2, 3, 1).flatten(1, 2)).flatten(1)


class Refiner(nn.Module):
    """Descriptions → M log-odds. It learns by `fit`, after the heads whose peaks it refines."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, tokens: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(3 * tokens))
        self.register_buffer("deviation", torch.ones(3 * tokens))
        self.hidden, self.verdict = nn.Linear(3 * tokens, WIDTH), nn.Linear(WIDTH, 1)

    def forward(self, described: Tensor) -> Tensor:
        features = F.dropout((described - self.mean) / self.deviation, DROPOUT, self.training)
        return self.verdict(F.dropout(F.gelu(self.hidden(features)), DROPOUT, self.training))[:, 0].float()

    def standardise(self, described: Tensor) -> None:
        deviation, mean = torch.std_mean(described.float(), 0, correction=0)
        self.mean.copy_(mean)
        self.deviation.copy_(deviation.clamp(min=0.01))

    @torch.enable_grad()
    def fit(self, described: Tensor, truth: Tensor, steps: int, rate: float) -> None:
        chances = 0.01 + 0.98 * truth
        optimiser = torch.optim.AdamW(self.requires_grad_(True).train().parameters(), weight_decay=0.05)
        for step in range(steps if len(truth) else 0):
            optimiser.param_groups[0]["lr"] = rate * min(
                10 * (step + 1) / steps, (1 + math.cos(math.pi * step / steps)) / 2
            )
            some = torch.randint(len(described), (BATCH,))
            optimiser.zero_grad()
            F.binary_cross_entropy_with_logits(self(described[some]), chances[some]).backward()
            optimiser.step()
        self.eval()
