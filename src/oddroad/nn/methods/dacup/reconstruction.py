"""Redrawing the road from a narrow code, and the SSIM error that shows where that fails."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.nn.networks.layers import conv_bn_relu, unstandardise

WINDOW = 11


def block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv_bn_relu(inputs, outputs), conv_bn_relu(outputs, outputs))


class Decoder(nn.Module):
    """Four blocks, at 1/8, 1/4, 1/2 and all of the output's size, then RGB in [0, 1]."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(block(a, b) for a, b in pairwise([inputs, *widths]))
        self.output = nn.Conv2d(widths[-1], 3, 1)

    def forward(self, code: Tensor, size: Sequence[int]) -> Tensor:
        for stage, divisor in zip(self.blocks, (8, 4, 2, 1), strict=True):
            code = stage(F.interpolate(code, (size[0] // divisor, size[1] // divisor), mode="bilinear"))
        return unstandardise(self.output(code).float()).clamp(0, 1)


def gaussian(maps: Tensor, sigma: float) -> Tensor:
    """An 11×11 Gaussian mean, with zeros beyond the border."""
    taps = (-((torch.arange(WINDOW, device=maps.device) - WINDOW // 2) ** 2) / (2 * sigma**2)).exp()
    channels = int(maps.shape[1])
    kernel = (taps / taps.sum()).repeat(channels, 1, 1, 1)
    # Variances are small differences of large numbers, which reduced precision would lose.
    with torch.autocast(maps.device.type, enabled=False):
        maps = F.conv2d(maps.float(), kernel, padding=(0, WINDOW // 2), groups=channels)
        return F.conv2d(maps, kernel.transpose(2, 3), padding=(WINDOW // 2, 0), groups=channels)


def blur(image: Tensor, sigma: float) -> Tensor:
    return gaussian(image, sigma) / gaussian(torch.ones_like(image[:1, :1]), sigma)


def ssim_error(first: Tensor, second: Tensor) -> Tensor:
    """r = 1 − the mean over RGB of |SSIM|; N×1×H×W in [0, 1]."""
    # SSIM needs only the sum of the variances and the variance of the difference, and small ones are exact.
    difference, centred = first - second, (first - 0.5) ** 2 + (second - 0.5) ** 2
    mean_a, mean_b, squares, gap = gaussian(torch.cat([first, second, centred, difference**2], 1), 1.5).chunk(
        4, 1
    )
    inside = gaussian(torch.ones_like(first[:1, :1]), 1.5)
    variances = (squares + mean_a + mean_b - 0.5 * inside - mean_a**2 - mean_b**2).clamp(min=0)
    gap_variance = (gap - (mean_a - mean_b) ** 2).clamp(min=0)
    luminance = (2 * mean_a * mean_b + 0.01**2) / (mean_a**2 + mean_b**2 + 0.01**2)
    structure = 1 - gap_variance / (variances + 0.03**2)
    return 1 - (luminance * structure).abs().clamp(max=1).mean(1, keepdim=True)
