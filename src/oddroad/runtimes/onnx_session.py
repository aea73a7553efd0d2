"""Opening an ONNX file."""

import os
from pathlib import Path
from typing import Any

from oddroad.core.errors import OddroadError


def open_session(
    path: Path, content: bytes | None = None, *, cuda: bool = False, threads: int | None = None
) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it sends usage data unless this is set before the import
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 4
    providers = [
        name for name in onnxruntime.get_available_providers() if cuda and name == "CUDAExecutionProvider"
    ]
    try:
        return onnxruntime.InferenceSession(
            content or path, options, providers=[*providers, "CPUExecutionProvider"]
        )
    except Exception as error:  # its error classes have no base of their own
        raise OddroadError(f"{path} cannot be opened as ONNX: {first_line(error)}") from None


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
