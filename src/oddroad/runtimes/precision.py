"""Whether whole-number products pay on this CPU. It is asked by trying: flags are not portable, and can be masked."""

import platform
import time
from functools import cache

import numpy as np
import openvino as ov
from openvino import opset13 as ops

from oddroad.core.cache import Cache, identity
from oddroad.runtimes.engine import compile_model, machine

WORTHWHILE = 0.85
"""The share of the time in floats below which rounding is worth its error."""


def _layer(tokens: int, width: int, *, rounded: bool) -> tuple[ov.InferRequest, np.ndarray]:
    """A linear layer in which every factor is as large as 8 bits allow, and its input."""
    given = ops.parameter([1, tokens, width], np.float32)
    factors = [given.output(0), ops.constant(np.ones((width, width), np.float32)).output(0)]
    if rounded:
        for place, (low, levels) in enumerate([(0, 256), (-1, 255)]):
            ends = [np.float32(low), np.float32(1)] * 2
            factors[place] = ops.fake_quantize(factors[place], *ends, levels)
    model = ov.Model([ops.matmul(*factors, False, True)], [given])
    return compile_model(model, 1).create_infer_request(), np.ones((1, tokens, width), np.float32)


def _saturates() -> bool:
    """Without VNNI of any width, x86 adds pairs of 8-bit products in 16 bits."""
    request, ones = _layer(32, 64, rounded=True)
    return not np.allclose(request.infer(ones)[0], 64, rtol=0.02)


def _share_of_float_time() -> float:
    layers, best = [_layer(512, 768, rounded=rounded) for rounded in (True, False)], [np.inf, np.inf]
    for _ in range(8):
        for place, (request, ones) in enumerate(layers):
            start = time.perf_counter()
            request.infer(ones, share_inputs=True, share_outputs=True)
            best[place] = min(best[place], time.perf_counter() - start)
    return best[0] / best[1]


@cache
def weight_bits() -> int | None:
    """8; 7, with which nothing saturates; or None for floats. A timing is kept, so that runs agree."""
    bits = 7 if _saturates() else 8
    if bits == 8 and platform.machine().lower() in ("x86_64", "amd64"):
        return bits
    share = Cache("timings").get_or_make(
        identity(machine(), bits), lambda: str(_share_of_float_time()).encode()
    )
    return bits if float(share) < WORTHWHILE else None
