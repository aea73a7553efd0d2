import json
import os
import pickle
import platform
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from streets import exported, python, scene, shrunken, street

import oddroad
from oddroad import scorers
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.schema import Published
from oddroad.detector import DetectorOptions
from oddroad.models import graphs
from oddroad.models.folder import find_model
from oddroad.models.published import published_identity, weights_file
from oddroad.nn.methods.segmenter import DINOV2_SMALL
from oddroad.nn.networks.dinov2 import Dinov2, cubic_weights
from oddroad.nn.networks.layers import standardise
from oddroad.nn.weights import load_published_parts


@pytest.fixture
def folder(tmp_path):
    return shrunken("default", tmp_path / "small")


@pytest.mark.parametrize("size", [(518, 518), (98, 182), (56, 700)])
def test_the_backbone_matches_transformers(size):
    from transformers import AutoModel

    ours = Dinov2(DINOV2_SMALL, 384, 4, (2,), antialias=True)
    load_published_parts(ours)
    theirs = AutoModel.from_pretrained(DINOV2_SMALL.name, revision=DINOV2_SMALL.revision, num_hidden_layers=2)
    image = torch.from_numpy(street(0, *size)[0]).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        expected = theirs(standardise(image)).last_hidden_state[:, 5:]
        assert torch.allclose(ours(image).flatten(2).mT, expected, atol=2e-3)


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("count", [1, 6, 36, 37, 38, 115])
def test_positions_are_resized_as_torch_does(count, antialias):
    line = torch.linspace(0, 50, 37).sin()
    expected = torch.nn.functional.interpolate(
        line.view(1, 1, 1, 37), (1, count), mode="bicubic", antialias=antialias
    )
    assert torch.allclose(cubic_weights(count, line, antialias) @ line, expected.flatten(), atol=1e-4)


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


@pytest.mark.parametrize(
    ("file", "damage", "words"),
    [
        ("weights.safetensors", lambda data: data[:1000], "cut short.*small"),
        ("weights.safetensors", None, "small: weights.safetensors is missing"),
        ("model.json", lambda data: data[:50], "damaged"),
        ("model.json", lambda data: data.replace(b'"format": 2', b'"format": 3'), "upgrade"),
        ("model.json", lambda data: data.replace(b'"head_width": 128', b'"head_width": 64'), "do not fit"),
        (
            "model.json",
            lambda data: data.replace(b'"weights_hash": "', b'"weights_hash": "0'),
            "another version",
        ),
        ("graph.zip", lambda data: data[:1000], "cut short"),
    ],
)
def test_a_damaged_model_gets_one_line(tmp_path, file, damage, words):
    folder = shrunken("jsrnet", tmp_path / "small")
    if damage:
        (folder / file).write_bytes(damage((folder / file).read_bytes()))
    else:
        (folder / file).unlink()
    with pytest.raises(OddroadError, match=words) as raised:
        oddroad.load(folder, device="cpu")
    assert "\n" not in str(raised.value)


def test_offline_use_needs_the_backbone_once(folder, tmp_path):
    code = "from oddroad.cli.app import main; main()"
    Image.fromarray(street()[0]).save(tmp_path / "a.png")
    arguments = ["detect", tmp_path / "a.png", "-o", tmp_path / "out", "-m", folder]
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


def test_the_compiled_cache_is_shared_mended_and_needs_no_torch(tmp_path):
    folder = shrunken("max-logit", tmp_path / "small")
    code = (
        "import json, os, sys, numpy, oddroad; detector = oddroad.load(sys.argv[1], device='cpu');"
        "scores = [float(detector(numpy.full((side, 90, 3), 99, 'u1')).score.mean()) for side in (40, 70, 200)];"
        "print(json.dumps([scores, sorted({'torch', 'transformers', 'onnx'} & set(sys.modules))]))"
    )

    def run(count=1):
        processes = [python(code, folder, ODDROAD_CACHE=str(tmp_path / "cache")) for _ in range(count)]
        return sorted(json.loads(process.communicate()[0]) for process in processes)

    (scores, warm), (same, cold) = run(2)
    assert (same, warm, cold) == (scores, [], ["onnx"])
    (weights,) = (tmp_path / "cache/compiled").glob("*.entry")
    with weights.open("r+b") as file:
        file.seek(5_000_000)
        file.write(b"\x7f" * 4096)
    assert run() == [[scores, ["onnx"]]]


@pytest.fixture
def without_torch(monkeypatch):
    monkeypatch.setattr(scorers, "installed", lambda package: False)


@pytest.mark.parametrize(
    "options", [{"model": "odin"}, {"runtime": "eager"}, {"device": "cuda"}, {"segmenter": "own.onnx"}]
)
def test_what_needs_torch_names_the_extra(without_torch, options):
    with pytest.raises(UsageError, match=r"pip install '\.\[train\]'"):
        oddroad.load(**options)


def test_a_gpu_without_torch_is_mentioned_once(without_torch, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("ODDROAD_CACHE", str(tmp_path))
    monkeypatch.setattr(scorers, "has_nvidia_driver", lambda: True)
    assert [scorers._best_device() for _ in range(2)] == ["cpu", "cpu"]
    assert capsys.readouterr().err.count("[train]") == 1


def test_a_graph_is_made_anew_for_other_code_or_settings(tmp_path, monkeypatch):
    folder = find_model(shrunken("jsrnet", tmp_path / "small"))
    stored = scorers.graph_of(folder)
    other = replace(
        folder, info=folder.info.model_copy(update={"settings": folder.info.settings | {"reduction": 4}})
    )
    assert scorers.graph_of(other).onnx != stored.onnx

    monkeypatch.setenv("ODDROAD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(graphs, "code_digest", lambda name: "edited")
    with monkeypatch.context() as base_install:
        base_install.setattr(scorers, "installed", lambda package: False)
        assert scorers.graph_of(folder) == stored
        with pytest.raises(UsageError, match="train"):
            scorers.graph_of(other)
    assert not list(tmp_path.glob("cache/graphs/*.entry"))
    scorers.graph_of(folder)
    assert list(tmp_path.glob("cache/graphs/*.entry"))


def test_a_released_model_gives_its_stored_score_without_torch(data, without_torch):
    score = oddroad.load(data / "released/my-camera", device="cpu")(data / "awkward/clean.png").score[
        ::4, ::4
    ]
    stored = np.load(data / "released/my-camera-score.npy").astype(np.float32)
    assert np.abs(score - stored).mean() < 0.05 * stored.std()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    ("name", "runtime", "at_once"),
    [
        ("default", "compiled", 1),
        ("max-logit", "compiled", 2),
        ("max-logit", "eager", 1),
        ("max-logit", "onnx", 1),
    ],
)
def test_a_detector_survives_a_fork(name, runtime, at_once, tmp_path):
    model = shrunken(name, tmp_path / "small")
    code = """
import gc, os, signal, sys, numpy, oddroad
frame = numpy.random.default_rng(0).integers(256, size=(112, 168, 3), dtype="u1")
detector = oddroad.load(sys.argv[1], runtime=sys.argv[2], device="cpu", threads=2, at_once=int(sys.argv[3]))
expected = detector(frame).score
oddroad.load(sys.argv[1], runtime=sys.argv[2], device="cpu", threads=2)(frame)  # leaves idle threads
gc.collect()
for use in (False, True):
    if not os.fork():
        signal.alarm(100)
        right = not use or numpy.allclose(detector(frame).score, expected, atol=0.05)
        del detector
        gc.collect()
        sys.exit(not right)
    assert os.wait()[1] == 0
"""
    process = python(
        code, exported(model, tmp_path / "a.onnx") if runtime == "onnx" else model, runtime, at_once
    )
    errors = process.communicate()[1]
    assert process.returncode == 0, errors


def test_frames_side_by_side_get_the_results_that_they_get_alone(tmp_path):
    model = shrunken("max-logit", tmp_path / "small")
    alone, several = (oddroad.load(model, device="cpu", threads=2, at_once=count) for count in (1, 4))
    assert alone.at_once == 1 <= several.at_once <= 2
    frames = [street(seed, 112 + 28 * (seed % 2), 168)[0] for seed in range(7)]
    for frame, result in zip(frames, several.batch(frames), strict=True):
        np.testing.assert_allclose(result.score, alone(frame).score, atol=0.05)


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


def test_a_name_is_a_name_and_a_folder_needs_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shrunken("entropy", tmp_path / "fast")
    assert find_model(DetectorOptions("fast").anywhere().model).info.method == "outlier-head"
    assert find_model(DetectorOptions("./fast").anywhere().model).info.method == "entropy"

    file = tmp_path / DINOV2_SMALL.name / "model.safetensors"
    file.parent.mkdir(parents=True)
    file.write_bytes(b"one")
    own = Published(name=f"./{DINOV2_SMALL.name}")
    assert weights_file(own).samefile(file) and not weights_file(DINOV2_SMALL).samefile(file)
    before = published_identity(own)
    file.write_bytes(b"other")
    assert published_identity(own) != before


@pytest.mark.parametrize(("scheme", "advice"), [("socks5", "socksio"), ("http", "USER:PASSWORD")])
def test_a_failed_download_names_the_proxy_but_not_its_password(scheme, advice, monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    monkeypatch.setattr("urllib.request.getproxies", lambda: {"https": f"{scheme}://me:secret@proxy.invalid"})
    with pytest.raises(OddroadError, match=f"HTTPS_PROXY.*{advice}") as raised:
        weights_file(Published(name="nobody/nothing"))
    assert "secret" not in str(raised.value)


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
        "import oddroad.runtimes.compiled, oddroad.runtimes.onnx_file as sessions\n"
        "with contextlib.suppress(oddroad.OddroadError): sessions.open_onnx('none.onnx')\n"
        "print(list(seen.values()))"
    )
    process = python(code, OPENVINO_TELEMETRY_OPTOUT="0", ORT_DISABLE_TELEMETRY="0")
    assert process.communicate()[0].strip() == "['1', '1']"


def test_fewer_false_alarms_mean_a_higher_threshold():
    decision = find_model("default").info.decision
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


@pytest.mark.skipif(platform.machine() != "x86_64", reason="caps x86's instruction set")
def test_whole_numbers_do_not_saturate_on_avx2_alone(tmp_path):
    # Saturation shows only on few tokens, where the models that round every layer are too coarse anyway.
    folder, image = shrunken("default", tmp_path / "small", 168 * 252), scene()
    np.save(tmp_path / "frame.npy", image)
    code = (
        "import sys, numpy, oddroad, oddroad.runtimes.precision as precision; precision.WORTHWHILE = 1e9;"
        "detector = oddroad.load(sys.argv[1], device='cpu'); print(detector.runtime_name);"
        "numpy.save(sys.argv[2], detector(numpy.load(sys.argv[2])).score)"
    )
    printed, errors = python(code, folder, tmp_path / "frame.npy", ONEDNN_MAX_CPU_ISA="AVX2").communicate()
    assert printed.strip() == "openvino int8+f32", errors
    expected = oddroad.load(folder, runtime="eager")(image).score
    assert np.abs(np.load(tmp_path / "frame.npy") - expected).mean() < 0.15  # in log-odds
