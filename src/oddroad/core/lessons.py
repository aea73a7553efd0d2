"""What a model has learnt from verdicts: the look of each judged thing, and what follows for its like."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from safetensors import SafetensorError
from safetensors.numpy import load, save

from oddroad.core.appearance import unit
from oddroad.core.errors import OddroadError
from oddroad.core.kind_head import Floats
from oddroad.core.kinds import HARMLESS, HAZARDS, Kind
from oddroad.core.masks import Box
from oddroad.core.schema import Schema

# Likenesses are cosines after whitening, where unrelated things have about 0. Scores are log-odds.
_SCORES, _QUIET_FROM = (-2, 1), (0.25, 0.38)
"""The surer the model is of a thing, the more it must be like a false alarm to go quiet."""
_HAZARD_QUIET_FROM = 0.45, 0.38
"""A faint animal or piece of debris is mostly a far one, and in a close-up it is like any other speck."""
_KEEN_FROM = 0.33
_PART = 0.4
"""A part with less than this share of the whole's likeness is another thing, such as a dog beside a puddle."""
_ONE_SORT = 0.1, 0.25
"""Between these, one example comes to count fully in another's prototype."""
_NEIGHBOURS = 10
"""The most in a prototype, or a common sort would drown a rare one."""
_SPECK, _SPECK_MARGIN = 32, 0.5
"""Things of fewer pixels across are all alike in a close-up, so only its score tells an obstacle from a stain."""
_BLOCK = 512


class Flagged(Protocol):
    """An object or an event."""

    @property
    def box(self) -> Box: ...
    @property
    def score(self) -> float: ...
    @property
    def on_path(self) -> bool: ...
    @property
    def kind(self) -> Kind | None: ...


class Example(Schema):
    verdict: Literal["accepted", "rejected", "dismissed"]
    score: float
    recording: str
    keys: tuple[str, ...]
    """Its thing and its place. Two examples that share either are of the same event."""


_EXAMPLES = TypeAdapter(tuple[Example, ...])


def _least_likeness(thing: Flagged) -> float:
    """What is harmless or beside the path needs less, since less is lost with it."""
    if thing.kind in HAZARDS:
        return float(np.interp(thing.score, _SCORES, _HAZARD_QUIET_FROM))
    is_minor = thing.kind != "roadworks" and (thing.kind in HARMLESS or not thing.on_path)
    return _QUIET_FROM[0] if is_minor else float(np.interp(thing.score, _SCORES, _QUIET_FROM))


@dataclass(frozen=True, eq=False)
class Lessons:
    centre: Floats
    axes: Floats
    """With `centre`, the whitening: C×C."""
    examples: tuple[Example, ...]
    embeddings: Floats
    """N×C, of close-ups."""
    prototypes: Floats
    """N×C, whitened: each example, averaged with those like it that have its verdict."""
    ceilings: Floats
    """N. Rejecting faint specks says nothing of a thing that scores far more than they did."""
    speck_ceilings: Floats
    """N. Those for a speck on the path."""

    @classmethod
    def learnt(
        cls, centre: Floats, axes: Floats, examples: Sequence[Example], embeddings: Floats
    ) -> "Lessons":
        whitened = unit((embeddings - centre) @ axes)
        _, verdicts = np.unique([one.verdict for one in examples], return_inverse=True)
        scores = np.array([one.score for one in examples])
        prototypes, usual = np.empty_like(whitened), np.empty(len(examples), np.float32)
        low, high = _ONE_SORT
        for start in range(0, len(examples), _BLOCK):
            rows = slice(start, start + _BLOCK)
            unlikeness = np.where(verdicts[rows, None] == verdicts, -whitened[rows] @ whitened.T, 1)
            nearest = unlikeness.argpartition(min(_NEIGHBOURS, len(examples)) - 1)[:, :_NEIGHBOURS]
            weights = ((-np.take_along_axis(unlikeness, nearest, 1) - low) / (high - low)).clip(0, 1)
            prototypes[rows] = unit(np.einsum("nk,nkc->nc", weights, whitened[nearest]))
            usual[rows] = np.average(scores[nearest], 1, weights)
        ceilings = np.maximum(usual + np.maximum(usual + 3, 1), scores + 0.5).astype(np.float32)
        return cls(centre, axes, tuple(examples), embeddings, prototypes, ceilings, usual + _SPECK_MARGIN)

    @cached_property
    def _has(self) -> dict[str, NDArray[np.bool_]]:
        verdicts = np.array([one.verdict for one in self.examples], str)
        return {name: verdicts == name for name in ("accepted", "rejected")}

    @cached_property
    def ceiling(self) -> float:
        """Nothing that scores more can go quiet."""
        return float(self.ceilings.max(initial=-np.inf, where=self._has["rejected"]))

    @property
    def wants_anything(self) -> bool:
        return bool(self._has["accepted"].any())

    def _likeness(self, embeddings: Floats) -> Floats:
        # Not `@`: BLAS would wake its threads, which then spin on the cores that the next frame needs.
        whitened = unit(np.einsum("nc,cd->nd", embeddings - self.centre, self.axes))
        return np.asarray(np.einsum("nd,kd->nk", whitened, self.prototypes))

    def is_false_alarm(self, embeddings: Floats, thing: Flagged) -> bool:
        """Of a thing's embedding, followed by those of its parts. Any real thing that is more like it saves it."""
        likeness, is_rejected = self._likeness(embeddings), self._has["rejected"]
        x0, y0, x1, y1 = thing.box
        ceilings = self.speck_ceilings if thing.on_path and max(x1 - x0, y1 - y0) < _SPECK else self.ceilings
        if not (may_teach := is_rejected & (thing.score < ceilings)).any():
            return False
        whole, *parts = likeness[:, np.where(may_teach, likeness[0], -1).argmax()]
        needed = likeness[0].max(initial=_least_likeness(thing), where=~is_rejected)
        return bool(whole > needed and all(part > _PART * whole for part in parts))

    def is_wanted(self, embedding: Floats) -> bool:
        likeness = self._likeness(embedding[None])[0]
        needed = likeness.max(initial=_KEEN_FROM, where=self._has["rejected"])
        return bool((likeness[self._has["accepted"]] > needed).any())

    def packed(self) -> bytes:
        names = [one.name for one in fields(self) if one.name != "examples"]
        arrays = {name: np.ascontiguousarray(getattr(self, name), np.float16) for name in names}
        return save(arrays | {"examples": np.frombuffer(_EXAMPLES.dump_json(self.examples), np.uint8)})


def unpack_lessons(content: bytes, model: str) -> Lessons:
    try:
        arrays = load(content)
        examples = _EXAMPLES.validate_json(arrays.pop("examples").tobytes())
        return Lessons(
            examples=examples, **{name: array.astype(np.float32) for name, array in arrays.items()}
        )
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise OddroadError(f"what {model} learnt from verdicts is damaged: copy or adapt it again") from None
