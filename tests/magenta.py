"""The real `Detector` around a small scorer, for every test that needs no real model."""

import json

import numpy as np

from oddroad import Detector, Scorer, Scores
from oddroad.core.labels import OTHER, ROAD


class MagentaScorer(Scorer):
    """Magenta scores 12.7 and grey -12.8. The lower half of the frame is road."""

    name = "magenta"
    fingerprint = "0123456789abcdef"

    def __call__(self, frame):
        red, green, blue = frame.astype(np.float32).transpose(2, 0, 1)
        layout = np.full(red.shape, OTHER, np.uint8)
        layout[len(layout) // 2 :] = ROAD
        return Scores((np.minimum(red, blue) - green - 128) / 10, layout)

    def explain(self, frame):
        return {"flat": np.zeros((3, 5), np.float32)}


class MagentaDetector(Detector):
    """Counts the frames that it is called with, and gives that count to `before_frame` ahead of each."""

    def __init__(self, threshold=0.0, before_frame=None, at_once=1):
        super().__init__(MagentaScorer(), threshold=threshold)
        self.scorer.at_once = at_once
        self.calls, self._before_frame = 0, before_frame

    def __call__(self, image):
        if self._before_frame:
            self._before_frame(self.calls)
        self.calls += 1
        return super().__call__(image)


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
