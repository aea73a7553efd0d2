import cv2
import numpy as np
import pytest

from oddroad import Detector, Scorer, Scores
from oddroad.calibration.thresholds import CleanFrame, fit_decision
from oddroad.core.decision import Decision
from oddroad.core.labels import ROAD
from oddroad.core.sample import Sample
from oddroad.training.validation import Validation

LOW, SHAPE = (30, 40), (150, 200)
LAYOUT = np.full(LOW, ROAD, np.uint8)


class Replay(Scorer):
    def __init__(self, scores, decision):
        self.scores, self.decision = scores, decision

    def __call__(self, frame):
        return self.scores


def reported(frames, decision, threshold):
    """False objects a frame, by a detector's own answers, which are what `evaluate` counts."""
    picture = np.full((*SHAPE, 3), 120, np.uint8)
    picture[40:100, 50:120] = 20
    results = [
        Detector(Replay(one.scores, decision), threshold=threshold)(picture * (not one.blind))
        for one in frames
    ]
    return sum(found.on_path for result in results for found in result.objects) / len(frames)


@pytest.mark.parametrize("outline", [0.0, None])
@pytest.mark.parametrize("seed", range(3))
def test_false_objects_are_counted_as_a_detector_reports_them(seed, outline):
    rng = np.random.default_rng(seed)
    maps = [9 * cv2.GaussianBlur(rng.standard_normal(LOW, np.float32), (0, 0), 1.5) - 3 for _ in range(6)]
    frames = [CleanFrame(Scores(score, LAYOUT), SHAPE, blind=not place) for place, score in enumerate(maps)]
    decision, worst = fit_decision(frames, 0.5, outline, road_only=False), 0
    for threshold, rate in decision.false_alarm_curve[:12]:
        worst = max(worst, reported(frames, decision, threshold))
        assert rate == worst
    assert 0 < reported(frames, decision, decision.threshold) <= 0.5


def blobs(*peaks):
    score = np.full(LOW, -6, np.float32)
    for place, peak in enumerate(peaks):
        score[10:14, 4 + 12 * place : 8 + 12 * place] = peak
    return Scores(score, LAYOUT)


@pytest.mark.parametrize("outline", [0.0, None])
@pytest.mark.parametrize("rate", [0, 0.25, 0.5])
def test_rounding_does_not_tip_a_clean_frames_peak_over_the_threshold(outline, rate):
    peaks = np.array([1, 2, 3, 4])
    decision = fit_decision(
        [CleanFrame(blobs(peak), SHAPE) for peak in peaks], rate, outline, road_only=False
    )
    assert np.abs(peaks - decision.threshold).min() > 0.01
    assert (peaks > decision.threshold).mean() <= rate


def held_out(*frames):
    """In each frame, the first blob is a true object."""
    labels = np.uint8(blobs(1).score > 0)
    return Validation([Sample("frame", None, labels.copy)] * len(frames), frames)


def test_the_threshold_lies_between_true_and_false_objects_even_below_zero():
    frames = held_out(blobs(-1, -4), blobs(3, -3), blobs(0.5))
    decision = frames.best_decision(outline=0)
    assert -2.5 < decision.threshold < -1.5
    figures = frames.figures(decision)
    assert (figures.true_objects, figures.found, figures.false, figures.ap) == (3, 3, 0, 1)
    assert frames.figures(Decision()).found == 2


def test_the_threshold_keeps_under_its_ceiling():
    assert held_out(blobs(9, 5), blobs(8, 4)).best_decision(0, ceiling=1.5).threshold == 1.5


def test_flagging_the_whole_road_is_no_way_to_find_things():
    scores = blobs(-2)
    scores.score[8:18] = -2
    frames = held_out(scores, scores)
    assert frames.best_decision(0).threshold > -2
