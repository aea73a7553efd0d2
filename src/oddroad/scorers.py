"""Which scorer runs a model. The usual path, a stored graph on the CPU, imports no torch."""

import ctypes
import io
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from oddroad.core.cache import Cache, identity
from oddroad.core.decision import Decision
from oddroad.core.errors import UsageError, installed, needs_extra
from oddroad.media.scene import draw_scene
from oddroad.models.folder import ModelFolder, find_model
from oddroad.models.graphs import (
    PACKAGE,
    Graph,
    NoGraph,
    check_has_graph,
    graph_settings,
    read_graph,
    stored_graph,
)
from oddroad.runtimes.base import ModelScorer
from oddroad.runtimes.own_networks import OnnxInpainter

if TYPE_CHECKING:
    from oddroad.detector import DetectorOptions


def graph_of(folder: ModelFolder) -> Graph:
    """A stored one. If there is none, torch makes one, which is cached."""
    check_has_graph(folder)
    stored, can_make = stored_graph(folder), installed("torch")
    if stored:
        return stored
    method, settings = folder.info.method, graph_settings(folder.info)

    def make() -> bytes:
        if not can_make:
            raise needs_extra(f"{folder.name} has no graph for its settings, and making one", "train")
        from oddroad.nn.graphs import make_graph

        return make_graph(method, settings).packed()

    key = identity(method, settings, sorted((PACKAGE / "nn").rglob("*.py")))
    return read_graph(io.BytesIO(Cache("graphs").get_or_make(key, make)))


def has_nvidia_driver() -> bool:
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"))
    except OSError:
        return False


def _best_device() -> str:
    """Asks for the driver first, which saves machines without one the import of torch."""
    if not has_nvidia_driver():
        return "cpu"
    if installed("torch"):
        from oddroad.nn.eager import choose_device

        return choose_device("auto").type
    notices, key = Cache("notices"), identity("gpu")
    if not notices.keep(key):
        notices.put(key, b"")
        print(f"Running on the CPU. {needs_extra('The NVIDIA GPU', 'train')}", file=sys.stderr)
    return "cpu"


def _own_inpainter(options: "DetectorOptions") -> OnnxInpainter | None:
    return OnnxInpainter(Path(options.inpainter)) if options.inpainter else None


def _open_eager(folder: ModelFolder, options: "DetectorOptions", device: str, why: str) -> ModelScorer:
    if not installed("torch"):
        raise needs_extra(why, "train")
    from oddroad.nn.eager import EagerScorer
    from oddroad.nn.replacements import load_with_replacements

    method = load_with_replacements(folder, options.segmenter, options.class_map, options.inpainter)
    scorer = EagerScorer(folder, method, device, options.threads, compiled=options.runtime == "compiled")
    if options.segmenter is not None:
        scorer.decision = _decision_for_own_segmenter(scorer, options)
    return scorer


def _decision_for_own_segmenter(scorer: ModelScorer, options: "DetectorOptions") -> Decision:
    """The model's was set on other scores. This one is just above nearly all of a clean, drawn road."""
    if options.false_alarms is not None:
        raise UsageError(
            f"{scorer.name}'s false alarms were counted with its own segmenter: give a threshold"
        )
    score = scorer(draw_scene(with_obstacle=False)[0]).score
    threshold = float(np.quantile(score, 0.999))
    if options.threshold is None:
        print(
            f"Threshold {threshold:.3g}, from one drawn road. Set your own for your footage.", file=sys.stderr
        )
    return Decision(threshold=threshold, spread=float(score.std()) or 1)


def open_folder(folder: ModelFolder, options: "DetectorOptions") -> ModelScorer:
    if folder.info.scope == "part":
        raise UsageError(f"{folder.name} is a part of other models and detects nothing: see oddroad models")
    if options.runtime == "onnx":
        raise UsageError(f"the onnx runtime runs exported files: oddroad export {folder.name} -o FILE.onnx")
    device = _best_device() if options.device == "auto" else options.device
    if options.segmenter is not None:
        if options.runtime == "compiled":
            raise UsageError("your own segmenter runs only with the eager runtime")
        return _open_eager(folder, options, device, "your own segmenter")
    if device != "cpu" or options.runtime == "eager":
        return _open_eager(folder, options, device, "the eager runtime" if device == "cpu" else "a GPU")
    try:
        graph = graph_of(folder)
    except NoGraph:
        if options.runtime == "compiled":
            raise
        return _open_eager(folder, options, device, folder.name)
    from oddroad.runtimes.compiled import CompiledScorer

    inpainter = _own_inpainter(options) if folder.info.settings.get("inpainter") else None
    return CompiledScorer(folder, graph, options.threads, inpainter, options.at_once)


def names_export(model: str | Path) -> bool:
    return Path(model).suffix == ".onnx" and not Path(model).is_dir()


def open_scorer(options: "DetectorOptions") -> ModelScorer:
    options = options.anywhere()
    scorer: ModelScorer
    path = Path(options.model)
    if options.class_map is not None and options.segmenter is None:
        raise UsageError("a class map goes with your own segmenter")
    if names_export(path):
        from oddroad.runtimes.exported import ExportedScorer

        if options.runtime not in ("auto", "onnx") or options.segmenter is not None:
            raise UsageError("an exported file runs as it is, with the onnx runtime")
        _check_inpainter(options, path.name, inpaints=False)
        scorer = ExportedScorer(
            path, options.device, options.threads, other_mask=options.ignore_mask is not None
        )
    else:
        folder = find_model(options.model)
        _check_inpainter(options, folder.name, inpaints=bool(folder.info.settings.get("inpainter")))
        scorer = open_folder(folder, options)
    if options.inpaint_filter:
        from oddroad.runtimes.inpaint_filter import FilteredScorer, InpaintFilter

        part = find_model("inpainter")
        scorer = FilteredScorer(
            scorer, InpaintFilter(part, graph_of(part), _own_inpainter(options), options.threads)
        )
    scorer.own_inpainter = identity(Path(options.inpainter)) if options.inpainter else None
    scorer.reopen = partial(open_scorer, options)
    return scorer


def _check_inpainter(options: "DetectorOptions", name: str, *, inpaints: bool) -> None:
    if options.inpainter and not (options.inpaint_filter or inpaints):
        raise UsageError(f"{name} does not inpaint: your inpainter needs dacup or the inpainting filter")
