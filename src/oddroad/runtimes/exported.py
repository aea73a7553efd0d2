"""An exported file, as a scorer."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import file_digest
from oddroad.core.kind_head import unpack_kind_head
from oddroad.core.pavement_head import unpack_pavement_head
from oddroad.core.scorer import Rgb, Scores, Stages
from oddroad.media.images.ignore_mask import read_ignore_mask
from oddroad.models.folder import parse_info
from oddroad.runtimes.base import RESULTS, ModelScorer, scores_from
from oddroad.runtimes.fitting import working_size
from oddroad.runtimes.onnx_file import OnnxFile

SHAPE_TOLERANCE = 0.02


def _without_its_mask(path: Path) -> bytes:
    """The detector applies a mask itself, and it may be another. The graph applies its own in a last `Where`."""
    import onnx

    model = onnx.load(path, load_external_data=False)
    for node in model.graph.node:
        if node.op_type == "Where" and node.output == ["score"]:
            node.op_type = "Identity"
            del node.input[:2]
    return model.SerializeToString()


class ExportedScorer(ModelScorer):
    def __init__(self, path: Path, device: str, threads: int | None, *, other_mask: bool) -> None:
        if not path.is_file():
            raise UsageError(f"{path}: no such file")
        self._file = file = OnnxFile(path, cuda=device != "cpu", threads=threads)
        self._on_gpu = on_gpu = file.on_gpu
        if device not in ("auto", "cpu") and not (on_gpu and device in ("cuda", "cuda:0")):
            raise UsageError(
                "an exported file runs on the first GPU only, and needs onnxruntime-gpu for that"
            )
        metadata = file.metadata
        if "oddroad.model" not in metadata:
            raise OddroadError(f"{path} was not written by oddroad export")
        mask, ignored = metadata.get("oddroad.ignore_mask"), None
        if mask and other_mask:
            self._file = OnnxFile(path, _without_its_mask(path), cuda=on_gpu, threads=threads)
        elif mask:
            ignored = read_ignore_mask(Image.open(io.BytesIO(base64.b64decode(mask))))
        super().__init__(
            parse_info(metadata["oddroad.model"], path)[0], path.name, file_digest(path)[:16], ignored
        )
        if head := metadata.get("oddroad.kind_head"):
            self.kind_head = unpack_kind_head(base64.b64decode(head), path.name)
        if head := metadata.get("oddroad.pavement_head"):
            self.pavement_head = unpack_pavement_head(base64.b64decode(head), path.name)
        self.runtime_name = file.runtime_name
        self._outputs = [name for name in file.outputs if name in RESULTS]
        _, height, width, _ = file.inputs["image"]
        self._size = (height, width) if height and width else None

    def content(self) -> str:
        return self.weights_hash

    def _at_its_size(self, frame: Rgb) -> Rgb:
        if self._size is None or frame.shape[:2] == self._size:
            return frame
        height, width = self._size
        if abs(frame.shape[1] * height / (frame.shape[0] * width) - 1) > SHAPE_TOLERANCE:
            raise OddroadError(
                f"{self.name} was exported for {width}×{height}, which would stretch a frame of "
                f"{frame.shape[1]}×{frame.shape[0]}"
            )
        return np.asarray(cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA), np.uint8)

    def batch(self, frames: Sequence[Rgb]) -> list[Scores]:
        if len(frames) > 1 and (self._size or not self._on_gpu):
            return [self(frame) for frame in frames]
        images = np.stack([self._at_its_size(frame) for frame in frames])
        outputs = self._file.run(self._outputs, {"image": images})
        return scores_from(outputs, working_size(images.shape[1], images.shape[2], self.info.pixels))

    def explain(self, frame: Rgb) -> Stages:
        raise UsageError("an exported file has no stages to explain: use the model it came from")
