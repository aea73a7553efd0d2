import openvino as ov
import pytest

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
