"""The embedding of a picture that a user gives, to find events like it."""

import threading
from collections.abc import Callable
from io import BytesIO

import numpy as np

from oddroad.core.errors import UsageError
from oddroad.detector import Detector, load
from oddroad.media.images import decode_image
from oddroad.scanning.review.embeddings import Vectors
from oddroad.scanning.review.findings import Findings


class PictureQuery:
    """Loads the scan's model when it is first asked."""

    def __init__(self, load_model: Callable[[str], Detector] = load) -> None:
        self._load_model, self._lock = load_model, threading.Lock()
        self._detector: Detector | None = None

    def embed(self, picture: bytes, findings: Findings) -> Vectors:
        """Of the oddest object in the picture or, if the model flags none, of the picture's middle."""
        image = decode_image(BytesIO(picture), "the picture")
        model, space = findings.summary["model"], findings.embeddings.space
        if not findings.embeddings.vectors.any():
            raise UsageError("this scan has no embeddings: scan the recordings again")
        with self._lock:
            if self._detector is None or self._detector.weights_hash != space:
                self._detector = self._load_model(model.get("source") or model["name"])
            if self._detector.weights_hash != space:
                raise UsageError(f"the model {model['name']} has changed since the scan: scan again")
            result = self._detector(image)
        height, width, _ = image.shape
        middle = np.zeros((height, width), bool)
        middle[height // 4 : height - height // 4, width // 4 : width - width // 4] = True
        vector = result.objects[0].embedding if result.objects else result.embed(middle)
        if vector is None or len(vector) != findings.embeddings.vectors.shape[1]:
            raise UsageError("the model finds nothing to compare in this picture")
        return vector
