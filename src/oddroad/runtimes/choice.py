"""Which runtime runs a model. The usual path, a cached graph on the CPU, imports no torch."""

import ctypes
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from oddroad.core.errors import UsageError
from oddroad.models.folder import ModelFolder
from oddroad.runtimes.base import Runtime

if TYPE_CHECKING:
    import openvino as ov

    from oddroad.nn.methods.base import Method

RUNTIMES = ("auto", "eager", "compiled", "onnx")


class NotTraceable(UsageError):
    pass


def check_names(device: str, runtime: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise UsageError(f"device must be auto, cpu, cuda or cuda:N, not {device!r}")
    if runtime not in RUNTIMES:
        raise UsageError(f"runtime must be one of {', '.join(RUNTIMES)}, not {runtime!r}")


def _cuda_is_usable() -> bool:
    """Asks for the driver first, which saves machines without one the import of torch."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


def _compile(folder: ModelFolder, method: Callable[[], "Method"], threads: int | None) -> Runtime:
    from oddroad.runtimes.compiled import CompiledRuntime, compile_once, has_fast_int8

    ranges = folder.int8_ranges if has_fast_int8() else None

    def convert() -> "ov.Model":
        if reason := method().why_not_traceable():
            raise NotTraceable(f"{folder.name} cannot be compiled: {reason}")
        from oddroad.nn.tracing import trace_method

        print(f"Compiling {folder.name} for this machine, once.", file=sys.stderr)
        return trace_method(method(), ranges)

    compiled = compile_once(f"{folder.graph_key} {ranges is not None}", convert, threads)
    return CompiledRuntime(compiled, folder.info.pixels, int8=ranges is not None)


def open_runtime(
    folder: ModelFolder, method: Callable[[], "Method"], device: str, runtime: str, threads: int | None
) -> Runtime:
    """`method` is called only if the network itself is needed."""
    if runtime == "onnx":
        raise UsageError(f"the onnx runtime runs exported files: oddroad export {folder.name} -o FILE.onnx")
    if device == "auto":
        device = "cuda" if _cuda_is_usable() else "cpu"
    if device == "cpu" and runtime != "eager":
        try:
            return _compile(folder, method, threads)
        except NotTraceable:
            if runtime == "compiled":
                raise

    import torch

    from oddroad.nn.eager import EagerRuntime, choose_device

    if threads:
        torch.set_num_threads(threads)
    return EagerRuntime(method(), folder.info.pixels, choose_device(device), compiled=runtime == "compiled")
