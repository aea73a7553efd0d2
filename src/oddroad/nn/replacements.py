"""A stored model, with a user's own segmenter or inpainter in place of ours."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import nn

from oddroad.core.errors import UsageError
from oddroad.models.folder import ModelFolder
from oddroad.nn.methods.base import Method
from oddroad.nn.methods.external import OnnxModule, open_segmenter
from oddroad.nn.methods.segmenter import Wrapper
from oddroad.nn.weights import load_method
from oddroad.runtimes.user_networks import OnnxInpainter


def _as_mapping(class_map: str | Path | Mapping[str, str] | Sequence[str] | None) -> dict[str, str]:
    entries: object = class_map
    if isinstance(class_map, str | Path):
        try:
            entries = json.loads(Path(class_map).read_bytes())
        except (OSError, ValueError) as error:
            raise UsageError(f"{class_map}: cannot read the class map: {error}") from None
    if isinstance(entries, Sequence) and not isinstance(entries, str):
        entries = dict(enumerate(entries))
    if not isinstance(entries, Mapping | None):
        raise UsageError("a class map is a list of our class names, or a mapping from your classes to them")
    return {str(theirs): str(ours) for theirs, ours in (entries or {}).items()}


def load_with_replacements(
    folder: ModelFolder,
    segmenter: str | Path | nn.Module | None,
    class_map: str | Path | Mapping[str, str] | Sequence[str] | None,
    inpainter: str | Path | None,
) -> Method:
    method = load_method(folder)
    if segmenter is not None:
        if not (isinstance(method, Wrapper) and method.accepts_any_segmenter):
            raise UsageError(
                f"{folder.name} was fitted to its own segmenter. Use synboost, resynthesis, max-softmax, entropy, "
                "max-logit or odin, or fit mahalanobis to yours with oddroad train"
            )
        method.segmenter = open_segmenter(segmenter, method.segmenter.classes, _as_mapping(class_map))
    if inpainter and folder.info.cut_points.inpainter:
        method.inpainter = OnnxModule(OnnxInpainter(Path(inpainter)))
    return method
