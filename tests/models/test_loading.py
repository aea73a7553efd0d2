import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from streets import shrunken, street

import oddroad
from oddroad.core.errors import OddroadError, UsageError
from oddroad.models.published import read_published, weights_file
from oddroad.nn.export import as_model, fitting_graph
from oddroad.nn.methods.segmenter import DINOV2_SMALL
from oddroad.nn.networks.dinov2 import Dinov2
from oddroad.nn.networks.layers import standardise
from oddroad.runtimes.base import fit_frame
from oddroad.runtimes.onnx_session import open_session


@pytest.fixture
def folder(tmp_path):
    return shrunken("default", tmp_path / "small")


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def test_the_backbone_matches_transformers():
    from transformers import AutoModel

    ours = Dinov2(DINOV2_SMALL, 384, 4, (12,))
    ours.load_published(read_published(DINOV2_SMALL))
    theirs = AutoModel.from_pretrained(DINOV2_SMALL.name, revision=DINOV2_SMALL.revision)
    image = torch.from_numpy(street(0, 518, 518)[0]).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        expected = theirs(standardise(image)).last_hidden_state[:, 5:]
        assert torch.allclose(ours(image).flatten(2).mT, expected, atol=2e-3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": "nothing"}, "neither a folder"),
        ({"model": "segmenter"}, "part of other models"),
        ({"model": "nothing.onnx"}, "no such file"),
        ({"device": "tpu"}, "device must be"),
        ({"device": "cuda:99"}, "sees no device"),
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


@pytest.mark.parametrize(
    ("file", "damage", "words"),
    [
        ("weights.safetensors", lambda data: data[:1000], "cut short.*small"),
        ("weights.safetensors", None, "small: weights.safetensors is missing"),
        ("model.json", lambda data: data[:50], "damaged"),
        ("model.json", lambda data: data.replace(b'"format": 1', b'"format": 2'), "upgrade"),
        ("model.json", lambda data: data.replace(b'"head_width": 128', b'"head_width": 64'), "do not fit"),
    ],
)
def test_a_damaged_model_gets_one_line(folder, file, damage, words):
    if damage:
        (folder / file).write_bytes(damage((folder / file).read_bytes()))
    else:
        (folder / file).unlink()
    with pytest.raises(OddroadError, match=words) as raised:
        oddroad.load(folder, runtime="eager")
    assert "\n" not in str(raised.value)


def test_offline_use_needs_the_backbone_once(folder, tmp_path):
    code = "from oddroad.cli.app import main; main()"
    Image.fromarray(street()[0]).save(tmp_path / "a.png")
    arguments = ["detect", tmp_path / "a.png", "-o", tmp_path / "out", "-m", folder, "--runtime", "eager"]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    _, errors = (process := python(code, *arguments, **offline)).communicate()
    assert process.returncode == 1
    assert errors.count("\n") == 1
    assert DINOV2_SMALL.name in errors

    own = tmp_path / "weights" / DINOV2_SMALL.name
    own.mkdir(parents=True)
    (own / "model.safetensors").symlink_to(weights_file(DINOV2_SMALL))
    process = python(code, *arguments, **offline, ODDROAD_WEIGHTS=str(tmp_path / "weights"))
    assert process.wait() == 0


def test_the_compiled_cache_is_shared_mended_and_needs_no_torch(folder, tmp_path):
    code = (
        "import json, os, sys, numpy, oddroad; detector = oddroad.load(sys.argv[1], device='cpu');"
        "scores = [float(detector(numpy.full((side, 90, 3), 99, 'u1')).score.mean()) for side in (40, 70, 200)];"
        "print(json.dumps([scores, sorted({'torch', 'transformers'} & set(sys.modules))]))"
    )

    def run(count=1):
        processes = [python(code, folder, ODDROAD_CACHE=str(tmp_path / "cache")) for _ in range(count)]
        return sorted(json.loads(process.communicate()[0]) for process in processes)

    (scores, warm), (same, cold) = run(2)
    assert (same, warm, cold) == (scores, [], ["torch"])
    (weights,) = (tmp_path / "cache").rglob("*.blob")
    with weights.open("r+b") as file:
        file.seek(5_000_000)
        file.write(b"\x7f" * 4096)
    assert run() == [[scores, ["torch"]]]


def test_help_imports_nothing_heavy():
    code = (
        "import sys, oddroad.cli.app; print(sorted({'torch', 'transformers', 'openvino'} & set(sys.modules)))"
    )
    assert python(code).communicate()[0].strip() == "[]"


def test_runtimes_are_told_to_send_nothing(tmp_path):
    code = (
        "import os, sys, contextlib\n"
        "seen = {}\n"
        "names = {'openvino': 'OPENVINO_TELEMETRY_OPTOUT', 'onnxruntime': 'ORT_DISABLE_TELEMETRY'}\n"
        "def watch(event, arguments):\n"
        "    if event == 'import' and arguments[0] in names:\n"
        "        seen.setdefault(arguments[0], os.environ.get(names[arguments[0]]))\n"
        "sys.addaudithook(watch)\n"
        "import oddroad.runtimes.compiled, oddroad.runtimes.onnx_session as sessions\n"
        "with contextlib.suppress(oddroad.OddroadError): sessions.open_session('none.onnx')\n"
        "print(list(seen.values()))"
    )
    process = python(code, OPENVINO_TELEMETRY_OPTOUT="0", ORT_DISABLE_TELEMETRY="0")
    assert process.communicate()[0].strip() == "['1', '1']"


def test_fewer_false_alarms_mean_a_higher_threshold():
    decision = oddroad.models.folder.find_model("default").info.decision
    thresholds = [decision.threshold_for(rate) for rate in (0, 0.05, 0.5, 2)]
    assert thresholds == sorted(set(thresholds), reverse=True)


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


def test_every_setting_moves_the_fingerprint(folder):
    variants = [{}, {"threshold": 7.5}, {"inpaint_filter": True}]
    prints = [oddroad.load(folder, runtime="eager", **options).fingerprint for options in [*variants, {}]]
    assert prints[0] == prints[-1]
    assert len(set(prints)) == len(variants)


@pytest.mark.parametrize("shape", [(1, 1), (37, 211), (720, 1280), (2, 900), (1001, 333)])
def test_an_export_scales_frames_as_the_library_does(shape, tmp_path):
    frames = np.random.default_rng(0).integers(256, size=(2, *shape, 3), dtype=np.uint8)
    onnx.save(as_model(fitting_graph(30_000)), tmp_path / "fit.onnx")
    session = open_session(tmp_path / "fit.onnx")
    for frame, fitted in zip(frames, session.run(["fitted"], {"image": frames})[0], strict=True):
        assert np.abs(fitted.astype(int) - fit_frame(frame, 30_000)).max() <= 2
