"""One ONNX file for deployment, with resizing and normalisation inside.

- Its input, `image`, is uint8 RGB, N×H×W×3, of any size unless `--size` fixed it.
- The first output, `score`, is float32, N×H×W.
- The second, `layout`, is uint8, N×h×w: 0 other, 1 road, 2 verge, 3 traffic, 4 the own vehicle.
- `tokens`, `far_tokens` and `far_corner` are what objects' embeddings are made from.
- `kind_chances` is N×h×w×8, in the order of the metadata `kinds`. Average it over an object.
- The metadata `threshold` is the score above which a pixel is anomalous, and `oddroad.model` is its
  `model.json`.

In half precision only the stored weights are halved. The file's resizing moves a score by about 0.01.
"""

import base64
from pathlib import Path
from typing import Literal

import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, compose, helper, numpy_helper, parser

from oddroad.core.errors import UsageError
from oddroad.core.kind_head import KindHead
from oddroad.core.kinds import KINDS
from oddroad.media.images.ignore_mask import check_ignore_mask, read_ignore_mask
from oddroad.models.folder import ModelFolder
from oddroad.models.graphs import Graph
from oddroad.models.info import Resizing
from oddroad.runtimes.base import RESULTS
from oddroad.runtimes.binding import as_model, bind
from oddroad.runtimes.fitting import FEWEST_TOKENS, LEAST_EIGHTHS, MULTIPLE
from oddroad.runtimes.nodes import rename_values
from oddroad.runtimes.quantisation import Quantisation

Precision = Literal["single", "half", "int8"]

# `working_size` and `fit_frame`, as a graph. Resize gets whole shapes: its `axes` trip up ONNX Runtime's optimiser.
# The nudges repeat OpenCV's rounding, which takes halves up after stretching and in blocks of two by two.
# Bytes are cast at the two ends only, and from or to floats: TensorRT takes them nowhere else.
FIT = """
fit (uint8[N, H, W, 3] image) => (float[N, h, w, 3] fitted, int64[2] frame_size)
<double area = {{{tokens}}}, double fewest = {{{fewest}}}, double most = {{{most}}},
 int64 multiple = {{{multiple}}}, int64[2] swap = {{1, 0}}, int64[4] interleave = {{0, 2, 1, 3}},
 int64[2] within_blocks = {{3, 5}}, float nudge = {{0.001}}, int64 two = {{2}}>
{{
    pixels = Cast <to = 1> (image)
    frame_size = Shape <start = 1, end = 3> (pixels)
    sides = Cast <to = 11> (frame_size)
    other_sides = Gather (sides, swap)
    ratios = Div (sides, other_sides)
    areas = Mul (area, ratios)
    exact = Sqrt (areas)
    whole = Round (exact)
    bounded = Clip (whole, fewest, most)
    counts = Cast <to = 7> (bounded)
    size = Mul (counts, multiple)
    planes = Transpose <perm = [0, 3, 1, 2]> (pixels)
    leading = Shape <end = 2> (planes)
    {blocks}
    multiple_size = Mul (grid, block)
    shape = Concat <axis = 0> (leading, multiple_size)
    stretched = Resize <mode = "linear"> (planes, , , shape)
    nudged = Add (stretched, nudge)
    levels = Round (nudged)
    grid_and_block = Concat <axis = 0> (grid, block)
    block_grid = Gather (grid_and_block, interleave)
    blocks_shape = Concat <axis = 0> (leading, block_grid)
    blocks = Reshape (levels, blocks_shape)
    scaled = ReduceMean <keepdims = 0> (blocks, within_blocks)
    halved = Equal (block, two)
    halved_flags = Cast <to = 1> (halved)
    both_halved = ReduceMin <keepdims = 0> (halved_flags)
    block_nudge = Mul (both_halved, nudge)
    nudged_means = Add (scaled, block_nudge)
    rounded = Round (nudged_means)
    {last_step}
    fitted = Transpose <perm = [0, 2, 3, 1]> (sized)
}}
"""
SMOOTH = {
    "blocks": """
    wanted = Cast <to = 11> (size)
    shrinking = Div (sides, wanted)
    block_sides = Ceil (shrinking)
    block = Cast <to = 7> (block_sides)
    grid = Identity (size)
    """,
    "last_step": "sized = Identity (rounded)",
}
QUICK = {
    "blocks": f"""
    powers = Constant <value = int64[12, 1] {{{", ".join(str(2**power) for power in range(12))}}}> ()
    eight = Constant <value = int64 {{8}}> ()
    least_eighths = Constant <value = int64 {{{LEAST_EIGHTHS}}}> ()
    first_axis = Constant <value = int64[1] {{0}}> ()
    one = Constant <value = int64 {{1}}> ()
    eighths = Mul (frame_size, eight)
    least = Mul (size, least_eighths)
    needed = Mul (least, powers)
    too_large = Less (eighths, needed)
    allowed = Where (too_large, one, powers)
    block = ReduceMax <keepdims = 0> (allowed, first_axis)
    spare = Mod (frame_size, block)
    whole_blocks = Sub (frame_size, spare)
    grid = Div (whole_blocks, block)
    """,
    "last_step": """
    last_shape = Concat <axis = 0> (leading, size)
    resized = Resize <mode = "linear"> (rounded, , , last_shape)
    nudged_again = Add (resized, nudge)
    sized = Round (nudged_again)
    """,
}
LAYOUT = """
as_bytes (int64[N, c, d] classes) => (uint8[N, c, d] layout)
{
    class_numbers = Cast <to = 1> (classes)
    layout = Cast <to = 2> (class_numbers)
}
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
    mask_numbers = Cast <to = 1> (ignore_mask)
    fitted_mask = Resize <mode = "nearest", nearest_mode = "round_prefer_ceil"> (mask_numbers, , , full_size)
    ignored = Cast <to = 9> (fitted_mask)
    lowest = ReduceMin (full, both)
    score = Where (ignored, lowest, full)
}
"""
NAME_KINDS = """
name_kinds (float[N, r, s, C] features) => (float[N, r, s, K] kind_chances) <int64[1] channels = {-1}>
{
    length = ReduceL2 (features, channels)
    direction = Div (features, length)
    product = MatMul (direction, hidden)
    biased = Add (product, hidden_bias)
    active = Relu (biased)
    votes = MatMul (active, output)
    logits = Add (votes, output_bias)
    kind_chances = Softmax (logits)
}
"""


def fitting_graph(pixels: int, resizing: Resizing) -> onnx.GraphProto:
    tokens = pixels / MULTIPLE**2
    most = max(int(tokens / FEWEST_TOKENS), FEWEST_TOKENS)
    steps = QUICK if resizing == "quick" else SMOOTH
    return parser.parse_graph(
        FIT.format(tokens=tokens, fewest=FEWEST_TOKENS, most=most, multiple=MULTIPLE, **steps)
    )


def _network(graph: Graph, folder: ModelFolder, precision: Precision) -> onnx.GraphProto:
    """It takes floats, and its score and layout have names of their own."""
    outputs = [name for name in RESULTS if name in graph.about.outputs]
    quantisation: Quantisation | None = "products" if precision == "int8" else None
    network = bind(graph, folder, outputs, quantisation=quantisation, half=precision != "single").graph
    network.input[0].type.tensor_type.elem_type = TensorProto.FLOAT
    renamed = {"score": "low_score", "layout": "low_layout"}
    rename_values(network.node, renamed)
    for output in network.output:
        output.name = renamed.get(output.name, output.name)
    return network


def _with_kinds(whole: onnx.GraphProto, head: KindHead) -> onnx.GraphProto:
    """Each token's chances, for a program that forms its own objects."""
    naming = parser.parse_graph(NAME_KINDS)
    naming.initializer.extend(numpy_helper.from_array(array, name) for name, array in vars(head).items())
    outputs = [output.name for output in (*whole.output, *naming.output)]
    return compose.merge_graphs(whole, naming, [("tokens", "features")], outputs=outputs)


def export(
    graph: Graph,
    folder: ModelFolder,
    path: Path,
    precision: Precision = "single",
    size: tuple[int, int] | None = None,
) -> None:
    """With a `size`, as height and width, the file takes one frame of just that size."""
    if folder.lessons:
        raise UsageError(
            f"{folder.name} cannot be exported: what it learnt from verdicts takes a close-up of each object, "
            "which an ONNX graph cannot. Run its folder, or export the model that it was taught from"
        )
    enlarge = parser.parse_graph(ENLARGE_AND_IGNORE if folder.ignore_mask else ENLARGE)
    metadata = {
        "threshold": repr(folder.info.decision.threshold),
        "oddroad.model": folder.info.model_copy(update={"shared": {}, "prefilter": None}).model_dump_json(),
        "oddroad.precision": precision,
    }
    if folder.ignore_mask:
        mask = read_ignore_mask(folder.ignore_mask)
        check_ignore_mask(mask, size or mask.shape)
        enlarge.initializer.append(numpy_helper.from_array(mask, "ignore_mask"))
        metadata["oddroad.ignore_mask"] = base64.b64encode(folder.ignore_mask.read_bytes()).decode()
    whole = compose.merge_graphs(
        fitting_graph(folder.info.pixels, folder.info.resizing),
        _network(graph, folder, precision),
        [("fitted", "frames")],
    )
    whole = compose.merge_graphs(whole, enlarge, [("low_score", "small"), ("frame_size", "full_size")])
    whole = compose.merge_graphs(whole, parser.parse_graph(LAYOUT), [("low_layout", "classes")])
    whole.output.sort(key=lambda output: RESULTS.index(output.name))
    if head := folder.kind_head:
        whole = _with_kinds(whole, head)
        metadata |= {"kinds": ",".join(KINDS), "oddroad.kind_head": base64.b64encode(head.packed()).decode()}
    if pavement := folder.pavement_head:
        metadata["oddroad.pavement_head"] = base64.b64encode(pavement.packed()).decode()
    whole.doc_string = ""
    if size:
        for value in (whole.input[0], whole.output[0]):
            for side, length in zip(value.type.tensor_type.shape.dim, (1, *size), strict=False):
                side.dim_value = length
    model = as_model(whole)
    helper.set_model_props(model, metadata)
    path.write_bytes(model.SerializeToString())


def is_export(path: Path) -> bool:
    """Whether oddroad wrote the file."""
    try:
        return onnx.load(path, format="protobuf", load_external_data=False).producer_name == "oddroad"
    except DecodeError:
        return False
