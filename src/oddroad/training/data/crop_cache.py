"""Training examples on disk, one file each, so that costly frozen work is done once and survives a kill."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.cache import RESULT_VERSION, Cache, identity
from oddroad.models.tensors import Arrays
from oddroad.nn.networks.dinov2 import Dinov2
from oddroad.nn.tracing.recorder import trace
from oddroad.nn.weights import as_arrays
from oddroad.runtimes.binding import as_model, quantise_backbone, with_weights
from oddroad.runtimes.engine import compile_model
from oddroad.runtimes.integers import with_portable_integers
from oddroad.runtimes.precision import cpu_quantisation

Example = dict[str, Tensor]


@dataclass(frozen=True)
class CropCache:
    """Examples by number. Without a key, nothing is kept."""

    key: str | None

    def has(self, number: int) -> bool:
        return bool(self.key) and Cache("crops").keep(identity(self.key, number))

    def get(self, number: int) -> Example | None:
        stored = self.key and Cache("crops").get(identity(self.key, number))
        return load(stored) if stored else None

    def put(self, number: int, example: Example) -> None:
        if self.key:
            packed = save({name: tensor.contiguous() for name, tensor in example.items()})
            Cache("crops").put(identity(self.key, number), packed)


class _InBands(nn.Module):
    def __init__(self, backbone: nn.Module, bands: int) -> None:
        super().__init__()
        self.backbone, self.bands = backbone, bands

    def forward(self, image: Tensor) -> Tensor:
        return self.backbone(image, self.bands)


def _compiled(network: _InBands, ranges: Arrays | None) -> Callable[[Tensor], Tensor]:
    traced = trace(network, {"image": torch.zeros(2, 3, 56, 84)}, free=(0, 2, 3))
    graph, weights = with_portable_integers(as_model(traced)), as_arrays(network.state_dict())
    if ranges:
        named = {f"backbone.{layer}": each.astype(np.float32) for layer, each in ranges.items()}
        graph = quantise_backbone(graph, weights, named, cpu_quantisation())
    compiled = compile_model(as_model(with_weights(graph, weights)), torch.get_num_threads())
    return lambda image: torch.from_numpy(compiled(image.contiguous().numpy())[0])


def frozen_runner(
    backbone: nn.Module, *also_bands: int, ranges: Arrays | None = None
) -> Callable[..., Tensor]:
    """Takes one band, or any of `also_bands`. On the CPU it is compiled, and in 8 bits if it has `ranges`."""
    device = next(backbone.parameters()).device
    if device.type != "cpu":
        return lambda image, bands=1: backbone(image.to(device), bands).cpu()
    runners = {bands: _compiled(_InBands(backbone, bands), ranges) for bands in {1, *also_bands}}
    return lambda image, bands=1: runners[bands](image)


def quantised_tokens(tokens: Tensor, name: str = "tokens") -> Example:
    """C×h×w tokens as they are kept: h×w×C in 8 bits, with a scale each."""
    tokens = tokens.permute(1, 2, 0)
    scale = tokens.abs().amax(2, keepdim=True) / 127
    return {name: (tokens / scale).round().to(torch.int8), f"{name}_scale": scale}


class TokenEncoder:
    """With `small_view`, a height and width, it also gives the `small_tokens` of the crop shrunk to that."""

    def __init__(
        self, backbone: Dinov2, ranges: Arrays | None = None, small_view: tuple[int, int] | None = None
    ) -> None:
        self.backbone, self.ranges, self.small_view = backbone, ranges, small_view
        self.identity = identity(
            as_arrays(backbone.state_dict()),
            backbone.taps,
            backbone.antialias,
            ranges,
            small_view,
            RESULT_VERSION,
        )

    @cached_property
    def _run(self) -> Callable[[Tensor], Tensor]:
        return frozen_runner(self.backbone, ranges=self.ranges)

    @torch.no_grad()
    def __call__(self, image: Tensor) -> Example:
        image = image[None] / 255
        example = quantised_tokens(self._run(image)[0])
        if self.small_view:
            small = F.interpolate(image, self.small_view, mode="bilinear", antialias=True)
            example |= quantised_tokens(self._run(small)[0], "small_tokens")
        return example
