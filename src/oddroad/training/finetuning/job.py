"""From a model and a user's labelled frames to a new model folder."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from rich.progress import Progress

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.names import counted
from oddroad.core.progress import progress_bar
from oddroad.core.scorer import Scores
from oddroad.datasets.annotations.opening import LabelledSet, open_labelled
from oddroad.datasets.benchmarks.benchmark import Request
from oddroad.detector import DetectorOptions
from oddroad.evaluation.measuring.benchmark import require_labels
from oddroad.evaluation.measuring.report import Failure
from oddroad.models.folder import FILES, ModelFolder, find_model
from oddroad.nn.graphs import make_graph
from oddroad.nn.methods import build_method
from oddroad.nn.methods.tuned_head import TUNED_HEADS, TunedHead
from oddroad.nn.weights import as_arrays
from oddroad.scorers import open_folder
from oddroad.training.finetuning.groups import GROUPS, hold_out_groups
from oddroad.training.finetuning.level import Peaks
from oddroad.training.finetuning.mixture import Mixture
from oddroad.training.finetuning.other_roads import read_other_roads
from oddroad.training.finetuning.study import Seen, study, usable
from oddroad.training.finetuning.tokens import CachedScorer
from oddroad.training.finetuning.tuner import (
    Examples,
    as_of_a_view,
    examples_of,
    familiarity_of,
    fit_head,
    head_maps,
    odds_of,
)
from oddroad.training.finetuning.views import grafted_view, marked_view
from oddroad.training.validation import Figures, Validation
from oddroad.writers.output import claim_folder

STEPS, STEPS_A_VIEW = 480, 4
MARKED = 5
"""One view in so many has drawn marks."""
DRAWS = 16
"""From each component of other roads."""
LOG_SECONDS = 10

Notify = Callable[[str], object]


@dataclass(frozen=True)
class FineTuning:
    before: Figures
    after: Figures
    """With each group scored by a tuned head that was learnt from the others."""
    failures: Sequence[Failure]


def finetune(
    request: Request,
    output: Path,
    model: str | Path = "default",
    *,
    classes: Collection[str] = (),
    steps: int = STEPS,
    false_alarms: float | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    notify: Notify = lambda message: None,
) -> FineTuning:
    base = find_model(model)
    base.require("finetune")
    if output.resolve() == base.path:
        raise UsageError(f"{output} is the starting model: name a new folder")
    options = DetectorOptions(device=device)
    with (
        claim_folder(output, "model", writes=FILES, overwrite=overwrite) as claimed,
        progress_bar(log_seconds=LOG_SECONDS) as bar,
    ):
        own = open_labelled(request, classes, claimed.scratch)
        frames, failures, scorer = _studied(own, base, options, bar, notify)
        groups = hold_out_groups([one.has_anomaly for one in frames], [one.thumbnail for one in frames])
        grouped = [[frames[place] for place in group] for group in groups]
        examples = _examples(grouped, scorer, steps // STEPS_A_VIEW, seed, bar)
        if (others := read_other_roads(base)) is None:
            notify(
                f"oddroad has no other roads for the backbone of {base.name}: add frames of many to your set"
            )
        head, held_out, peaks = _learnt(grouped, examples, others, steps, seed, bar)

        decision = base.info.decision
        level = peaks.best_level() if false_alarms is None else peaks.level_for(false_alarms)
        for each in {head, *(its for _, its in held_out)}:
            each.odds.bias.add_(decision.threshold - level)  # so the threshold stays for all else
            each.caution.fill_(max(peaks.cautious_level() - level, 0))
            each.familiar.fill_(peaks.familiar())
        before, after = [], []
        for one, its in held_out:
            raised, relief = head_maps(its, one.scores)
            before.append(one.scores)
            after.append(Scores(np.maximum(one.scores.score, raised) - relief, one.scores.layout))
        samples, ignored = [one.sample for one, _ in held_out], scorer.model.ignored
        old, new = (Validation(samples, maps, ignored=ignored).figures(decision) for maps in (before, after))
        with claimed.writing_folder() as folder:
            _write(base, head, folder)
    return FineTuning(old, new, failures)


def _studied(
    own: LabelledSet, base: ModelFolder, options: DetectorOptions, bar: Progress, notify: Notify
) -> tuple[list[Seen], list[Failure], CachedScorer]:
    if own.benchmark:
        require_labels(own.benchmark)
    taught = ", ".join(f"{count} × {name}" for name, count in own.classes.items())
    notify(f"{counted(len(own.samples), 'frame')} with {own.form}{taught and f': {taught}'}")
    samples, failures = usable(own.samples, bar)
    if own.unlabelled:
        notify(f"left out {counted(own.unlabelled, 'image')} without labels")
    if beyond := own.passed_over + len(own.samples) - len(samples) - len(failures):
        notify(f"left out {counted(beyond, 'frame')} beyond the limit, evenly over the set")
    for failure in failures:
        notify(f"left out {failure}")
    scorer, frames = CachedScorer(open_folder(base, options)), []
    for sample in bar.track(samples, description="step 1 of 3, measuring"):
        image = sample.image()
        frames.append(
            study(sample, image, scorer(image), scorer.model, is_complete=own.benchmark is not None)
        )
    if scorer.reused:
        notify(f"continuing: an earlier run had measured {counted(scorer.reused, 'frame')}")
    if count := sum(one.unlabelled_things for one in frames):
        notify(
            f'left as they are: {counted(count, "flagged thing")} with no label; "false alarm" would quieten one'
        )
    return frames, failures, scorer


def _examples(
    groups: Sequence[Sequence[Seen]], scorer: CachedScorer, views: int, seed: int, bar: Progress
) -> list[list[Examples]]:
    """For each group, those of its frames and of views that show nothing of the other groups."""
    examples = [[frame.examples for frame in group] for group in groups]
    for number in bar.track(range(views), description="step 2 of 3, varying the frames"):
        rng, (turn, part) = np.random.default_rng([seed, number]), divmod(number, GROUPS)
        donors = [frame for frame in groups[part] if frame.has_anomaly]
        among = groups[part] if turn % 2 else donors
        frame = among[int(rng.integers(len(among)))]
        is_marked = turn % MARKED == MARKED - 1
        image, labels = marked_view(frame, rng) if is_marked else grafted_view(frame, donors, rng)
        examples[part].append(as_of_a_view(examples_of(scorer(image), labels), rng))
    if sum(any(len(one.anomalous) for one in part) for part in examples) < 2:
        raise OddroadError(
            "the anomalies are too small for the model to see: add frames in which they are nearer"
        )
    return examples


def _learnt(
    groups: Sequence[Sequence[Seen]],
    examples: Sequence[Sequence[Examples]],
    others: Mixture | None,
    steps: int,
    seed: int,
    bar: Progress,
) -> tuple[TunedHead, list[tuple[Seen, TunedHead]], Peaks]:
    """The head of all frames; each frame with one that never saw its group; and the peaks that those give."""
    advance = partial(bar.advance, bar.add_task("step 3 of 3, learning", total=steps * (GROUPS + 1)))
    held_out, peaks = [], Peaks()
    width = examples[0][0].normal.shape[1]
    drawn = others.draw(DRAWS, np.random.default_rng(seed)) if others else np.empty((0, 0, width), np.float16)
    for part, group in enumerate(groups):
        rest = list(chain(*examples[:part], *examples[part + 1 :]))
        is_held = np.arange(len(drawn)) % GROUPS == part
        head = fit_head(rest, drawn[~is_held].reshape(-1, width), steps, seed, advance)
        for frame in group:
            held_out.append((frame, head))
            peaks.add(head_maps(head, frame.scores)[0], frame.sample.labels(), frame.flagged)
            peaks.familiarities.append(familiarity_of(head, frame.scores))
        if others:
            peaks.of_other_roads.append(float(odds_of(head, drawn[is_held]).max()))
    head = fit_head(list(chain(*examples)), drawn.reshape(-1, width), steps, seed, advance)
    return head, held_out, peaks


def _write(base: ModelFolder, head: TunedHead, folder: Path) -> None:
    earlier = base.info.settings.get(TUNED_HEADS, [])
    settings = base.info.settings | {TUNED_HEADS: [*earlier, head.settings.model_dump()]}
    graph = make_graph(base.info.method, settings)
    assert graph
    # A tuned head follows the refiner and needs the tokens, so the graph cannot be cut there.
    cut_points = (
        build_method(base.info.method, settings, base.name).cut_points().model_copy(update={"refiner": None})
    )
    base.write_derived(
        folder,
        graph,
        as_arrays(head.state_dict(prefix=f"{TUNED_HEADS}.{len(earlier)}.")),
        {},
        "your frames",
        description=f"{base.name}, fine-tuned on your frames.",
        settings=settings,
        cut_points=cut_points,
        recipe={"fine-tuned": base.weights_hash},
    )
