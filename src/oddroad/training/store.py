"""Training examples on disk, one file each, so that costly frozen work is done once and survives a kill."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from oddroad.core.files import atomic_path, cache_folder

Example = dict[str, Tensor]


class Examples:
    """`count` examples from `make`, kept under `key` unless it is None."""

    def __init__(self, make: Callable[[int], Example], count: int, key: str | None) -> None:
        self.make, self.count, self.key = make, count, key
        self.folder = cache_folder(f"crops/{key}") if key else None

    def _path(self, number: int) -> Path | None:
        return self.folder / f"{number}.safetensors" if self.folder else None

    def missing(self) -> list[int]:
        return [n for n in range(self.count) if (path := self._path(n)) and not path.exists()]

    def __getitem__(self, number: int) -> Example:
        path = self._path(number)
        if path and path.exists():
            return load_file(path)
        example = {name: tensor.contiguous() for name, tensor in self.make(number).items()}
        if path:
            with atomic_path(path) as scratch:
                save_file(example, scratch)
        return example


def frozen_runner(backbone: nn.Module) -> Callable[[Tensor], Tensor]:
    """Runs a frozen backbone on one image at a time, compiled if it is on the CPU."""
    device = next(backbone.parameters()).device
    if device.type != "cpu":
        return lambda image: backbone(image.to(device)).cpu()
    from oddroad.nn.tracing import trace
    from oddroad.runtimes.compiled import compile_graph

    compiled = compile_graph(
        trace(backbone, torch.zeros(1, 3, 56, 84), [1, 3, -1, -1]), torch.get_num_threads()
    )
    return lambda image: torch.from_numpy(compiled(image.contiguous().numpy())[0])


class TokenEncoder:
    """Tokens are kept in 8 bits, with a scale each."""

    def __init__(self, backbone: nn.Module) -> None:
        self.backbone = backbone

    @cached_property
    def _run(self) -> Callable[[Tensor], Tensor]:
        return frozen_runner(self.backbone)

    @torch.no_grad()
    def __call__(self, image: Tensor) -> Example:
        tokens = self._run(image[None] / 255)[0].permute(1, 2, 0)
        scale = tokens.abs().amax(2, keepdim=True) / 127
        return {"tokens": (tokens / scale).round().to(torch.int8), "token_scale": scale}
