import openvino as ov
import pytest
from streets import scene, shrunken

import oddroad
from oddroad.core.errors import UsageError
from oddroad.runtimes import engine


@pytest.mark.parametrize(
    ("capabilities", "chosen", "expected"),
    [
        pytest.param(["BF16", "FP32"], ov.Type.bf16, "bf16", id="avx512_bf16"),
        pytest.param(["BF16", "FP32"], ov.Type.f32, "f32", id="avx2_vnni_2"),
        pytest.param(["FP16", "FP32"], ov.Type.f16, "f32", id="arm"),
    ],
)
def test_bf16_is_used_only_where_openvino_would_choose_it(capabilities, chosen, expected, monkeypatch):
    properties = {"OPTIMIZATION_CAPABILITIES": capabilities, "INFERENCE_PRECISION_HINT": chosen}
    monkeypatch.setattr(engine, "_property", properties.get)
    assert engine.float_format() == expected


@pytest.mark.slow
def test_single_precision_gives_the_scores_of_the_eager_reference(tmp_path, monkeypatch):
    monkeypatch.setenv("ODDROAD_PRECISION", "single")
    model = shrunken("fast", tmp_path / "small")
    compiled, eager = (oddroad.load(model, device="cpu", runtime=name) for name in ("compiled", "eager"))
    assert compiled.runtime_name == "openvino f32"
    assert abs(compiled(scene()).score - eager(scene()).score).max() < 0.01


def test_an_unknown_precision_is_refused(monkeypatch):
    monkeypatch.setenv("ODDROAD_PRECISION", "double")
    with pytest.raises(UsageError, match="auto or single"):
        engine.float_format()
