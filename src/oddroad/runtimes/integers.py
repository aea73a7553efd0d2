"""Integer arithmetic in the forms that OpenVINO gets right on Arm too. Stored graphs of any age pass through this."""

import onnx
from onnx import TensorProto, helper, numpy_helper, shape_inference

from oddroad.runtimes.nodes import set_nodes


def with_portable_integers(model: onnx.ModelProto) -> onnx.GraphProto:
    graph, typed = model.graph, shape_inference.infer_shapes(model).graph
    types = {value.name: value.type.tensor_type for value in (*typed.value_info, *typed.output)}
    integers = {name for name, kind in types.items() if kind.elem_type == TensorProto.INT64}
    masks = {name for name, kind in types.items() if kind.elem_type == TensorProto.BOOL}
    makers = {node.output[0]: node for node in graph.node}
    planes = {one.name for one in graph.initializer if numpy_helper.to_array(one).tolist() == [1, 2]}
    nodes = []
    for node in graph.node:
        op = node.op_type if node.output[0] in integers else None
        if op == "Div" and not _is_exact(node, makers):
            nodes += _exact_division(node)
        elif op == "Cast" and node.input[0] in masks:
            nodes += _ones_and_zeros(node)
        elif op == "ReduceSum" and node.input[1] in planes and len(types[node.output[0]].shape.dim) < 2:
            nodes += _flattened_sum(node)
        else:
            nodes.append(node)
    set_nodes(graph, nodes)
    return graph


def _is_exact(division: onnx.NodeProto, makers: dict[str, onnx.NodeProto]) -> bool:
    """Whether it has the form that `_exact_division` gives, as a tensor's `//` does."""
    maker = makers.get(division.input[0])
    taken = makers.get(maker.input[1]) if maker and maker.op_type == "Sub" else None
    return bool(taken and taken.op_type == "Mod" and taken.input[1] == division.input[1])


def _exact_division(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Arm fuses a chain of integer operations into one in floats, and so keeps a quotient's fraction.

    Nothing that is divided here is negative and leaves a remainder.
    """
    (dividend, divisor), (quotient,) = node.input, node.output
    return [
        helper.make_node("Mod", [dividend, divisor], [f"{quotient}/remainder"]),
        helper.make_node("Sub", [dividend, f"{quotient}/remainder"], [f"{quotient}/multiple"]),
        helper.make_node("Div", [f"{quotient}/multiple", divisor], [quotient]),
    ]


def _ones_and_zeros(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Arm drops the cast of a mask, and then multiplies in bytes, which stop at 255."""
    (numbers,) = node.output
    return [
        helper.make_node("Constant", [], [f"{numbers}/one"], value_int=1),
        helper.make_node("Constant", [], [f"{numbers}/zero"], value_int=0),
        helper.make_node("Where", [node.input[0], f"{numbers}/one", f"{numbers}/zero"], [numbers]),
    ]


def _flattened_sum(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Arm crashes as it compiles a sum of integers over two axes, which graphs of format 2 take of N×h×w masks."""
    (total,) = node.output
    return [
        helper.make_node("Flatten", [node.input[0]], [f"{total}/terms"]),
        helper.make_node("Constant", [], [f"{total}/axis"], value_ints=[1]),
        helper.make_node("ReduceSum", [f"{total}/terms", f"{total}/axis"], [total], keepdims=0),
    ]
