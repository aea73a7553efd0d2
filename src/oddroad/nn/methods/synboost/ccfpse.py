"""CC-FPSE (Liu et al., 2019): filters predicted from the label map, and a pyramid discriminator."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from oddroad.nn.networks.layers import resize
from oddroad.nn.networks.spade import SLOPE, Generator, critic_layer, nearest


def _predictor(conditions: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(conditions, hidden, 3, padding=1), nn.ReLU(), nn.Conv2d(hidden, outputs, 3, padding=1)
    )


def filter_per_pixel(features: Tensor, filters: Tensor) -> Tensor:
    """A depthwise 3×3 convolution whose weights, N×(9·C)×H×W by tap and then channel, vary by pixel."""
    height, width = features.shape[2:]
    padded = F.pad(features, (1, 1, 1, 1))
    total = torch.zeros_like(features)
    for tap, weight in enumerate(filters.chunk(9, 1)):
        row, column = divmod(tap, 3)
        total = total + padded[:, :, row : row + height, column : column + width] * weight
    return total


class ConditionalUnit(nn.Module):
    def __init__(self, inputs: int, outputs: int, conditions: int, hidden: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(inputs)
        self.filters = _predictor(conditions, hidden, 9 * inputs)
        self.mix = nn.Conv2d(inputs, outputs, 1)
        self.gate = _predictor(conditions, hidden, outputs)

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        mixed = self.mix(filter_per_pixel(self.norm(features), self.filters(condition)))
        return F.leaky_relu(mixed * self.gate(condition).sigmoid(), SLOPE)


def _pyramid_layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = spectral_norm(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False))
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.LeakyReLU(SLOPE))


class LabelPyramid(nn.Module):
    """Gives each level of the generator the context of the whole label map, from coarse to fine."""

    def __init__(self, conditions: int, width: int, levels: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                _pyramid_layer(conditions, width),
                *(_pyramid_layer(width, width, stride=2) for _ in range(levels - 1)),
            ]
        )
        self.lateral = nn.ModuleList(_pyramid_layer(width, width, 1) for _ in range(levels - 1))
        self.up = nn.ModuleList(_pyramid_layer(width, width) for _ in range(levels - 1))

    def forward(self, condition: Tensor) -> list[Tensor]:
        falling = []
        for layer in self.down:
            condition = layer(condition)
            falling.append(condition)
        rising = [falling.pop()]
        for lateral, layer in zip(self.lateral, self.up, strict=True):
            side = lateral(falling.pop())
            rising.append(layer(side + nearest(rising[-1], side.shape[2:])))
        return rising


class CcFpseGenerator(Generator):
    """A condition and the photograph, seen only through a style code → RGB in [0, 1], and the code's KL term."""

    def __init__(
        self,
        conditions: int,
        widths: Sequence[int],
        hidden: int,
        subpixels: int,
        code: int,
        *,
        style_norm: bool,
    ) -> None:
        pyramid = max(hidden // 2, 16)
        super().__init__(ConditionalUnit, widths, conditions + pyramid, hidden, subpixels)
        self.pyramid = LabelPyramid(conditions, pyramid, len(widths))
        stack = [3, *(min(pyramid << level, 8 * pyramid) for level in range(len(widths) - 1))]
        self.style_side = 4 << len(widths) - 1
        self.style = nn.Sequential(
            *(critic_layer(a, b, 3, 2, norm=style_norm and a > 3) for a, b in pairwise(stack)),
            nn.Flatten(),
            nn.Linear(16 * stack[-1], 2 * code),
        )
        # With noise as large as the code from the first step, the generator learns to do without it.
        nn.init.constant_(self.style[-1].get_parameter("bias")[code:], -8)
        self.start = nn.Sequential(nn.Linear(code, widths[0] * 4 * 8), nn.Unflatten(1, (widths[0], 4, 8)))

    def forward(self, condition: Tensor, photo: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.style(resize(2 * photo - 1, (self.style_side,) * 2)).float().chunk(2, 1)
        code = mean + torch.randn_like(mean) * (log_variance / 2).exp() if self.training else mean
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum(1).mean() / 2
        levels = self.levels(condition)
        levels = [torch.cat(pair, 1) for pair in zip(levels, self.pyramid(levels[-1]), strict=True)]
        return self.draw(resize(self.start(code), levels[0].shape[2:]), levels), divergence


class PyramidDiscriminator(nn.Module):
    """Scores at strides 4, 8 and 16: a real-or-fake term, plus how well the patch suits its labels."""

    def __init__(self, conditions: int, width: int) -> None:
        super().__init__()
        widths = [3, width, 2 * width, 4 * width, 8 * width, 8 * width]
        self.down = nn.ModuleList(critic_layer(a, b, 3, 2, norm=a > 3) for a, b in pairwise(widths))
        self.lateral = nn.ModuleList(critic_layer(inputs, 4 * width, 1, 1) for inputs in reversed(widths[2:]))
        self.heads = nn.ModuleList(critic_layer(4 * width, 2 * width, 3, 1) for _ in range(3))
        self.realness = nn.Conv2d(2 * width, 1, 1)
        self.meaning = nn.Conv2d(2 * width, 2 * width, 1)
        self.embed = nn.Conv2d(conditions, 2 * width, 1)

    def forward(self, image: Tensor, condition: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        features, falling = 2 * image - 1, []
        for layer in self.down:
            features = layer(features)
            falling.append(features)
        merged, scores = self.lateral[0](falling[-1]), []
        for lateral, head, side in zip(self.lateral[1:], self.heads, falling[-2:0:-1], strict=True):
            merged = lateral(side) + resize(merged, side.shape[2:])
            patch = head(merged)
            labels = self.embed(F.adaptive_avg_pool2d(condition, patch.shape[2:]))
            scores.append(self.realness(patch) + (self.meaning(patch) * labels).sum(1, keepdim=True))
        return scores, falling[1:]
