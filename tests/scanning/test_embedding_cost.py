import numpy as np

from oddroad.core.scorer import Scores
from oddroad.detector import Detector
from oddroad.models.folder import find_model
from oddroad.runtimes.base import ModelScorer
from oddroad.runtimes.companion import WithCompanion
from oddroad.runtimes.whole_objects import WholeObjects
from oddroad.scanning.close_ups import embed_close_up


class Counting(ModelScorer):
    passes = 0

    def __init__(self, token):
        super().__init__(find_model("fast").info, "counting", "", None)
        self.given = Scores(np.ones((8, 8), np.float32), None, np.tile(np.float32(token), (8, 8, 1)))

    def content(self):
        return ""

    def batch(self, frames):
        self.passes += len(frames)
        return [self.given] * len(frames)


def test_a_close_up_runs_only_the_network_that_gives_the_tokens():
    main, companion = Counting([1, 0]), Counting([0, 1])
    detector = Detector(WholeObjects(WithCompanion(main, companion), None, "no outliner"))
    image, mask = np.zeros((90, 160, 3), np.uint8), np.ones((90, 160), bool)
    assert embed_close_up(detector, image, (40, 30, 80, 60), mask).tolist() == [0, 1]
    assert (main.passes, companion.passes) == (0, 1)
