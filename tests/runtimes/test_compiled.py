import json
import os
import platform

import numpy as np
import pytest
from streets import exported, python, scene, shrunken, street

import oddroad

pytestmark = pytest.mark.slow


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


@pytest.mark.skipif(platform.machine() != "x86_64", reason="caps x86's instruction set")
def test_whole_numbers_do_not_saturate_on_avx2_alone(tmp_path):
    # Saturation shows only on few tokens, where the models that round every layer are too coarse anyway.
    folder, image = shrunken("default", tmp_path / "small", 168 * 252), scene()
    np.save(tmp_path / "frame.npy", image)
    code = (
        "import sys, numpy, oddroad;"
        "detector = oddroad.load(sys.argv[1], device='cpu'); print(detector.runtime_name);"
        "numpy.save(sys.argv[2], detector(numpy.load(sys.argv[2])).score)"
    )
    printed, errors = python(code, folder, tmp_path / "frame.npy", ONEDNN_MAX_CPU_ISA="AVX2").communicate()
    assert printed.strip() == "openvino int8+f32", errors
    expected = oddroad.load(folder, runtime="eager")(image).score
    assert np.abs(np.load(tmp_path / "frame.npy") - expected).mean() < 0.15  # in log-odds
