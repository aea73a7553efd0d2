"""`large` is two networks and an outliner, and must behave as one model."""

import pickle

import numpy as np
import pytest
from streets import shrunken

import oddroad
from oddroad.cli.export import export
from oddroad.core.errors import UsageError
from oddroad.media.scene import draw_scene

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return oddroad.load(
        shrunken("large", tmp_path_factory.mktemp("model") / "large", 280 * 490), device="cpu"
    )


def test_it_outlines_the_ball_and_describes_it_as_default_does(detector):
    frame, ball = draw_scene()
    (found,), (by_default,) = (one(frame).objects for one in (detector, oddroad.load(device="cpu")))
    assert (found.mask & ball).sum() > 0.7 * (found.mask | ball).sum()
    assert found.on_path and found.kind == by_default.kind
    assert found.embedding @ by_default.embedding > 0.95


def test_a_strip_gives_a_whole_result_also_after_pickling(detector):
    strip = draw_scene()[0][470:472]
    score = pickle.loads(pickle.dumps(detector))(strip).score
    assert score.shape == strip.shape[:2] and np.array_equal(score, detector(strip).score)


def test_it_cannot_be_exported(tmp_path):
    with pytest.raises(UsageError, match="cannot be exported"):
        export("large", tmp_path / "model.onnx")
