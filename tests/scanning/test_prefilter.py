import numpy as np
import pytest
from media.synthetic import write_video
from PIL import Image
from streets import scene, shrunken

import oddroad
from oddroad.cli.scan import scan_and_publish
from oddroad.detector import DetectorOptions
from oddroad.media.scene import draw_scene
from oddroad.models.folder import IGNORE_MASK, find_model
from oddroad.models.memory import NORMAL, SURFACES
from oddroad.scanning.prefilter import load_prefilter
from oddroad.scanning.runner import LocalRunner

DEFAULT = find_model("default")


class Blank(oddroad.Scorer):
    def __call__(self, frame):
        return np.zeros((1, 1))


def prefilter_of(model, threshold=DEFAULT.info.decision.threshold, **options):
    detector = oddroad.Detector(Blank(), threshold=threshold)
    return load_prefilter(DetectorOptions(model, device="cpu", runtime="eager", **options), detector)


def changed_default(folder, changes):
    DEFAULT.write_derived(folder, DEFAULT.graph, changes, {}, "mine")
    return folder


@pytest.mark.slow
def test_the_prefilter_of_default_is_medium_and_follows_its_options():
    usual, smaller = prefilter_of("default").detectors
    assert usual.scorer.fingerprint == oddroad.load("medium", runtime="eager").scorer.fingerprint
    assert usual.fingerprint != smaller.fingerprint
    assert usual(scene()).objects and smaller(scene()).objects
    assert smaller.scorer.fitted(scene()).size < 0.75 * usual.scorer.fitted(scene()).size
    lower = prefilter_of(
        "default", DEFAULT.info.decision.threshold - 3, ignore_mask=np.tri(168, 252, 240) > 0
    )
    for detector in lower.detectors:
        assert detector.threshold == pytest.approx(usual.threshold - 3)
        assert not detector(scene()).objects


@pytest.mark.slow
def test_the_prefilter_of_an_adapted_model_has_its_memory_and_mask(tmp_path):
    plain = prefilter_of("default").detectors[0]
    (scores,) = plain.scores([scene()])
    tokens = np.concatenate([each.reshape(-1, 384) for each in (scores.tokens, scores.far_tokens)])
    folder = changed_default(tmp_path / "mine", {NORMAL: tokens / np.linalg.norm(tokens, axis=1)[:, None]})
    mask = np.tri(168, 252) > 0
    Image.fromarray(mask).save(folder / IGNORE_MASK)
    adapted, smaller = prefilter_of(folder).detectors
    assert adapted.scores([scene()])[0].score.max() < 0 < scores.score.max()
    assert np.array_equal(adapted.scorer.ignored, mask) and np.array_equal(smaller.scorer.ignored, mask)


def test_a_model_that_may_see_what_medium_does_not_has_no_prefilter(tmp_path):
    bias = "head.coarse.0.bias"
    others = [
        changed_default(tmp_path / "tuned", {bias: DEFAULT.weights[bias] + 1}),
        changed_default(tmp_path / "boat", {SURFACES: np.ones((2, 3, 384))}),
        shrunken("default", tmp_path / "other-size"),
        tmp_path / "default.onnx",
    ]
    for model in ("medium", "fast", "dacup", *others):
        assert prefilter_of(model) is None


@pytest.mark.slow
def test_the_default_scan_finds_a_ball_and_spares_the_model_the_empty_road(tmp_path):
    clean, ball = (draw_scene(with_obstacle)[0] for with_obstacle in (False, True))
    pictures = [ball if number in (3, 4) else clean for number in range(10)]
    # The vehicle sways, or an unchanged picture would be skipped with no prefilter at all.
    footage = [(number / 2, np.roll(image, 6 * (number % 2), 1)) for number, image in enumerate(pictures)]
    video = write_video(tmp_path / "a.mp4", footage, "libx264rgb")
    found = scan_and_publish([video], tmp_path / "out", LocalRunner.of(DetectorOptions()))
    [event], [entry] = [event for event in found.events if event.on_path], found.summary["recordings"]
    x0, y0, x1, y1 = event.box
    assert (event.start, event.end) == (1.5, 2.0) and draw_scene()[1][(y0 + y1) // 2, (x0 + x1) // 2]
    assert entry["samples"] == 10 and 2 <= entry["samples_seen"] <= 6
    assert len(event.pictures) == 4 and event.group == event.id
