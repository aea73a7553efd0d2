"""Running an ONNX file as it is: in ONNX Runtime if that extra is installed, and otherwise in OpenVINO."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oddroad.core.cache import identity
from oddroad.core.errors import OddroadError, first_line, installed
from oddroad.models.tensors import Arrays
from oddroad.runtimes.forks import PerProcess


def open_session(model: Path | bytes, *, cuda: bool = False, threads: int | None = None) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 4
    providers = [
        name for name in onnxruntime.get_available_providers() if cuda and name == "CUDAExecutionProvider"
    ]
    return onnxruntime.InferenceSession(model, options, providers=[*providers, "CPUExecutionProvider"])


class OnnxFile:
    """`content` stands in for the file's. A side of an input is None if it is free."""

    inputs: dict[str, list[int | None]]
    outputs: list[str]
    metadata: dict[str, str]

    def __init__(
        self, path: Path, content: bytes | None = None, *, cuda: bool = False, threads: int | None = None
    ) -> None:
        try:
            if installed("onnxruntime"):
                self._open_session(content or path, cuda, threads)
            else:
                self._compile(content or path, threads)
        except Exception as error:  # their error classes have no base of their own
            raise OddroadError(f"{path} cannot be opened as ONNX: {first_line(error)}") from None

    def _open_session(self, model: Path | bytes, cuda: bool, threads: int | None) -> None:
        sessions = PerProcess(lambda: open_session(model, cuda=cuda, threads=threads))
        session = sessions.get()
        self.on_gpu = "CUDAExecutionProvider" in session.get_providers()
        self.runtime_name = f"onnxruntime {'cuda' if self.on_gpu else 'cpu'}"
        self.inputs = {
            entry.name: [side if isinstance(side, int) else None for side in entry.shape]
            for entry in session.get_inputs()
        }
        self.outputs = [entry.name for entry in session.get_outputs()]
        self.metadata = session.get_modelmeta().custom_metadata_map
        self._run = lambda names, inputs: dict(zip(names, sessions.get().run(names, inputs), strict=True))

    def _compile(self, source: Path | bytes, threads: int | None) -> None:
        import onnx

        from oddroad.runtimes.engine import Engine

        def read() -> onnx.ModelProto:
            return (
                onnx.load(source, "protobuf") if isinstance(source, Path) else onnx.load_from_string(source)
            )

        model = read()
        weights = {tensor.name for tensor in model.graph.initializer}
        self.on_gpu, self.runtime_name = False, "openvino f32"
        self.inputs = {
            entry.name: [
                side.dim_value if side.dim_value > 0 else None for side in entry.type.tensor_type.shape.dim
            ]
            for entry in model.graph.input
            if entry.name not in weights
        }
        self.outputs = [entry.name for entry in model.graph.output]
        self.metadata = {entry.key: entry.value for entry in model.metadata_props}
        engine = Engine(identity(model.SerializeToString()), read, threads, floats="f32")
        self._run = lambda names, inputs: engine(inputs)

    def run(self, outputs: Sequence[str], inputs: Arrays) -> Arrays:
        given = self._run(outputs, inputs)
        return {name: given[name] for name in outputs}
