"""What the starting model makes of a user's frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray
from rich.progress import Progress

from oddroad.core.errors import OddroadError
from oddroad.core.ground import open_road
from oddroad.core.masks import Mask
from oddroad.core.objects import build_result
from oddroad.core.sample import Sample
from oddroad.core.scorer import Scores
from oddroad.datasets.annotations.picture import FALSE_ALARM, UNWANTED
from oddroad.datasets.annotations.sampling import evenly
from oddroad.datasets.benchmarks.conventions import INLIER, VOID
from oddroad.evaluation.measuring.report import Failure
from oddroad.evaluation.metrics.frames import size_text
from oddroad.evaluation.metrics.objects import match_objects
from oddroad.media.images.ignore_mask import check_ignore_mask
from oddroad.runtimes.base import ModelScorer
from oddroad.training.finetuning.groups import GROUPS
from oddroad.training.finetuning.tuner import Examples, examples_of
from oddroad.training.finetuning.views import Studied
from oddroad.training.validation import TRACK, has_anomaly


@dataclass(frozen=True)
class Seen(Studied):
    scores: Scores
    flagged: Mask
    examples: Examples
    thumbnail: NDArray
    unlabelled_things: int
    """That the model flags, and of which the labels say nothing."""


def usable(samples: Sequence[Sample], bar: Progress) -> tuple[list[Sample], list[Failure]]:
    kinds, failures = [], []
    for sample in bar.track(samples, description="reading"):
        try:
            labels, image = sample.labels(), sample.image()[..., 0]
            if image.shape != labels.shape:
                raise OddroadError(f"the image is {size_text(image)} but the labels are {size_text(labels)}")
            kinds.append((sample, (has_anomaly(labels), FALSE_ALARM in labels, UNWANTED in labels)))
        except OddroadError as error:
            failures.append(Failure(sample.name, str(error)))
    if (count := sum(kind[0] for _, kind in kinds)) < GROUPS:
        raise OddroadError(
            f"{count} of {len(samples)} frames have a labelled anomaly, and fine-tuning needs {GROUPS}"
            + (f"; {len(failures)} could not be used, such as {failures[0]}" if failures else "")
            + ("; adapt learns from false alarms alone" if any(kind[1] for _, kind in kinds) else "")
        )
    return [sample for sample, _ in evenly(kinds, lambda pair: pair[1])], failures


def _plain(labels: NDArray) -> NDArray[np.uint8]:
    """In the benchmarks' coding."""
    table = np.arange(256, dtype=np.uint8)
    table[[FALSE_ALARM, UNWANTED]] = INLIER, VOID
    return table[labels]


def study(sample: Sample, image: NDArray, scores: Scores, model: ModelScorer, *, is_complete: bool) -> Seen:
    """Unless the labels are complete, a flagged thing that has none may be a dog in a set of potholes."""
    check_ignore_mask(model.ignored, image.shape)
    labels, unlabelled = sample.labels().copy(), 0
    result = build_result(
        scores.score, scores.layout, labels.shape[:2], model.decision, ignored=model.ignored
    )
    for found in match_objects(result.objects, _plain(labels), TRACK).false:
        if is_complete:
            labels[found.mask & (labels == INLIER)] = FALSE_ALARM
        elif FALSE_ALARM not in labels[found.mask]:
            labels[found.mask & (labels == INLIER)] = VOID
            unlabelled += 1
    packed = cv2.imencode(".png", _plain(labels))[1]
    assert scores.layout is not None
    return Seen(
        replace(sample, labels=partial(_unpacked, packed)),
        open_road(scores.layout),
        has_anomaly(labels),
        scores,
        scores.score > model.decision.threshold,
        examples_of(scores, labels),
        cv2.resize(image, (16, 12), interpolation=cv2.INTER_AREA),
        unlabelled,
    )


def _unpacked(png: NDArray) -> NDArray[np.uint8]:
    return np.asarray(cv2.imdecode(png, cv2.IMREAD_UNCHANGED), np.uint8)
