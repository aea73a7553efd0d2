"""Running an ONNX file as it is: with ONNX Runtime if that is installed, and otherwise with OpenVINO."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from oddroad.core.cache import identity
from oddroad.core.errors import OddroadError, installed
from oddroad.models.tensors import Arrays
from oddroad.runtimes.forks import PerProcess


class OnnxFile(Protocol):
    runtime_name: str
    inputs: dict[str, list[int | None]]
    """Their shapes, with None for a free side."""
    outputs: list[str]
    metadata: dict[str, str]

    def run(self, outputs: Sequence[str], inputs: Arrays) -> Arrays: ...


def open_onnx(
    path: Path, content: bytes | None = None, *, cuda: bool = False, threads: int | None = None
) -> OnnxFile:
    """`content` stands in for the file's."""
    try:
        if installed("onnxruntime"):
            return _OnOnnxRuntime(path, content, cuda, threads)
        return _OnOpenVino(path, content, threads)
    except Exception as error:  # their error classes have no base of their own
        raise OddroadError(f"{path} cannot be opened as ONNX: {first_line(error)}") from None


class _OnOnnxRuntime:
    def __init__(self, path: Path, content: bytes | None, cuda: bool, threads: int | None) -> None:
        self._session = PerProcess(lambda: open_session(content or path, cuda=cuda, threads=threads))
        session = self._session.get()
        self.runtime_name = (
            f"onnxruntime {'cuda' if 'CUDAExecutionProvider' in session.get_providers() else 'cpu'}"
        )
        self.inputs = {
            entry.name: [side if isinstance(side, int) else None for side in entry.shape]
            for entry in session.get_inputs()
        }
        self.outputs = [entry.name for entry in session.get_outputs()]
        self.metadata = session.get_modelmeta().custom_metadata_map

    def run(self, outputs: Sequence[str], inputs: Arrays) -> Arrays:
        return dict(zip(outputs, self._session.get().run(outputs, inputs), strict=True))


class _OnOpenVino:
    runtime_name = "openvino f32"

    def __init__(self, path: Path, content: bytes | None, threads: int | None) -> None:
        import onnx

        from oddroad.runtimes.engine import Engine

        def read() -> onnx.ModelProto:
            return onnx.load_from_string(content) if content else onnx.load(path, format="protobuf")

        model = read()
        weights = {tensor.name for tensor in model.graph.initializer}
        self.inputs = {
            entry.name: [
                side.dim_value if side.dim_value > 0 else None for side in entry.type.tensor_type.shape.dim
            ]
            for entry in model.graph.input
            if entry.name not in weights
        }
        self.outputs = [entry.name for entry in model.graph.output]
        self.metadata = {entry.key: entry.value for entry in model.metadata_props}
        self._engine = Engine(identity(model.SerializeToString()), read, threads, floats="f32")

    def run(self, outputs: Sequence[str], inputs: Arrays) -> Arrays:
        given = self._engine(inputs)
        return {name: given[name] for name in outputs}


def open_session(model: Path | bytes, *, cuda: bool = False, threads: int | None = None) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it sends usage data unless this is set before the import
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 4
    providers = [
        name for name in onnxruntime.get_available_providers() if cuda and name == "CUDAExecutionProvider"
    ]
    return onnxruntime.InferenceSession(model, options, providers=[*providers, "CPUExecutionProvider"])


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
