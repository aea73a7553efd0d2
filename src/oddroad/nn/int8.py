"""The backbone's linear layers in 8 bits, from the ranges that their inputs had on training crops."""

import copy
from collections.abc import Iterable
from functools import partial
from itertools import accumulate
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.models.published import read_tensors
from oddroad.nn.methods.base import Method

SMOOTHING = 0.7
"""How much of the channels' unevenness moves from the input to the weights (SmoothQuant, Xiao et al., 2023)."""


def _linear_layers(backbone: nn.Module) -> dict[str, nn.Linear]:
    return {name: layer for name, layer in backbone.named_modules() if isinstance(layer, nn.Linear)}


@torch.no_grad()
def measure_ranges(backbone: nn.Module, images: Iterable[Tensor]) -> dict[str, Tensor]:
    """By layer, 3×C: the least, greatest and mean value of each input channel."""
    seen: dict[str, list[Tensor]] = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        tokens = inputs[0].flatten(0, -2).float().cpu()
        seen.setdefault(name, []).append(torch.stack([*tokens.aminmax(dim=0), tokens.mean(0)]))

    hooks = [
        layer.register_forward_pre_hook(partial(record, name))
        for name, layer in _linear_layers(backbone).items()
    ]
    for image in images:
        backbone(image)
    for hook in hooks:
        hook.remove()
    stacks = {name: torch.stack(each, 1) for name, each in seen.items()}
    return {
        name: torch.stack([lows.amin(0), highs.amax(0), means.mean(0)])
        for name, (lows, highs, means) in stacks.items()
    }


class Int8Linear(nn.Module):
    """Rounds input and weights as OpenVINO will, which is how it learns to use integer products there."""

    def __init__(self, layer: nn.Linear, ranges: Tensor) -> None:
        super().__init__()
        inputs, weights = ranges.abs().amax(0).clamp(min=1e-3), layer.weight.norm(dim=0).clamp(min=1e-6)
        smoothing = inputs**SMOOTHING / weights ** (1 - SMOOTHING)
        low, high = min(float((ranges[0] / smoothing).min()), 0), float((ranges[1] / smoothing).max())
        self.step = (high - low) / 255
        self.zero = round(-low / self.step)
        self.gain, self.weight = 1 / smoothing, layer.weight * smoothing
        self.weight_steps = self.weight.abs().amax(1).clamp(min=1e-12) / 127
        self.weight_zeros = torch.zeros_like(self.weight_steps, dtype=torch.int32)
        # Takes back the shift that rounded weights give every token alike.
        self.bias = layer.bias + (self.weight - self._rounded_weight()) @ (ranges[2] / smoothing)

    def _rounded_weight(self) -> Tensor:
        return torch.fake_quantize_per_channel_affine(
            self.weight, self.weight_steps, self.weight_zeros, 0, -127, 127
        )

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = torch.fake_quantize_per_tensor_affine(tokens * self.gain, self.step, self.zero, 0, 255)
        return F.linear(tokens, self._rounded_weight(), self.bias)


@torch.no_grad()
def least_harmed(backbone: nn.Module, ranges: dict[str, Tensor], image: Tensor, share: float) -> list[str]:
    """The layers, up to a `share` of the work, whose rounding changes the output least for the work it saves."""
    layers, reference, harm = _linear_layers(backbone), backbone(image), {}
    for name, layer in layers.items():
        backbone.set_submodule(name, Int8Linear(layer, ranges[name].to(image)))
        harm[name] = float(F.mse_loss(backbone(image), reference)) / layer.weight.numel()
        backbone.set_submodule(name, layer)
    ranked = sorted(harm, key=harm.__getitem__)
    work = list(accumulate(layers[name].weight.numel() for name in ranked))
    return [name for name, total in zip(ranked, work, strict=True) if total <= share * work[-1]]


def quantised(method: Method, ranges_file: Path) -> Method:
    """A copy in which the layers named in the file are rounded."""
    method = copy.deepcopy(method)
    backbone = method.frozen_backbone()
    assert backbone is not None
    layers = _linear_layers(backbone)
    for name, ranges in read_tensors(ranges_file, "copy or install the model again").items():
        backbone.set_submodule(name, Int8Linear(layers[name], ranges.float()))
    return method
