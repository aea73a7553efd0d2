"""Things of known kind: where they stand in training frames, and as cut-outs to paste."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator
from pydantic import TypeAdapter

from oddroad.core.kinds import Kind
from oddroad.core.labels import OUTLIER, VOID_OBJECT
from oddroad.core.masks import Box
from oddroad.core.sample import Sample
from oddroad.datasets.training_sets.coco import ANIMALS, KNOWN, Coco, CocoObject
from oddroad.media.images.stills import read_image
from oddroad.training.data.cutouts import Cutouts, read_cutout
from oddroad.training.synthesis import debris, shapes
from oddroad.training.synthesis.canvas import pick_from_groups
from oddroad.training.synthesis.pasting import cut_out
from oddroad.training.synthesis.roadworks import draw_roadworks
from oddroad.training.synthesis.shapes import Cutout

Places = dict[str, list[tuple[Box, Kind]]]
"""By a frame's path within the data folder."""
PLACES = TypeAdapter(Places)

COCO_KINDS: dict[str, Kind | None] = {
    **dict.fromkeys(ANIMALS, "animal"),
    **dict.fromkeys((*KNOWN, "airplane", "boat"), "vehicle"),
    **dict.fromkeys(("traffic light", "stop sign", "fire hydrant", "parking meter", "bench"), "furniture"),
    **dict.fromkeys(("potted plant", "dining table", "bed", "tie", "clock")),
    "person": "person",
    "teddy bear": "debris",
}
"""Any other category is debris once it lies on a road."""
LISTED_KINDS: dict[str, Kind] = {
    "animals": "animal", "things": "debris", "people": "person", "vehicles": "vehicle", "craft": "vehicle",
}  # fmt: skip
DRAWN_WEIGHT = 600
"""Drawn things count as a source of so many."""
DRAWN_DEBRIS = (
    *[shapes.box] * 4, *[shapes.rock, shapes.tyre] * 2, shapes.lump, shapes.draw_board,
    debris.rockfall, debris.rubbish, debris.bag, debris.branch, debris.grid,
)  # fmt: skip


@dataclass(frozen=True)
class Thing:
    kind: Kind
    origin: str
    """Things of one origin are held out together."""
    cut: Callable[[Generator], Cutout]


def coco_kind(item: CocoObject) -> Kind | None:
    return COCO_KINDS.get(item.category, "debris")


def coco_origin(item: CocoObject) -> str:
    """Whole categories of debris are held out, to stand for things of a sort that was never seen."""
    return item.category if coco_kind(item) == "debris" else item.picture.name


def _of_coco(coco: Coco) -> Iterator[Thing]:
    for item in coco.objects:
        if item.can_be_pasted and (kind := coco_kind(item)):
            yield Thing(kind, coco_origin(item), partial(lambda item, rng: cut_out(item), item))


def _listed(cutouts: Cutouts) -> Iterator[Thing]:
    for name, kind in LISTED_KINDS.items():
        for path in cutouts.paths[name]:
            yield Thing(kind, path.name, partial(lambda path, rng: read_cutout(path), path))


def _outlined(frames: Mapping[str, Sample], places: Places) -> Iterator[Thing]:
    """The real things that a frame's labels outline."""
    for name, things in places.items():
        if outlined := [thing for thing in things if thing[1] in ("roadworks", "furniture")]:
            image, labels = frames[name].image(), frames[name].labels()
        for (x0, y0, x1, y1), kind in outlined:
            alpha = np.isin(labels[y0:y1, x0:x1], (OUTLIER, VOID_OBJECT)).astype(np.float32)
            if alpha.mean() > 0.3:
                cutout = image[y0:y1, x0:x1].astype(np.float32), alpha
                yield Thing(kind, Path(name).name, partial(lambda cutout, rng: cutout, cutout))


def _drawn(photos: Sequence[Path]) -> Iterator[Thing]:
    for draw in DRAWN_DEBRIS:
        cut = partial(lambda draw, rng: draw(rng, read_image(photos[rng.integers(len(photos))])), draw)
        yield Thing("debris", "", cut)
    yield Thing("roadworks", "", draw_roadworks)


class Store:
    """Picks a thing of a kind, from each source by the root of its size."""

    def __init__(self, coco: Coco, cutouts: Cutouts, frames: Mapping[str, Sample], places: Places) -> None:
        self._things: dict[Kind, dict[int, list[Thing]]] = defaultdict(lambda: defaultdict(list))
        photos = sorted({item.picture for item in coco.objects})
        sources = _of_coco(coco), _listed(cutouts), _outlined(frames, places), _drawn(photos)
        for number, source in enumerate(sources):
            for thing in source:
                self._things[thing.kind][number].append(thing)

    def pick(self, kind: Kind, rng: Generator) -> Thing:
        sources = list(self._things[kind].values())
        weights = np.sqrt([len(things) if things[0].origin else DRAWN_WEIGHT for things in sources])
        return pick_from_groups(rng, sources, weights)
