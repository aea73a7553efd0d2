"""What measuring needs of a method's answer. It is stored losslessly, so cached figures equal fresh ones."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from numpy.typing import NDArray

from oddroad.core.detected_object import DetectedObject


@dataclass(frozen=True, eq=False)
class Prediction:
    score: NDArray
    objects: Sequence[DetectedObject] | None = None
    """None from a method that gives only scores."""
    seconds: float | None = None
    """From the decoded frame to the answer."""
    blind: bool = False

    def to_bytes(self) -> bytes:
        found = [(one.box, one.score, bool(one.on_path)) for one in self.objects or ()]
        objects = None if self.objects is None else found
        facts, content = json.dumps([objects, self.seconds, self.blind]), BytesIO()
        np.savez(content, facts, self.score, *(one.box_mask for one in self.objects or ()))
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Prediction":
        facts, score, *masks = np.load(BytesIO(content)).values()
        objects, seconds, blind = json.loads(facts.item())
        objects = objects and [
            DetectedObject(tuple(box), peak, on_path, mask, score.shape)
            for (box, peak, on_path), mask in zip(objects, masks, strict=True)
        ]
        return cls(score, objects, seconds, blind)
