"""Setting a threshold from frames that hold no anomaly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from oddroad.core.decision import Decision
from oddroad.core.detected_object import DetectedObject, union_mask
from oddroad.core.labels import TRAFFIC
from oddroad.core.masks import Mask, area_of, resized
from oddroad.core.objects import build_result, find_things, regions
from oddroad.core.result import Result
from oddroad.core.scorer import Scores

HIGHEST_RATE = 3.0
"""The curve ends at this many false objects a frame."""
LEVELS = 48
CLEARANCE = 0.03
"""Of the scores' spread: how far above a peak a threshold stays, so that another CPU does not tip it."""


@dataclass(frozen=True)
class CleanFrame:
    scores: Scores
    shape: tuple[int, int]
    """The size at which objects are found."""
    blind: bool = False


@dataclass(frozen=True)
class _Counter:
    road_only: bool
    ignored: Mask | None

    def result(self, frame: CleanFrame, decision: Decision) -> Result:
        return build_result(
            frame.scores.score,
            frame.scores.layout,
            frame.shape,
            decision,
            road_only=self.road_only,
            ignored=self.ignored,
            blind=frame.blind,
        )

    def alarms(self, objects: Sequence[DetectedObject], frame: CleanFrame) -> list[DetectedObject]:
        """A road model is meant to flag vehicles and people, and a threshold above those is above every obstacle.

        So its objects that touch traffic are not counted.
        """
        alarms = [found for found in objects if found.on_path]
        if not (self.road_only and alarms) or frame.scores.layout is None:
            return alarms
        traffic = resized(frame.scores.layout, frame.shape, cv2.INTER_NEAREST_EXACT) == TRAFFIC
        return [found for found in alarms if not traffic[found.mask].any()]

    def count(self, frames: Sequence[CleanFrame], decision: Decision) -> int:
        return sum(
            len(self.alarms(self.result(frame, decision).objects, frame))
            for frame in frames
            if frame.scores.score.max() > decision.threshold
        )

    def changes(self, frame: CleanFrame, outline: float) -> Iterator[tuple[float, int]]:
        """Each score at which a falling threshold changes the frame's count, and by how much.

        Above the outline's level regions keep their shape, so one pass gives them all. Each may join others.
        """
        result = self.result(frame, Decision(threshold=outline, outline=outline))
        on_path = [found for found in result.objects if found.on_path]
        parts, before = list(_fragments(on_path, result)), 0
        for peak in sorted({found.score for found in (*parts, *on_path)}, reverse=True):
            just_below = Decision(threshold=np.nextafter(peak, -np.inf), outline=outline)
            count = len(self.alarms(find_things(parts, result.score, just_below), frame))
            yield peak, count - before
            before = count


def _fragments(objects: Sequence[DetectedObject], result: Result) -> Iterator[DetectedObject]:
    for box, mask in regions(union_mask(objects, result.score.shape)):
        yield replace(objects[0], box=box, box_mask=mask, score=float(result.score[area_of(box)][mask].max()))


def _curve_to_outline(
    counter: _Counter, frames: Sequence[CleanFrame], outline: float, margin: float
) -> list[tuple[float, float]]:
    changes = sorted((change for frame in frames for change in counter.changes(frame, outline)), reverse=True)
    curve, above, count, worst = [], np.inf, 0, 0
    for peak, change in changes:
        if peak < above:
            worst = max(worst, count)
            curve.append((peak + min(margin, (above - peak) / 2), worst / len(frames)))
        above, count = peak, count + change
    return [*curve, (outline, max(worst, count) / len(frames))]


def fit_decision(
    frames: Sequence[CleanFrame | Scores],
    false_alarms: float,
    outline: float | None,
    *,
    road_only: bool,
    ignored: Mask | None = None,
) -> Decision:
    """The lowest threshold, clear of any peak, from which on there are at most `false_alarms` objects a frame."""
    clean = [one if isinstance(one, CleanFrame) else CleanFrame(one, one.score.shape) for one in frames]
    counter = _Counter(road_only, ignored)
    scores = np.concatenate([one.scores.score[::2, ::2].ravel() for one in clean])
    spread = float(scores.std()) or 1
    margin = CLEARANCE * spread
    if outline is None:
        top = max(float(one.scores.score.max()) for one in clean)
        levels = np.quantile(scores, 1 - np.geomspace(1e-6, 0.95, LEVELS)).tolist()
        curve, candidates = [], [level + margin for level in (top, *levels)]
    else:
        curve = _curve_to_outline(counter, clean, outline, margin)
        candidates = np.linspace(outline, min(outline, float(np.median(scores))), LEVELS)[1:].tolist()
    for threshold in candidates:
        worst = curve[-1][1] if curve else 0
        if worst > HIGHEST_RATE:
            break
        count = counter.count(clean, Decision(threshold=threshold, outline=outline))
        # Objects merge as the threshold falls, and a lower count for that reason is no improvement.
        curve.append((threshold, max(worst, count / len(clean))))
    kept = np.unique(np.geomspace(1, len(curve), 2 * LEVELS).round().astype(int) - 1)
    threshold = min(level for level, rate in curve if rate <= false_alarms)
    if outline is not None:
        # Quiet clean frames are no reason to report what the model itself thinks is more likely normal.
        threshold = max(threshold, outline)
    return Decision(
        threshold=threshold,
        outline=outline,
        false_alarm_curve=tuple(curve[index] for index in kept),
        spread=spread,
    )
