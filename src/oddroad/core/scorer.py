"""What a detector is made from: a frame in, a score out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from oddroad.core.cache import identity
from oddroad.core.decision import Decision
from oddroad.core.fingerprints import object_identity
from oddroad.core.kind_head import KindHead
from oddroad.core.lessons import Lessons
from oddroad.core.pavement_head import PavementHead

Rgb = NDArray[np.uint8]
Stages = dict[str, NDArray[Any]]
"""By title: RGB uint8 pictures h×w×3, or float32 maps h×w."""


@dataclass(frozen=True, eq=False)
class Scores:
    """What a scorer says of one frame. Each map covers the whole frame, at a resolution of its own."""

    score: NDArray[np.float32]
    """h×w. Higher is more anomalous."""
    layout: NDArray[np.uint8] | None = None
    """h×w: 0 other, 1 road, 2 verge, 3 traffic, 4 the own vehicle. Without it, nothing is drivable."""
    tokens: NDArray[np.float32] | None = None
    """h×w×C embeddings, of any length. Without them, objects' embeddings come from their colours."""
    far_tokens: NDArray[np.float32] | None = None
    """The same from the far pass, over `far_box`."""
    far_box: tuple[float, float, float, float] | None = None
    """(x0, y0, x1, y1), as fractions of the frame."""


def probe_frame() -> Rgb:
    return np.random.default_rng(0).integers(256, size=(28, 56, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)


class Scorer(ABC):
    """Subclass it, write `__call__`, and give an instance to `Detector`."""

    scope: Literal["scene", "road"] = "scene"
    """A road scorer flags whatever is not road, so its objects are kept within the drivable area."""
    decision: Decision = Decision()
    runtime_name: str = "python"
    ignored: NDArray[np.bool_] | None = None
    """Where it reports nothing, unless the detector is given another mask."""
    kind_head: KindHead | None = None
    """Names objects from their `Scores.tokens`."""
    lessons: Lessons | None = None
    """What `adapt` learnt from verdicts."""
    pavement_head: PavementHead | None = None
    """Tells the pavement from the road, by the same tokens."""
    at_once: int = 1
    """Above 1, it is given so many frames at a time, each from a thread of its own."""

    @abstractmethod
    def __call__(self, frame: Rgb) -> Scores | NDArray[Any]:
        """From RGB uint8 H×W×3. A bare h×w array is a score and nothing else."""

    def batch(self, frames: Sequence[Rgb]) -> Sequence[Scores | NDArray[Any]]:
        """The frames are of one size."""
        return [self(frame) for frame in frames]

    def tokens(self, frame: Rgb) -> NDArray[np.float32] | None:
        """`Scores.tokens` alone, which a model may have for less."""
        scores = self(frame)
        return scores.tokens if isinstance(scores, Scores) else None

    def explain(self, frame: Rgb) -> Stages:
        """The stages between the frame and its score."""
        return {}

    @cached_property
    def name(self) -> str:
        return type(self).__name__

    @cached_property
    def fingerprint(self) -> str:
        """Changes with whatever changes the scores. Caches go by it.

        Here that is the class's source file, the attributes, and, for all that those miss, the scores of one frame.
        """
        attributes = {name: object_identity(value) for name, value in vars(self).items() if name != "name"}
        return identity(object_identity(type(self)), attributes, object_identity(self(probe_frame())))

    @property
    def runtime_fingerprint(self) -> str:
        """Of what may differ between machines, and changes the scores by rounding alone."""
        return self.runtime_name

    @cached_property
    def weights_hash(self) -> str:
        """What reports print to tell one set of weights from another."""
        return self.fingerprint
