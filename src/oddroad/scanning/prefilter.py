"""The cheap pass: a small model, at a low threshold, says which frames are worth the time of the main one.

For `default` that is `medium`, set for 0.25 false alarms a clean frame, which sees every second sample smaller.
Where it flags something, the main model first looks at a window around that. Unless it scores far too little
there, the model runs on that sample, back through up to eight before it, and on until it finds nothing more.
So scores and embeddings are always the main model's, and the risk is a thing that the
small one misses in every sample. A still picture, or a thing that holds its place, is looked at on every ninth
sample.

A model that was adapted from `default` hands its memory, mask and verdicts to the small one, and a lower
threshold lowers both alike. Any other model sees every sample in which the picture has changed. Nothing is
skipped with `--thorough` or `--min-frames 1`, or among photos.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from oddroad.core.decision import Decision
from oddroad.core.masks import Box
from oddroad.core.result import Result
from oddroad.core.scorer import Rgb
from oddroad.core.side_by_side import MOST_AT_ONCE
from oddroad.detector import Detector, DetectorOptions
from oddroad.models.folder import find_model
from oddroad.scanning.suspects import Suspect, is_part_of
from oddroad.scanning.window_check import WindowCheck, window_check
from oddroad.scorers import names_export, open_folder

_NEAR = 0.06
"""Of the frame's longer side. A small model outlines a known thing this loosely."""


@dataclass(frozen=True)
class Prefilter:
    detectors: tuple[Detector, ...]
    """They take the samples in turn."""
    sure_threshold: float
    """The roadside is full of things that score a little, so off the path it takes this much."""
    check: WindowCheck | None = None

    def holds_up(self, image: Rgb, suspects: Sequence[Suspect]) -> bool:
        """Whether any of them is worth the whole frame."""
        return self.check.holds_up(image, suspects) if self.check else bool(suspects)

    def suspects(self, result: Result, known: Sequence[Box]) -> list[Suspect]:
        """What, by its `result`, a frame may hold besides what is known from an earlier one."""
        side = max(result.score.shape)
        return [
            Suspect(one.box, one.score, side, is_sure)
            for one in result.objects
            if ((is_sure := one.score > self.sure_threshold) or one.on_path)
            and not any(is_part_of(one.box, box, _NEAR * side) for box in known)
        ]


def load_prefilter(options: DetectorOptions, detector: Detector) -> Prefilter | None:
    """None unless the model declares a prefilter."""
    if names_export(options.model) or options.segmenter is not None:
        return None
    folder = find_model(options.model)
    declared, small = folder.info.prefilter, folder.prefilter()
    if declared is None or small is None:
        return None
    scorer = open_folder(small, replace(options, at_once=MOST_AT_ONCE))
    lowered_by = max(declared.threshold - detector.threshold, 0)
    threshold = prefilter_threshold(scorer.decision, declared.false_alarms) - lowered_by
    detectors = tuple(
        Detector(sized, threshold=threshold, ignore_mask=options.ignore_mask, surface=options.surface)
        for sized in (scorer, scorer.at_size(declared.second_pixels))
    )
    return Prefilter(detectors, scorer.decision.threshold - lowered_by, window_check(detector))


def prefilter_threshold(decision: Decision, false_alarms: float) -> float:
    return min(
        decision.threshold_for(min(false_alarms, decision.false_alarm_curve[-1][1])), decision.threshold
    )
