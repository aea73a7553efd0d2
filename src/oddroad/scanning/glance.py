"""The cheap pass: `medium`, at a low threshold, says which frames are worth the time of `default`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from oddroad.core.cache import identity
from oddroad.core.decision import Decision
from oddroad.core.masks import Box
from oddroad.core.result import Result
from oddroad.core.side_by_side import MOST_AT_ONCE
from oddroad.detector import Detector, DetectorOptions
from oddroad.models.folder import ModelFolder, find_model
from oddroad.models.graphs import graph_settings
from oddroad.models.memory import COUNTS, NORMAL
from oddroad.models.tensors import Arrays
from oddroad.scanning.suspects import Suspect, is_part_of
from oddroad.scorers import names_export, open_folder

MODEL = "medium"
"""`fast` saves nothing here: to lose as few obstacles, it must send far more frames on to `default`."""
SMALLER = 450_000
"""Every second sample is seen with so many pixels. Two sizes miss different things, so no more is lost."""
FALSE_ALARMS = 0.25
"""On-path objects a clean frame at which the glance is set."""
_NEAR = 0.06
"""Of the frame's longer side. A small model outlines a known thing this loosely."""


@dataclass(frozen=True)
class Glance:
    detectors: tuple[Detector, ...]
    """They take the samples in turn."""
    sure_threshold: float
    """The roadside is full of things that score a little, so off the path it takes this much."""

    def suspects(self, result: Result, known: Sequence[Box]) -> list[Suspect]:
        """What, by its `result`, a frame may hold besides what is known from an earlier one."""
        side = max(result.score.shape)
        return [
            Suspect(one.box, one.score, side, is_sure)
            for one in result.objects
            if ((is_sure := one.score > self.sure_threshold) or one.on_path)
            and not any(is_part_of(one.box, box, _NEAR * side) for box in known)
        ]


@dataclass(frozen=True)
class _ForCamera(ModelFolder):
    """A model with the memory and the mask that another has of a camera."""

    adapted: ModelFolder

    @cached_property
    def weights(self) -> Arrays:
        return ModelFolder(self.path, self.info).weights | {NORMAL: self.adapted.weights[NORMAL]}

    @property
    def ignore_mask(self) -> Path | None:
        return self.adapted.ignore_mask


def load_glance(options: DetectorOptions, detector: Detector) -> Glance | None:
    """None unless the model is `default`, adapted or not: `medium` knows nothing of what another one seeks."""
    if names_export(options.model) or options.segmenter is not None:
        return None
    folder, default, small = map(find_model, (options.model, "default", MODEL))
    if not _is_adapted_from(folder, default):
        return None
    counts = {name: folder.info.settings[name] for name in COUNTS.values()}
    info = small.info.model_copy(update={"settings": small.info.settings | counts})
    scorer = open_folder(_ForCamera(small.path, info, folder), replace(options, at_once=MOST_AT_ONCE))
    lowered_by = max(default.info.decision.threshold - detector.threshold, 0)
    threshold = glance_threshold(info.decision) - lowered_by
    detectors = tuple(
        Detector(sized, threshold=threshold, ignore_mask=options.ignore_mask)
        for sized in (scorer, scorer.at_size(SMALLER))
    )
    return Glance(detectors, info.decision.threshold - lowered_by)


def _is_adapted_from(folder: ModelFolder, base: ModelFolder) -> bool:
    """Whether they differ at most in what is remembered as normal. The glance was measured on roads alone."""

    def without_memory(model: ModelFolder) -> str:
        return identity(graph_settings(model.info), model.info.pixels, model.weights | {NORMAL: None})

    return folder.info.method == base.info.method and without_memory(folder) == without_memory(base)


def glance_threshold(decision: Decision, false_alarms: float = FALSE_ALARMS) -> float:
    return min(
        decision.threshold_for(min(false_alarms, decision.false_alarm_curve[-1][1])), decision.threshold
    )
