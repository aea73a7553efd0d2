"""Setting a model's threshold from frames that hold no anomaly."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from safetensors.torch import save_file
from torch import nn

from oddroad.core.files import atomic_path
from oddroad.core.labels import TRAFFIC
from oddroad.core.objects import Mask, build_result, resized
from oddroad.core.progress import progress_bar
from oddroad.core.result import DetectedObject
from oddroad.core.sample import Sample
from oddroad.detector import Detector, DetectorOptions
from oddroad.models.folder import INT8_RANGES, Decision, ModelFolder
from oddroad.nn.int8 import least_harmed, measure_ranges
from oddroad.runtimes.base import LowMaps
from oddroad.scorers import open_folder
from oddroad.training.examples import TrainingSet

HIGHEST_RATE = 3.0
"""The curve ends at this many false objects a frame."""
LEVELS = 48
RANGE_CROPS = 24
PROBE = (168, 224)
"""The window of a crop on which each layer's rounding is tried."""


def _touches_traffic(found: DetectedObject, layout: NDArray[np.uint8]) -> bool:
    return bool((resized(layout, found.frame_shape, cv2.INTER_NEAREST_EXACT)[found.mask] == TRAFFIC).any())


def fit_decision(
    maps: Sequence[LowMaps],
    false_alarms: float,
    outline: float | None,
    *,
    road_only: bool,
    ignored: Mask | None = None,
) -> Decision:
    """The lowest threshold from which on clean frames' `maps` give at most `false_alarms` objects a frame.

    A road model is meant to flag vehicles and people, and a threshold above those is above every obstacle.
    So its objects that touch traffic are not counted.
    """

    def peaks(threshold: float) -> list[float]:
        decision = Decision(threshold=threshold, outline=outline)
        return [
            found.score
            for score, layout in maps
            for found in build_result(
                score, layout, score.shape, decision, road_only=road_only, ignored=ignored
            ).objects
            if found.on_path and not (road_only and _touches_traffic(found, layout))
        ]

    scores = np.concatenate([score[::2, ::2].ravel() for score, _ in maps])
    top = max(float(score.max()) for score, _ in maps)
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


def calibrate(folder: ModelFolder, clean: Sequence[Sample], false_alarms: float, device: str) -> Decision:
    detector = Detector(open_folder(folder, DetectorOptions(device=device)))
    with progress_bar() as bar:
        maps = [
            (one.score, one.layout)
            for sample in bar.track(clean, description="calibrating")
            for one in detector.scores([sample.image()])
        ]
    return fit_decision(maps, false_alarms, folder.info.decision.outline, road_only=detector.scope == "road")


def save_int8_ranges(backbone: nn.Module, training: TrainingSet, share: float, folder: Path) -> None:
    images = [training.batch(number, 1, 0, None)["image"] for number in range(RANGE_CROPS)]
    ranges = measure_ranges(backbone, images)
    chosen = least_harmed(backbone, ranges, images[0][..., -PROBE[0] :, : PROBE[1]], share)
    with atomic_path(folder / INT8_RANGES) as scratch:
        save_file({name: ranges[name].half() for name in chosen}, scratch)
