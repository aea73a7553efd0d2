"""Frame in, Result out."""

import difflib
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from oddroad.core.cache import RESULT_VERSION, identity
from oddroad.core.decision import Decision
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.ground import SURFACES, with_surface
from oddroad.core.labels import EGO
from oddroad.core.objects import build_result
from oddroad.core.rescoring import rescored
from oddroad.core.result import Result
from oddroad.core.scorer import Rgb, Scorer, Scores, Stages
from oddroad.core.side_by_side import outcomes
from oddroad.media.blind import is_blind
from oddroad.media.images.ignore_mask import check_ignore_mask, read_ignore_mask
from oddroad.media.images.stills import ImageInput, as_rgb, as_rgb_list
from oddroad.scorers import ScorerOptions, open_scorer
from oddroad.tracking.camera import Camera
from oddroad.tracking.tracker import Tracker

if TYPE_CHECKING:
    from torch import nn

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class Detector:
    """Call it with a path, a PIL image or an RGB uint8 array H×W×3, of any size. `load` gives one for a model."""

    def __init__(
        self,
        scorer: Scorer,
        *,
        threshold: float | None = None,
        false_alarms: float | None = None,
        ignore_mask: ImageInput | None = None,
        rotate: int = 0,
        surface: str = "road",
    ) -> None:
        if not isinstance(scorer, Scorer):
            raise UsageError("Detector takes an instance of oddroad.Scorer; oddroad.load opens a model")
        _check_threshold(threshold, false_alarms)
        _check_view(rotate, surface)
        if surface != "road" and scorer.pavement_head is None:
            raise UsageError(
                f"{scorer.name} cannot tell the pavement from the road: use default, medium or fast"
            )
        self.rotate, self.surface = int(rotate) % 360, surface
        if threshold is None:
            own = scorer.decision
            threshold = own.threshold if false_alarms is None else own.threshold_for(false_alarms)
        self.scorer, self.name, self.scope = scorer, scorer.name, scorer.scope
        self._decision = scorer.decision.model_copy(update={"threshold": float(threshold)})
        self._ignored = scorer.ignored if ignore_mask is None else read_ignore_mask(ignore_mask)

    def __getstate__(self) -> dict[str, Any]:
        """Another machine may run it in other number formats, so the fingerprint stays behind."""
        return {name: value for name, value in vars(self).items() if name != "fingerprint"}

    @property
    def threshold(self) -> float:
        return self._decision.threshold

    @property
    def runtime_name(self) -> str:
        return self.scorer.runtime_name

    @property
    def at_once(self) -> int:
        """How many frames at once were granted."""
        return self.scorer.at_once

    @property
    def weights_hash(self) -> str:
        return self.scorer.weights_hash

    @cached_property
    def fingerprint(self) -> str:
        """Changes with whatever changes a result: weights, backbone, options, version and number formats."""
        return identity(self.portable_fingerprint, self.scorer.runtime_fingerprint)

    @cached_property
    def portable_fingerprint(self) -> str:
        """The same on any CPU or device, whose results differ only by rounding."""
        # On the road, the pavement head changes only free space, which nothing stores.
        head = self.surface != "road" and self.scorer.pavement_head
        view = self.rotate, self.surface, head and head.packed()
        return identity(self.scorer.fingerprint, self._decision, self._ignored, view, RESULT_VERSION)

    def __call__(self, image: ImageInput) -> Result:
        return self.batch([image])[0]

    def batch(self, images: Iterable[ImageInput]) -> list[Result]:
        """On a GPU, images of one size go through the network together. On a CPU, `at_once` go side by side."""
        frames = as_rgb_list(images)
        if min(self.at_once, len(frames)) > 1:
            return outcomes(self, frames, self.at_once)
        frames = [self._turned(frame) for frame in frames]
        results: dict[int, Result] = {}
        for shape in {frame.shape for frame in frames}:
            places = [place for place, frame in enumerate(frames) if frame.shape == shape]
            check_ignore_mask(self._ignored, shape)
            for place, scores in zip(places, self.scores([frames[p] for p in places]), strict=True):
                results[place] = self._result(frames[place], scores)
        return [results[place] for place in range(len(frames))]

    def scores(self, frames: Sequence[Rgb]) -> list[Scores]:
        """What the scorer says of frames of one size, checked."""
        return [self._checked(scores) for scores in self.scorer.batch(frames)]

    def explain(self, image: ImageInput) -> Stages:
        """The method's stages by title, from the input to the score: RGB pictures h×w×3, or maps h×w."""
        turned = self._turned(frame := as_rgb(image))
        return {"input": turned} | self.scorer.explain(turned) | {"score": self(frame).score}

    def tracker(self, camera: Camera | None = None, corridor: float = 2.5, **options: Any) -> Tracker:
        """A `Tracker` with these options, which follows things from frame to frame and, with a camera, places
        them.
        """
        return Tracker(self, camera=camera, corridor=corridor, **options)

    def stream(
        self, source: str | Path | int, camera: Camera | None = None, corridor: float = 2.5, **options: Any
    ) -> Iterator[Result]:
        """Tracked results for a webcam, URL, video, bag or folder. A live source always gives its newest frame.

        The options are `topic`, for one camera of a bag; `rate`, the frames a second to take from a recording;
        and `patience`, the seconds for which a stream is reconnected, which is 30 unless given.
        """
        from oddroad.tracking.stream import stream

        return stream(self.tracker(camera, corridor), source, **options)

    def _turned(self, frame: Rgb) -> Rgb:
        return np.asarray(cv2.rotate(frame, _TURNS[self.rotate]), np.uint8) if self.rotate else frame

    def _result(self, frame: Rgb, scores: Scores) -> Result:
        result = self._built(frame, scores, self._decision)
        if lessons := self.scorer.lessons:
            at = partial(self._built, frame, scores)
            score = rescored(result, lessons, self.scorer.tokens, self.scorer.decision, at)
            if score is not result.score:
                return self._built(frame, replace(scores, score=score), self._decision)
        return result

    def _built(self, frame: Rgb, scores: Scores, decision: Decision) -> Result:
        layout, head = scores.layout, None if scores.tokens is None else self.scorer.pavement_head
        if self.surface != "road":
            assert head and layout is not None and scores.tokens is not None
            layout, head = with_surface(layout, head(scores.tokens), self.surface), None
        result = build_result(
            scores.score,
            layout,
            (frame.shape[0], frame.shape[1]),
            decision,
            road_only=self.scope == "road",
            ignored=self._ignored,
            tokens=scores.tokens,
            far_tokens=scores.far_tokens,
            far_box=scores.far_box,
            kind_head=self.scorer.kind_head,
            image=frame,
            blind=is_blind(frame),
            provenance={"model": self.name, "weights_hash": self.weights_hash, "threshold": self.threshold},
        )
        return replace(result, rotate=self.rotate, pavement_head=head)

    def _checked(self, given: Any) -> Scores:
        scores = given if isinstance(given, Scores) else Scores(given)

        def array(field: str, dimensions: int, dtype: type) -> Any:
            if (value := getattr(scores, field)) is None and field != "score":
                return None
            value = np.asarray(value)
            if value.ndim != dimensions or not value.size or value.dtype.kind not in "buif":
                raise OddroadError(
                    f"{self.name} must give its {field} as numbers in {dimensions} dimensions, "
                    f"not {value.dtype} of shape {value.shape}"
                )
            if field == "layout" and not (value.dtype.kind != "f" and 0 <= value.min() <= value.max() <= EGO):
                raise OddroadError(f"{self.name} must give a layout of whole numbers from 0 to {EGO}")
            return np.ascontiguousarray(value, dtype)

        scores = replace(
            scores,
            score=array("score", 2, np.float32),
            layout=array("layout", 2, np.uint8),
            tokens=array("tokens", 3, np.float32),
        )
        if not np.isfinite(scores.score).all():
            raise OddroadError(f"{self.name} gave scores that are not finite, on {self.runtime_name}")
        if scores.layout is None and self.scope == "road":
            raise OddroadError(f"{self.name} flags whatever is not road, so it must give a layout")
        return scores


def _check_threshold(threshold: object, false_alarms: object) -> None:
    given = [value for value in (threshold, false_alarms) if value is not None]
    if len(given) > 1 or not all(isinstance(value, Real) and math.isfinite(value) for value in given):
        raise UsageError("give either a finite threshold or a false-alarm rate")


def _check_view(rotate: object, surface: object) -> None:
    if not (isinstance(rotate, Real) and rotate in (0, -90, *_TURNS)):
        raise UsageError(f"rotate must be 0, 90, 180 or 270 degrees clockwise, not {rotate!r:.40}")
    if surface not in SURFACES:
        raise UsageError(f"surface must be one of {', '.join(SURFACES)}, not {surface!r:.40}")


@dataclass(frozen=True)
class DetectorOptions(ScorerOptions):
    """Everything that decides a detector's answers; see `load`."""

    threshold: float | None = None
    false_alarms: float | None = None
    rotate: int = 0
    surface: str = "road"

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_threshold(self.threshold, self.false_alarms)
        _check_view(self.rotate, self.surface)

    def load(self) -> Detector:
        scorer = open_scorer(self)
        if self.segmenter is not None:
            if self.false_alarms is not None:
                raise UsageError(
                    f"{scorer.name}'s false alarms were counted with its own segmenter: give a threshold"
                )
            if self.threshold is None:
                level = scorer.decision.threshold
                print(
                    f"Threshold {level:.3g}, from one drawn road. Set your own for your footage.",
                    file=sys.stderr,
                )
        return Detector(
            scorer,
            threshold=self.threshold,
            false_alarms=self.false_alarms,
            ignore_mask=self.ignore_mask,
            rotate=self.rotate,
            surface=self.surface,
        )


def load(
    model: str | Path = "default",
    *,
    device: Any = "auto",
    runtime: str = "auto",
    threshold: float | None = None,
    false_alarms: float | None = None,
    inpaint_filter: bool = False,
    inpainter: str | Path | None = None,
    ignore_mask: ImageInput | None = None,
    rotate: int = 0,
    surface: str = "road",
    threads: int | None = None,
    at_once: int = 1,
    segmenter: "str | Path | nn.Module | None" = None,
    class_map: str | Path | Mapping[str, str] | Sequence[str] | None = None,
    **unknown: None,
) -> Detector:
    """Opens a bundled model by name, a model folder, or an exported `.onnx` file.

    Args:
        device: auto, cpu, cuda, cuda:N, a GPU's number or a `torch.device`. `auto` takes CUDA when PyTorch can.
        runtime: auto, eager, compiled or onnx. `auto` is compiled on a CPU and eager on a GPU.
        threshold: In place of the model's own, on the scale of `Result.score`.
        false_alarms: Sets the threshold for this many false on-path objects a clean frame.
        inpaint_filter: Lowers the score of what inpainting can explain.
        inpainter: An ONNX file in place of the bundled inpainter.
        ignore_mask: An image or array that is white, or true, where nothing is to be reported.
        rotate: Turns each frame clockwise first, by 90, 180 or 270 degrees. Results are of the turned frame.
        surface: What is driven on: road, pavement or both.
        threads: The most CPU threads to use.
        at_once: The most frames among which the compiled runtime shares those out, in `batch` or when threads
            share the detector. That gives more frames a second, and each takes longer.
        segmenter: Your own, for SynBoost and the baselines: a transformers model's name or folder, an
            ONNX file, or a module from RGB N×3×H×W in [0, 1] to logits. It needs a `threshold`.
        class_map: What that segmenter's classes are called here: a mapping, a list or a JSON file.
    """
    given, names = locals(), [field.name for field in fields(DetectorOptions)]
    for name in unknown:
        nearest = difflib.get_close_matches(name, names, 1, 0)[0]
        raise UsageError(f"load has no option {name!r}: the nearest is {nearest!r}")
    return DetectorOptions(**{name: given[name] for name in names}).load()
