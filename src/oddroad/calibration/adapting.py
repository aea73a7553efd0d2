"""Fitting a model to one camera: remember what it sees all the time, then set the threshold on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path

import cv2
import numpy as np

from oddroad.calibration.recurrence import STRETCHES, Drive
from oddroad.calibration.thresholds import fit_decision
from oddroad.core.appearance import unit
from oddroad.core.decision import Decision
from oddroad.core.detected_object import union_mask
from oddroad.core.errors import OddroadError
from oddroad.core.masks import Box, Mask, resized
from oddroad.core.objects import build_result
from oddroad.core.result import Result
from oddroad.core.scorer import Rgb, Scores
from oddroad.core.side_by_side import MOST_AT_ONCE, outcomes
from oddroad.media.blind import is_blind
from oddroad.media.images.ignore_mask import check_ignore_mask, read_ignore_mask
from oddroad.media.recording import Frame
from oddroad.models.folder import IGNORE_MASK, ModelFolder
from oddroad.models.memory import COUNTS, NORMAL, SURFACES, UNLIKE
from oddroad.models.tensors import Arrays
from oddroad.runtimes.base import scores_from
from oddroad.runtimes.binding import never_empty
from oddroad.runtimes.fitting import fit_frame
from oddroad.runtimes.graph_parts import GraphParts, Scoring
from oddroad.runtimes.quantisation import Floats
from oddroad.scorers import graph_of
from oddroad.tracking.pipeline import infer

MOST_FRAMES, FEWEST_FRAMES = 100, 12
SUSPICION = -2.0
"""Tokens that score above this are worth remembering."""
CERTAINTY = 2.0
"""The threshold stops here, or obstacles that recur in the footage would raise it until none is ever found."""
TOKENS_A_VIEW = 60
CLUSTER_ROUNDS = 10
NORMAL_PROTOTYPES, SURFACE_PROTOTYPES = 256, 64


@dataclass(frozen=True)
class Adaptation:
    frames: int
    blind: int
    """Further frames, which were left out."""
    has_travelled: bool
    """If not, nothing tells the vehicle's parts from an obstacle, and nothing was learnt of them."""
    threshold: float
    before: float
    """On-path objects a frame of the footage."""
    after: float
    """The same, with each stretch scored with a memory of the others."""


def _suspicious(tokens: Floats, score: Floats) -> Floats:
    _, rows, columns, width = tokens.shape
    peaks = score.reshape(rows, -1, columns, score.shape[-1] // columns).max((1, 3)).ravel()
    # Spread over the whole range, since the top alone would all be of one thing.
    ranked = np.argsort(-peaks, kind="stable")[: np.count_nonzero(peaks > SUSPICION)]
    return unit(tokens.reshape(-1, width)[ranked[:: len(ranked) // TOKENS_A_VIEW + 1]])


def _cluster(tokens: Floats, count: int) -> Floats:
    """k-means by cosine."""
    if len(tokens) <= count:
        return tokens
    centres = tokens[np.random.default_rng(0).permutation(len(tokens))[:count]]
    for _ in range(CLUSTER_ROUNDS):
        members = (tokens @ centres.T).argmax(1) == np.arange(count)[:, None]
        # A still camera repeats tokens, which leaves clusters empty.
        centres = np.where(members.any(1, keepdims=True), unit(members @ tokens), centres)
    return centres


def _flagged_tokens(result: Result) -> tuple[Floats, Floats]:
    """A frame's unit tokens, and how much of each shows an object or traffic."""
    tokens = unit(result.token_grids[-1].tokens)
    flagged = union_mask(result.objects, result.score.shape) | result.traffic
    return tokens, resized(flagged.astype(np.float32), tokens.shape[:2], cv2.INTER_AREA)


def _without(scores: Scores, boxes: Sequence[Box]) -> Scores:
    score = scores.score.copy()
    for x0, y0, x1, y1 in boxes:
        score[y0:y1, x0:x1] = SUSPICION
    return replace(scores, score=score)


class Adapter:
    def __init__(self, base: ModelFolder, ignore_mask: Path | None = None) -> None:
        base.require("adapt")
        mask = ignore_mask or base.ignore_mask
        self.base, self.ignored = base, read_ignore_mask(mask) if mask else None
        self.graph = graph_of(base)
        # The costly part before the cut runs once a frame, and the rest for each memory.
        cut = base.info.cut_points.memory
        assert cut
        self._views = cut.views
        parts = GraphParts(self.graph, base)
        self._before_memory = parts.open(cut.names, list(COUNTS), MOST_AT_ONCE)
        self._after_memory = Scoring(parts, ["score", "layout"], [*COUNTS, *cut.names], MOST_AT_ONCE)
        self.old_memory = {name: base.weights[name].astype(np.float32) for name in COUNTS}
        self.memory = dict(self.old_memory)
        self._sides: list[Floats] = []
        """The labelled tokens of the surface, and of the rest."""

    def _see(self, frame: Rgb) -> Arrays:
        check_ignore_mask(self.ignored, frame.shape)
        frames: Arrays = {"frames": fit_frame(frame, self.base.info.pixels, self.base.info.resizing)[None]}
        values = self._before_memory(frames | never_empty(self.memory))
        return frames | values | {name: values[name].astype(np.float16) for name in self._views}

    def _scores(self, seen: Sequence[Arrays], memory: Arrays) -> list[Scores]:
        inputs = [one | never_empty(memory) for one in seen]
        maps = outcomes(self._after_memory, inputs, self._after_memory.at_once)
        return [
            scores_from(one | its, one["frames"].shape[1:3])[0] for one, its in zip(seen, maps, strict=True)
        ]

    def _result(self, decision: Decision, seen: Arrays, scores: Scores) -> Result:
        result = build_result(
            scores.score,
            scores.layout,
            scores.score.shape,
            decision,
            ignored=self.ignored,
            tokens=scores.tokens,
            far_tokens=scores.far_tokens,
            far_box=scores.far_box,
        )
        return replace(result, image=seen["frames"][0])

    def learn_surface(self, labelled: Iterable[tuple[Rgb, Mask]]) -> None:
        surface, rest = [], []
        for frame, mask in labelled:
            seen = self._see(frame)
            result = self._result(self.base.info.decision, seen, *self._scores([seen], self.old_memory))
            tokens, flagged = _flagged_tokens(result)
            share = resized(mask.astype(np.float32), tokens.shape[:2], cv2.INTER_AREA)
            is_surface = share > 0.9
            # A quick brush goes over what floats there. But the surface itself may be what the model flags.
            painted_over = (is_surface & (flagged > 0.5)).view(np.uint8)
            is_clear = is_surface & (cv2.dilate(painted_over, np.ones((3, 3))) == 0)  # neighbours look alike
            if is_clear.any() and flagged[is_surface].mean() < 0.5:
                is_surface = is_clear
            surface.append(tokens[is_surface])
            rest.append(tokens[share < 0.1])
        self._sides = [np.concatenate(surface), np.concatenate(rest)]
        for side, what in zip(self._sides, ("of the surface (white)", "else (black)"), strict=True):
            if not len(side):
                raise OddroadError(f"the masks show next to nothing {what}")

    def _surfaces(self, results: Sequence[Result]) -> Floats:
        """What is nearer to the surface than to the rest is drivable, so the rest takes in the footage's things."""
        surface, rest = (_cluster(side, SURFACE_PROTOTYPES) for side in self._sides)
        things = np.concatenate([tokens[flagged > 0.5] for tokens, flagged in map(_flagged_tokens, results)])
        things = things[(things @ surface.T).max(1) < UNLIKE]
        rest = np.concatenate([rest, _cluster(things, SURFACE_PROTOTYPES)])
        # A side with few tokens repeats them, which changes no likeness.
        return np.stack(
            [np.resize(side, (2 * SURFACE_PROTOTYPES, side.shape[1])) for side in (surface, rest)]
        )

    def _with(self, drive: Drive, frames: Mask) -> Arrays:
        """The memory, with what is normal in those frames."""
        tokens = np.concatenate([drive.normal[0][:0], *compress(drive.normal, frames)])
        prototypes = drive.sparing_what_passed(_cluster(tokens, NORMAL_PROTOTYPES))
        return self.memory | {NORMAL: np.concatenate([self.memory[NORMAL], prototypes])}

    def fit(self, frames: Iterable[Rgb], false_alarms: float, output: Path) -> Adaptation:
        """Writes the adapted model into the empty folder `output`."""
        inferred = [
            one for _, one in infer(self._see_unless_blind, map(Frame, frames), self._before_memory.at_once)
        ]
        seen = [one for one in inferred if one]
        if len(seen) < FEWEST_FRAMES:
            raise OddroadError(
                f"the footage gave {len(seen)} frames that show anything, and adapting needs at least {FEWEST_FRAMES}"
            )
        old = self.base.info.decision
        results = list(map(partial(self._result, old), seen, self._scores(seen, self.old_memory)))
        if self._sides:
            self.memory[SURFACES] = self._surfaces(results)
        suspicious = [
            np.concatenate([_suspicious(one[tokens], one[score]) for tokens, score in self._views.items()])
            for one in seen
        ]
        drive = Drive(results, suspicious)
        # A memory explains the frames it was made from too well, so the threshold is set on held-out stretches.
        held_out = []
        for stretch in range(STRETCHES):
            is_held = drive.stretches == stretch
            held_out += self._scores(list(compress(seen, is_held)), self._with(drive, ~is_held))
        decision = old
        if drive.has_travelled:
            clean = list(map(_without, held_out, drive.obstacles))
            decision = fit_decision(clean, false_alarms, old.outline, road_only=False, ignored=self.ignored)
            threshold = min(decision.threshold, max(CERTAINTY, old.threshold))
            decision = decision.model_copy(update={"threshold": threshold})
        self._write(self._with(drive, np.ones(len(seen), bool)), decision, output)
        before, after = (
            sum(found.on_path for result in group for found in result.objects) / len(seen)
            for group in (results, map(partial(self._result, decision), seen, held_out))
        )
        return Adaptation(
            len(seen), len(inferred) - len(seen), drive.has_travelled, decision.threshold, before, after
        )

    def _see_unless_blind(self, frame: Rgb) -> Arrays | None:
        return None if is_blind(frame) else self._see(frame)

    def _write(self, memory: Arrays, decision: Decision, output: Path) -> None:
        extras = {}
        if self.ignored is not None:
            extras[IGNORE_MASK] = cv2.imencode(".png", self.ignored * np.uint8(255))[1].tobytes()
        description = f"{self.base.name}, adapted to one camera."
        self.base.write_derived(
            output, self.graph, memory, extras, "your footage", description=description, decision=decision
        )
