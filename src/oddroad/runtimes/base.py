"""What every runtime does."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from oddroad.core.cache import identity
from oddroad.core.scorer import Rgb, Scorer, Scores, Stages
from oddroad.media.images.ignore_mask import read_ignore_mask
from oddroad.models.folder import ModelFolder
from oddroad.models.graphs import STAGE
from oddroad.models.info import ModelInfo
from oddroad.models.published import published_identity
from oddroad.models.tensors import Arrays
from oddroad.runtimes.fitting import MULTIPLE, fit_frame

RESULTS = ("score", "layout", "tokens", "far_tokens", "far_corner")
"""The outputs of a network that make `Scores`. Only the first two are always there."""
_OF_ONE_SIZE = ("fingerprint", "reopen")


class ModelScorer(Scorer):
    """One of oddroad's models, in any runtime."""

    reopen: Callable[[], "ModelScorer"]
    """Stands for it in a pickle, since no runtime's objects can be pickled."""
    own_inpainter: str | None = None
    """The identity of a user's inpainter."""

    def __init__(
        self, info: ModelInfo, name: str, weights_hash: str, ignored: NDArray[np.bool_] | None
    ) -> None:
        assert info.scope != "part"
        self.info, self.scope, self.decision = info, info.scope, info.decision
        self.name, self.weights_hash, self.ignored = name, weights_hash, ignored

    def __reduce__(self) -> tuple[Any, ...]:
        return self.reopen, ()

    def __call__(self, frame: Rgb) -> Scores:
        return self.batch([frame])[0]

    def fitted(self, frame: Rgb) -> Rgb:
        return fit_frame(frame, self.info.pixels, self.info.resizing)

    def at_size(self, pixels: int) -> Self:
        """The same loaded network, which sees frames with so many pixels. It cannot be pickled."""
        other = object.__new__(type(self))  # `copy` would load it again
        vars(other).update((name, value) for name, value in vars(self).items() if name not in _OF_ONE_SIZE)
        other.info = self.info.model_copy(update={"pixels": pixels})
        return other

    @abstractmethod
    def batch(self, frames: Sequence[Rgb]) -> list[Scores]: ...

    @abstractmethod
    def content(self) -> str:
        """The identity of its weights and of what it computes with them."""

    @cached_property
    def fingerprint(self) -> str:
        described = self.info.model_dump(
            mode="json", include={"method", "settings", "pixels", "resizing", "decision"}
        )
        return identity(
            self.content(), described, self.own_inpainter, self.kind_head and self.kind_head.packed()
        )


class FolderScorer(ModelScorer):
    def __init__(self, folder: ModelFolder) -> None:
        ignored = read_ignore_mask(folder.ignore_mask) if folder.ignore_mask else None
        super().__init__(folder.info, folder.name, folder.weights_hash, ignored)
        self.folder, self.kind_head = folder, folder.kind_head
        self.lessons, self.pavement_head = folder.lessons, folder.pavement_head

    def content(self) -> str:
        """The same in every runtime."""
        content = identity(weights_identity(self.folder), self.folder.graph and self.folder.graph.identity)
        return identity(content, self.lessons.packed()) if self.lessons else content


class ScorerAround(ModelScorer):
    """Another scorer, and a step after it whose identity is `step`."""

    def __init__(self, plain: ModelScorer, step: str) -> None:
        super().__init__(plain.info, plain.name, plain.weights_hash, plain.ignored)
        self._plain, self._step, self.runtime_name = plain, step, plain.runtime_name
        self.at_once, self.decision, self.kind_head = plain.at_once, plain.decision, plain.kind_head
        self.lessons, self.pavement_head = plain.lessons, plain.pavement_head

    @abstractmethod
    def changed(self, frame: Rgb, scores: Scores) -> Scores: ...

    @property
    def runtime_fingerprint(self) -> str:
        return self._plain.runtime_fingerprint

    @property
    def tokeniser(self) -> Scorer:
        """The scorer within that gives its tokens."""
        return tokeniser_of(self._plain)

    def at_size(self, pixels: int) -> Self:
        other = super().at_size(pixels)
        other._plain = self._plain.at_size(pixels)
        return other

    def content(self) -> str:
        return identity(self._plain.fingerprint, self._step)

    def batch(self, frames: Sequence[Rgb]) -> list[Scores]:
        return list(map(self.changed, frames, self._plain.batch(frames)))

    def tokens(self, frame: Rgb) -> NDArray[np.float32] | None:
        return self.tokeniser.tokens(frame)

    def explain(self, frame: Rgb) -> Stages:
        return self._plain.explain(frame)


def tokeniser_of(scorer: Scorer) -> Scorer:
    """It gives the same tokens, without the steps that only change the score."""
    return scorer.tokeniser if isinstance(scorer, ScorerAround) else scorer


def weights_identity(folder: ModelFolder) -> str:
    """Of all its numbers: ours, the 8-bit ranges and the third-party networks."""
    return identity(
        folder.weights_hash, folder.int8_ranges, [published_identity(s) for s in folder.info.backbones]
    )


def scores_from(outputs: Arrays, fitted_size: Sequence[int]) -> list[Scores]:
    """One for each frame of a network's batch."""
    scores = []
    for place in range(len(outputs["score"])):
        score, layout, tokens, far, corner = (
            outputs[name][place] if name in outputs else None for name in RESULTS
        )
        box = None
        if far is not None and corner is not None:
            (top, left), (bottom, right) = (
                np.array([corner, corner + far.shape[:2]]) * MULTIPLE / fitted_size
            ).tolist()
            box = (left, top, right, bottom)
        assert score is not None and layout is not None
        scores.append(Scores(score, layout.astype(np.uint8), tokens, far, box))
    return scores


def stages_from(outputs: Arrays) -> Stages:
    stages = {
        name.removeprefix(STAGE): a[0].astype(np.float32)
        for name, a in outputs.items()
        if name.startswith(STAGE)
    }
    return {
        title: stage[0]
        if len(stage) == 1
        else np.rint(stage.clip(0, 1) * 255).astype(np.uint8).transpose(1, 2, 0)
        for title, stage in stages.items()
    }
