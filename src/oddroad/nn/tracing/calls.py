"""Each torch call in ONNX. A translation takes the nodes, what the call gave, and then the call's own arguments."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from oddroad.nn.tracing.nodes import Nodes, Untraceable

Translation = Callable[..., str | list[str]]
_Own = TypeVar("_Own", bound=Translation)
CALLS: dict[str, Translation] = {}
END = np.iinfo(np.int32).max


def translates(names: str) -> Callable[[_Own], _Own]:
    def register(translation: _Own) -> _Own:
        CALLS.update(dict.fromkeys(names.split(), translation))
        return translation

    return register


def _listed(values: Any) -> list[Any]:
    """Sizes and axes come as one number, several, or a sequence."""
    if isinstance(values, int):
        return [values]
    return list(values[0] if len(values) == 1 and not isinstance(values[0], int) else values)


def _pair(values: Any) -> list[int]:
    return [values] * 2 if isinstance(values, int) else list(values)


# Element by element


def _elementwise(op: str, g: Nodes, out: Tensor, *operands: Any, inplace: bool = False) -> str:
    return g.add(op, *(g.cast(operand, out.dtype) for operand in operands))


def _swapped(op: str, g: Nodes, out: Tensor, first: Any, second: Any) -> str:
    return _elementwise(op, g, out, second, first)


def _comparison(op: str, g: Nodes, out: Tensor, first: Any, second: Any) -> str:
    dtype = torch.result_type(first, second)
    return g.add(op, g.cast(first, dtype), g.cast(second, dtype))


for _names, _op in {
    "add add_ __iadd__": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "pow __pow__": "Pow", "minimum": "Min",
    "maximum": "Max", "matmul mv vdot": "MatMul", "__and__": "And", "__or__": "Or", "__invert__": "Not",
    "abs": "Abs", "neg": "Neg", "exp": "Exp", "log": "Log", "sqrt": "Sqrt", "cos": "Cos", "ceil": "Ceil",
    "round": "Round", "tanh": "Tanh", "sigmoid": "Sigmoid", "relu": "Relu", "selu": "Selu",
}.items():  # fmt: skip
    translates(_names)(partial(_elementwise, _op))
for _names, _op in {"__rsub__": "Sub", "__rdiv__": "Div"}.items():
    translates(_names)(partial(_swapped, _op))
for _names, _op in {
    "eq __eq__": "Equal", "gt": "Greater", "ge": "GreaterOrEqual", "lt": "Less", "le": "LessOrEqual",
}.items():  # fmt: skip
    translates(_names)(partial(_comparison, _op))


@translates("ne")
def _differs(g: Nodes, out: Tensor, first: Any, second: Any) -> str:
    return g.add("Not", _comparison("Equal", g, out, first, second))


@translates("__floordiv__")
def _floor_divide(g: Nodes, out: Tensor, first: Any, second: Any) -> str:
    first, second = g.cast(first, out.dtype), g.cast(second, out.dtype)
    if out.is_floating_point():
        return g.add("Floor", g.add("Div", first, second))
    return g.add("Div", g.add("Sub", first, g.add("Mod", first, second)), second)


@translates("square")
def _square(g: Nodes, out: Tensor, x: Tensor) -> str:
    return g.add("Mul", x, x)


@translates("rsqrt")
def _inverse_root(g: Nodes, out: Tensor, x: Tensor) -> str:
    return g.add("Reciprocal", g.add("Sqrt", x))


@translates("clamp")
def _clamp(g: Nodes, out: Tensor, x: Tensor, min: Any = None, max: Any = None) -> str:
    value = g.cast(x, out.dtype)
    for op, bound in (("Max", min), ("Min", max)):
        value = value if bound is None else g.add(op, value, g.cast(bound, out.dtype))
    return value


@translates("where")
def _where(g: Nodes, out: Tensor, condition: Tensor, first: Any, second: Any) -> str:
    return g.add("Where", condition, g.cast(first, out.dtype), g.cast(second, out.dtype))


@translates("gelu")
def _gelu(g: Nodes, out: Tensor, x: Tensor, approximate: str = "none") -> str:
    if approximate != "none":
        raise Untraceable("an approximate gelu")
    gate = g.add("Add", g.add("Erf", g.add("Div", x, np.float32(2**0.5))), np.float32(1))
    return g.add("Mul", g.add("Mul", x, gate), np.float32(0.5))


@translates("elu")
def _elu(g: Nodes, out: Tensor, x: Tensor, alpha: float = 1, inplace: bool = False) -> str:
    return g.add("Elu", x, alpha=float(alpha))


@translates("leaky_relu")
def _leaky_relu(g: Nodes, out: Tensor, x: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> str:
    return g.add("LeakyRelu", x, alpha=negative_slope)


@translates("float long int bool to contiguous clone detach dropout dropout2d")
def _same_values(g: Nodes, out: Tensor, x: Tensor, *_: Any, **__: Any) -> str:
    return g.cast(x, out.dtype)


# New tensors


def _filled(value: int, g: Nodes, out: Tensor, like: Tensor, **_: Any) -> str:
    return g.add("Expand", g.cast(value, out.dtype), g.add("Shape", like))


CALLS["zeros_like"], CALLS["ones_like"] = partial(_filled, 0), partial(_filled, 1)


@translates("arange")
def _range(g: Nodes, out: Tensor, end: int, **_: Any) -> str:
    return g.add("Range", *(g.cast(value, out.dtype) for value in (0, end, 1)))


# Along an axis


def _reduction(op: str, g: Nodes, out: Tensor, x: Tensor, dim: Any = (), keepdim: bool = False) -> str:
    return g.add(op, g.cast(x, out.dtype), _listed(dim) or None, keepdims=int(keepdim))


for _names, _op in {
    "sum": "Sum",
    "mean": "Mean",
    "amax": "Max",
    "amin": "Min",
    "logsumexp": "LogSumExp",
}.items():
    translates(_names)(partial(_reduction, f"Reduce{_op}"))


@translates("argmax")
def _argmax(g: Nodes, out: Tensor, x: Tensor, dim: int, keepdim: bool = False) -> str:
    return g.add("ArgMax", x, axis=dim, keepdims=int(keepdim))


@translates("softmax")
def _softmax(g: Nodes, out: Tensor, x: Tensor, dim: int) -> str:
    return g.add("Softmax", x, axis=dim)


@translates("log_softmax")
def _log_softmax(g: Nodes, out: Tensor, x: Tensor, dim: int) -> str:
    return g.add("LogSoftmax", x, axis=dim)


@translates("nonzero")
def _places(g: Nodes, out: Tensor, x: Tensor) -> str:
    return g.add("Transpose", g.add("NonZero", x), perm=[1, 0])


@translates("cumsum")
def _running_sum(g: Nodes, out: Tensor, x: Tensor, dim: int) -> str:
    return g.add("CumSum", g.cast(x, out.dtype), np.int64(dim))


@translates("topk")
def _largest(g: Nodes, out: Any, x: Tensor, count: int, dim: int) -> list[str]:
    values = g.add("TopK", x, [count], axis=dim)
    node = next(node for node in g.nodes if node.output[0] == values)
    node.output[1:] = [f"{values}/indices"]
    return list(node.output)


@translates("sort")
def _sort(g: Nodes, out: Any, x: Tensor, dim: int, descending: bool = False) -> list[str]:
    if not descending:
        raise Untraceable("a rising sort")
    return _largest(g, out, x, int(x.shape[dim]), dim)


@translates("normalize")
def _normalise(g: Nodes, out: Tensor, /, x: Tensor, p: float, dim: int, eps: float, **_: Any) -> str:
    return g.add("Div", x, g.add("Max", g.add(f"ReduceL{p:g}", x, [dim]), np.float32(eps)))


# Shapes


@translates("reshape view")
def _reshape(g: Nodes, out: Tensor, x: Tensor, *shape: Any) -> str:
    return g.add("Reshape", x, _listed(shape))


@translates("reshape_as")
def _reshape_as(g: Nodes, out: Tensor, x: Tensor, other: Tensor) -> str:
    return g.add("Reshape", x, g.add("Shape", other))


def _after(g: Nodes, x: Tensor, axis: int) -> list[Any]:
    return list(g.shape(x)[axis % x.ndim + 1 :])


@translates("flatten")
def _flatten(g: Nodes, out: Tensor, x: Tensor, start: int = 0, end: int = -1) -> str:
    if end % x.ndim == x.ndim - 1:
        return g.add("Reshape", x, [0] * (start % x.ndim) + [-1])  # 0 keeps a side
    # Spelled out: from a -1, OpenVINO cannot tell that a number of channels is fixed.
    joined = reduce(operator.mul, g.shape(x)[start % x.ndim : end % x.ndim + 1])
    return g.add("Reshape", x, [0] * (start % x.ndim) + [joined, *_after(g, x, end)])


@translates("unflatten")
def _unflatten(g: Nodes, out: Tensor, x: Tensor, dim: int, sizes: Any) -> str:
    return g.add("Reshape", x, [0] * (dim % x.ndim) + [*sizes, *_after(g, x, dim)])


@translates("permute")
def _permute(g: Nodes, out: Tensor, x: Tensor, *order: Any) -> str:
    return g.transpose(g.name(x), [axis % x.ndim for axis in _listed(order)])


@translates("transpose T mT")
def _transpose(g: Nodes, out: Tensor, x: Tensor, first: int = -2, second: int = -1) -> str:
    order = list(range(x.ndim))
    order[first], order[second] = order[second], order[first]
    return _permute(g, out, x, order)


@translates("expand")
def _expand(g: Nodes, out: Tensor, x: Tensor, *shape: Any) -> str:
    return g.add("Expand", x, [1 if side == -1 else side for side in _listed(shape)])


@translates("cat")
def _join(g: Nodes, out: Tensor, parts: list[Tensor], dim: int = 0) -> str:
    return g.add("Concat", *(g.cast(part, out.dtype) for part in parts), axis=dim)


@translates("stack")
def _stack(g: Nodes, out: Tensor, parts: list[Tensor], dim: int = 0) -> str:
    return g.add("Concat", *(g.add("Unsqueeze", g.cast(part, out.dtype), [dim]) for part in parts), axis=dim)


@translates("split chunk")
def _split(g: Nodes, out: list[Tensor], x: Tensor, _: Any, dim: int = 0) -> list[str]:
    """Along an axis of fixed length."""
    ends = np.cumsum([part.shape[dim] for part in out]).tolist()
    return [
        g.add("Slice", x, [end - part.shape[dim]], [end], [dim]) for part, end in zip(out, ends, strict=True)
    ]


@translates("index_select")
def _index_select(g: Nodes, out: Tensor, x: Tensor, dim: int, index: Tensor) -> str:
    return g.add("Gather", x, index, axis=dim)


@translates("__getitem__")
def _index(g: Nodes, out: Tensor, x: Tensor, index: Any) -> str:
    if isinstance(index, Tensor) and index.dtype == torch.int64:
        return g.add("Gather", x, index)
    entries = list(index) if isinstance(index, tuple) else [index]
    if any(isinstance(entry, Tensor | list) for entry in entries):
        raise Untraceable("indexing by masks or several tensors")
    if ... in entries:
        place = entries.index(...)
        entries[place : place + 1] = [slice(None)] * (x.ndim + 1 - len(entries) + entries.count(None))
    value, axes = g.name(x), list(enumerate(entry for entry in entries if entry is not None))
    cuts = [
        (0 if cut.start is None else cut.start, END if cut.stop is None else cut.stop, axis, cut.step or 1)
        for axis, cut in axes
        if isinstance(cut, slice) and cut != slice(None)
    ]
    if cuts:
        value = g.add("Slice", value, *zip(*cuts, strict=True))
    for axis, entry in reversed(axes):
        if isinstance(entry, int):
            value = g.add("Gather", value, g.cast(entry, torch.int64), axis=axis)
    kept = [entry for entry in entries if not isinstance(entry, int)]
    new = [axis for axis, entry in enumerate(kept) if entry is None]
    return g.add("Unsqueeze", value, new) if new else value


@translates("pad")
def _pad(g: Nodes, out: Tensor, x: Tensor, pad: Any, mode: str = "constant", value: Any = None) -> str:
    untouched = [0] * (x.ndim - len(pad) // 2)
    sides = [*untouched, *pad[-2::-2], *untouched, *pad[-1::-2]]
    return g.add("Pad", x, sides, g.cast(value or 0, x.dtype), mode={"replicate": "edge"}.get(mode, mode))


@translates("pixel_shuffle")
def _pixel_shuffle(g: Nodes, out: Tensor, x: Tensor, factor: int) -> str:
    return g.add("DepthToSpace", x, blocksize=factor, mode="CRD")


@translates("interpolate")
def _resize(g: Nodes, out: Tensor, x: Tensor, size: Any, mode: str, **others: Any) -> str:
    if any(others.values()) or mode not in ("bilinear", "nearest"):
        raise Untraceable(f"interpolate in the mode {mode}, or with these options")
    # Whole shapes: the `axes` of Resize trip up ONNX Runtime's optimiser.
    shape = [g.shape(x)[0], int(x.shape[1]), *size]
    if mode == "bilinear":
        return g.add("Resize", x, None, None, shape, mode="linear")
    return g.add(
        "Resize", x, None, None, shape, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    )


# Layers


@translates("linear")
def _linear(g: Nodes, out: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> str:
    product = g.add("MatMul", x, g.add("Transpose", weight, perm=[1, 0]))
    return product if bias is None else g.add("Add", product, bias)


@translates("conv2d")
def _convolve(
    g: Nodes,
    out: Tensor,
    x: Tensor,
    weight: Tensor,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> str:
    window = {"strides": _pair(stride), "pads": _pair(padding) * 2, "dilations": _pair(dilation)}
    return g.add("Conv", x, weight, *([] if bias is None else [bias]), group=groups, **window)


@translates("conv_transpose2d")
def _convolve_up(
    g: Nodes,
    out: Tensor,
    x: Tensor,
    weight: Tensor,
    bias: Any,
    stride: Any,
    padding: Any,
    beyond: Any,
    groups: int,
    dilation: Any,
) -> str:
    window = {"strides": _pair(stride), "pads": _pair(padding) * 2, "dilations": _pair(dilation)}
    return g.add(
        "ConvTranspose",
        x,
        weight,
        *([] if bias is None else [bias]),
        group=groups,
        output_padding=_pair(beyond),
        **window,
    )


def _window(kernel: Any, stride: Any, padding: Any, ceil_mode: bool) -> dict[str, Any]:
    return {
        "kernel_shape": _pair(kernel),
        "strides": _pair(stride or kernel),
        "pads": _pair(padding) * 2,
        "ceil_mode": int(ceil_mode),
    }


@translates("avg_pool2d")
def _average_pool(
    g: Nodes,
    out: Tensor,
    x: Tensor,
    kernel: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
) -> str:
    return g.add("AveragePool", x, count_include_pad=1, **_window(kernel, stride, padding, ceil_mode))


@translates("max_pool2d")
def _max_pool(
    g: Nodes,
    out: Tensor,
    x: Tensor,
    kernel: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool,
    **_: Any,
) -> str:
    return g.add("MaxPool", x, dilations=_pair(dilation), **_window(kernel, stride, padding, ceil_mode))


@translates("batch_norm")
def _batch_norm(
    g: Nodes,
    out: Tensor,
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    **_: Any,
) -> str:
    return g.add("BatchNormalization", x, weight, bias, mean, variance, epsilon=eps)


@translates("layer_norm")
def _layer_norm(
    g: Nodes, out: Tensor, x: Tensor, shape: Any, weight: Tensor, bias: Tensor, eps: float
) -> str:
    return g.add("LayerNormalization", x, weight, bias, axis=-len(shape), epsilon=eps)


@translates("scaled_dot_product_attention")
def _attention(
    g: Nodes, out: Tensor, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None
) -> str:
    products = g.add("MatMul", query, _transpose(g, out, key))
    logits = g.add("Mul", products, np.float32(1 / math.sqrt(query.shape[-1])))
    if bias is not None:
        logits = g.add("Add", logits, bias)
    return g.add("MatMul", g.add("Softmax", logits, axis=query.ndim - 1), value)
