"""Frame in, Result out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import file_digest, short_digest
from oddroad.core.objects import build_result
from oddroad.core.result import Result
from oddroad.media.ignore_mask import check_ignore_mask, read_ignore_mask
from oddroad.media.images import ImageInput, as_rgb
from oddroad.models.folder import ModelFolder, find_model
from oddroad.runtimes.base import LowMaps, Rgb, Runtime, fit_frame
from oddroad.runtimes.choice import check_names, open_runtime

if TYPE_CHECKING:
    from torch import nn

    from oddroad.nn.inpaint_filter import InpaintFilter
    from oddroad.nn.methods.base import Method


@dataclass(frozen=True)
class DetectorOptions:
    """Everything that decides a detector's answers; see `load`."""

    model: str | Path = "default"
    device: str = "auto"
    runtime: str = "auto"
    threshold: float | None = None
    false_alarms: float | None = None
    inpaint_filter: bool = False
    inpainter: Path | None = None
    ignore_mask: Path | None = None
    threads: int | None = None
    segmenter: "str | Path | nn.Module | None" = None
    class_map: Path | Mapping[str, str] | Sequence[str] | None = None

    def load(self) -> "Detector":
        return Detector(self)


class Detector:
    """Call it with a path, a PIL image or an RGB uint8 array H×W×3, of any size."""

    name: str
    scope: Literal["scene", "road"]
    weights_hash: str

    def __init__(self, options: DetectorOptions, folder: ModelFolder | None = None) -> None:
        check_names(options.device, options.runtime)
        self.options = options
        self._runtime: Runtime
        if Path(options.model).suffix == ".onnx" and not Path(options.model).is_dir():
            from oddroad.runtimes.exported import ExportedRuntime

            if options.runtime not in ("auto", "onnx") or options.segmenter is not None:
                raise UsageError("an exported file runs as it is, with the onnx runtime")
            self._folder = None
            self._runtime = exported = ExportedRuntime(Path(options.model), options.device, options.threads)
            self.info, self.name, self.weights_hash = (
                exported.info,
                Path(options.model).name,
                exported.weights_hash,
            )
            self._ignored = exported.ignored
        else:
            self._folder = folder = folder or find_model(options.model)
            self.info, self.name, self.weights_hash = folder.info, folder.name, folder.weights_hash
            self._ignored = read_ignore_mask(folder.ignore_mask) if folder.ignore_mask else None
        if self.info.scope == "part":
            raise UsageError(f"{self.name} is a part of other models and detects nothing: see oddroad models")
        self.scope = self.info.scope
        if options.inpainter and not (options.inpaint_filter or self.info.settings.get("inpainter")):
            raise UsageError(
                f"{self.name} does not inpaint: your inpainter needs dacup or the inpainting filter"
            )
        if options.ignore_mask:
            self._ignored = read_ignore_mask(Path(options.ignore_mask))
        self._decision = self.info.decision.model_copy(update={"threshold": self._choose_threshold()})
        if self._folder:
            self._runtime = self._open_runtime(self._folder)
        self._filter = self._open_filter() if options.inpaint_filter else None

    @property
    def threshold(self) -> float:
        return self._decision.threshold

    @property
    def runtime_name(self) -> str:
        return self._runtime.name

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the weights, and with every setting that changes a result."""
        options = self.options
        return short_digest(
            version("oddroad"),
            self.weights_hash,
            self.info.model_dump_json(include={"method", "settings", "pixels", "decision"}),
            self.threshold,
            self.runtime_name,
            self._filter and self._filter.weights_hash,
            options.inpainter and file_digest(Path(options.inpainter)),
            self._ignored is not None and (self._ignored.shape, np.packbits(self._ignored).tobytes()),
            options.segmenter is not None and self._method.get_submodule("segmenter").fingerprint,
        )

    def __call__(self, image: ImageInput) -> Result:
        return self.batch([image])[0]

    def batch(self, images: Sequence[ImageInput]) -> list[Result]:
        """On a GPU, images of one size go through the network together."""
        frames = [as_rgb(image) for image in images]
        results: dict[int, Result] = {}
        for shape in {frame.shape for frame in frames}:
            places = [place for place, frame in enumerate(frames) if frame.shape == shape]
            check_ignore_mask(self._ignored, shape)
            for place, (score, layout) in zip(
                places, self.low_maps([frames[p] for p in places]), strict=True
            ):
                results[place] = build_result(
                    score,
                    layout,
                    (shape[0], shape[1]),
                    self._decision,
                    road_only=self.scope == "road",
                    ignored=self._ignored,
                )
        return [results[place] for place in range(len(frames))]

    def low_maps(self, frames: list[Rgb]) -> list[LowMaps]:
        """Score and layout at the model's own resolution, for frames of one size."""
        maps = self._runtime(frames)
        if self._filter:
            maps = [
                (self._filter(frame, score), layout)
                for frame, (score, layout) in zip(frames, maps, strict=True)
            ]
        if not all(np.isfinite(score).all() for score, _ in maps):
            raise OddroadError(f"{self.name} gave scores that are not finite, on {self.runtime_name}")
        return maps

    def explain(self, image: ImageInput) -> dict[str, NDArray[np.uint8] | NDArray[np.float32]]:
        """The method's stages by title, from the input to the score: RGB pictures h×w×3, or maps h×w."""
        from oddroad.nn.eager import explain

        frame = as_rgb(image)
        stages = explain(self._method, fit_frame(frame, self.info.pixels))
        return {"input": frame} | stages | {"score": self(frame).score}

    def _choose_threshold(self) -> float:
        threshold, rate = self.options.threshold, self.options.false_alarms
        if threshold is not None and (rate is not None or not math.isfinite(threshold)):
            raise UsageError("give either a finite threshold or a false-alarm rate")
        if rate is not None:
            return self.info.decision.threshold_for(rate)
        return self.info.decision.threshold if threshold is None else threshold

    @cached_property
    def _method(self) -> "Method":
        from oddroad.nn.replacements import load_with_replacements

        if self._folder is None:
            raise UsageError("an exported file has no stages to explain: use the model it came from")
        options = self.options
        return load_with_replacements(self._folder, options.segmenter, options.class_map, options.inpainter)

    def _open_runtime(self, folder: ModelFolder) -> Runtime:
        options = self.options
        if options.class_map is not None and options.segmenter is None:
            raise UsageError("a class map goes with your own segmenter")
        runtime = options.runtime
        if options.segmenter is not None or (options.inpainter and self.info.settings.get("inpainter")):
            if runtime not in ("auto", "eager"):
                raise UsageError("your own segmenter or inpainter runs only with the eager runtime")
            runtime = "eager"
        return open_runtime(folder, lambda: self._method, options.device, runtime, options.threads)

    def _open_filter(self) -> "InpaintFilter":
        from oddroad.nn.inpaint_filter import InpaintFilter

        return InpaintFilter(self.info.decision, self.options.inpainter, self.options.device)


def load(
    model: str | Path = "default", *, device: str = "auto", runtime: str = "auto", **options: Any
) -> Detector:
    """Opens a bundled model by name, a model folder, or an exported `.onnx` file.

    Args:
        device: auto, cpu, cuda or cuda:N. `auto` takes CUDA when PyTorch can use it.
        runtime: auto, eager, compiled or onnx. `auto` is compiled on a CPU and eager on a GPU.
        threshold: In place of the model's own, on the scale of `Result.score`.
        false_alarms: Sets the threshold for this many false on-path objects a clean frame.
        inpaint_filter: Lowers the score of what inpainting can explain.
        inpainter: An ONNX file in place of the bundled inpainter.
        ignore_mask: An image that is white where nothing is to be reported.
        threads: The most CPU threads to use.
        segmenter: Your own, for SynBoost and the baselines: a transformers model's name or folder, an
            ONNX file, or a module from RGB N×3×H×W in [0, 1] to logits.
        class_map: What that segmenter's classes are called here: a mapping, a list or a JSON file.
    """
    return replace(DetectorOptions(model, device, runtime), **options).load()
