"""The interface of every method: to run, to explain and to train."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, NamedTuple, Self

from numpy.random import Generator
from torch import Tensor, nn

from oddroad.core.schema import Schema
from oddroad.nn.networks.dinov2 import Dinov2

Batch = dict[str, Tensor]
"""`image` N×3×H×W in [0, 1]; `labels` and `under` N×H×W, codes of `oddroad.core.labels`; `tokens` if cached."""


class Maps(NamedTuple):
    """Both cover the whole image, at a size of the method's choosing."""

    score: Tensor
    """N×1×h×w."""
    layout: Tensor
    """N×h'×w' of OTHER, ROAD, VERGE and TRAFFIC."""


class Method(nn.Module):
    """Images are RGB N×3×H×W in [0, 1], with sides that are multiples of 14."""

    Settings: ClassVar[type[Schema]]
    scope: ClassVar[Literal["scene", "road", "part"]]
    """A part gives no score: it is trained for other methods to use."""
    outline: ClassVar[float | None] = None
    """If set, an object that passes the threshold is outlined at this lower score."""

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings

    def forward(self, image: Tensor) -> Maps:
        raise NotImplementedError

    def explain(self, image: Tensor) -> dict[str, Tensor]:
        """The stages before the score, by title: pictures N×3×h×w in [0, 1], or maps N×1×h×w."""
        return {}

    def why_not_traceable(self) -> str | None:
        """The reason, if the method cannot be compiled or exported."""
        return None

    def frozen_backbone(self) -> Dinov2 | None:
        """The network whose output training may cache, as `tokens`."""
        return None

    def preparation(self) -> object | None:
        """Everything beside the frozen weights that `prepare` depends on; None if there is nothing to prepare."""
        return None

    def prepare(self, batch: Batch, rng: Generator) -> Batch:
        """Turns one crop into one training example, once, ahead of training."""
        raise NotImplementedError

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """Weighted terms, whose sum is minimised. `progress` runs from 0 to 1."""
        raise NotImplementedError

    def rate_factor(self, parameter_name: str) -> float:
        return 1.0

    def finish(self, batches: Iterable[Batch]) -> None:
        """Fits what needs no gradient, on the validation crops or, without any, the training crops."""

    def train(self, mode: bool = True) -> Self:
        """Frozen parts stay in evaluation mode, so that their statistics and dropout do not move."""
        super().train(mode)
        for module in self.modules():
            parameters = list(module.parameters())
            if parameters and module is not self and not any(p.requires_grad for p in parameters):
                module.eval()
        return self
