"""What is measured once a model is trained: its threshold, and its 8-bit ranges."""

from collections.abc import Sequence
from operator import itemgetter

from safetensors.numpy import load
from torch import nn

from oddroad.calibration.thresholds import CleanFrame, fit_decision
from oddroad.core.cache import RESULT_VERSION, Cache, identity
from oddroad.core.decision import Decision
from oddroad.core.progress import progress_bar
from oddroad.core.sample import Sample
from oddroad.core.scorer import Scores
from oddroad.datasets.benchmarks.conventions import ComponentTrack
from oddroad.detector import Detector, DetectorOptions
from oddroad.media.blind import is_blind
from oddroad.models.folder import ModelFolder
from oddroad.models.tensors import Arrays, packed_weights
from oddroad.nn.quantisation import least_harmed, measure_ranges
from oddroad.nn.weights import as_arrays
from oddroad.scorers import open_folder
from oddroad.training.data.batches import TrainingSet, collate
from oddroad.training.validation import Figures, Validation, has_anomaly

RANGE_CROPS = 24
PROBE = (168, 224)
"""The window of a crop on which each layer's quantisation is tried."""


def _score(folder: ModelFolder, samples: Sequence[Sample], device: str) -> list[CleanFrame]:
    detector, frames = Detector(open_folder(folder, DetectorOptions(device=device))), []
    with progress_bar() as bar:
        for sample in bar.track(samples, description="calibrating"):
            image = sample.image()
            (scores,) = detector.scores([image])
            frames.append(CleanFrame(Scores(scores.score, scores.layout), image.shape[:2], is_blind(image)))
    return frames


def calibrate(folder: ModelFolder, clean: Sequence[Sample], false_alarms: float, device: str) -> Decision:
    """It reads no labels."""
    frames, info = _score(folder, clean, device), folder.info
    return fit_decision(frames, false_alarms, info.decision.outline, road_only=info.scope == "road")


def calibrate_on_held_out(
    folder: ModelFolder, samples: Sequence[Sample], false_alarms: float, device: str
) -> tuple[Decision, Figures]:
    """By the anomalies in `samples`. Only if there are none, by `false_alarms`."""
    frames, outline = _score(folder, samples, device), folder.info.decision.outline
    is_boat = folder.info.settings.get("segmenter", {}).get("classes", [None])[0] == "water"
    track = ComponentTrack.MARITIME if is_boat else ComponentTrack.OBSTACLE
    held_out = Validation(
        samples, [frame.scores for frame in frames], folder.info.scope == "road", track=track
    )
    if any(has_anomaly(sample.labels()) for sample in samples):
        decision = held_out.best_decision(outline)
    else:
        decision = fit_decision(frames, false_alarms, outline, road_only=held_out.road_only)
    return decision, held_out.figures(decision)


def int8_ranges(backbone: nn.Module, crops: TrainingSet, share: float) -> Arrays:
    """On the first crops of each set, however many it has, so that recipes can share their tokens."""

    def measure() -> bytes:
        places = sorted(crops.places, key=itemgetter(1))[:RANGE_CROPS]
        images = [collate([example], crops.device)["image"] for example in crops.examples(places)]
        ranges = measure_ranges(backbone, images)
        chosen = least_harmed(backbone, ranges, images[0][..., -PROBE[0] :, : PROBE[1]], share)
        return packed_weights({name: ranges[name].numpy() for name in chosen})

    key = identity(as_arrays(backbone.state_dict()), crops.data_keys[:RANGE_CROPS], share, RESULT_VERSION)
    return load(Cache("ranges").get_or_make(key, measure))
