"""An ONNX graph as it is written, and the sizes in it."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor

from oddroad.core.errors import OddroadError


class Untraceable(OddroadError):
    def __str__(self) -> str:
        return f"nn/tracing/calls.py cannot translate {self.args[0]}"


def onnx_type(dtype: torch.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(torch.zeros((), dtype=dtype).numpy().dtype)


def _arithmetic(op: str, plain: Callable[[int, int], int], *, swapped: bool = False) -> Any:
    def method(self: "Size", other: Any) -> Any:
        if isinstance(other, Tensor):
            return NotImplemented
        if not isinstance(other, int):
            raise Untraceable("arithmetic between a size and a fraction")
        first, second = (other, self) if swapped else (self, other)
        if op == "Div" and (first < 0 or second < 0):  # ONNX rounds towards zero
            raise Untraceable("division of a negative size")
        return Size(plain(int(first), int(second)), self.nodes, self.nodes.add(op, [first], [second]))

    return method


class Size(int):
    """A side of a tensor in this run, which also knows the one-element vector that holds it in any run."""

    nodes: "Nodes"
    name: str

    def __new__(cls, value: int, nodes: "Nodes", name: str) -> "Size":
        size = super().__new__(cls, value)
        size.nodes, size.name = nodes, name
        return size

    __add__ = __radd__ = _arithmetic("Add", operator.add)
    __mul__ = __rmul__ = _arithmetic("Mul", operator.mul)
    __sub__, __rsub__ = _arithmetic("Sub", operator.sub), _arithmetic("Sub", operator.sub, swapped=True)
    __floordiv__ = _arithmetic("Div", operator.floordiv)
    __rfloordiv__ = _arithmetic("Div", operator.floordiv, swapped=True)

    def __truediv__(self, other: Any) -> Any:
        if isinstance(other, Tensor):
            return NotImplemented
        raise Untraceable("a fraction of a size, but by //")

    def __neg__(self) -> int:
        return 0 - self


class Nodes:
    """Values go by name. Asking twice for the same node gives the first."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._known: dict[object, str] = {}
        self._transposed: dict[str, tuple[str, list[int]]] = {}
        self._tensors: dict[int, tuple[Tensor, str]] = {}  # held, so that no id is used again

    def remember(self, tensor: Tensor, name: str) -> None:
        self._tensors[id(tensor)] = tensor, name

    def depends_on_input(self, value: Any) -> bool:
        if isinstance(value, slice):
            value = (value.start, value.stop)
        if isinstance(value, list | tuple):
            return any(map(self.depends_on_input, value))
        return isinstance(value, Size) or id(value) in self._tensors

    def add(self, op: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a name, a tensor, an array, a list of whole numbers and sizes, or None."""
        names = [self.name(value) for value in inputs]
        key = (op, *names, repr(attributes))
        if key not in self._known:
            self._known[key] = f"{op}{len(self.nodes)}"
            self.nodes.append(helper.make_node(op, names, [self._known[key]], **attributes))
        return self._known[key]

    def transpose(self, name: str, order: list[int]) -> str:
        """One that undoes the last is left out. OpenVINO would run both, if anything else reads the first."""
        source, before = self._transposed.get(name, (name, sorted(order)))
        if [before[axis] for axis in order] == sorted(order):
            return source
        result = self.add("Transpose", name, perm=order)
        self._transposed[result] = name, order
        return result

    def name(self, value: Any) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        if isinstance(value, Tensor):
            return self._tensors[id(value)][1] if id(value) in self._tensors else self.name(value.numpy())
        if isinstance(value, Size):
            return self.add("Squeeze", value.name, [0])
        if isinstance(value, list | tuple):
            if not any(isinstance(item, Size | str) for item in value):
                return self.name(np.array(value, np.int64))
            parts = [
                item.name if isinstance(item, Size) else item if isinstance(item, str) else [item]
                for item in value
            ]
            return self.add("Concat", *parts, axis=0) if len(parts) > 1 else self.name(parts[0])
        array = np.asarray(value)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self._known:
            self._known[key] = f"constant{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, self._known[key]))
        return self._known[key]

    def cast(self, value: Any, dtype: torch.dtype) -> str:
        """A tensor, a size or a number, as `dtype`."""
        if not isinstance(value, Tensor | Size):
            return self.name(torch.tensor(value, dtype=dtype))
        same = dtype == (value.dtype if isinstance(value, Tensor) else torch.int64)
        return self.name(value) if same else self.add("Cast", value, to=onnx_type(dtype))

    def shape(self, tensor: Tensor) -> tuple[Size, ...]:
        whole = self.add("Shape", tensor)
        return tuple(
            Size(side, self, self.add("Gather", whole, [axis])) for axis, side in enumerate(tensor.shape)
        )
