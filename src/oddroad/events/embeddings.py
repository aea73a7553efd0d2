"""`embeddings.safetensors`: what each event looks like, and its merit before any verdict."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from oddroad.core.appearance import unit

EMBEDDINGS = "embeddings.safetensors"
BYTE_SCALE = 127

Vectors = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Embeddings:
    space: str = ""
    """The model that made them. Vectors of two spaces cannot be compared."""
    ids: Sequence[str] = ()
    vectors: Vectors = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """N×D, of unit length; all zero for an event that has none."""
    merits: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))

    @classmethod
    def read(cls, path: Path) -> "Embeddings":
        """Empty if the file is missing or damaged: the next scan makes it again."""
        try:
            with safe_open(path, "numpy") as file:
                names = json.loads(file.get_tensor("names").tobytes())
                vectors = file.get_tensor("vectors").astype(np.float32)
                return cls(names["space"], names["ids"], vectors, file.get_tensor("merits").copy())
        except (OSError, SafetensorError, ValueError, KeyError):
            return cls()

    @classmethod
    def gathered(cls, space: str, vectors: Mapping[str, Vectors]) -> "Embeddings":
        """With no merits yet."""
        return cls(space, list(vectors), stacked(list(vectors), vectors))

    def to_bytes(self) -> bytes:
        names = json.dumps({"space": self.space, "ids": list(self.ids)}).encode()
        vectors = self.vectors.astype(np.float16)
        return save({"names": np.frombuffer(names, np.uint8), "vectors": vectors, "merits": self.merits})

    @cached_property
    def rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}

    def of(self, event_id: str) -> Vectors | None:
        row = self.rows.get(event_id)
        return self.vectors[row] if row is not None and self.vectors[row].any() else None

    def known(self) -> dict[str, Vectors]:
        rows = np.flatnonzero(self.vectors.any(axis=1)).tolist()
        return {self.ids[row]: self.vectors[row] for row in rows}


def stacked(ids: Sequence[str], vectors: Mapping[str, Vectors]) -> Vectors:
    """A row for each id, zero where it has no vector."""
    size = len(next(iter(vectors.values()), ()))
    rows = np.zeros((len(ids), size), np.float32)
    for row, name in enumerate(ids):
        if name in vectors:
            rows[row] = vectors[name]
    return rows


def as_bytes(vectors: Vectors) -> bytes:
    """A signed byte for each number, which moves a likeness by about 0.003."""
    return np.rint(vectors * BYTE_SCALE).astype(np.int8).tobytes()


def as_text(vectors: Vectors) -> str:
    return base64.b64encode(as_bytes(vectors)).decode()


def from_text(text: str, size: int) -> Vectors | None:
    """None unless it is one vector of this size."""
    try:
        vector = np.frombuffer(base64.b64decode(text), np.int8).astype(np.float32)
    except ValueError:
        return None
    return unit(vector) if len(vector) == size and vector.any() else None
