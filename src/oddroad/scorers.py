"""Which scorer runs a model."""

from pathlib import Path
from typing import Any

from oddroad.core.cache import identity
from oddroad.core.errors import UsageError
from oddroad.core.scorer import Rgb, Scorer, Scores
from oddroad.media.ignore_mask import read_ignore_mask
from oddroad.models.folder import ModelFolder, find_model
from oddroad.runtimes.base import fit_frame
from oddroad.runtimes.choice import open_runtime


class RuntimeScorer(Scorer):
    def __init__(self, runtime: Any, info: Any, name: str, weights_hash: str, options: Any) -> None:
        self.runtime, self.info, self.name, self.weights_hash = runtime, info, name, weights_hash
        self.scope, self.decision, self.runtime_name = info.scope, info.decision, runtime.name
        self.filter = None
        if options.inpaint_filter:
            from oddroad.nn.inpaint_filter import InpaintFilter

            self.filter = InpaintFilter(info.decision, options.inpainter, options.device)
        self.fingerprint = identity(
            weights_hash, info, runtime.name, options.inpaint_filter, options.segmenter
        )

    def __call__(self, frame: Rgb) -> Scores:
        score, layout = self.runtime([frame])[0]
        return Scores(self.filter(frame, score) if self.filter else score, layout)

    def explain(self, frame: Rgb) -> Any:
        from oddroad.nn.eager import explain

        return explain(self.method(), fit_frame(frame, self.info.pixels))


def open_folder(folder: ModelFolder, options: Any) -> Scorer:
    def method() -> Any:
        from oddroad.nn.replacements import load_with_replacements

        return load_with_replacements(folder, options.segmenter, options.class_map, options.inpainter)

    if folder.info.scope == "part":
        raise UsageError(f"{folder.name} is a part of other models and detects nothing: see oddroad models")
    kind = "eager" if options.segmenter is not None or options.inpainter else options.runtime
    runtime = open_runtime(folder, method, options.device, kind, options.threads)
    scorer = RuntimeScorer(runtime, folder.info, folder.name, folder.weights_hash, options)
    scorer.method = method
    scorer.ignored = read_ignore_mask(folder.ignore_mask) if folder.ignore_mask else None
    return scorer


def open_scorer(options: Any) -> Scorer:
    path = Path(options.model)
    if path.suffix != ".onnx" or path.is_dir():
        return open_folder(find_model(options.model), options)
    from oddroad.runtimes.exported import ExportedRuntime

    exported = ExportedRuntime(path, options.device, options.threads)
    scorer = RuntimeScorer(exported, exported.info, path.name, exported.weights_hash, options)
    scorer.ignored = exported.ignored
    return scorer
