"""OpenVINO on the CPU. A model is converted once, for every frame size, and the graph is cached."""

import zlib
from collections.abc import Callable
from pathlib import Path
from threading import Lock

import numpy as np
import openvino as ov
from filelock import FileLock

from oddroad.files import atomic_path, cache_folder, short_digest, write_text
from oddroad.runtimes.base import Frame, LowMaps, fit_frame

PACKAGE = Path(__file__).parents[1]


def _checksum(paths: list[Path]) -> str:
    checksum = 0
    for path in paths:
        checksum = zlib.crc32(path.read_bytes(), checksum)
    return f"{checksum:08x}"


def _code_checksum() -> str:
    """A graph is stale once the code that traced it has changed."""
    rooms = ("networks", "methods", "runtimes")
    return _checksum(
        [PACKAGE / "labels.py", *sorted(p for room in rooms for p in (PACKAGE / room).rglob("*.py"))]
    )


def cached_graph(key: str, convert: Callable[[], ov.Model]) -> ov.Model:
    """Converts anew if the cached files are stale, missing or damaged. Processes take turns."""
    stem = cache_folder("compiled") / short_digest(key, ov.get_version(), _code_checksum())
    structure, weights, checksum = (stem.with_suffix(suffix) for suffix in (".xml", ".bin", ".crc"))
    with FileLock(stem.with_suffix(".lock")):
        present = all(path.is_file() for path in (structure, weights, checksum))
        if not present or checksum.read_bytes() != _checksum([structure, weights]).encode():
            graph = convert()
            # New files, never overwritten ones: another process may have the old weights mapped.
            with atomic_path(structure) as new_structure, atomic_path(weights) as new_weights:
                ov.serialize(graph, new_structure, new_weights)
            write_text(checksum, _checksum([structure, weights]))
        return ov.Core().read_model(structure, weights)


def has_fast_int8() -> bool:
    """Without VNNI or AMX, x86's 8-bit products can saturate; on Arm this path has not been measured."""
    features = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    return bool(features.get("AVX512VNNI") or features.get("AVXVNNI"))


def compile_graph(graph: ov.Model, threads: int | None) -> ov.CompiledModel:
    core = ov.Core()
    # Named outright: the default on Arm is half precision, in which nothing here has been measured.
    precision = "bf16" if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "f32"
    config = {
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads or 0,
        "ENABLE_CPU_PINNING": False,
        "CPU_RUNTIME_CACHE_CAPACITY": 1000,
    }
    return core.compile_model(graph, "CPU", config)


class CompiledRuntime:
    def __init__(self, graph: ov.Model, pixels: int, threads: int | None, *, int8: bool) -> None:
        compiled = compile_graph(graph, threads)
        self.request, self.pixels, self.lock = compiled.create_infer_request(), pixels, Lock()
        precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        self.name = f"openvino {'int8+' if int8 else ''}{precision}"

    def __call__(self, frames: list[Frame]) -> list[LowMaps]:
        maps = []
        for frame in frames:
            fitted = fit_frame(frame, self.pixels)
            with self.lock:
                outputs = self.request.infer(fitted[None])
            maps.append((outputs[0][0], outputs[1][0]))
        return maps
