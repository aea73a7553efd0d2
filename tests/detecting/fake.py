"""A detector that flags magenta. The lower half of the frame is its road, and a black frame is blind."""

import json

import numpy as np

from oddroad.core.decision import Decision
from oddroad.core.labels import OTHER, ROAD
from oddroad.core.objects import build_result
from oddroad.core.scorer import Scores


class MagentaDetector:
    name = "magenta"
    scope = "scene"
    weights_hash = "0123456789abcdef"
    runtime_name = "numpy"
    at_once = 1

    def __init__(self, threshold=0.0, before_frame=lambda calls: None):
        self.threshold = threshold
        self.fingerprint = self.portable_fingerprint = f"magenta {threshold}"
        self.calls = 0
        self._before_frame = before_frame

    def __call__(self, image):
        self._before_frame(self.calls)
        self.calls += 1
        red, green, blue = image.astype(np.float32).transpose(2, 0, 1)
        score = (np.minimum(red, blue) - green - 128) / 10
        layout = np.full(score.shape, OTHER, np.uint8)
        layout[len(score) // 2 :] = ROAD
        about = {"model": self.name, "weights_hash": self.weights_hash, "threshold": self.threshold}
        decision, is_blind = Decision(threshold=self.threshold), bool(image.max() < 8)
        return build_result(
            score, layout, score.shape, decision, image=image, blind=is_blind, provenance=about
        )

    def scores(self, close_ups):
        """With no tokens, so that events are told apart by colour. These are not counted as frames."""
        return [Scores(np.zeros((1, 1), np.float32)) for _ in close_ups]

    def explain(self, image):
        return {"input": image, "score": self(image).score[::2, ::2], "flat": np.zeros((3, 5), np.float32)}


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
