"""A detector that flags magenta. The lower half of the frame is its road."""

import json

import cv2
import numpy as np

from oddroad.core.result import DetectedObject, Result


class MagentaDetector:
    name = "magenta"
    scope = "scene"
    weights_hash = "0123456789abcdef"
    runtime_name = "numpy"

    def __init__(self, threshold=0.0, before_frame=lambda calls: None):
        self.threshold = threshold
        self.fingerprint = f"magenta {threshold}"
        self.calls = 0
        self._before_frame = before_frame

    def __call__(self, image):
        self._before_frame(self.calls)
        self.calls += 1
        red, green, blue = image.astype(np.float32).transpose(2, 0, 1)
        score = (np.minimum(red, blue) - green - 128) / 10
        drivable = np.zeros(score.shape, bool)
        drivable[len(score) // 2 :] = True
        _, labels, stats, _ = cv2.connectedComponentsWithStats((score > self.threshold).astype(np.uint8))
        objects = []
        for label, (x, y, width, height, _) in enumerate(stats[1:].tolist(), 1):
            window = np.s_[y : y + height, x : x + width]
            mask, box = labels[window] == label, (x, y, x + width, y + height)
            mean = float(score[window][mask].mean())
            objects.append(DetectedObject(box, mean, bool(drivable[window].any()), mask, score.shape))
        return Result(score, drivable, sorted(objects, key=lambda found: -found.score))

    def explain(self, image):
        return {"input": image, "score": self(image).score[::2, ::2], "flat": np.zeros((3, 5), np.float32)}


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
