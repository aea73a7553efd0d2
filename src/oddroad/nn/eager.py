"""Plain PyTorch: the reference on the CPU, and the GPU path."""

import os
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
import torch

from oddroad.core.cache import identity
from oddroad.core.errors import UsageError
from oddroad.core.scorer import Rgb, Scores, Stages, probe_frame
from oddroad.models.folder import ModelFolder
from oddroad.models.tensors import Arrays
from oddroad.nn.methods.base import Method, Network
from oddroad.nn.methods.external import ExternalSegmenter
from oddroad.runtimes.base import RESULTS, FolderScorer, scores_from, stages_from
from oddroad.runtimes.fitting import fit_frame

if hasattr(os, "register_at_fork"):
    # A forked process has none of OpenMP's threads, and would wait for them for ever.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UsageError(f"PyTorch sees no device {name}: use cpu, or install a CUDA build of PyTorch")
    return device


class EagerScorer(FolderScorer):
    """Single precision on the CPU. On a GPU the backbone runs in half precision, compiled on request."""

    def __init__(
        self, folder: ModelFolder, method: Method, device: str, threads: int | None, *, compiled: bool
    ) -> None:
        super().__init__(folder)
        if threads:
            torch.set_num_threads(threads)
        self.device = choose_device(device)
        self.network = Network(method).to(self.device)
        self.runtime_name = f"{'torch.compile' if compiled else 'eager'} {self.device.type}"
        if self.device.type == "cuda" and (backbone := method.token_backbone()):
            half = torch.autocast("cuda", torch.float16)(backbone.forward)
            backbone.forward = torch.compile(half, dynamic=True) if compiled else half  # type: ignore[method-assign]

    def content(self) -> str:
        own = [part.fingerprint for part in self.network.modules() if isinstance(part, ExternalSegmenter)]
        return identity(super().content(), own) if own else super().content()

    @cached_property
    def runtime_fingerprint(self) -> str:
        """It runs the source, which may have been edited since the graph was made. So the scores must say."""
        return identity(self.runtime_name, self._run(fit_frame(probe_frame(), 0)[None], ["score"]))

    @torch.no_grad()
    def _run(self, fitted: Rgb, wanted: Collection[str] | None) -> Arrays:
        outputs = self.network(torch.from_numpy(fitted).to(self.device))
        return {
            name: value.cpu().numpy() for name, value in outputs.items() if wanted is None or name in wanted
        }

    def batch(self, frames: Sequence[Rgb]) -> list[Scores]:
        if self.device.type == "cpu" and len(frames) > 1:  # no quicker together, and the memory would grow
            return [self(frame) for frame in frames]
        fitted = np.stack([self.fitted(frame) for frame in frames])
        return scores_from(self._run(fitted, RESULTS), fitted.shape[1:3])

    def explain(self, frame: Rgb) -> Stages:
        return stages_from(self._run(self.fitted(frame)[None], None))
