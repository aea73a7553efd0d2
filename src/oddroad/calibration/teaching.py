"""Teaching a model the verdicts of reviewed scans. It runs on no thing whose embedding a scan has stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from pathlib import Path

import cv2
import numpy as np

from oddroad.core.boxes import square_around
from oddroad.core.close_up import CONTEXT, CloseUp
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import short_digest
from oddroad.core.kind_head import Floats
from oddroad.core.lessons import Example, Lessons
from oddroad.core.masks import Mask, resized_mask
from oddroad.core.progress import progress_bar
from oddroad.core.scorer import Rgb, Scorer
from oddroad.events.crops import LEAST_CROP
from oddroad.events.embeddings import from_text
from oddroad.events.folder import ScanFolder
from oddroad.events.judged import Judged
from oddroad.events.verdicts import ACCEPTED, REJECTED
from oddroad.media.images.stills import read_image
from oddroad.models.folder import LESSONS, ModelFolder
from oddroad.models.tensors import read_tensors
from oddroad.scorers import ScorerOptions, graph_of, open_folder

FOLDS, MOST_HELD_OUT = 10, 2000


@dataclass(frozen=True)
class HeldOut:
    """What becomes of judged things, when each is met by a model that was taught without its drive."""

    by_drive: bool
    """With a single drive, each event is held out by itself, beside its neighbours."""
    rejected: int
    quiet: int
    real: int
    lost: int
    accepted: int
    recognised: int


@dataclass(frozen=True)
class Teaching:
    taught: list[Judged]
    left_out: list[Judged]
    """Those of which nothing is left to show how they look."""
    earlier: int
    """The examples that it keeps from before."""
    held_out: HeldOut


def whitening_path(model: ModelFolder) -> Path:
    """Of the backbone whose tokens it gives."""
    return Path(__file__).with_name(f"{Path(model.info.backbones[0].name).name}.safetensors")


def example_of(judged: Judged) -> Example:
    event = judged.event
    # Another model's scan has other ids and boxes, but much the same moment and place.
    x0, y0, x1, y1 = event.model_box or event.box
    cell = 16 * (x0 + x1) // event.width, 16 * (y0 + y1) // event.height
    place = short_digest(event.recording, event.topic, event.time, cell)
    return Example(
        verdict=judged.verdict, score=event.score, recording=event.recording, keys=(judged.thing, place)
    )


def teach(base: ModelFolder, scans: Sequence[tuple[ScanFolder, Sequence[Judged]]], output: Path) -> Teaching:
    """Writes the taught model into the empty folder `output`. Of two verdicts on one event, the later holds."""
    base.require("adapt")
    before = base.lessons
    if before:
        whitening = {"centre": before.centre, "axes": before.axes}
    elif whitening_path(base).is_file():
        stored = read_tensors(whitening_path(base), "install oddroad again")
        whitening = {name: array.astype(np.float32) for name, array in stored.items()}
    else:
        raise UsageError(f"{base.name} has a backbone that cannot learn from verdicts: use default")

    examples = list(before.examples) if before else []
    embeddings = list(before.embeddings) if before else []
    things: list[Judged | None] = [None] * len(examples)
    left_out, embedder = [], _Embedder(base, before)
    for scan, judged in scans:
        with progress_bar() as bar:
            embedded = [(one, embedder(scan, one)) for one in bar.track(judged, description="learning")]
        left_out += [one for one, embedding in embedded if embedding is None]
        new = [(example_of(one), embedding, one) for one, embedding in embedded if embedding is not None]
        withdrawn = set(scan.log.latest) - {one.thing for one in judged}
        replaced = withdrawn.union(*(example.keys for example, _, _ in new))
        stays = [replaced.isdisjoint(example.keys) for example in examples]
        examples = [*compress(examples, stays), *(row[0] for row in new)]
        embeddings = [*compress(embeddings, stays), *(row[1] for row in new)]
        things = [*compress(things, stays), *(row[2] for row in new)]
    if not (taught := [one for one in things if one]):
        raise OddroadError("the scan has no picture of any judged event, and their recordings are gone")

    lessons = Lessons.learnt(examples=examples, embeddings=np.stack(embeddings), **whitening)
    description = base.info.description if before else f"{base.name}, taught by verdicts."
    extras = {LESSONS: lessons.packed()}
    base.write_derived(output, graph_of(base), {}, extras, "your verdicts", description=description)
    return Teaching(taught, left_out, len(things) - len(taught), _held_out(lessons, things))


class _Embedder:
    def __init__(self, base: ModelFolder, before: Lessons | None) -> None:
        self._space = base.weights_hash
        earlier = zip(before.examples, before.embeddings, strict=True) if before else ()
        self._known = {example.keys[0]: embedding for example, embedding in earlier}
        """By thing. A scan by the taught model no longer has what went quiet."""
        self._scorer = cache(lambda: open_folder(base, ScorerOptions(device="cpu")))

    def __call__(self, scan: ScanFolder, judged: Judged) -> Floats | None:
        """A stored embedding is of the model's box, and serves only the model that made it."""
        stored = self._known.get(judged.thing)
        if scan.embeddings.space == self._space:
            stored = scan.embeddings.vectors.get(judged.event.id, stored)
        if stored is not None and not judged.is_drawn:
            return stored
        if view := _view(scan, judged):
            return _embedded(self._scorer(), *view)
        said = scan.log.latest[judged.thing]
        if stored is None and said.space == self._space:
            return from_text(said.embedding or "", scan.embeddings.size)
        return stored


def _view(scan: ScanFolder, judged: Judged) -> tuple[Rgb, Mask] | None:
    """Its frame or, past `--top`, its crop."""
    mask = judged.mask()
    try:
        if (image := judged.read_picture(scan)) is not None and image.shape[:2] == mask.shape:
            return image, mask
    except (OddroadError, OSError):
        pass  # a damaged frame: the crop will do
    try:
        image = read_image(scan.file(judged.event.crop) or "")
    except (OddroadError, OSError):
        return None
    return image, resized_mask(
        mask[square_around(judged.box, mask.shape, CONTEXT, LEAST_CROP)].copy(), image.shape[:2]
    )


def _embedded(scorer: Scorer, image: Rgb, mask: Mask) -> Floats | None:
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask, np.uint8))
    return CloseUp(scorer.tokens, image, (x, y, x + width, y + height)).embed(mask) if width else None


def _held_out(lessons: Lessons, things: Sequence[Judged | None]) -> HeldOut:
    """`things` has None for an example from before, which teaches in every fold."""
    by_drive = len({one.drive for one in things if one}) > 1
    groups = [one and (one.drive if by_drive else one.thing) for one in things]
    numbers = {group: number % FOLDS for number, group in enumerate(dict.fromkeys(filter(None, groups)))}
    folds = np.array([numbers.get(group or "", -1) for group in groups])
    is_quiet, is_wanted = np.zeros((2, len(things)), bool)
    events = {row: one.event for row, one in enumerate(things) if one}
    tried = np.flatnonzero(folds >= 0)
    tried = tried[np.argsort(folds[tried], kind="stable")][:MOST_HELD_OUT]
    for fold in np.unique(folds[tried]):
        rest = folds != fold
        others = Lessons.learnt(
            lessons.centre, lessons.axes, list(compress(lessons.examples, rest)), lessons.embeddings[rest]
        )
        for row in tried[folds[tried] == fold]:
            embedding, event = lessons.embeddings[row], events[row]
            is_quiet[row] = others.is_false_alarm(embedding[None], event)
            is_wanted[row] = others.is_wanted(embedding)
    verdicts = np.array([lessons.examples[row].verdict for row in tried])
    rejected, accepted, quiet = verdicts == REJECTED, verdicts == ACCEPTED, is_quiet[tried]
    counts = rejected, rejected & quiet, ~rejected, ~rejected & quiet, accepted, accepted & is_wanted[tried]
    return HeldOut(by_drive, *(int(mask.sum()) for mask in counts))
