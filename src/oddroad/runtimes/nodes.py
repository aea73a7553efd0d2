"""Which of an ONNX graph's nodes need to run, and when."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import onnx
from onnx import helper

WHOLE_CHOICE = "whole choice"
"""Marks a `Where` that takes all of one side or all of the other."""


def set_nodes(graph: onnx.GraphProto, nodes: Iterable[onnx.NodeProto]) -> None:
    copies = onnx.GraphProto(node=nodes)
    graph.ClearField("node")
    graph.node.extend(copies.node)


def rename_values(nodes: Iterable[onnx.NodeProto], renamed: Mapping[str, str]) -> None:
    for node in nodes:
        for names in (node.input, node.output):
            names[:] = [renamed.get(name, name) for name in names]


def ancestors(
    nodes: Sequence[onnx.NodeProto], wanted: Iterable[str], given: Collection[str] = ()
) -> list[onnx.NodeProto]:
    """Those that make the `wanted` values from the `given` ones, in their order."""
    needed, found = set(wanted), []
    for node in reversed(nodes):
        if any(name in needed and name not in given for name in node.output):
            found.append(node)
            needed.update(node.input)
    return found[::-1]


def _made_from(nodes: Iterable[onnx.NodeProto], sources: Iterable[str]) -> set[str]:
    values = set(sources)
    for node in nodes:
        if not values.isdisjoint(node.input):
            values.update(node.output)
    return values


def _branch(name: str, nodes: Iterable[onnx.NodeProto], result: str) -> onnx.GraphProto:
    """Its values get names of their own, since it may repeat nodes of the graph around it."""
    nodes = [*nodes, helper.make_node("Identity", [result], [name])]
    graph = helper.make_graph(nodes, name, [], [helper.make_empty_tensor_value_info(name)])
    rename_values(graph.node, {value: f"{name}/{value}" for node in nodes[:-1] for value in node.output})
    return graph


def branched(model: onnx.ModelProto) -> onnx.ModelProto:
    """Makes the first whole choice an `If`, so that its first side is worked out only when it is taken.

    Exports do without: other runtimes warn about branches, or cannot fix their sizes.
    """
    graph = model.graph
    choice = next((node for node in graph.node if node.doc_string == WHOLE_CHOICE), None)
    if choice is None:
        return model
    (result,), (condition, first, second) = choice.output, choice.input
    outputs = [value.name for value in graph.output]
    always = ancestors(graph.node, [*outputs, condition, second], [result])
    # What comes before any layer is made again inside, where OpenVINO converts only the pixels that it reads.
    shared = _made_from(always, (node.output[0] for node in always if node.op_type in ("Conv", "MatMul")))
    then_branch = _branch("then", ancestors(graph.node, [first], shared), first)
    branching = helper.make_node(
        "If", [condition], [result], then_branch=then_branch, else_branch=_branch("else", [], second)
    )
    later = _made_from(always, [result])
    before = [node for node in always if later.isdisjoint(node.output)]
    after = [node for node in always if not later.isdisjoint(node.output)]
    set_nodes(graph, [*before, branching, *after])
    return model
