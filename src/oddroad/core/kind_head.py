"""A perceptron that says what kind of thing an embedding shows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from oddroad.core.errors import OddroadError

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class KindHead:
    hidden: Floats
    """C×width."""
    hidden_bias: Floats
    output: Floats
    """width×kinds."""
    output_bias: Floats

    def __call__(self, embeddings: Floats) -> Floats:
        """N×C unit vectors → for each, the chance of each of `KINDS`."""
        # Not `@`: BLAS would wake its threads, which then spin on the cores that the next frame needs.
        features = (np.einsum("nc,cw->nw", embeddings, self.hidden) + self.hidden_bias).clip(min=0)
        logits = np.einsum("nw,wk->nk", features, self.output) + self.output_bias
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return np.asarray(odds / odds.sum(1, keepdims=True), np.float32)

    def packed(self) -> bytes:
        return save({name: np.ascontiguousarray(array, np.float16) for name, array in vars(self).items()})


def unpack_kind_head(content: bytes, model: str) -> KindHead:
    try:
        return KindHead(**{name: array.astype(np.float32) for name, array in load(content).items()})
    except (SafetensorError, TypeError):
        raise OddroadError(f"the kind head of {model} is damaged: copy or install the model again") from None
