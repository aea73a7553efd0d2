"""What is measured once a model is trained: its threshold, and its 8-bit ranges."""

from collections.abc import Sequence
from pathlib import Path

from torch import nn

from oddroad.core.decision import Decision
from oddroad.core.progress import progress_bar
from oddroad.core.sample import Sample
from oddroad.core.scorer import Scores
from oddroad.detecting.thresholds import fit_decision
from oddroad.detector import Detector, DetectorOptions
from oddroad.models.folder import INT8_RANGES, ModelFolder
from oddroad.models.tensors import write_weights
from oddroad.nn.int8 import least_harmed, measure_ranges
from oddroad.scorers import open_folder
from oddroad.training.examples import TrainingSet

RANGE_CROPS = 24
PROBE = (168, 224)
"""The window of a crop on which each layer's rounding is tried."""


def calibrate(folder: ModelFolder, clean: Sequence[Sample], false_alarms: float, device: str) -> Decision:
    detector = Detector(open_folder(folder, DetectorOptions(device=device)))
    with progress_bar() as bar:
        maps = [
            Scores(one.score, one.layout)
            for sample in bar.track(clean, description="calibrating")
            for one in detector.scores([sample.image()])
        ]
    return fit_decision(maps, false_alarms, folder.info.decision.outline, road_only=detector.scope == "road")


def save_int8_ranges(backbone: nn.Module, training: TrainingSet, share: float, folder: Path) -> None:
    images = [training.batch(number, 1, 0, None)["image"] for number in range(RANGE_CROPS)]
    ranges = measure_ranges(backbone, images)
    chosen = least_harmed(backbone, ranges, images[0][..., -PROBE[0] :, : PROBE[1]], share)
    write_weights({name: ranges[name].numpy() for name in chosen}, folder / INT8_RANGES)
