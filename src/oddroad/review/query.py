"""The embedding of a picture that a user gives, to find events like it."""

import threading
from collections.abc import Callable
from io import BytesIO

import numpy as np

from oddroad.core.errors import UsageError
from oddroad.core.masks import Box, Mask
from oddroad.detector import Detector, load
from oddroad.events.embeddings import Vectors
from oddroad.events.folder import ScanFolder
from oddroad.media.images.stills import decode_image
from oddroad.scanning.close_ups import embed_close_up


class PictureQuery:
    """Loads the scan's model when it is first asked."""

    def __init__(self, load_model: Callable[[str], Detector] = load) -> None:
        self._load_model, self._lock = load_model, threading.Lock()
        self._detector: Detector | None = None

    def embed(self, picture: bytes, scan: ScanFolder) -> Vectors:
        """Of the oddest object in the picture or, if the model flags none, of the picture's middle."""
        image = decode_image(BytesIO(picture), "the picture")
        model, space = scan.summary["model"], scan.embeddings.space
        if not scan.embeddings.vectors:
            raise UsageError("this scan has no embeddings: scan the recordings again")
        with self._lock:
            if self._detector is None or self._detector.weights_hash != space:
                self._detector = self._load_model(model.get("source") or model["name"])
            if self._detector.weights_hash != space:
                raise UsageError(f"the model {model['name']} has changed since the scan: scan again")
            objects = self._detector(image).objects
            box, mask = (objects[0].box, objects[0].mask) if objects else _middle(*image.shape[:2])
            vector = embed_close_up(self._detector, image, box, mask)
        if vector is None or len(vector) != scan.embeddings.size:
            raise UsageError("the model finds nothing to compare in this picture")
        return vector


def _middle(height: int, width: int) -> tuple[Box, Mask]:
    x0, y0, x1, y1 = box = width // 5, height // 5, width - width // 5, height - height // 5
    mask = np.zeros((height, width), bool)
    mask[y0:y1, x0:x1] = True
    return box, mask
