"""An exported file, run with ONNX Runtime."""

import base64
import io
from pathlib import Path

import numpy as np
from PIL import Image

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import file_digest
from oddroad.media.ignore_mask import read_ignore_mask
from oddroad.models.folder import parse_info
from oddroad.runtimes.base import LowMaps, Rgb
from oddroad.runtimes.onnx_session import open_session


class ExportedRuntime:
    def __init__(self, path: Path, device: str, threads: int | None) -> None:
        if not path.is_file():
            raise UsageError(f"{path}: no such file")
        self.session = open_session(path, cuda=device != "cpu", threads=threads)
        on_gpu = "CUDAExecutionProvider" in self.session.get_providers()
        if device not in ("auto", "cpu") and not (on_gpu and device in ("cuda", "cuda:0")):
            raise UsageError(
                "an exported file runs on the first GPU only, and needs onnxruntime-gpu for that"
            )
        metadata = self.session.get_modelmeta().custom_metadata_map
        if "oddroad.model" not in metadata:
            raise OddroadError(f"{path} was not written by oddroad export")
        self.name = f"onnxruntime {'cuda' if on_gpu else 'cpu'}"
        self.info = parse_info(metadata["oddroad.model"], path)
        self.weights_hash = file_digest(path)[:16]
        mask = metadata.get("oddroad.ignore_mask")
        self.ignored = read_ignore_mask(Image.open(io.BytesIO(base64.b64decode(mask)))) if mask else None

    def __call__(self, frames: list[Rgb]) -> list[LowMaps]:
        return list(zip(*self.session.run(["score", "layout"], {"image": np.stack(frames)}), strict=True))
