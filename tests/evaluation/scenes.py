"""Small data sets, and a scorer that reads its answers off their colours."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from oddroad import Detector, Scorer, Scores
from oddroad.core.decision import Decision
from oddroad.core.detected_object import DetectedObject
from oddroad.core.errors import UsageError

SHAPE = (40, 60)


class RedScorer(Scorer):
    """The red channel is the score, and all that has no blue is road."""

    decision = Decision(threshold=100)
    weights_hash = "0123456789abcdef"

    def __init__(self, options):
        self.options, self.name, self.fingerprint = options, Path(options.model).name, repr(options)
        self.calls = 0

    def __call__(self, frame):
        self.calls += 1
        return Scores(frame[..., 0].astype(np.float32), (frame[..., 2] == 0).astype(np.uint8))


def load_red(options):
    if options.model == "absent":
        raise UsageError("no model is named absent")
    return Detector(RedScorer(options), threshold=options.threshold)


def objects_of(flagged, drivable):
    _, ids, stats, _ = cv2.connectedComponentsWithStats(flagged.astype(np.uint8))
    return [
        DetectedObject(
            (x, y, x + w, y + h), 1.0, bool(drivable[y, x]), ids[y : y + h, x : x + w] == i, ids.shape
        )
        for i, (x, y, w, h, _) in enumerate(stats.tolist())
        if i
    ]


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path, lossless=True)
    return path


def square(value=1, background=0, shift=0):
    mask = np.full(SHAPE, background, np.uint8)
    mask[10:22, 10 + shift : 22 + shift] = value
    return mask


def picture(shift=0):
    return np.dstack([square(200, 10, shift), square(0), square(0)])


def plain_set(root, frames=3):
    """A set that `RedScorer` gets right, with the same scores saved in `scores/`."""
    (root / "scores").mkdir(parents=True)
    for frame in range(frames):
        save(root / "images" / f"{frame}.png", picture(frame))
        save(root / "labels_masks" / f"{frame}.png", square(shift=frame))
        np.save(root / "scores" / f"{frame}.npy", square(200, 10, frame).astype(np.float32))
    return root
