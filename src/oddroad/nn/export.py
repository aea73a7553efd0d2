"""One ONNX file for deployment, with resizing and normalisation inside."""

import base64
import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import compose, numpy_helper, parser

from oddroad.core.errors import UsageError
from oddroad.core.files import atomic_path
from oddroad.media.ignore_mask import read_ignore_mask
from oddroad.models.folder import ModelFolder
from oddroad.nn.eager import Graph
from oddroad.nn.methods.base import Method
from oddroad.nn.weights import load_method
from oddroad.runtimes.base import FEWEST_TOKENS, MULTIPLE

OPSET = 18

# `working_size` and `fit_frame`, as a graph. Resize gets whole shapes: its `axes` trip up ONNX Runtime's optimiser.
# The nudges repeat OpenCV's rounding, which takes halves up after stretching and in blocks of two by two.
FIT = """
fit (uint8[N, H, W, 3] image) => (uint8[N, h, w, 3] fitted, int64[2] frame_size)
<double tokens = {{{tokens}}}, double fewest = {{{fewest}}}, double most = {{{most}}},
 int64 multiple = {{{multiple}}}, int64[2] swap = {{1, 0}}, int64[4] interleave = {{0, 2, 1, 3}},
 int64[2] within_blocks = {{3, 5}}, float nudge = {{0.001}}, int64 two = {{2}}>
{{
    frame_size = Shape <start = 1, end = 3> (image)
    sides = Cast <to = 11> (frame_size)
    other_sides = Gather (sides, swap)
    ratios = Div (sides, other_sides)
    areas = Mul (tokens, ratios)
    exact = Sqrt (areas)
    whole = Round (exact)
    bounded = Clip (whole, fewest, most)
    counts = Cast <to = 7> (bounded)
    size = Mul (counts, multiple)
    planes = Transpose <perm = [0, 3, 1, 2]> (image)
    floats = Cast <to = 1> (planes)
    leading = Shape <end = 2> (planes)
    wanted = Cast <to = 11> (size)
    shrinking = Div (sides, wanted)
    block_sides = Ceil (shrinking)
    block = Cast <to = 7> (block_sides)
    multiple_size = Mul (size, block)
    shape = Concat <axis = 0> (leading, multiple_size)
    stretched = Resize <mode = "linear"> (floats, , , shape)
    nudged = Add (stretched, nudge)
    levels = Round (nudged)
    size_and_block = Concat <axis = 0> (size, block)
    block_grid = Gather (size_and_block, interleave)
    blocks_shape = Concat <axis = 0> (leading, block_grid)
    blocks = Reshape (levels, blocks_shape)
    scaled = ReduceMean <keepdims = 0> (blocks, within_blocks)
    halved = Equal (block, two)
    halved_flags = Cast <to = 1> (halved)
    both_halved = ReduceMin <keepdims = 0> (halved_flags)
    block_nudge = Mul (both_halved, nudge)
    nudged_means = Add (scaled, block_nudge)
    rounded = Round (nudged_means)
    bytes = Cast <to = 2> (rounded)
    fitted = Transpose <perm = [0, 2, 3, 1]> (bytes)
}}
"""
ENLARGE = """
enlarge (float[N, a, b] small, int64[2] full_size) => (float[N, H, W] score)
{
    count = Shape <end = 1> (small)
    full_shape = Concat <axis = 0> (count, full_size)
    score = Resize <mode = "linear"> (small, , , full_shape)
}
"""
ENLARGE_AND_IGNORE = """
enlarge (float[N, a, b] small, int64[2] full_size) => (float[N, H, W] score) <int64[2] both = {1, 2}>
{
    count = Shape <end = 1> (small)
    full_shape = Concat <axis = 0> (count, full_size)
    full = Resize <mode = "linear"> (small, , , full_shape)
    fitted_mask = Resize <mode = "nearest", nearest_mode = "round_prefer_ceil"> (ignore_mask, , , full_size)
    ignored = Cast <to = 9> (fitted_mask)
    lowest = ReduceMin (full, both)
    score = Where (ignored, lowest, full)
}
"""


def fitting_graph(pixels: int) -> onnx.GraphProto:
    tokens = pixels / MULTIPLE**2
    most = max(int(tokens / FEWEST_TOKENS), FEWEST_TOKENS)
    return parser.parse_graph(FIT.format(tokens=tokens, fewest=FEWEST_TOKENS, most=most, multiple=MULTIPLE))


def as_model(graph: onnx.GraphProto) -> onnx.ModelProto:
    opsets = [onnx.helper.make_opsetid("", OPSET)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10, producer_name="oddroad")


def _network(method: Method) -> onnx.GraphProto:
    written = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # The tracing exporter takes seconds. The newer one takes minutes over these size-dependent graphs.
        torch.onnx.export(
            Graph(method),
            (torch.zeros(1, 224, 336, 3, dtype=torch.uint8),),
            written,  # type: ignore[arg-type]
            input_names=["frames"],
            output_names=["low_score", "layout"],
            dynamic_axes={
                name: {0: "N", 1: f"{name}_height", 2: f"{name}_width"}
                for name in ("frames", "low_score", "layout")
            },
            opset_version=OPSET,
            dynamo=False,
        )
    graph = onnx.load_from_string(written.getvalue()).graph
    return compose.add_prefix_graph(graph, "network/", rename_inputs=False, rename_outputs=False)


def export(folder: ModelFolder, path: Path) -> None:
    if path.suffix != ".onnx":
        raise UsageError(f"{path}: the exported file's name must end in .onnx")
    if folder.info.scope == "part":
        raise UsageError(f"{folder.name} is a part of other models and detects nothing")
    method = load_method(folder)
    if reason := method.why_not_traceable():
        raise UsageError(f"{folder.name} cannot be exported: {reason}")

    enlarge = parser.parse_graph(ENLARGE_AND_IGNORE if folder.ignore_mask else ENLARGE)
    metadata = {
        "threshold": repr(folder.info.decision.threshold),
        "oddroad.model": folder.info.model_dump_json(),
    }
    if folder.ignore_mask:
        mask = read_ignore_mask(folder.ignore_mask).astype(np.uint8)
        enlarge.initializer.append(numpy_helper.from_array(mask, "ignore_mask"))
        metadata["oddroad.ignore_mask"] = base64.b64encode(folder.ignore_mask.read_bytes()).decode()
    graph = compose.merge_graphs(fitting_graph(folder.info.pixels), _network(method), [("fitted", "frames")])
    graph = compose.merge_graphs(graph, enlarge, [("low_score", "small"), ("frame_size", "full_size")])
    graph.output.sort(key=lambda output: output.name != "score")
    graph.doc_string = ""
    model = as_model(graph)
    onnx.helper.set_model_props(model, metadata)
    with atomic_path(path) as scratch:
        onnx.save(model, scratch)
