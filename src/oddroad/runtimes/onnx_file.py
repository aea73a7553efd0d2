"""Running an ONNX file as it is, in ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oddroad.core.errors import OddroadError, first_line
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

    def __init__(
        self, path: Path, content: bytes | None = None, *, cuda: bool = False, threads: int | None = None
    ) -> None:
        try:
            self._session = PerProcess(lambda: open_session(content or path, cuda=cuda, threads=threads))
        except Exception as error:  # its error classes have no base of their own
            raise OddroadError(f"{path} cannot be opened as ONNX: {first_line(error)}") from None
        session = self._session.get()
        self.on_gpu = "CUDAExecutionProvider" in session.get_providers()
        self.inputs = {
            entry.name: [side if isinstance(side, int) else None for side in entry.shape]
            for entry in session.get_inputs()
        }
        self.outputs: list[str] = [entry.name for entry in session.get_outputs()]
        self.metadata: dict[str, str] = session.get_modelmeta().custom_metadata_map

    def run(self, outputs: Sequence[str], inputs: Arrays) -> Arrays:
        return dict(zip(outputs, self._session.get().run(outputs, inputs), strict=True))
