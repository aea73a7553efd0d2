"""Plain PyTorch: the reference on the CPU, and the GPU path."""

from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils import parametrize

from oddroad.core.errors import UsageError
from oddroad.nn.methods.base import Method
from oddroad.nn.networks.layers import to_bytes
from oddroad.runtimes.base import LowMaps, Rgb, fit_frame


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UsageError(f"PyTorch sees no device {name}: use cpu, or install a CUDA build of PyTorch")
    return device


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def to_image(frames: Tensor) -> Tensor:
    """uint8 N×H×W×3 → float N×3×H×W in [0, 1]."""
    return frames.float().permute(0, 3, 1, 2) / 255


class Graph(nn.Module):
    """A method between the runtimes' types: uint8 N×H×W×3 → score N×h×w and layout N×h'×w'."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        # Spectral normalisation is only a constraint of training; its result is kept as a plain weight.
        for layer in filter(parametrize.is_parametrized, list(method.modules())):
            parametrize.remove_parametrizations(layer, "weight")
        self.method = method
        self.training = False

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        score, layout = self.method(to_image(frames))
        return score[:, 0].float(), layout.to(torch.uint8)


class EagerRuntime:
    """Single precision on the CPU. On a GPU the backbone runs in half precision, compiled on request."""

    def __init__(self, method: Method, pixels: int, device: torch.device, *, compiled: bool = False) -> None:
        self.graph, self.pixels, self.device = Graph(method).to(device), pixels, device
        self.name = f"{'torch.compile' if compiled else 'eager'} {device.type}"
        if device.type == "cuda" and (backbone := method.frozen_backbone()):
            half = torch.autocast("cuda", torch.float16)(backbone.forward)
            backbone.forward = torch.compile(half, dynamic=True) if compiled else half  # type: ignore[method-assign]

    @torch.no_grad()
    def __call__(self, frames: list[Rgb]) -> list[LowMaps]:
        batch = torch.from_numpy(np.stack([fit_frame(frame, self.pixels) for frame in frames]))
        scores, layouts = self.graph(batch.to(self.device))
        return list(zip(scores.cpu().numpy(), layouts.cpu().numpy(), strict=True))


@torch.no_grad()
def explain(method: Method, frame: Rgb) -> dict[str, NDArray[Any]]:
    device = next(chain(method.parameters(), method.buffers())).device
    stages = method.explain(to_image(torch.from_numpy(frame[None]).to(device)))
    return {
        title: (stage[0, 0].float() if stage.shape[1] == 1 else to_bytes(stage[0]).permute(1, 2, 0))
        .cpu()
        .numpy()
        for title, stage in stages.items()
    }
