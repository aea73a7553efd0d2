"""An ONNX model compiled by OpenVINO for this CPU, once for every frame size."""

import io
import os
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

import openvino as ov

from oddroad.core.cache import RESULT_VERSION, Cache, identity
from oddroad.core.errors import UsageError
from oddroad.models.tensors import Arrays
from oddroad.runtimes import PRECISION_VARIABLE
from oddroad.runtimes.forks import PerProcess

if TYPE_CHECKING:
    import onnx


def _drop_idle_threads() -> None:
    """OpenVINO lends the threads of freed models to new ones, until a core that used the CPU is freed.

    In a forked process those threads are gone, and a model that was lent them would wait for ever.
    """
    ov.Core().get_versions("CPU")


@cache
def _core() -> PerProcess[ov.Core]:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_drop_idle_threads)
    return PerProcess(ov.Core)


def _property(name: str) -> Any:
    return _core().get().get_property("CPU", name)


def is_single_precision() -> bool:
    """Whether the user has asked for scores that are the same on every CPU: no 8 bits, and no bf16."""
    precision = os.environ.get(PRECISION_VARIABLE) or "auto"
    if precision not in ("auto", "single"):
        raise UsageError(f"{PRECISION_VARIABLE} must be auto or single, not {precision!r}")
    return precision == "single"


def float_format() -> str:
    """bf16 where OpenVINO would choose it. Its default on Arm is half precision, in which nothing has been measured."""
    has_bf16 = _property("INFERENCE_PRECISION_HINT") == ov.Type.bf16
    return "f32" if is_single_precision() or not has_bf16 else "bf16"


def _machine() -> str:
    kind = [_property(name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    return identity(ov.get_version(), kind, float_format(), os.environ.get("ONEDNN_MAX_CPU_ISA"))


def _config(threads: int | None, at_once: int = 1, floats: str | None = None) -> dict[str, object]:
    return {
        "NUM_STREAMS": str(min(int(at_once), os.cpu_count() or 1)),
        "INFERENCE_PRECISION_HINT": floats or float_format(),
        "INFERENCE_NUM_THREADS": int(threads or 0),
        # Engines and processes that run at the same time would be pinned to the same cores.
        "ENABLE_CPU_PINNING": False,
        "CPU_RUNTIME_CACHE_CAPACITY": 2000,
    }


def compile_model(
    model: "onnx.ModelProto | ov.Model", threads: int | None, floats: str | None = None
) -> ov.CompiledModel:
    core = _core().get()
    read = model if isinstance(model, ov.Model) else core.read_model(model.SerializeToString())
    return core.compile_model(read, "CPU", _config(threads, floats=floats))


class Engine:
    """Arrays by name in, and out. `model` is called only if nothing is cached under `key`.

    Up to `at_once` calls run side by side, each on its share of the threads. Further ones wait.
    """

    def __init__(
        self,
        key: str,
        model: Callable[[], "onnx.ModelProto"],
        threads: int | None,
        at_once: int = 1,
        floats: str | None = None,
    ) -> None:
        key = identity(key, _machine(), floats, RESULT_VERSION)

        def start() -> SimpleQueue[ov.InferRequest]:
            made: list[ov.CompiledModel] = []

            def make() -> bytes:
                made.append(compile_model(model(), None, floats))
                return made[0].export_model().getvalue()

            blob = Cache("compiled").get_or_make(key, make)
            if made and not threads and at_once == 1:
                compiled = made[0]
            else:
                compiled = (
                    _core().get().import_model(io.BytesIO(blob), "CPU", _config(threads, at_once, floats))
                )
            idle: SimpleQueue[ov.InferRequest] = SimpleQueue()
            # It grants no more than there are threads.
            for _ in range(min(at_once, compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS"))):
                idle.put(compiled.create_infer_request())
            return idle

        self._idle = PerProcess(start)
        self.at_once = self._idle.get().qsize()

    def __call__(self, inputs: Arrays) -> Arrays:
        """Inputs that the model lacks are passed over."""
        idle = self._idle.get()
        request = idle.get()
        try:
            outputs = request.infer(
                {name: inputs[name] for port in request.model_inputs for name in port.names & inputs.keys()}
            )
        finally:
            idle.put(request)
        return {name: array for port, array in outputs.items() for name in port.names}
