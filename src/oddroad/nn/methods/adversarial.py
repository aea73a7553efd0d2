"""The hinge game between a network that draws and its critic. Both take their step from one backward pass."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.nn.methods.base import Method

CRITIC_RATE = 4.0
"""Times the drawing network's."""


class Adversarial(Method):
    """The training of a part that draws. Its child `critic`, if it has one, learns faster."""

    scope = "part"

    def rate_factor(self, parameter_name: str) -> float:
        return CRITIC_RATE if parameter_name.startswith("critic.") else 1.0


def adversarial_losses(
    critic: nn.Module, photo: Tensor, drawn: Tensor, condition: Tensor
) -> dict[str, Tensor]:
    """`critic` gives a list of score maps, and a list of features to match."""
    scores, features = critic(torch.cat([photo, drawn.detach()]), torch.cat([condition, condition]))
    hinges = [
        (1 - real).relu().mean() + (1 + fake).relu().mean() for real, fake in (s.chunk(2) for s in scores)
    ]
    critic.requires_grad_(False)
    fooled, drawn_features = critic(drawn, condition)
    critic.requires_grad_(True)
    matching = [F.l1_loss(a, b[: len(photo)].detach()) for a, b in zip(drawn_features, features, strict=True)]
    return {
        "critic": torch.stack(hinges).mean(),
        "adversarial": -torch.stack([score.mean() for score in fooled]).mean(),
        "matching": torch.stack(matching).mean(),
    }
