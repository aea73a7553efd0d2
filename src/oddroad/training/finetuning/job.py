"""From a model and a user's labelled frames to a new model folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from rich.progress import Progress

from oddroad.core.decision import Decision
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.ground import open_road
from oddroad.core.objects import build_result
from oddroad.core.progress import progress_bar
from oddroad.core.sample import Sample
from oddroad.core.scorer import Scores
from oddroad.datasets.benchmarks.benchmark import Request
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER, VOID
from oddroad.detector import Detector, DetectorOptions
from oddroad.evaluation.measuring.report import Failure
from oddroad.evaluation.metrics.frames import size_text
from oddroad.media.images.ignore_mask import check_ignore_mask
from oddroad.models.folder import FILES, ModelFolder, find_model
from oddroad.nn.eager import EagerScorer, choose_device
from oddroad.nn.methods.outlier_head.method import OutlierHead
from oddroad.nn.weights import as_arrays, load_method, own_state
from oddroad.runtimes.fitting import working_size
from oddroad.scorers import graph_of, open_folder
from oddroad.training.finetuning.examples import Studied, make_example
from oddroad.training.finetuning.frames import GROUPS, UserFrames, hold_out_groups, open_frames
from oddroad.training.finetuning.tuner import Tuner
from oddroad.training.validation import Figures, Validation, has_anomaly
from oddroad.writers.output import claim_folder

MOST_FRAMES = 150
"""Of those with an anomaly, and again of those without."""
CROPS_A_STEP = 2
SUSPICION = -2.0
"""Normal places that score above this are shown more often."""


@dataclass(frozen=True)
class FineTuning:
    before: Figures
    after: Figures
    """With each group scored by a model that was tuned on the others."""
    unlabelled: int
    passed_over: int
    """Frames beyond the limit."""
    failures: Sequence[Failure]


def finetune(
    request: Request,
    output: Path,
    model: str | Path = "default",
    *,
    steps: int = 240,
    false_alarms: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> FineTuning:
    base = find_model(model)
    base.require("finetune")
    if output.resolve() == base.path:
        raise UsageError(f"{output} is the starting model: name a new folder")
    options, own = DetectorOptions(device=device), open_frames(request)
    with claim_folder(output, "model", writes=FILES, overwrite=overwrite) as claimed:
        with progress_bar() as bar:
            samples, failures = _usable(own.samples, bar)
            detector = Detector(open_folder(base, options))
            method = load_method(base).to(choose_device(options.device))
            assert isinstance(method, OutlierHead)
            frames, before, groups = _study(replace(own, samples=samples), detector, method, base, bar)
            after = replace(before, maps=_tune(base, method, frames, groups, steps, bar))
        old = base.info.decision
        # A higher threshold than before would lose obstacles of which these frames have no example.
        decision = after.best_decision(old.outline, ceiling=old.threshold)
        if false_alarms is not None:
            level = decision.threshold_for(min(false_alarms, decision.false_alarm_curve[-1][1]))
            decision = decision.model_copy(update={"threshold": level})
        passed_over = len(own.samples) - len(samples) - len(failures)
        outcome = FineTuning(
            before.figures(old), after.figures(decision), own.unlabelled, passed_over, failures
        )
        with claimed.writing_folder() as folder:
            base.write_derived(
                folder,
                graph_of(base),
                as_arrays(own_state(method)),
                {},
                "your frames",
                description=f"{base.name}, fine-tuned on your frames.",
                decision=decision,
                recipe={"fine-tuned": base.weights_hash},
            )
    return outcome


def _usable(samples: Sequence[Sample], bar: Progress) -> tuple[list[Sample], list[Failure]]:
    kinds: dict[bool, list[int]] = {True: [], False: []}
    failures = []
    for place, sample in enumerate(bar.track(samples, description="reading")):
        try:
            labels, image = sample.labels(), sample.image()[..., 0]
            if image.shape != labels.shape:
                raise OddroadError(f"the image is {size_text(image)} but the labels are {size_text(labels)}")
            kinds[has_anomaly(labels)].append(place)
        except OddroadError as error:
            failures.append(Failure(sample.name, str(error)))
    if len(kinds[True]) < GROUPS:
        raise OddroadError(
            f"{len(kinds[True])} of {len(samples)} frames have a labelled anomaly, and fine-tuning needs {GROUPS}"
            + (f"; {len(failures)} could not be used, such as {failures[0]}" if failures else "")
        )
    chosen = [
        places[index]
        for places in kinds.values()
        for index in np.linspace(0, len(places) - 1, min(len(places), MOST_FRAMES)).round().astype(int)
    ]
    return [samples[place] for place in sorted(chosen)], failures


def _study(
    own: UserFrames, detector: Detector, method: OutlierHead, base: ModelFolder, bar: Progress
) -> tuple[list[Studied], Validation, list[list[int]]]:
    frames, maps, thumbnails = [], [], []
    global_share = method.settings.first_look / 32 if method.settings.second_look else 1
    for sample in bar.track(own.samples, description="measuring"):
        image = sample.image()
        check_ignore_mask(detector.scorer.ignored, image.shape)
        (scores,) = detector.scores([image])
        assert scores.layout is not None
        maps.append(Scores(scores.score, scores.layout))
        if not own.marks_unreviewed:
            sample = replace(
                sample, labels=partial(_without_flagged, sample.labels, maps[-1], base.info.decision)
            )
        scale = global_share * working_size(image.shape[0], image.shape[1], base.info.pixels)[0] / len(image)
        road, suspect = open_road(scores.layout), scores.score > SUSPICION
        frames.append(Studied(sample, scale, road, suspect, has_anomaly(sample.labels())))
        thumbnails.append(cv2.resize(image, (16, 12), interpolation=cv2.INTER_AREA))
    before = Validation([frame.sample for frame in frames], maps, ignored=detector.scorer.ignored)
    return frames, before, hold_out_groups([frame.has_anomaly for frame in frames], thumbnails)


def _without_flagged(read: Callable[[], NDArray], scores: Scores, decision: Decision) -> NDArray:
    labels = read()
    for found in build_result(scores.score, scores.layout, labels.shape[:2], decision).objects:
        if not (labels[mask := found.mask] == ANOMALY).any():
            labels[mask & (labels == INLIER)] = VOID
    return labels


def _tune(
    base: ModelFolder,
    method: OutlierHead,
    frames: Sequence[Studied],
    groups: Sequence[Sequence[int]],
    steps: int,
    bar: Progress,
) -> list[Scores]:
    """Leaves the method tuned on all frames. Returns each frame's scores from heads that never saw its group."""
    tuner, most_zoom = Tuner(method), 2.2 if method.settings.second_look else 1.5
    examples: list[list[dict[str, torch.Tensor]]] = [[] for _ in groups]
    for number in bar.track(range(max(steps * CROPS_A_STEP, len(groups))), description="making crops"):
        part = number % len(groups)
        canvas = make_example(
            [frames[place] for place in groups[part]], most_zoom, np.random.default_rng(number)
        )
        examples[part].append(tuner.prepare(canvas))

    advance = partial(bar.advance, bar.add_task("tuning", total=steps * (len(groups) + 1)))
    scorer = EagerScorer(base, method, str(tuner.device), None, compiled=False)
    if tuner.device.type == "cpu":
        method.backbone.forward = tuner.encode  # compiled, and so several times quicker
    maps = {}
    for group, left_out in zip(groups, examples, strict=True):
        tuner.tune([one for part in examples if part is not left_out for one in part], steps, advance)
        for place in group:
            scores = scorer(frames[place].sample.image())
            maps[place] = Scores(scores.score, scores.layout)
    tuner.tune([one for part in examples for one in part], steps, advance)
    return [maps[place] for place in range(len(frames))]
