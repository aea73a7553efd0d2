"""From a graph and a model's weights to an ONNX model that runs."""

from collections.abc import Collection, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from oddroad.core.errors import OddroadError
from oddroad.models.folder import ModelFolder
from oddroad.models.graphs import Graph
from oddroad.models.memory import COUNTS
from oddroad.models.published import read_published
from oddroad.models.tensors import Arrays, halved, read_tensors
from oddroad.runtimes.integers import with_portable_integers
from oddroad.runtimes.nodes import ancestors, set_nodes
from oddroad.runtimes.quantisation import Quantisation, QuantisedLayer, quantise_layer

OPSET, IR_VERSION = 18, 8
ELEMENTWISE = ("Add", "Mul", "Div", "Erf")
"""All that a bias and a GELU are made of."""


def as_model(graph: onnx.GraphProto) -> onnx.ModelProto:
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="oddroad")


def bind(
    graph: Graph,
    folder: ModelFolder,
    outputs: Sequence[str],
    given: Collection[str] = (),
    *,
    quantisation: Quantisation | None = None,
    half: bool = False,
) -> onnx.ModelProto:
    """The part of `graph` that `outputs` need.

    Args:
        given: Weights and outputs of the graph that become inputs, so that whatever makes them is left out.
        quantisation: If set, the layers that the folder has ranges for run in 8 bits, in this form.
        half: Other weights are stored in half precision.
    """
    part = select(with_portable_integers(onnx.load_from_string(graph.onnx)), outputs, given)
    wanted = [value for value in part.input if value.name not in (*graph.about.inputs, *given)]
    weights = _gather(graph, folder, wanted)
    if quantisation and folder.int8_ranges:
        part = quantise_backbone(part, weights, _ranges(graph, folder), quantisation)
    return as_model(with_weights(part, weights, half=half))


def select(graph: onnx.GraphProto, outputs: Sequence[str], given: Collection[str]) -> onnx.GraphProto:
    nodes = ancestors(graph.node, outputs, given)
    needed = set(outputs).union(*(node.input for node in nodes))
    ends = {value.name: value for value in graph.output}
    inputs = [
        value for value in (*graph.input, *(ends[n] for n in given if n in ends)) if value.name in needed
    ]
    part = helper.make_graph(nodes, graph.name, inputs, [ends[name] for name in outputs])
    part.initializer.extend(constant for constant in graph.initializer if constant.name in needed)
    for value in part.input:
        if value.name in COUNTS:
            value.type.tensor_type.shape.dim[-2].Clear()
    return part


def with_weights(graph: onnx.GraphProto, weights: Arrays, *, half: bool = False) -> onnx.GraphProto:
    """Puts `weights` in place of the inputs of their names."""
    inputs, casts = [value for value in graph.input if value.name not in weights], []
    graph.ClearField("input")
    graph.input.extend(inputs)
    used = {name for node in graph.node for name in node.input}
    for name, array in weights.items():
        if name not in used:
            continue
        if half and array.ndim > 1 and (array := halved(array)).dtype == np.float16:
            casts.append(helper.make_node("Cast", [f"{name}/half"], [name], to=onnx.TensorProto.FLOAT))
            name = f"{name}/half"
        graph.initializer.append(numpy_helper.from_array(array, name))
    set_nodes(graph, [*casts, *graph.node])
    return graph


def never_empty(memory: Arrays) -> Arrays:
    """Runtimes trip over empty tensors, and one prototype of zeros resembles nothing."""
    return {name: a if a.size else np.zeros(np.maximum(a.shape, 1), a.dtype) for name, a in memory.items()}


def _gather(graph: Graph, folder: ModelFolder, wanted: Sequence[onnx.ValueInfoProto]) -> Arrays:
    shapes = {
        value.name: tuple(side.dim_value for side in value.type.tensor_type.shape.dim) for value in wanted
    }
    stored = never_empty(folder.weights)
    for prefix, part in graph.about.borrowed.items():
        theirs = {
            name.removeprefix(prefix): shape for name, shape in shapes.items() if name.startswith(prefix)
        }
        if theirs:
            stored |= {prefix + name: a for name, a in read_published(part.source, part.kind, theirs).items()}
    weights = {}
    for value in wanted:
        name, layer = value.name, value.name.removesuffix(".weight")
        if name not in stored or not (stored[name].shape == shapes[name] or name in COUNTS):
            raise folder.misfit()
        weights[name] = np.asarray(
            stored[name], helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        )
        if f"{layer}.up" in stored:
            weights[name] = weights[name] + stored[f"{layer}.up"].astype(np.float32) @ stored[f"{layer}.down"]
    return weights


def _ranges(graph: Graph, folder: ModelFolder) -> Arrays:
    assert folder.int8_ranges
    ranges = read_tensors(folder.int8_ranges, "copy or install the model again")
    prefixes = [prefix for prefix, part in graph.about.borrowed.items() if part.kind == "dinov2"]
    return {prefix + name: array.astype(np.float32) for prefix in prefixes for name, array in ranges.items()}


def quantise_backbone(
    graph: onnx.GraphProto, weights: Arrays, ranges: Arrays, quantisation: Quantisation
) -> onnx.GraphProto:
    """A linear layer is a product with its transposed weight. Both factors get quantise nodes."""
    convolve = quantisation == "convolutions"
    layers = {f"{layer}.weight": layer for layer in ranges}
    nodes: list[onnx.NodeProto] = []
    transposed: dict[str, str] = {}
    # OpenVINO fuses what lies between two convolutions, if it is not turned back into tokens on the way.
    as_planes = {constant.name: constant.name for constant in graph.initializer if not constant.dims}
    for node in graph.node:
        if node.op_type == "Transpose" and (layer := layers.get(node.input[0])):
            if layer not in transposed.values():
                if ranges[layer].shape != (3, weights[f"{layer}.weight"].shape[1]):
                    raise OddroadError(f"the 8-bit ranges of {layer} are of another backbone")
                quantised = quantise_layer(
                    weights[f"{layer}.weight"], weights[f"{layer}.bias"], ranges[layer]
                )
                weights |= _quantised_tensors(layer, quantised)
                as_planes[f"{layer}.bias"] = f"{layer}.bias_planes"
            transposed[node.output[0]] = layer
        elif node.op_type == "MatMul" and (layer := transposed.get(node.input[1])):
            tokens, product = node.input[0], node.output[0]
            if convolve:
                nodes += _quantised_convolution(layer, tokens, as_planes.get(tokens), product)
                as_planes[product] = f"{product}/planes"
            else:
                nodes += _quantised_product(layer, tokens, product)
        elif convolve and node.op_type in ELEMENTWISE and _is_on_planes(node, as_planes):
            as_planes[node.output[0]] = planes = f"{node.output[0]}/planes"
            nodes.append(helper.make_node(node.op_type, [as_planes[name] for name in node.input], [planes]))
            nodes += _as_tokens(planes, node.output[0])
        else:
            nodes.append(node)
    set_nodes(graph, nodes)
    return select(graph, [value.name for value in graph.output], ())


def _is_on_planes(node: onnx.NodeProto, as_planes: dict[str, str]) -> bool:
    return all(name in as_planes for name in node.input) and as_planes[node.input[0]].endswith("/planes")


def _quantised_tensors(layer: str, quantised: QuantisedLayer) -> Arrays:
    """Whichever the graph does not use are left out of it."""
    return {
        f"{layer}.gain": quantised.gain,
        f"{layer}.step": np.array(quantised.step, np.float32),
        f"{layer}.zero": np.array(quantised.zero, np.uint8),
        f"{layer}.matrix": quantised.weight.T,
        f"{layer}.kernel": quantised.weight[..., None, None],
        f"{layer}.weight_steps": quantised.weight_steps,
        f"{layer}.weight_zeros": np.zeros(len(quantised.weight), np.int8),
        f"{layer}.bias": quantised.bias,
        f"{layer}.gain_planes": quantised.gain[:, None, None],
        f"{layer}.bias_planes": quantised.bias[:, None, None],
        "row_axis": np.array([1]),
    }


def _quantised_factors(layer: str, tokens: str, form: str, product: str) -> list[onnx.NodeProto]:
    grid = [f"{layer}.step", f"{layer}.zero"]
    weight = [f"{layer}.{form}", f"{layer}.weight_steps", f"{layer}.weight_zeros"]
    return [
        helper.make_node("QuantizeLinear", [tokens, *grid], [f"{product}/levels"]),
        helper.make_node("DequantizeLinear", [f"{product}/levels", *grid], [f"{product}/tokens"]),
        helper.make_node("DequantizeLinear", weight, [f"{product}/weight"], axis=int(form == "matrix")),
    ]


def _quantised_product(layer: str, tokens: str, product: str) -> list[onnx.NodeProto]:
    return [
        helper.make_node("Mul", [tokens, f"{layer}.gain"], [f"{product}/smooth"]),
        *_quantised_factors(layer, f"{product}/smooth", "matrix", product),
        helper.make_node("MatMul", [f"{product}/tokens", f"{product}/weight"], [product]),
    ]


def _quantised_convolution(layer: str, tokens: str, planes: str | None, product: str) -> list[onnx.NodeProto]:
    """The tokens as a picture of one row, unless they are at hand as such `planes`."""
    given = f"{product}/given"
    if planes:
        smoothing = [helper.make_node("Mul", [planes, f"{layer}.gain_planes"], [given])]
    else:
        smoothing = [
            helper.make_node("Mul", [tokens, f"{layer}.gain"], [f"{product}/smooth"]),
            helper.make_node("Unsqueeze", [f"{product}/smooth", "row_axis"], [f"{product}/given_row"]),
            helper.make_node("Transpose", [f"{product}/given_row"], [given], perm=[0, 3, 1, 2]),
        ]
    return [
        *smoothing,
        *_quantised_factors(layer, given, "kernel", product),
        helper.make_node("Conv", [f"{product}/tokens", f"{product}/weight"], [f"{product}/planes"]),
        *_as_tokens(f"{product}/planes", product),
    ]


def _as_tokens(planes: str, tokens: str) -> list[onnx.NodeProto]:
    return [
        helper.make_node("Transpose", [planes], [f"{tokens}/row"], perm=[0, 2, 3, 1]),
        helper.make_node("Squeeze", [f"{tokens}/row", "row_axis"], [tokens]),
    ]
