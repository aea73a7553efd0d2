"""Between a method in memory and its weights on disk."""

import torch
from torch import Tensor, nn

from oddroad.models.folder import ModelFolder
from oddroad.models.published import read_published
from oddroad.models.tensors import Arrays
from oddroad.nn.methods import build_method
from oddroad.nn.methods.base import Method
from oddroad.nn.networks.layers import Pretrained


def pretrained_parts(module: nn.Module) -> dict[str, Pretrained]:
    return {name: part for name, part in module.named_modules() if isinstance(part, Pretrained)}


def own_state(module: nn.Module) -> dict[str, Tensor]:
    """Every tensor but those of third-party networks that training leaves alone."""
    borrowed = {
        f"{prefix}.{name}"
        for prefix, part in pretrained_parts(module).items()
        for name in part.state_dict()
        if not part.is_ours(name)
    }
    return {name: tensor for name, tensor in module.state_dict().items() if name not in borrowed}


def _load(module: nn.Module, arrays: Arrays) -> None:
    module.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()}, strict=False)


def load_published_parts(module: nn.Module, *, training: bool = False) -> None:
    for part in pretrained_parts(module).values():
        if training or not part.fine_tuned:
            state = part.state_dict().items()
            shapes = {name: tuple(t.shape) for name, t in state if part.fine_tuned or not part.is_ours(name)}
            _load(part, read_published(part.source, part.kind, shapes))


def load_own_state(module: nn.Module, folder: ModelFolder, prefix: str = "", *, spare: bool = False) -> None:
    """With `spare`, the folder may hold more than the module has a place for."""
    shapes = {name: tuple(tensor.shape) for name, tensor in own_state(module).items()}
    state = {
        name.removeprefix(prefix): array for name, array in folder.weights.items() if name.startswith(prefix)
    }
    if spare:
        state = {name: array for name, array in state.items() if name in shapes}
    if {name: array.shape for name, array in state.items()} != shapes:
        raise folder.misfit()
    _load(module, state)


def load_method(folder: ModelFolder) -> Method:
    with torch.random.fork_rng(devices=[]):  # building draws random weights; a caller's stream must not move
        method = build_method(folder.info.method, folder.info.settings, f"model {folder.name}")
    load_own_state(method, folder)
    load_published_parts(method)
    return method.requires_grad_(False).eval()


def as_arrays(state: dict[str, Tensor]) -> Arrays:
    return {name: tensor.numpy(force=True) for name, tensor in state.items()}
