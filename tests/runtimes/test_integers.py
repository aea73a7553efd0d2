"""OpenVINO gets these forms wrong on Arm alone, so the tests also look at what it would be given."""

import numpy as np
from onnx import parser

from oddroad.runtimes.binding import as_model
from oddroad.runtimes.engine import compile_model
from oddroad.runtimes.integers import with_portable_integers


def portable(text):
    return as_model(with_portable_integers(as_model(parser.parse_graph(text))))


def test_a_quotient_has_no_fraction_to_keep():
    model = portable("""g (int64[N] side, float[N] x) => (int64[N] pixels, float[N] one)
        <int64 part = {32}, int64 patch = {14}>
        { count = Div (side, part) pixels = Mul (count, patch) one = Div (x, x) }""")
    sides = np.arange(200, 400)
    assert np.array_equal(compile_model(model, 1)([sides, np.ones(200, "f")])[0], sides // 32 * 14)
    assert [node.op_type for node in model.graph.node] == ["Mod", "Sub", "Div", "Mul", "Div"]
    assert len(with_portable_integers(model).node) == 5


def test_a_product_with_a_mask_passes_255():
    model = portable("""g (int64[N] places) => (int64[N] kept)
        <int64 least = {5}> { mask = Greater (places, least) ones = Cast <to = 7> (mask) kept = Mul (places, ones) }""")
    assert compile_model(model, 1)(np.array([3, 1000]))[0].tolist() == [0, 1000]
    assert "Cast" not in [node.op_type for node in model.graph.node]


def test_integers_are_not_summed_over_two_axes():
    model = portable("""g (int64[N, 32, 32] cells) => (int64[N] area)
        <int64[2] axes = {1, 2}> { area = ReduceSum <keepdims = 0> (cells, axes) }""")
    cells = np.random.default_rng(0).integers(64, size=(3, 32, 32))
    assert np.array_equal(compile_model(model, 1)(cells)[0], cells.sum((1, 2)))
    assert [node.op_type for node in model.graph.node] == ["Flatten", "Constant", "ReduceSum"]
