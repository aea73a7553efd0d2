"""The cheap pass: `medium`, at a low threshold, says which frames are worth the time of `default`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from oddroad.core.decision import Decision
from oddroad.core.masks import Box
from oddroad.core.result import Result
from oddroad.core.side_by_side import MOST_AT_ONCE
from oddroad.detector import Detector, DetectorOptions
from oddroad.models.folder import find_model

MODEL = "medium"
"""`fast` saves nothing here: to lose as few obstacles, it must send far more frames on to `default`."""
FALSE_ALARMS = 0.15
"""On-path objects a clean frame at which the glance is set."""
_NEAR = 0.06
"""Of the frame's longer side. A small model outlines a known thing this loosely."""


@dataclass(frozen=True)
class Glance:
    detector: Detector
    off_path_threshold: float
    """The roadside is full of things that score a little, so there it takes more."""

    def sees_more(self, result: Result, known: Sequence[Box], was_blind: bool) -> bool:
        """Whether, by its `result`, a frame may hold something besides what is known from an earlier one."""
        margin = _NEAR * max(result.score.shape)
        suspects = (one for one in result.objects if one.on_path or one.score > self.off_path_threshold)
        return result.blind != was_blind or any(
            not any(_is_part_of(suspect.box, box, margin) for box in known) for suspect in suspects
        )


def load_glance(options: DetectorOptions, detector: Detector) -> Glance | None:
    """None for all but `default`: `medium` shares its weights, and knows nothing of what another model seeks."""
    if options.model != "default" or options.segmenter is not None:
        return None
    decision = find_model(MODEL).info.decision
    lowered_by = max(find_model("default").info.decision.threshold - detector.threshold, 0)
    quick = replace(
        options,
        model=MODEL,
        threshold=glance_threshold(decision) - lowered_by,
        false_alarms=None,
        inpaint_filter=False,  # it only lowers scores
        inpainter=None,
        at_once=MOST_AT_ONCE,
    )
    return Glance(quick.load(), decision.threshold - lowered_by)


def glance_threshold(decision: Decision, false_alarms: float = FALSE_ALARMS) -> float:
    return min(
        decision.threshold_for(min(false_alarms, decision.false_alarm_curve[-1][1])), decision.threshold
    )


def _is_part_of(suspect: Box, known: Box, margin: float) -> bool:
    (x0, y0, x1, y1), (left, top, right, bottom) = suspect, known
    overlaps = x0 < right and left < x1 and y0 < bottom and top < y1
    return overlaps and max(left - x0, top - y0, x1 - right, y1 - bottom) <= margin
