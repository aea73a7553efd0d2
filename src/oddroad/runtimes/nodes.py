"""Which of an ONNX graph's nodes need to run."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import onnx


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
