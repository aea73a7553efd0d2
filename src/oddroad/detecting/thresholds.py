"""Setting a threshold from frames that hold no anomaly."""

from collections.abc import Sequence

import cv2
import numpy as np

from oddroad.core.decision import Decision
from oddroad.core.labels import TRAFFIC
from oddroad.core.masks import Mask, resized
from oddroad.core.objects import build_result
from oddroad.core.result import DetectedObject
from oddroad.core.scorer import Scores

HIGHEST_RATE = 3.0
"""The curve ends at this many false objects a frame."""
LEVELS = 48


def _touches_traffic(found: DetectedObject, scores: Scores) -> bool:
    assert scores.layout is not None
    layout = resized(scores.layout, found.frame_shape, cv2.INTER_NEAREST_EXACT)
    return bool((layout[found.mask] == TRAFFIC).any())


def on_path_peaks(
    maps: Sequence[Scores], decision: Decision, *, road_only: bool = False, ignored: Mask | None = None
) -> list[float]:
    """The score of each object that would count as a false alarm.

    A road model is meant to flag vehicles and people, and a threshold above those is above every obstacle.
    So its objects that touch traffic are not counted.
    """
    return [
        found.score
        for one in maps
        for found in build_result(
            one.score, one.layout, one.score.shape, decision, road_only=road_only, ignored=ignored
        ).objects
        if found.on_path and not (road_only and _touches_traffic(found, one))
    ]


def fit_decision(
    maps: Sequence[Scores],
    false_alarms: float,
    outline: float | None,
    *,
    road_only: bool,
    ignored: Mask | None = None,
) -> Decision:
    """The lowest threshold from which on clean frames' `maps` give at most `false_alarms` objects a frame."""

    def peaks(threshold: float) -> list[float]:
        return on_path_peaks(
            maps, Decision(threshold=threshold, outline=outline), road_only=road_only, ignored=ignored
        )

    scores = np.concatenate([one.score[::2, ::2].ravel() for one in maps])
    top = max(float(one.score.max()) for one in maps)
    candidates = [top, *np.quantile(scores, 1 - np.geomspace(1e-6, 0.95, LEVELS)).tolist()]
    curve = []
    if outline is not None:
        # Above the outline's level objects keep their shape, so one pass gives every threshold exactly.
        found = sorted(peaks(outline), reverse=True)
        curve = [(level, count / len(maps)) for count, level in enumerate([*found, outline])]
        candidates = np.linspace(outline, min(outline, float(np.median(scores))), LEVELS)[1:].tolist()
    for threshold in candidates:
        worst = curve[-1][1] if curve else 0
        if worst > HIGHEST_RATE:
            break
        # Objects merge as the threshold falls, and a lower count for that reason is no improvement.
        curve.append((threshold, max(worst, len(peaks(threshold)) / len(maps))))
    kept = np.unique(np.geomspace(1, len(curve), 2 * LEVELS).round().astype(int) - 1)
    threshold = min(level for level, rate in curve if rate <= false_alarms)
    if outline is not None:
        # Quiet clean frames are no reason to report what the model itself thinks is more likely normal.
        threshold = max(threshold, outline)
    return Decision(
        threshold=threshold,
        outline=outline,
        false_alarm_curve=tuple(curve[index] for index in kept),
        spread=float(scores.std()) or 1,
    )
