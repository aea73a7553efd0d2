"""Integer arithmetic in the forms that OpenVINO gets right on Arm too. Stored graphs of any age pass through this."""

import onnx
from onnx import TensorProto, helper, numpy_helper, shape_inference

from oddroad.runtimes.nodes import set_nodes


def with_portable_integers(model: onnx.ModelProto) -> onnx.GraphProto:
    graph, typed = model.graph, shape_inference.infer_shapes(model).graph
    values = (*typed.value_info, *typed.output)
    integers = {value.name for value in values if value.type.tensor_type.elem_type == TensorProto.INT64}
    constants = {constant.name: constant for constant in graph.initializer}
    nodes = []
    for node in graph.node:
        if node.output[0] not in integers:
            nodes.append(node)
        elif node.op_type == "Div":
            nodes += _exact_division(node)
        elif node.op_type == "ReduceSum" and node.input[1] in constants:
            nodes += _sums_by_axis(node, numpy_helper.to_array(constants[node.input[1]]).tolist())
        else:
            nodes.append(node)
    set_nodes(graph, nodes)
    return graph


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


def _sums_by_axis(node: onnx.NodeProto, axes: list[int]) -> list[onnx.NodeProto]:
    """Arm crashes as it compiles a sum of integers over several axes. Floats are exact as far as 2²⁴."""
    if len(axes) == 1:
        return [node]
    values, (total,) = node.input[0], node.output
    summing = helper.make_node("ReduceSum", [f"{total}/terms", node.input[1]], [f"{total}/float"])
    summing.attribute.extend(node.attribute)
    return [
        helper.make_node("Cast", [values], [f"{total}/terms"], to=TensorProto.FLOAT),
        summing,
        helper.make_node("Cast", [f"{total}/float"], [total], to=TensorProto.INT64),
    ]
