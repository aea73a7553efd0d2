"""The interface of every method: to run, to explain and to train."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, NamedTuple, Self

import torch
from numpy.random import Generator
from torch import Tensor, nn

from oddroad.core.schema import Schema
from oddroad.models.graphs import STAGE
from oddroad.models.info import CutPoints, Job
from oddroad.nn.networks.dinov2 import Dinov2

Batch = dict[str, Tensor]
"""`image` N×3×H×W in [0, 1]; `labels` and `under` N×H×W, codes of `oddroad.core.labels`; `tokens` if cached."""


class Maps(NamedTuple):
    """Each covers the whole image, at a size of the method's choosing."""

    score: Tensor
    """N×1×h×w."""
    layout: Tensor
    """N×h'×w' of the layout's values in `oddroad.core.labels`."""
    tokens: Tensor | None
    """N×h"×w"×C, the backbone's last features."""
    stages: dict[str, Tensor]
    """What explains the score, by title: pictures N×3×h×w in [0, 1], or maps N×1×h×w."""
    cut_points: dict[str, Tensor] | None = None
    """Values on the way, by name, which a runtime may read from the graph or put into it."""


class GraphRun(NamedTuple):
    """The run from which a graph is made."""

    module: nn.Module
    inputs: dict[str, Tensor]
    free_axes: tuple[int, ...]
    prefix: str = ""
    """What the module puts before the names of the method's weights."""


class Method(nn.Module):
    """Images are RGB N×3×H×W in [0, 1], with sides that are multiples of 14."""

    Settings: ClassVar[type[Schema]]
    scope: ClassVar[Literal["scene", "road", "part"]]
    """A part gives no score: it is trained for other methods to use."""
    outline: ClassVar[float | None] = None
    """If set, an object that passes the threshold is outlined at this lower score."""
    supports: ClassVar[tuple[Job, ...]] = ("export",)

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings

    def forward(self, image: Tensor) -> Maps:
        raise NotImplementedError

    def in_graph(self, image: Tensor) -> Maps:
        """As much of `forward` as a graph can hold. The compiled runtime must do the rest."""
        return self(image)

    def eager_only(self) -> str | None:
        """Why it can have no graph."""
        return None

    def cut_points(self) -> CutPoints:
        """What those of `forward`'s maps are for."""
        return CutPoints()

    def graph_run(self) -> GraphRun | None:
        if self.scope == "part":
            return None
        frames = torch.zeros(2, 112, 168, 3, dtype=torch.uint8)
        return GraphRun(Network(self, for_graph=True), {"frames": frames}, (0, 1, 2), "method.")

    def token_backbone(self) -> Dinov2 | None:
        """The network that may run in 8 bits or half precision, tuned or not."""
        return next((module for module in self.modules() if isinstance(module, Dinov2)), None)

    def frozen_backbone(self) -> Dinov2 | None:
        """The same, if training leaves it alone and so may cache its output, as `tokens`."""
        backbone = self.token_backbone()
        return None if backbone is None or any(p.requires_grad for p in backbone.parameters()) else backbone

    def preparation(self) -> object | None:
        """Everything beside the frozen weights that `prepare` depends on; None if there is nothing to prepare."""
        return None

    def prepare(self, batch: Batch, rng: Generator) -> Batch:
        """Turns one crop into one training example, once, ahead of training."""
        raise NotImplementedError

    def crop_score(self, batch: Batch) -> Tensor:
        """N×1×h×w, for a student to learn from."""
        return self(batch["image"]).score

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """Weighted terms, whose sum is minimised. `progress` runs from 0 to 1."""
        raise NotImplementedError

    def rate_factor(self, parameter_name: str) -> float:
        return 1.0

    def finish(self, batches: Iterable[Batch]) -> None:
        """Fits what comes after training, on the recipe's `fitting` crops."""

    def train(self, mode: bool = True) -> Self:
        """Frozen parts stay in evaluation mode, so that their statistics and dropout do not move."""
        super().train(mode)
        for module in self.modules():
            parameters = list(module.parameters())
            if parameters and module is not self and not any(p.requires_grad for p in parameters):
                module.eval()
        return self


def to_image(frames: Tensor) -> Tensor:
    """uint8 N×H×W×3 → float N×3×H×W in [0, 1]."""
    # By whole rows, since OpenVINO would work a pixel at a time.
    return (frames.flatten(2).float() / 255).unflatten(2, (frames.shape[2], 3)).permute(0, 3, 1, 2)


class Network(nn.Module):
    """A method as every runtime sees it: uint8 N×H×W×3 → its maps by name."""

    def __init__(self, method: Method, *, for_graph: bool = False) -> None:
        super().__init__()
        self.method, self.for_graph = method, for_graph

    def forward(self, frames: Tensor) -> dict[str, Tensor]:
        run = self.method.in_graph if self.for_graph else self.method
        score, layout, tokens, stages, cut_points = run(to_image(frames))
        outputs = {"score": score[:, 0].float(), "layout": layout} | (
            {} if tokens is None else {"tokens": tokens}
        )
        return outputs | (cut_points or {}) | {STAGE + title: stage for title, stage in stages.items()}
