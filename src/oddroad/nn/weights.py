"""Between a method in memory and its weights on disk."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from oddroad.core.errors import OddroadError
from oddroad.core.files import atomic_path
from oddroad.models.folder import WEIGHTS, ModelFolder
from oddroad.models.published import read_published, read_tensors
from oddroad.nn.methods import build_method
from oddroad.nn.methods.base import Method
from oddroad.nn.networks.layers import Pretrained

HALF_LIMIT = torch.finfo(torch.float16).max


def pretrained_parts(module: nn.Module) -> dict[str, Pretrained]:
    return {name: part for name, part in module.named_modules() if isinstance(part, Pretrained)}


def own_state(module: nn.Module) -> dict[str, Tensor]:
    """Every tensor but those of third-party networks that training leaves alone."""
    borrowed = tuple(f"{name}." for name, part in pretrained_parts(module).items() if not part.fine_tuned)
    return {name: tensor for name, tensor in module.state_dict().items() if not name.startswith(borrowed)}


def load_published_parts(module: nn.Module, *, training: bool = False) -> None:
    for part in pretrained_parts(module).values():
        if training or not part.fine_tuned:
            try:
                part.load_published(read_published(part.source))
            except (KeyError, RuntimeError):
                raise OddroadError(
                    f"{part.source.name} does not have the layers that the settings say"
                ) from None


def load_own_state(module: nn.Module, folder: ModelFolder, prefix: str = "") -> None:
    stored = read_tensors(folder.path / WEIGHTS, f"copy or install the model {folder.name} again")
    state = {name.removeprefix(prefix): tensor for name, tensor in stored.items() if name.startswith(prefix)}
    if {name: t.shape for name, t in state.items()} != {
        name: t.shape for name, t in own_state(module).items()
    }:
        raise OddroadError(f"model {folder.name}: its weights do not fit the settings in its model.json")
    module.load_state_dict(state, strict=False)


def load_method(folder: ModelFolder) -> Method:
    with torch.random.fork_rng(devices=[]):  # building draws random weights; a caller's stream must not move
        method = build_method(folder.info.method, folder.info.settings, f"model {folder.name}")
    load_own_state(method, folder)
    load_published_parts(method)
    return method.requires_grad_(False).eval()


def save_weights(method: Method, folder: Path) -> None:
    def compact(tensor: Tensor) -> Tensor:
        fits = tensor.is_floating_point() and bool((tensor.abs() < HALF_LIMIT).all())
        return (tensor.half() if fits else tensor).cpu().contiguous()

    with atomic_path(folder / WEIGHTS) as scratch:
        save_file({name: compact(tensor) for name, tensor in own_state(method).items()}, scratch)
