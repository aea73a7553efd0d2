"""The number formats of the compiled runtime. They follow from the kind of CPU alone, so that runs agree."""

from functools import cache

import numpy as np
import openvino as ov
from openvino import opset13 as ops

from oddroad.runtimes.engine import compile_model
from oddroad.runtimes.quantisation import Quantisation


@cache
def cpu_quantisation() -> Quantisation:
    """Without VNNI, x86 adds pairs of 8-bit products in 16 bits, and OpenVINO is quick at convolutions only.

    It is asked by trying the largest products, since OpenVINO does not say, and a CPU's flags can be masked.
    """
    ones, one = np.ones((64, 64), np.float32), np.float32(1)
    given = ops.parameter([1, 64, 64], np.float32)
    tokens = ops.fake_quantize(given, 0 * one, one, 0 * one, one, 256)
    weight = ops.fake_quantize(ops.constant(ones), -one, one, -one, one, 255)
    layer = compile_model(ov.Model([ops.matmul(tokens, weight, False, True)], [given]), 1)
    return "products" if np.allclose(layer(ones[None])[0], 64, rtol=0.02) else "convolutions"
