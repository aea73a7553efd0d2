"""`embeddings.safetensors`: what each event looks like, and its merit before any verdict.

It holds `vectors`, N×D; `merits`; and `names`, the bytes of JSON with the rows' `ids` and the model's hash.
"""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from oddroad.core.appearance import unit

EMBEDDINGS = "embeddings.safetensors"
BYTE_SCALE = 127

Vectors = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Embeddings:
    space: str = ""
    """The model that made them. Vectors of two spaces cannot be compared."""
    vectors: Mapping[str, Vectors] = field(default_factory=dict)
    """By event, of unit length. Some events have none."""
    merits: Mapping[str, float] = field(default_factory=dict)
    """Of every event, once they are ranked."""

    @classmethod
    def read(cls, path: Path) -> "Embeddings":
        """Empty if the file is missing or damaged: the next scan makes it again."""
        try:
            saved = load_file(path)
            names, rows = json.loads(saved["names"].tobytes()), saved["vectors"].astype(np.float32)
            vectors = dict(compress(zip(names["ids"], rows, strict=True), rows.any(1).flat))
            return cls(
                names["space"], vectors, dict(zip(names["ids"], saved["merits"].tolist(), strict=True))
            )
        except (OSError, SafetensorError, ValueError, KeyError):
            return cls()

    def to_bytes(self) -> bytes:
        ids, merits = list(self.merits), np.fromiter(self.merits.values(), np.float32)
        names = np.frombuffer(json.dumps({"space": self.space, "ids": ids}).encode(), np.uint8)
        return save({"names": names, "vectors": self.stacked(ids).astype(np.float16), "merits": merits})

    @property
    def size(self) -> int:
        return len(next(iter(self.vectors.values()), ()))

    def stacked(self, ids: Sequence[str]) -> Vectors:
        """A row for each id, zero where it has no vector."""
        zero = np.zeros(self.size, np.float32)
        return np.array([self.vectors.get(name, zero) for name in ids], np.float32).reshape(
            len(ids), self.size
        )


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
