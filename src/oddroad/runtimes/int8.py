"""The backbone's linear layers in 8 bits, from the ranges that their inputs had on training crops."""

import copy
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.methods.base import Method
from oddroad.models.published import read_tensors

SMOOTHING = 0.6
"""How much of the channels' unevenness moves from the input to the weights (SmoothQuant, Xiao et al., 2023)."""


def _linear_layers(method: Method) -> dict[str, nn.Linear]:
    backbone = method.frozen_backbone()
    inside = set(backbone.modules()) if backbone else set()
    return {
        name: layer
        for name, layer in method.named_modules()
        if layer in inside and isinstance(layer, nn.Linear)
    }


@torch.no_grad()
def measure_ranges(method: Method, images: Iterable[Tensor]) -> dict[str, Tensor]:
    """By layer, 2×C: the least and greatest value of each input channel."""
    ranges: dict[str, Tensor] = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        seen = torch.cat(
            [inputs[0].flatten(0, -2).float().cpu(), *([ranges[name]] if name in ranges else [])]
        )
        ranges[name] = torch.stack(seen.aminmax(dim=0))

    hooks = [
        layer.register_forward_pre_hook(partial(record, name))
        for name, layer in _linear_layers(method).items()
    ]
    for image in images:
        method(image)
    for hook in hooks:
        hook.remove()
    return ranges


class Int8Linear(nn.Module):
    """Rounds input and weights as OpenVINO will, which is how it learns to use integer products there."""

    def __init__(self, layer: nn.Linear, ranges: Tensor) -> None:
        super().__init__()
        smoothing = ranges.abs().amax(0).clamp(min=1e-3) ** SMOOTHING
        low, high = min(float((ranges[0] / smoothing).min()), 0), float((ranges[1] / smoothing).max())
        self.step = (high - low) / 255
        self.zero = round(-low / self.step)
        self.gain, self.weight, self.bias = 1 / smoothing, layer.weight * smoothing, layer.bias
        self.weight_steps = self.weight.abs().amax(1).clamp(min=1e-12) / 127
        self.weight_zeros = torch.zeros(len(self.weight), dtype=torch.int32)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = torch.fake_quantize_per_tensor_affine(tokens * self.gain, self.step, self.zero, 0, 255)
        weight = torch.fake_quantize_per_channel_affine(
            self.weight, self.weight_steps, self.weight_zeros, 0, -127, 127
        )
        return F.linear(tokens, weight, self.bias)


def quantised(method: Method, ranges_file: Path) -> Method:
    ranges = read_tensors(ranges_file, "copy or install the model again")
    method = copy.deepcopy(method)
    for name, layer in _linear_layers(method).items():
        method.set_submodule(name, Int8Linear(layer, ranges[name].float()))
    return method
