"""A user's own scorer."""

import copy
import pickle
import threading
from functools import partial
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest
import torch
from streets import street

import oddroad
from oddroad.core.errors import OddroadError


class Redness(oddroad.Scorer):
    def __init__(self, level=100.0):
        self.level = level

    def __call__(self, frame):
        return frame[::2, ::2, 0].astype(float) - frame[::2, ::2, 2] - self.level


class Fixed(oddroad.Scorer):
    def __init__(self, scores):
        self.scores = scores

    def __call__(self, frame):
        return self.scores


@pytest.fixture
def frame():
    image = street()[0]
    image[90:100, 70:90] = (255, 0, 0)
    return image


def test_a_bare_score_is_enough(frame):
    detector = pickle.loads(pickle.dumps(oddroad.Detector(Redness(200))))
    result = detector(frame)
    assert result.objects[0].box == pytest.approx((70, 90, 90, 100), abs=1)
    assert not result.drivable.any()
    assert result.to_dict()["model"] == "Redness"
    assert list(detector.explain(frame)) == ["input", "score"]
    tracker = detector.tracker()
    assert [len(tracker.update(frame, time / 10).objects) for time in range(4)][-1] == 1


def test_layout_and_tokens_reach_the_result(frame):
    score = np.full((8, 12), -1.0)
    score[5:7, 5:7] = 1
    scores = oddroad.Scores(score, np.ones((8, 12), int), np.tile([0.0, 3, 4], (4, 6, 1)))
    result = oddroad.Detector(Fixed(scores))(frame)
    assert result.drivable.all()
    assert result.objects[0].embedding == pytest.approx([0, 0.6, 0.8], abs=1e-3)
    assert oddroad.Detector(Fixed(scores))(np.zeros_like(frame)).blind


def test_the_fingerprint_goes_by_content():
    prints = [
        oddroad.Detector(Redness(level), threshold=t).fingerprint
        for level, t in [(1, 0), (2, 0), (1, 1), (1, 0)]
    ]
    assert len(set(prints)) == 3 and prints[0] == prints[-1]


def test_the_fingerprint_sees_into_attributes_of_any_type():
    def fingerprint(attribute):
        scorer = Redness()
        scorer.other, scorer.lock = attribute, threading.Lock()
        return scorer.fingerprint

    kinds = [SimpleNamespace(top=1), SimpleNamespace(top=2), partial(max, 1), partial(max, 2), {"a", "b"}]
    kinds += [torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)]
    assert len(set(map(fingerprint, kinds))) == len(kinds)
    assert list(map(fingerprint, kinds)) == list(map(fingerprint, copy.deepcopy(kinds)))
    beside_a_lock = [{"lock": threading.Lock(), "top": MappingProxyType({"a": top})} for top in (1, 1, 2)]
    first, same, other = map(fingerprint, beside_a_lock)
    assert first == same != other


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        (None, "2 dimensions"),
        (np.zeros((4, 4, 3)), "2 dimensions"),
        (np.full((4, 4), np.nan), "not finite"),
        (oddroad.Scores(np.zeros((4, 4)), np.full((4, 4), 19)), "from 0 to 4"),
    ],
)
def test_wrong_scores_are_named(frame, scores, words):
    with pytest.raises(OddroadError, match=f"Fixed.*{words}"):
        oddroad.Detector(Fixed(scores))(frame)


def test_misuse_is_named(frame):
    with pytest.raises(OddroadError, match="Scorer"):
        oddroad.Detector("fast")
    for one in (frame, "frame.png"):
        with pytest.raises(OddroadError, match="batch"):
            oddroad.Detector(Redness()).batch(one)
