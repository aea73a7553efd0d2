"""The number formats of the compiled runtime. They follow from the kind of CPU alone, so that runs agree."""

from functools import cache

import numpy as np
import openvino as ov
from openvino import opset13 as ops

from oddroad.runtimes.engine import compile_model
from oddroad.runtimes.quantisation import Quantisation


def quantised_layer(side: int, *, convolve: bool = False) -> tuple[ov.InferRequest, np.ndarray]:
    """A square linear layer in which every factor is as large as 8 bits allow, and its input."""
    ones, one = np.ones((1, side, 1, side) if convolve else (1, side, side), np.float32), np.float32(1)
    given = ops.parameter(list(ones.shape), np.float32)
    weight = ops.constant(ones.reshape((side, side, 1, 1) if convolve else (side, side)))
    factors = (
        ops.fake_quantize(given, 0 * one, one, 0 * one, one, 256),
        ops.fake_quantize(weight, -one, one, -one, one, 255),
    )
    product = (
        ops.convolution(*factors, [1, 1], [0, 0], [0, 0], [1, 1])
        if convolve
        else ops.matmul(*factors, False, True)
    )
    return compile_model(ov.Model([product], [given]), None).create_infer_request(), ones


@cache
def cpu_quantisation() -> Quantisation:
    """Without VNNI, x86 adds pairs of 8-bit products in 16 bits, and OpenVINO is quick at convolutions only.

    It is asked by trying the largest products, since OpenVINO does not say, and a CPU's flags can be masked.
    """
    layer, ones = quantised_layer(64)
    return "products" if np.allclose(layer.infer(ones)[0], 64, rtol=0.02) else "convolutions"
