import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from streets import python, shrunken, street

import oddroad
from oddroad.core.errors import OddroadError, UsageError
from oddroad.models.folder import find_model
from oddroad.nn.methods.baselines import Entropy, MaxLogit


@pytest.fixture
def folder(tmp_path):
    return shrunken("default", tmp_path / "small")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": "nothing"}, "neither a folder"),
        ({"model": "segmenter"}, "part of other models"),
        ({"model": "nothing.onnx"}, "no such file"),
        ({"device": "tpu"}, "device must be"),
        ({"device": "cuda:99"}, "sees no device"),
        ({"device": 99}, "sees no device cuda:99"),
        ({"device": torch.device("cuda:99")}, "sees no device"),
        ({"treshold": 1}, "nearest is 'threshold'"),
        ({"threads": -1}, "threads must be"),
        ({"at_once": 0}, "at_once must be"),
        ({"threshold": "high"}, "finite"),
        ({"rotate": 45}, "rotate must be"),
        ({"surface": "grass"}, "surface must be"),
        ({"model": None}, "model must be"),
        ({"runtime": "quick"}, "runtime must be"),
        ({"runtime": "onnx"}, "oddroad export"),
        ({"threshold": 1, "false_alarms": 0.1}, "either"),
        ({"threshold": float("nan")}, "finite"),
        ({"false_alarms": 1000}, "calibrated for"),
        ({"inpainter": "own.onnx"}, "does not inpaint"),
        ({"class_map": ["road"]}, "own segmenter"),
    ],
)
def test_wrong_requests_are_named(options, words):
    with pytest.raises(UsageError, match=words):
        oddroad.load(**options)


@pytest.mark.slow
def test_a_pickled_detector_works_from_anywhere(tmp_path, monkeypatch):
    shrunken("max-logit", tmp_path / "small")
    monkeypatch.chdir(tmp_path)
    image, mask = street()
    detector = oddroad.load("small", threshold=-3, ignore_mask=mask == 0)
    pickled = pickle.dumps(detector)
    monkeypatch.chdir(tmp_path.parent)
    copy = pickle.loads(pickled)
    assert (copy.fingerprint, copy.threshold) == (detector.fingerprint, -3)
    assert np.array_equal(copy(image).score, detector(image).score)


@pytest.mark.slow
def test_help_imports_nothing_heavy():
    code = (
        "import sys, oddroad.cli.app; print(sorted({'torch', 'transformers', 'openvino'} & set(sys.modules)))"
    )
    assert python(code).communicate()[0].strip() == "[]"


def test_fewer_false_alarms_mean_a_higher_threshold():
    decision = find_model("default").info.decision
    thresholds = [decision.threshold_for(rate) for rate in (0, 0.05, 0.5, 2)]
    assert thresholds == sorted(set(thresholds), reverse=True)


@pytest.mark.slow
def test_an_ignore_mask_silences_its_region(folder, tmp_path):
    mask = np.zeros((56, 84), np.uint8)
    mask[28:] = 1
    Image.fromarray(mask).save(tmp_path / "mask.png")
    detector = oddroad.load(folder, runtime="eager", threshold=-100, ignore_mask=tmp_path / "mask.png")
    result = detector(street()[0])
    assert [found.box for found in result.objects] == [(0, 0, 168, 56)]
    assert not result.drivable[56:].any()
    assert (result.score[56:] == result.score.min()).all()
    with pytest.raises(OddroadError, match="does not fit"):
        detector(street(0, 100, 100)[0])


@pytest.mark.slow
def test_every_setting_moves_the_fingerprint(folder):
    variants = [{}, {"threshold": 7.5}, {"inpaint_filter": True}]
    prints = [oddroad.load(folder, runtime="eager", **options).fingerprint for options in [*variants, {}]]
    assert prints[0] == prints[-1]
    assert len(set(prints)) == len(variants)


@pytest.mark.slow
def test_an_edit_to_a_method_moves_the_eager_fingerprint_and_not_the_portable_one(tmp_path, monkeypatch):
    folder = shrunken("max-logit", tmp_path / "small")
    before = oddroad.load(folder, device="cpu", runtime="eager").fingerprint
    portable = oddroad.load(folder, device="cpu", runtime="eager").portable_fingerprint
    monkeypatch.setattr(MaxLogit, "score", Entropy.score)
    edited = oddroad.load(folder, device="cpu", runtime="eager")
    assert (edited.fingerprint != before, edited.portable_fingerprint) == (True, portable)
    monkeypatch.setattr("oddroad.detector.RESULT_VERSION", 0)
    assert oddroad.Detector(edited.scorer).portable_fingerprint != portable
