"""Training examples on disk, one file each, so that costly frozen work is done once and survives a kill."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from oddroad.core.cache import RESULT_VERSION, Cache, identity
from oddroad.nn.networks.dinov2 import Dinov2
from oddroad.nn.tracing.recorder import trace
from oddroad.nn.weights import as_arrays
from oddroad.runtimes.binding import as_model, with_weights
from oddroad.runtimes.engine import compile_model
from oddroad.runtimes.integers import with_portable_integers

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


def _compiled(network: nn.Module) -> Callable[[Tensor], Tensor]:
    graph = trace(network, {"image": torch.zeros(2, 3, 56, 84)}, free=(0, 2, 3))
    weights = as_arrays(network.state_dict())
    compiled = compile_model(
        as_model(with_weights(with_portable_integers(as_model(graph)), weights)), torch.get_num_threads()
    )
    return lambda image: torch.from_numpy(compiled(image.contiguous().numpy())[0])


def frozen_runner(backbone: nn.Module, *also_bands: int) -> Callable[..., Tensor]:
    """Runs a frozen backbone, compiled if it is on the CPU. It takes one band, or any of `also_bands`."""
    device = next(backbone.parameters()).device
    if device.type != "cpu":
        return lambda image, bands=1: backbone(image.to(device), bands).cpu()
    runners = {bands: _compiled(_InBands(backbone, bands)) for bands in {1, *also_bands}}
    return lambda image, bands=1: runners[bands](image)


def quantised_tokens(tokens: Tensor) -> Example:
    """C×h×w tokens as they are kept: h×w×C in 8 bits, with a scale each."""
    tokens = tokens.permute(1, 2, 0)
    scale = tokens.abs().amax(2, keepdim=True) / 127
    return {"tokens": (tokens / scale).round().to(torch.int8), "token_scale": scale}


class TokenEncoder:
    def __init__(self, backbone: Dinov2) -> None:
        self.backbone = backbone
        self.identity = identity(
            as_arrays(backbone.state_dict()), backbone.taps, backbone.antialias, RESULT_VERSION
        )

    @cached_property
    def _run(self) -> Callable[[Tensor], Tensor]:
        return frozen_runner(self.backbone)

    @torch.no_grad()
    def __call__(self, image: Tensor) -> Example:
        return quantised_tokens(self._run(image[None] / 255)[0])
