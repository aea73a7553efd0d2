"""SynBoost's dissimilarity network: where does a photograph differ from its resynthesis, in earnest?"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.nn.networks.spade import Spade, nearest
from oddroad.nn.networks.vgg import WIDTHS, Vgg

IMAGE_TAPS = ("1_2", "2_2", "3_3", "4_3")


class Encoder(nn.Module):
    """Four levels, at strides 1, 2, 4 and 8."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        steps = [nn.Conv2d(a, b, 3, 2, 1) for a, b in pairwise(width << level for level in range(4))]
        layers = [nn.Conv2d(inputs, width, 7, padding=3), *steps]
        for layer in layers:
            nn.init.kaiming_normal_(layer.weight, mode="fan_out")
            nn.init.zeros_(layer.get_parameter("bias"))
        self.layers = nn.ModuleList(layers)

    def forward(self, maps: Tensor) -> list[Tensor]:
        levels = []
        for layer in self.layers:
            maps = layer(maps).relu()
            levels.append(maps)
        return levels


class DecoderStage(nn.Module):
    def __init__(self, inputs: int, width: int, classes: int, spade_hidden: int | None) -> None:
        super().__init__()
        self.first, self.second = (
            nn.Conv2d(inputs, width, 3, padding=1),
            nn.Conv2d(width, width, 3, padding=1),
        )
        self.spades = nn.ModuleList(
            [Spade(width, classes, spade_hidden, instance=True) for _ in range(2)] if spade_hidden else []
        )

    def forward(self, features: Tensor, one_hot: Tensor) -> Tensor:
        features = F.selu(self.first(features))
        if not self.spades:
            return F.selu(self.second(features))
        one_hot = nearest(one_hot, features.shape[2:])
        features = self.second(F.selu(self.spades[0](features, one_hot)))
        return F.selu(self.spades[1](features, one_hot))


class Dissimilarity(nn.Module):
    """Gives the log-odds of an anomaly, N×1×H×W. `width` is 64 in the paper; sides are multiples of 8."""

    def __init__(self, vgg: Vgg, classes: int, width: int, *, uncertainty: bool, spade: bool) -> None:
        super().__init__()
        self.vgg = vgg
        self.semantic = Encoder(classes, width // 2)
        self.uncertainty = Encoder(3, width) if uncertainty else None
        fused = [width << level for level in range(4)]
        self.reduce = nn.ModuleList(
            nn.Conv2d(2 * image + own // 2, own, 1) for image, own in zip(WIDTHS, fused, strict=False)
        )
        widths: Sequence[int] = (width, 2 * width, 4 * width, 4 * width)
        self.stages = nn.ModuleList(
            DecoderStage(
                own + 1 + below, stage, classes, (2 * width if width >= 64 else width) if spade else None
            )
            for own, stage, below in zip(fused, widths, [*widths[1:], 0], strict=True)
        )
        self.endings = nn.ModuleList(
            [nn.Conv2d(width, 2, 1), *(nn.ConvTranspose2d(w, w, 2, 2) for w in widths[1:])]
        )

    def forward(
        self, photo: Tensor, synthesis: Tensor, one_hot: Tensor, uncertainty: Tensor | None
    ) -> Tensor:
        seen, drawn, semantic = self.vgg(photo), self.vgg(synthesis), self.semantic(one_hot)
        doubts = self.uncertainty(uncertainty) if self.uncertainty else None
        below: list[Tensor] = []
        for level in reversed(range(4)):
            fused = self.reduce[level](torch.cat([seen[level], drawn[level], semantic[level]], 1))
            if doubts:
                fused = fused * doubts[level]
            # A mean, where the reference has a sum that reaches the thousands and drowns the other channels.
            agreement = (seen[level] * drawn[level]).mean(1, keepdim=True) / 4
            below = [
                self.endings[level](self.stages[level](torch.cat([fused, agreement, *below], 1), one_hot))
            ]
        return below[0][:, 1:] - below[0][:, :1]
