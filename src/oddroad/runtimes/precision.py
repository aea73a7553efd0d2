"""Whether whole-number products pay on this CPU. It is asked by trying: flags are not portable, and can be masked."""

import platform
import time
from functools import cache

import numpy as np
import openvino as ov
from openvino import opset13 as ops

from oddroad.core.cache import Cache, identity
from oddroad.runtimes.engine import compile_model, machine
from oddroad.runtimes.quantisation import Quantisation

WORTHWHILE = 0.85
"""The share of the time in floats below which quantisation is worth its error."""


def trial_layer(
    tokens: int, width: int, *, quantised: bool, convolve: bool = False, threads: int | None = 1
) -> tuple[ov.InferRequest, np.ndarray]:
    """A linear layer in which every factor is as large as 8 bits allow, and its input."""
    ones = np.ones((1, width, 1, tokens) if convolve else (1, tokens, width), np.float32)
    given = ops.parameter(list(ones.shape), np.float32)
    factors = [given, ops.constant(np.ones((width, width, 1, 1) if convolve else (width, width), np.float32))]
    if quantised:
        for place, (low, levels) in enumerate([(0, 256), (-1, 255)]):
            ends = [np.float32(low), np.float32(1)] * 2
            factors[place] = ops.fake_quantize(factors[place], *ends, levels)
    product = (
        ops.convolution(*factors, [1, 1], [0, 0], [0, 0], [1, 1])
        if convolve
        else ops.matmul(*factors, False, True)
    )
    return compile_model(ov.Model([product], [given]), threads).create_infer_request(), ones


def _saturates() -> bool:
    """Without VNNI of any width, x86 adds pairs of 8-bit products in 16 bits."""
    request, ones = trial_layer(32, 64, quantised=True)
    return not np.allclose(request.infer(ones)[0], 64, rtol=0.02)


def _share_of_float_time(form: Quantisation) -> float:
    layers = [
        trial_layer(1000, 384, quantised=quantised, convolve=form == "convolutions")
        for quantised in (True, False)
    ]
    best = [np.inf, np.inf]
    for _ in range(12):
        for place, (request, ones) in enumerate(layers):
            start = time.perf_counter()
            request.infer(ones, share_inputs=True, share_outputs=True)
            best[place] = min(best[place], time.perf_counter() - start)
    return best[0] / best[1]


@cache
def quickest_quantisation() -> Quantisation | None:
    """None for floats. A timing is kept, so that runs agree."""
    # Without VNNI, OpenVINO is quick at convolutions only.
    form: Quantisation = "convolutions" if _saturates() else "products"
    if form == "products" and platform.machine().lower() in ("x86_64", "amd64"):
        return form
    share = Cache("timings").get_or_make(
        identity(machine(), form), lambda: str(_share_of_float_time(form)).encode()
    )
    return form if float(share) < WORTHWHILE else None
