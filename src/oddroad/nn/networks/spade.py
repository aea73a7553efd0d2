"""Spatially adaptive normalisation, and the generator and discriminator built on it (Park et al., 2019)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from oddroad.nn.networks.layers import resize

SLOPE = 0.2


def nearest(maps: Tensor, size: Sequence[int]) -> Tensor:
    return F.interpolate(maps, tuple(size))


def halvings(size: Sequence[int], count: int) -> list[tuple[int, int]]:
    """`count` sizes from coarse to `size`, as convolutions of stride 2 give them."""
    return [((size[0] + 2**k - 1) // 2**k, (size[1] + 2**k - 1) // 2**k) for k in reversed(range(count))]


class InstanceNorm(nn.Module):
    """Written out, because the built-in one is several times slower on a CPU with channels last."""

    def forward(self, features: Tensor) -> Tensor:
        centred = features - features.mean((2, 3), keepdim=True)
        return centred * ((centred * centred).mean((2, 3), keepdim=True) + 1e-5).rsqrt()


class PlainBatchNorm(nn.BatchNorm2d):
    """No learned scale or shift. The neutral ones are spelled out, since the exporter cannot infer their size."""

    def __init__(self, width: int) -> None:
        super().__init__(width, affine=False)

    def forward(self, features: Tensor) -> Tensor:
        ones = features.new_ones(self.num_features, dtype=torch.float32)
        return F.batch_norm(features, self.running_mean, self.running_var, ones, 0 * ones, self.training)


class Spade(nn.Module):
    """norm(x)·(1 + γ(s)) + β(s), for a condition s of x's size."""

    def __init__(self, width: int, conditions: int, hidden: int, *, instance: bool = False) -> None:
        super().__init__()
        self.norm = InstanceNorm() if instance else PlainBatchNorm(width)
        self.modulation = nn.Sequential(
            nn.Conv2d(conditions, hidden, 3, padding=1), nn.ReLU(), nn.Conv2d(hidden, 2 * width, 3, padding=1)
        )

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        gain, shift = self.modulation(condition).chunk(2, 1)
        return self.norm(features) * (1 + gain) + shift


class SpadeUnit(nn.Module):
    def __init__(self, inputs: int, outputs: int, conditions: int, hidden: int) -> None:
        super().__init__()
        self.spade = Spade(inputs, conditions, hidden)
        self.convolution = spectral_norm(nn.Conv2d(inputs, outputs, 3, padding=1))

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        return self.convolution(F.leaky_relu(self.spade(features, condition), SLOPE))


class ConditionedBlock(nn.Module):
    """Two units and a shortcut, which passes SPADE and a 1×1 convolution if the width changes."""

    def __init__(
        self, unit: type[nn.Module], inputs: int, outputs: int, conditions: int, hidden: int
    ) -> None:
        super().__init__()
        self.first, self.second = (unit(width, outputs, conditions, hidden) for width in (inputs, outputs))
        self.spade = Spade(inputs, conditions, hidden) if inputs != outputs else None
        if self.spade:
            self.shortcut = spectral_norm(nn.Conv2d(inputs, outputs, 1, bias=False))

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        shortcut = self.shortcut(self.spade(features, condition)) if self.spade else features
        return shortcut + self.second(self.first(features, condition), condition)


class Generator(nn.Module):
    """Blocks from coarse to fine. With `subpixels` above 1, the last one draws that many pixels a side."""

    def __init__(
        self, unit: type[nn.Module], widths: Sequence[int], conditions: int, hidden: int, subpixels: int
    ) -> None:
        super().__init__()
        self.subpixels = subpixels
        self.blocks = nn.ModuleList(
            ConditionedBlock(unit, inputs, outputs, conditions, hidden)
            for inputs, outputs in pairwise([widths[0], *widths])
        )
        self.output = nn.Sequential(
            nn.LeakyReLU(SLOPE),
            nn.Conv2d(widths[-1], 3 * subpixels**2, 3, padding=1),
            nn.PixelShuffle(subpixels),
        )

    def levels(self, condition: Tensor) -> list[Tensor]:
        size = (condition.shape[2] // self.subpixels, condition.shape[3] // self.subpixels)
        return [resize(condition, level) for level in halvings(size, len(self.blocks))]

    def draw(self, features: Tensor, levels: list[Tensor]) -> Tensor:
        for block, condition in zip(self.blocks, levels, strict=True):
            features = block(nearest(features, condition.shape[2:]), condition)
        return (self.output(features).float().tanh() + 1) / 2


class SpadeGenerator(Generator):
    """A condition N×C×H×W → RGB in [0, 1], and a zero in place of the other generator's style penalty."""

    def __init__(self, conditions: int, widths: Sequence[int], hidden: int, subpixels: int) -> None:
        super().__init__(SpadeUnit, widths, conditions, hidden, subpixels)
        self.start = nn.Conv2d(conditions, widths[0], 3, padding=1)

    def forward(self, condition: Tensor, photo: Tensor) -> tuple[Tensor, Tensor]:
        levels = self.levels(condition)
        return self.draw(self.start(levels[0]), levels), photo.new_zeros(())


def critic_layer(inputs: int, outputs: int, kernel: int, stride: int, *, norm: bool = True) -> nn.Sequential:
    return nn.Sequential(
        spectral_norm(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2)),
        InstanceNorm() if norm else nn.Identity(),
        nn.LeakyReLU(SLOPE),
    )


class PatchDiscriminator(nn.Module):
    """At two scales. Gives each scale's patch scores, and the features to match."""

    def __init__(self, conditions: int, width: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList(
            nn.Sequential(
                critic_layer(3 + conditions, width, 4, 2, norm=False),
                critic_layer(width, 2 * width, 4, 2),
                critic_layer(2 * width, 4 * width, 4, 2),
                nn.Conv2d(4 * width, 1, 4, padding=2),
            )
            for _ in range(2)
        )

    def forward(self, image: Tensor, condition: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        shown, scores, matched = torch.cat([2 * image - 1, condition], 1), [], []
        for scale in self.scales:
            features = shown
            for layer in scale.children():
                features = layer(features)
                matched.append(features)
            scores.append(matched.pop())
            shown = F.avg_pool2d(shown, 2)
        return scores, matched
