"""OpenVINO on the CPU. A model is converted once, for every frame size, and the graph is cached."""

import io
import zlib
from collections.abc import Callable
from pathlib import Path
from threading import Lock

import numpy as np
import openvino as ov
from filelock import FileLock

from oddroad.core.files import atomic_path, cache_folder, short_digest
from oddroad.runtimes.base import LowMaps, Rgb, fit_frame

PACKAGE = Path(__file__).parents[1]


def _code_checksum() -> int:
    """A graph is stale once the code that traced it has changed."""
    rooms = ("nn", "runtimes")
    sources = [
        PACKAGE / "core" / "labels.py",
        *sorted(path for room in rooms for path in (PACKAGE / room).rglob("*.py")),
    ]
    return zlib.crc32(b"".join(path.read_bytes() for path in sources))


def _cpu_features() -> list[str]:
    found = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    return [name for name, present in found.items() if present]


def has_fast_int8() -> bool:
    """Without VNNI, x86's 8-bit products can saturate; on Arm this path has not been measured."""
    return "AVX512VNNI" in _cpu_features()


def _config(threads: int | None) -> dict[str, object]:
    capabilities = ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return {
        # Named outright: the default on Arm is half precision, in which nothing here has been measured.
        "INFERENCE_PRECISION_HINT": "bf16" if "BF16" in capabilities else "f32",
        "INFERENCE_NUM_THREADS": threads or 0,
        # Processes that each take a few threads would all be pinned to the same few cores.
        "ENABLE_CPU_PINNING": not threads,
        "CPU_RUNTIME_CACHE_CAPACITY": 2000,
    }


def compile_graph(graph: ov.Model, threads: int | None) -> ov.CompiledModel:
    return ov.Core().compile_model(graph, "CPU", _config(threads))


def compile_once(key: str, convert: Callable[[], ov.Model], threads: int | None) -> ov.CompiledModel:
    """Converts anew if the cached file is stale, missing or damaged. Processes take turns."""
    name = short_digest(key, ov.get_version(), _code_checksum(), _cpu_features())
    path = cache_folder("compiled") / f"{name}.blob"
    with FileLock(path.with_suffix(".lock")):
        stored = path.read_bytes() if path.is_file() else b""
        blob = stored[4:]
        if not blob or stored[:4] != zlib.crc32(blob).to_bytes(4):
            blob = compile_graph(convert(), None).export_model().getvalue()
            with atomic_path(path) as scratch:
                scratch.write_bytes(zlib.crc32(blob).to_bytes(4) + blob)
    return ov.Core().import_model(io.BytesIO(blob), "CPU", _config(threads))


class CompiledRuntime:
    def __init__(self, compiled: ov.CompiledModel, pixels: int, *, int8: bool) -> None:
        self.request, self.pixels, self.lock = compiled.create_infer_request(), pixels, Lock()
        precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        self.name = f"openvino {'int8+' if int8 else ''}{precision}"

    def __call__(self, frames: list[Rgb]) -> list[LowMaps]:
        maps = []
        for frame in frames:
            fitted = fit_frame(frame, self.pixels)
            with self.lock:
                outputs = self.request.infer(fitted[None])
            maps.append((outputs[0][0], outputs[1][0]))
        return maps
