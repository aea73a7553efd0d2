"""A gated-convolution inpainter of the DeepFillv2 kind (Yu et al., 2019): a coarse fill, then its refinement."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.nn.methods.inpainter.contextual_attention import CELL, attend
from oddroad.nn.networks.layers import resize


class Gated(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, 2 * outputs, 3, stride, dilation, dilation)
        # The gate halves the signal at first; this gain keeps a deep stack from fading.
        nn.init.normal_(self.convolution.weight, std=2 / (9 * inputs) ** 0.5)

    def forward(self, features: Tensor) -> Tensor:
        values, gate = self.convolution(features).chunk(2, 1)
        return F.elu(values) * gate.sigmoid()


class Stage(nn.Module):
    """Two steps down, dilated layers, and two steps up. It gives a correction to the picture that it is shown."""

    def __init__(self, width: int, dilations: tuple[int, ...], *, attention: bool = False) -> None:
        super().__init__()
        self.down = nn.ModuleList([Gated(4, width, 2), Gated(width, 2 * width, 2)])
        self.middle = nn.ModuleList(Gated(2 * width, 2 * width, dilation=dilation) for dilation in dilations)
        self.merge = Gated(4 * width, 2 * width) if attention else None
        self.up = Gated(2 * width, width)
        self.output = nn.Conv2d(width, 3, 3, padding=1)
        nn.init.zeros_(self.output.weight)

    def forward(self, image: Tensor, hole: Tensor) -> tuple[Tensor, Tensor | None]:
        """With attention, also the texture that it copied."""
        half = self.down[0](torch.cat([4 * image - 2, hole], 1))
        features = context = self.down[1](half)
        for layer in self.middle:
            features = features + layer(features)
        texture = None
        if self.merge:
            rebuilt, texture = attend(context, image, hole)
            features = features + self.merge(torch.cat([features, rebuilt], 1))
        features = half + self.up(F.interpolate(features, half.shape[2:]))
        return image + resize(0.25 * self.output(features), image.shape[2:]) * hole, texture


def spread_colours(image: Tensor, hole: Tensor, levels: int = 6) -> Tensor:
    """Fills a hole from an image pyramid of what is known, so that the network starts from the right colours."""
    pyramid = [torch.cat([image * (1 - hole), 1 - hole], 1)]
    for _ in range(levels):
        pyramid.append(F.avg_pool2d(pyramid[-1], 3, 2, 1))
    whole = pyramid[0].mean((2, 3), keepdim=True)
    filled = (whole[:, :3] + 0.5e-4) / (whole[:, 3:] + 1e-4)
    for level in reversed(pyramid):
        trust = (2 * level[:, 3:]).clamp(max=1)
        filled = trust * level[:, :3] / level[:, 3:].clamp(min=1e-4) + (1 - trust) * resize(
            filled, level.shape[2:]
        )
    return filled


class Inpainter(nn.Module):
    """RGB N×3×H×W in [0, 1] and N×1×H×W that is 1 in the hole → the image, changed only in the hole."""

    def __init__(self, width: int, *, attention: bool) -> None:
        super().__init__()
        self.attention = attention
        self.coarse = Stage(width, (2, 4, 8, 16))
        self.fine = Stage(width, (1, 2, 4), attention=attention)

    def stages(self, image: Tensor, hole: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The coarse fill, its refinement, and that with texture."""
        height, width = image.shape[2:]
        if self.attention:
            down, across = ((side + CELL - 1) // CELL * CELL - side for side in (height, width))
            image, hole = (F.pad(maps, (0, across, 0, down), mode="replicate") for maps in (image, hole))
        coarse, _ = self.coarse(spread_colours(image, hole), hole)
        fine, texture = self.fine(coarse, hole)
        textured = fine if texture is None else fine + texture * hole
        return coarse[..., :height, :width], fine[..., :height, :width], textured[..., :height, :width]

    def forward(self, image: Tensor, hole: Tensor) -> Tensor:
        return self.stages(image, hole)[2].clamp(0, 1)
