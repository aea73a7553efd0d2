"""Runs a module, and writes down each call that depends on its inputs or weights."""

from collections.abc import Callable, Collection
from typing import Any

import onnx
import torch
from onnx import helper
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from oddroad.nn.tracing.calls import CALLS
from oddroad.nn.tracing.nodes import Nodes, Untraceable, onnx_type
from oddroad.runtimes.binding import select
from oddroad.runtimes.nodes import rename_values

_ONLY_TAKE_A_TYPE = ("new_tensor", "new_zeros", "new_ones")
_READ_VALUES = ("item", "tolist", "numpy", "__bool__", "__int__", "__float__", "__index__", "__setitem__")
_UNKNOWN = "unknown: "


class _Recorder(TorchFunctionMode):
    def __init__(self, nodes: Nodes, weights: Collection[Tensor]) -> None:
        super().__init__()
        self.nodes, self.weights = nodes, set(map(id, weights))

    def __torch_function__(
        self, call: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        nodes, kwargs = self.nodes, kwargs or {}
        name = call.__self__.__name__ if call.__name__ == "__get__" else call.__name__
        out = call(*args, **kwargs)
        if not nodes.depends_on_input([*args[name in _ONLY_TAKE_A_TYPE :], *kwargs.values()]):
            return out
        if name in _READ_VALUES:
            raise Untraceable(f"{name}, which reads or writes values in Python")
        if name in ("shape", "size") and id(args[0]) not in self.weights:
            shape = nodes.shape(args[0])
            return shape[args[1]] if args[1:] else shape
        results = out if isinstance(out, tuple | list) else [out]
        if not all(isinstance(result, Tensor) for result in results):
            return out
        names: str | list[str]
        try:
            names = CALLS[name](nodes, out, *args, **kwargs)
        except (KeyError, TypeError):  # no translation, or none for these arguments; it may never be needed
            names = [nodes.add(_UNKNOWN + name)] * len(results)
        for result, result_name in zip(results, [names] if isinstance(names, str) else names, strict=True):
            nodes.remember(result, result_name)
        return out


def _described(name: str, tensor: Tensor, free: Callable[[int], bool]) -> onnx.ValueInfoProto:
    shape = [None if free(axis) else side for axis, side in enumerate(tensor.shape)]
    return helper.make_tensor_value_info(name, onnx_type(tensor.dtype), shape)


@torch.no_grad()
def trace(
    module: nn.Module, inputs: dict[str, Tensor], free: Collection[int], prefix: str = ""
) -> onnx.GraphProto:
    """`module` gives a tensor or a dictionary of them. Its weights become inputs, named without `prefix`.

    The axes `free` of each input may have any size. Branches and `int(size)` stay as they were in this run.
    """
    weights = {name.removeprefix(prefix): t for name, t in module.state_dict(keep_vars=True).items()}
    nodes = Nodes()
    for name, tensor in (weights | inputs).items():
        nodes.remember(tensor, name)
    with _Recorder(nodes, weights.values()):
        given = module(*inputs.values())
    outputs = given if isinstance(given, dict) else {"output": given}
    # An output takes over its value's name, so that a runtime which feeds it in cuts off what made it.
    renamed: dict[str, str] = {}
    for name, tensor in outputs.items():
        own = nodes.name(tensor)
        if renamed.setdefault(own, name) != name:
            nodes.nodes.append(helper.make_node("Identity", [own], [name]))
    rename_values(nodes.nodes, renamed)
    graph = helper.make_graph(
        nodes.nodes,
        "oddroad",
        [_described(name, t, lambda axis: axis in free) for name, t in inputs.items()]
        + [_described(name, t, lambda axis: False) for name, t in weights.items()],
        [_described(name, t, lambda axis: True) for name, t in outputs.items()],
        nodes.constants,
    )
    graph = select(graph, list(outputs), ())
    for node in graph.node:
        if node.op_type.startswith(_UNKNOWN):
            raise Untraceable(node.op_type.removeprefix(_UNKNOWN))
    return graph
