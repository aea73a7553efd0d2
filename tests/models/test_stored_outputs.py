"""Caches and saved scans go by RESULT_VERSION, so results may not change without it."""

import numpy as np
import pytest
from stored_outputs import AT_FULL_SIZE, DETECTORS, output_of, sized, stored_output

import oddroad

pytestmark = pytest.mark.slow
CHANGED = "if this is meant, raise RESULT_VERSION in core/cache.py, and run tests/stored_outputs.py"


def assert_as_stored(detector, name, *, score, area, pixels):
    """`score` is the tolerance as a share of the score's deviation."""
    output, stored = output_of(detector), stored_output(name)
    deviation = stored["score"].std()
    assert np.abs(output["score"] - stored["score"]).mean() < score * deviation, CHANGED
    for mask in ("drivable", "free"):
        assert np.abs(output[mask] - stored[mask]).mean() < area, CHANGED
    assert output["objects"].shape == stored["objects"].shape, CHANGED
    assert (
        np.abs(output["objects"] - stored["objects"]) <= [*[pixels] * 4, 3 * score * deviation, 0]
    ).all(), CHANGED


@pytest.mark.parametrize("name", DETECTORS)
def test_the_eager_run_gives_the_stored_output(name, tmp_path):
    detector = oddroad.load(sized(name, tmp_path), device="cpu", runtime="eager")
    assert_as_stored(detector, name, score=0.005, area=0.001, pixels=1)


@pytest.mark.parametrize("name", AT_FULL_SIZE)
def test_the_compiled_model_gives_it_within_the_error_of_8_bits_and_bf16(name, tmp_path, monkeypatch):
    monkeypatch.setenv("ODDROAD_CACHE", str(tmp_path))  # a model compiled by earlier code would hide a change
    assert_as_stored(oddroad.load(name, device="cpu"), name, score=0.15, area=0.02, pixels=4)
