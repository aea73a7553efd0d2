"""Which scorer runs a model. The usual path, a stored graph on the CPU, imports no torch."""

import ctypes
import io
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from oddroad.core.cache import RESULT_VERSION, Cache, identity
from oddroad.core.decision import Decision
from oddroad.core.errors import UsageError, installed, needs_extra
from oddroad.media.scene import draw_scene
from oddroad.models.folder import ModelFolder, bundled_names, find_model
from oddroad.models.graphs import Graph, read_graph
from oddroad.models.published import published_identity
from oddroad.runtimes.base import ModelScorer
from oddroad.runtimes.companion import WithCompanion
from oddroad.runtimes.exported import ExportedScorer
from oddroad.runtimes.user_networks import OnnxInpainter
from oddroad.runtimes.whole_objects import WholeObjects

if TYPE_CHECKING:
    from torch import nn

RUNTIMES = ("auto", "eager", "compiled", "onnx")


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) > 0


@dataclass(frozen=True)
class ScorerOptions:
    """Everything that decides a model's scores; see `oddroad.load`."""

    model: str | Path = "default"
    device: str = "auto"
    runtime: str = "auto"
    inpaint_filter: bool = False
    inpainter: str | Path | None = None
    ignore_mask: Any = None
    threads: int | None = None
    at_once: int = 1
    segmenter: "str | Path | nn.Module | None" = None
    class_map: str | Path | Mapping[str, str] | Sequence[str] | None = None

    def __post_init__(self) -> None:
        given: object = self.device
        device = f"cuda:{given}" if isinstance(given, Integral) else str(given)  # as torch reads them
        object.__setattr__(self, "device", device)
        for name, right, wanted in (
            ("model", isinstance(self.model, str | os.PathLike), "a name or a path"),
            ("device", re.fullmatch(r"auto|cpu|cuda(:\d+)?", device), "auto, cpu, cuda or cuda:N"),
            ("runtime", self.runtime in RUNTIMES, f"one of {', '.join(RUNTIMES)}"),
            ("threads", self.threads is None or _is_count(self.threads), "a whole number above 0"),
            ("at_once", _is_count(self.at_once), "a whole number above 0"),
            ("inpaint_filter", self.inpaint_filter in (True, False), "True or False"),
            ("inpainter", isinstance(self.inpainter, str | os.PathLike | None), "an ONNX file's path"),
        ):
            if not right:
                raise UsageError(f"{name} must be {wanted}, not {getattr(self, name)!r:.60}")

    def anywhere(self) -> Self:
        """The same request, for a process with another working directory."""
        paths: dict[str, Any] = {
            name: Path(value).absolute()
            for name in ("model", "inpainter", "ignore_mask", "segmenter", "class_map")
            if isinstance(value := getattr(self, name), str | os.PathLike)
            and Path(value).exists()
            and not (name == "model" and value in bundled_names())
        }
        return replace(self, **paths)


def graph_of(folder: ModelFolder) -> Graph:
    """Its own. Format 1 stored none, so there torch makes one, which is cached."""
    info = folder.info
    if info.eager_only:
        raise UsageError(f"{folder.name} has no graph: {info.eager_only}")

    def make() -> bytes:
        if not installed("torch"):
            raise needs_extra(f"{folder.name} was stored without a graph, and making one", "train")
        from oddroad.nn.graphs import make_graph

        graph = make_graph(info.method, info.settings)
        assert graph
        return graph.packed()

    key = identity(info.method, info.settings, RESULT_VERSION)
    return folder.graph or read_graph(io.BytesIO(Cache("graphs").get_or_make(key, make)))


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


def _user_inpainter(options: ScorerOptions) -> OnnxInpainter | None:
    return OnnxInpainter(Path(options.inpainter)) if options.inpainter else None


def _open_eager(folder: ModelFolder, options: ScorerOptions, device: str, why: str) -> ModelScorer:
    if not installed("torch"):
        raise needs_extra(why, "train")
    from oddroad.nn.eager import EagerScorer
    from oddroad.nn.replacements import load_with_replacements

    method = load_with_replacements(folder, options.segmenter, options.class_map, options.inpainter)
    scorer = EagerScorer(folder, method, device, options.threads, compiled=options.runtime == "compiled")
    if options.segmenter is not None:
        # The model's threshold was set on other scores. This one is just above nearly all of a clean, drawn road.
        score = scorer(draw_scene(with_obstacle=False)[0]).score
        scorer.decision = Decision(threshold=float(np.quantile(score, 0.999)), spread=float(score.std()) or 1)
    return scorer


def open_folder(folder: ModelFolder, options: ScorerOptions) -> ModelScorer:
    companion, outliner = folder.info.companion, folder.info.outliner
    if outliner:
        if not (installed("torch") and installed("transformers")):
            raise needs_extra(folder.name, "large")
        options = replace(options, at_once=1)  # PyTorch shares one frame among the cores
    scorer = _open_network(folder, options)
    if companion:
        scorer = WithCompanion(scorer, open_folder(find_model(companion), options))
    if outliner:
        from oddroad.nn.sam import Sam

        scorer = WholeObjects(
            scorer, Sam(outliner, options.device, options.threads), published_identity(outliner)
        )
    return scorer


def _open_network(folder: ModelFolder, options: ScorerOptions) -> ModelScorer:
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
    if folder.info.eager_only and options.runtime == "auto":
        return _open_eager(folder, options, device, folder.name)
    from oddroad.runtimes.compiled import CompiledScorer

    inpainter = _user_inpainter(options) if folder.info.cut_points.inpainter else None
    return CompiledScorer(folder, graph_of(folder), options.threads, inpainter, options.at_once)


def names_export(model: str | Path) -> bool:
    return Path(model).suffix == ".onnx" and not Path(model).is_dir()


def open_scorer(options: ScorerOptions) -> ModelScorer:
    options = options.anywhere()
    scorer: ModelScorer
    path = Path(options.model)
    if options.class_map is not None and options.segmenter is None:
        raise UsageError("a class map goes with your own segmenter")
    if names_export(path):
        if options.runtime not in ("auto", "onnx") or options.segmenter is not None:
            raise UsageError("an exported file runs as it is, with the onnx runtime")
        _check_inpainter(options, path.name, inpaints=False)
        scorer = ExportedScorer(
            path, options.device, options.threads, other_mask=options.ignore_mask is not None
        )
    else:
        folder = find_model(options.model)
        _check_inpainter(options, folder.name, inpaints=bool(folder.info.cut_points.inpainter))
        scorer = open_folder(folder, options)
    if options.inpaint_filter:
        from oddroad.runtimes.inpaint_filter import FilteredScorer, InpaintFilter

        scorer = FilteredScorer(scorer, InpaintFilter(_user_inpainter(options), options.threads))
    scorer.own_inpainter = identity(Path(options.inpainter)) if options.inpainter else None
    scorer.reopen = partial(open_scorer, options)
    return scorer


def _check_inpainter(options: ScorerOptions, name: str, *, inpaints: bool) -> None:
    if options.inpainter and not (options.inpaint_filter or inpaints):
        raise UsageError(
            f"{name} does not inpaint: your inpainter needs a model that does, or the inpainting filter"
        )
