"""Training examples on disk, one file each, so that costly frozen work is done once and survives a kill."""

from collections.abc import Callable
from functools import cached_property

import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from oddroad.core.cache import Cache, identity
from oddroad.nn.graphs import source_code
from oddroad.nn.networks.dinov2 import Dinov2
from oddroad.nn.tracing.recorder import trace
from oddroad.runtimes.binding import as_model, with_weights
from oddroad.runtimes.engine import compile_model

Example = dict[str, Tensor]


class Examples:
    """`count` examples from `make`, kept under `key` unless it is None."""

    def __init__(self, make: Callable[[int], Example], count: int, key: str | None) -> None:
        self.make, self.count, self.key, self._cache = make, count, key, Cache("crops")

    def missing(self) -> list[int]:
        return [n for n in range(self.count) if self.key and not self._cache.keep(identity(self.key, n))]

    def __getitem__(self, number: int) -> Example:
        key = self.key and identity(self.key, number)
        if key and (stored := self._cache.get(key)):
            return load(stored)
        example = {name: tensor.contiguous() for name, tensor in self.make(number).items()}
        if key:
            self._cache.put(key, save(example))
        return example


def frozen_runner(backbone: nn.Module) -> Callable[[Tensor], Tensor]:
    """Runs a frozen backbone on one image at a time, compiled if it is on the CPU."""
    device = next(backbone.parameters()).device
    if device.type != "cpu":
        return lambda image: backbone(image.to(device)).cpu()
    graph = trace(backbone, {"image": torch.zeros(1, 3, 56, 84)}, free=(2, 3))
    weights = {name: tensor.numpy() for name, tensor in backbone.state_dict().items()}
    compiled = compile_model(as_model(with_weights(graph, weights)), torch.get_num_threads())
    return lambda image: torch.from_numpy(compiled(image.contiguous().numpy())[0])


def rounded_tokens(tokens: Tensor) -> Example:
    """C×h×w tokens as they are kept: h×w×C in 8 bits, with a scale each."""
    tokens = tokens.permute(1, 2, 0)
    scale = tokens.abs().amax(2, keepdim=True) / 127
    return {"tokens": (tokens / scale).round().to(torch.int8), "token_scale": scale}


class TokenEncoder:
    def __init__(self, backbone: Dinov2) -> None:
        self.backbone = backbone
        self.identity = identity(
            backbone.state_dict(), backbone.taps, backbone.antialias, source_code(backbone)
        )

    @cached_property
    def _run(self) -> Callable[[Tensor], Tensor]:
        return frozen_runner(self.backbone)

    @torch.no_grad()
    def __call__(self, image: Tensor) -> Example:
        return rounded_tokens(self._run(image[None] / 255)[0])
