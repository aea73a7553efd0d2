"""Which of the backbone's linear layers run in 8 bits, and the ranges of their inputs on training crops."""

from collections.abc import Iterable
from functools import partial
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.nn.networks.dinov2 import TunedLinear
from oddroad.runtimes.quantisation import quantise_layer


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
    """Quantises input and weights as the compiled runtime will."""

    def __init__(self, layer: nn.Linear, ranges: Tensor) -> None:
        super().__init__()
        weight = layer.whole_weight() if isinstance(layer, TunedLinear) else layer.weight
        quantised = quantise_layer(
            weight.numpy(force=True), layer.bias.numpy(force=True), ranges.numpy(force=True)
        )
        self.step, self.zero = quantised.step, quantised.zero
        arrays = quantised.gain, quantised.weight * quantised.weight_steps[:, None], quantised.bias
        self.gain, self.weight, self.bias = (torch.from_numpy(array).to(weight) for array in arrays)

    def forward(self, tokens: Tensor) -> Tensor:
        levels = (tokens * self.gain / self.step).round().clamp(-self.zero, 255 - self.zero)
        return F.linear(levels * self.step, self.weight, self.bias)


@torch.no_grad()
def least_harmed(backbone: nn.Module, ranges: dict[str, Tensor], image: Tensor, share: float) -> list[str]:
    """The layers, up to a `share` of the work, whose quantisation changes the output least for the work it saves."""
    layers, reference, harm = _linear_layers(backbone), backbone(image), {}
    for name, layer in layers.items():
        backbone.set_submodule(name, Int8Linear(layer, ranges[name].to(image)))
        harm[name] = float(F.mse_loss(backbone(image), reference)) / layer.weight.numel()
        backbone.set_submodule(name, layer)
    ranked = sorted(harm, key=harm.__getitem__)
    work = list(accumulate(layers[name].weight.numel() for name in ranked))
    return [name for name, total in zip(ranked, work, strict=True) if total <= share * work[-1]]
