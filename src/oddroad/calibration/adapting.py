"""Fitting a model to one camera: remember what it sees all the time, then set the threshold on it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from oddroad.calibration.thresholds import fit_decision, on_path_peaks
from oddroad.core.appearance import unit
from oddroad.core.decision import Decision
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.masks import Mask, resized
from oddroad.core.scorer import Rgb, Scores
from oddroad.core.side_by_side import MOST_AT_ONCE, outcomes
from oddroad.media.blind import is_blind
from oddroad.media.folders import files_below
from oddroad.media.images.ignore_mask import check_ignore_mask, read_ignore_mask
from oddroad.media.images.masks import read_colours
from oddroad.media.images.stills import IMAGE_SUFFIXES, read_image
from oddroad.media.recording import Frame
from oddroad.models.folder import IGNORE_MASK, ModelFolder
from oddroad.models.memory import ALIKE, COUNTS, NORMAL, SURFACES
from oddroad.models.tensors import Arrays
from oddroad.runtimes.binding import never_empty
from oddroad.runtimes.fitting import fit_frame
from oddroad.runtimes.graph_parts import GraphParts, Scoring
from oddroad.runtimes.quantisation import Floats
from oddroad.scorers import graph_of
from oddroad.tracking.pipeline import infer

MOST_FRAMES, FEWEST_FRAMES, MOST_LABELLED = 100, 12, 30
STRETCHES = 6
"""The footage is cut into this many. Something is normal only if it shows in two of them."""
SUSPICION = -2.0
"""Tokens that score above this are worth remembering."""
CERTAINTY = 2.0
"""The threshold stops here, or one real obstacle in the footage would raise it until none is ever found."""
TOKENS_A_VIEW = 60
CLUSTER_ROUNDS = 10
NORMAL_PROTOTYPES, SURFACE_PROTOTYPES = 256, 64


@dataclass(frozen=True)
class Adaptation:
    frames: int
    blind: int
    """Further frames, which were left out."""
    threshold: float
    before: float
    """On-path objects a frame of the footage."""
    after: float
    """The same, with each stretch judged by a memory of the others."""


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


def recurring_prototypes(stretches: Sequence[Floats]) -> Floats:
    """Prototypes of the unit tokens that have a lookalike in another stretch. A passing obstacle has none."""
    recurring = []
    for index, tokens in enumerate(stretches):
        others = np.concatenate([other for place, other in enumerate(stretches) if place != index])
        recurring.append(tokens[(tokens @ others.T >= ALIKE).any(1)])
    return _cluster(np.concatenate(recurring), NORMAL_PROTOTYPES)


def read_surface(path: Path) -> Mask:
    """One colour on black. With more, as in a mask of classes, nothing says which is drivable."""
    colours = read_colours(path).astype(np.float32)
    brightness = colours.max(2)
    surface = brightness > brightness.max() / 2
    paint = np.median(colours[surface], 0) if surface.any() else 0
    unclear = np.abs(colours - surface[..., None] * paint).max(2) > brightness.max() / 8
    # Soft edges are no third colour.
    if cv2.erode(unclear.view(np.uint8), np.ones((5, 5), np.uint8)).mean() > 0.002:
        raise OddroadError(
            f"{path} has several classes: make it white on the drivable surface, and black elsewhere"
        )
    return surface


def read_labelled(folder: Path) -> Iterator[tuple[Rgb, Mask]]:
    """`images/`, and `masks/` of the same names that are white on the drivable surface."""
    root = folder / "images"
    images = (
        [path for path in files_below(root) if path.suffix.lower() in IMAGE_SUFFIXES] if root.is_dir() else []
    )
    masks = [folder / "masks" / image.relative_to(root).with_suffix(".png") for image in images]
    if not 0 < len(images) <= MOST_LABELLED:
        raise UsageError(f"{root} has {len(images)} images, and needs 1 to {MOST_LABELLED}")
    if missing := [mask for mask in masks if not mask.is_file()]:
        raise OddroadError(f"{len(missing)} of {len(images)} images lack a mask, such as {missing[0]}")
    for image, mask in zip(images, masks, strict=True):
        frame, surface = read_image(image), read_surface(mask)
        if frame.shape[:2] != surface.shape:
            raise OddroadError(f"{mask} is not the size of its image")
        yield frame, surface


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

    def _see(self, frame: Rgb) -> Arrays:
        check_ignore_mask(self.ignored, frame.shape)
        frames: Arrays = {"frames": fit_frame(frame, self.base.info.pixels, self.base.info.resizing)[None]}
        values = self._before_memory(frames | never_empty(self.memory))
        return frames | values | {name: values[name].astype(np.float16) for name in self._views}

    def _scores(self, seen: Sequence[Arrays], memory: Arrays) -> list[Scores]:
        inputs = (one | never_empty(memory) for one in seen)
        maps = outcomes(self._after_memory, inputs, self._after_memory.at_once)
        return [Scores(one["score"][0], one["layout"][0].astype(np.uint8)) for one in maps]

    def learn_surface(self, labelled: Iterable[tuple[Rgb, Mask]]) -> None:
        surface, rest = [], []
        for frame, mask in labelled:
            tokens = unit(self._see(frame)["tokens"][0])
            share = resized(mask.astype(np.float32), tokens.shape[:2], cv2.INTER_AREA)
            surface.append(tokens[share > 0.9])
            rest.append(tokens[share < 0.1])
        sides = [np.concatenate(surface), np.concatenate(rest)]
        for side, what in zip(sides, ("of the surface (white)", "else (black)"), strict=True):
            if not len(side):
                raise OddroadError(f"the masks show next to nothing {what}")
        # A side with few tokens repeats them, which changes no likeness.
        shape = (SURFACE_PROTOTYPES, sides[0].shape[1])
        self.memory[SURFACES] = np.stack(
            [np.resize(_cluster(side, SURFACE_PROTOTYPES), shape) for side in sides]
        )

    def _with(self, stretches: Sequence[Floats]) -> Arrays:
        return self.memory | {NORMAL: np.concatenate([self.memory[NORMAL], recurring_prototypes(stretches)])}

    def fit(self, frames: Iterable[Rgb], false_alarms: float, output: Path) -> Adaptation:
        """Writes the adapted model into the empty folder `output`."""
        sighted = infer(
            lambda image: None if is_blind(image) else self._see(image),
            map(Frame, frames),
            self._before_memory.at_once,
        )
        looks = [one for _, one in sighted]
        seen = [one for one in looks if one]
        if len(seen) < FEWEST_FRAMES:
            raise OddroadError(
                f"the footage gave {len(seen)} frames that show anything, and adapting needs at least {FEWEST_FRAMES}"
            )
        stretches = [[seen[index] for index in part] for part in np.array_split(range(len(seen)), STRETCHES)]
        suspicious = [
            np.concatenate(
                [
                    _suspicious(one[tokens], one[score])
                    for one in stretch
                    for tokens, score in self._views.items()
                ]
            )
            for stretch in stretches
        ]
        # A memory explains the frames it was made from too well, so the threshold is set on held-out stretches.
        held_out = []
        for index, stretch in enumerate(stretches):
            memory = self._with(suspicious[:index] + suspicious[index + 1 :])
            held_out += self._scores(stretch, memory)
        old = self.base.info.decision
        decision = fit_decision(held_out, false_alarms, old.outline, road_only=False, ignored=self.ignored)
        decision = decision.model_copy(
            update={"threshold": min(decision.threshold, max(CERTAINTY, old.threshold))}
        )
        self._write(self._with(suspicious), decision, output)
        before = on_path_peaks(self._scores(seen, self.old_memory), old, ignored=self.ignored)
        after = on_path_peaks(held_out, decision, ignored=self.ignored)
        return Adaptation(
            len(seen),
            len(looks) - len(seen),
            decision.threshold,
            len(before) / len(seen),
            len(after) / len(seen),
        )

    def _write(self, memory: Arrays, decision: Decision, output: Path) -> None:
        extras = {}
        if self.ignored is not None:
            extras[IGNORE_MASK] = cv2.imencode(".png", self.ignored * np.uint8(255))[1].tobytes()
        description = f"{self.base.name}, adapted to one camera."
        self.base.write_derived(
            output, self.graph, memory, extras, "your footage", description=description, decision=decision
        )
