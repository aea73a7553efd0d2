"""Small road scenes in which the kind of nearly everything is known."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from oddroad.core.kinds import Kind
from oddroad.core.labels import EGO_VEHICLE, GROUND, IGNORE, OUTLIER, VEHICLES, codes
from oddroad.core.masks import Mask
from oddroad.core.sample import Sample
from oddroad.datasets.training_sets.coco import Coco
from oddroad.datasets.training_sets.notes import NotedSample
from oddroad.media.images.stills import read_image
from oddroad.training.data.crops import CropSet, Source, random_crop
from oddroad.training.data.cutouts import Cutouts
from oddroad.training.kinds.things import PLACES, Store, coco_kind, coco_origin
from oddroad.training.synthesis import camera, glass, marks
from oddroad.training.synthesis.canvas import Array, Canvas, pick_from_groups
from oddroad.training.synthesis.pasting import paste

LABELS = Path("recipes/labels")
SOURCES = (
    Source(layout="cityscapes", path=Path("cityscapes"), weight=5),
    Source(layout="unlabelled", path=Path("wild/train"), notes=LABELS / "wild.json", weight=6),
    Source(layout="kitti", path=Path("kitti"), weight=2),
    Source(layout="idd", path=Path("idd-lite"), weight=1),
    Source(layout="rtk", path=Path("rtk"), weight=1),
)
SIZES = ((154, 266), (154, 266), (182, 336), (182, 336), (252, 448))
"""About those of the models' passes."""
PASTED: dict[Kind, float] = {
    "debris": 0.4, "animal": 0.28, "roadworks": 0.15, "furniture": 0.07, "vehicle": 0.05, "person": 0.05,
}  # fmt: skip
LARGE_SHARES: dict[Kind, float] = {"animal": 0.3, "vehicle": 1, "person": 1}
"""A car that is as small as a box is a toy."""
OF_LABELS: dict[Kind, tuple[str, ...]] = {
    "vehicle": ("vehicle", *VEHICLES),
    "person": ("person", "rider"),
    "furniture": ("pole", "traffic sign", "traffic light", "void object"),
    "surface": GROUND,
    "artefact": ("own vehicle",),
}


class Instance(NamedTuple):
    kind: Kind
    origin: str
    """Empty for what is drawn."""
    is_whole: bool = True
    """One thing, and not all of the scene's cars or shadows."""


@dataclass
class Scene:
    canvas: Canvas
    """Its `instances` count from 1 through `things`."""
    things: list[Instance] = field(default_factory=list)

    def add(self, mask: Mask, kind: Kind, origin: str, *, is_whole: bool = True) -> None:
        if mask.any():
            self.things.append(Instance(kind, origin, is_whole))
            self.canvas.instances[mask] = len(self.things)

    def add_change(self, change: Callable[[], None], kind: Kind) -> None:
        before = self.canvas.image.copy()
        change()
        self.add(
            (abs(self.canvas.image - before).max(2) > 15) & (self.canvas.instances == 0),
            kind,
            "",
            is_whole=False,
        )


class SceneMaker:
    """A scene is a training frame with things pasted in, the same around a real thing, or a photograph of COCO."""

    def __init__(self, data: Path) -> None:
        self.sources = [source.read(data) for source in SOURCES]
        self.frames = {
            sample.files[0].relative_to(data).as_posix(): sample
            for samples in self.sources
            for sample in samples
        }
        self.places = PLACES.validate_json((LABELS / "kinds.json").read_bytes())
        self.places_by_kind = defaultdict(list)
        for name, things in self.places.items():
            for box, kind in things:
                self.places_by_kind[kind].append((name, box))
        coco = Coco(data / "coco")
        self.photographs = defaultdict(list)
        for item in coco.objects:
            self.photographs[item.picture].append(item)
        self.store = Store(coco, Cutouts(data / "ecssd", LABELS / "ecssd.json"), self.frames, self.places)

    def pasted(self, rng: Generator) -> Scene:
        sample = pick_from_groups(rng, self.sources, [source.weight for source in SOURCES])
        scene = Scene(_crop(sample, (1, 3), rng))
        self._finish(scene, sample.files[0].name, int(rng.integers(3, 10)), rng)
        return scene

    def real(self, rng: Generator) -> Scene:
        by_kind = list(self.places_by_kind.values())
        name, (x0, y0, x1, y1) = pick_from_groups(rng, by_kind, np.sqrt([len(places) for places in by_kind]))
        frame, things = self.frames[name], self.places[name]
        labels = frame.labels()
        instances = np.zeros(labels.shape, np.uint16)
        for number, ((left, top, right, bottom), _) in enumerate(things, 1):
            oval = ((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top), 0
            cv2.ellipse(instances, oval, (number,), -1)
        sample = NotedSample(
            name, frame.image, lambda: labels, lambda: instances, places=[((y0 + y1) / 2, (x0 + x1) / 2)]
        )
        scene = Scene(_crop(sample, (1.3, 6), rng), [Instance(kind, Path(name).name) for _, kind in things])
        self._finish(scene, Path(name).name, int(rng.integers(0, 3)), rng)
        return scene

    def photograph(self, rng: Generator) -> Scene:
        """Animals and loose things where they really stood, so that being pasted is no cue."""
        picture, items = list(self.photographs.items())[rng.integers(len(self.photographs))]
        instances, things = np.zeros(items[0].shape, np.uint16), []
        for item in sorted(items, key=lambda item: -item.annotation["area"]):
            if kind := coco_kind(item):
                things.append(Instance(kind, coco_origin(item)))
                instances[item.mask()] = len(things)
        labels = np.full(instances.shape, IGNORE, np.uint8)
        sample = Sample(picture.name, lambda: read_image(picture), lambda: labels, lambda: instances)
        scene = Scene(_crop(sample, (1, 1.3), rng), things)
        camera.develop(scene.canvas, rng, 0.02)
        return scene

    def _finish(self, scene: Scene, frame: str, pastes: int, rng: Generator) -> None:
        canvas = scene.canvas
        canvas.labels[canvas.labels == OUTLIER] = IGNORE
        camera.expose(canvas, rng)
        for mark in (marks.stain, marks.paint, marks.manhole, marks.shadows):
            if rng.random() < 0.2:
                scene.add_change(partial(mark, canvas, rng), "surface")
        if rng.random() < 0.5:
            marks.grain(canvas, rng)
        for kind in rng.choice(list(PASTED), pastes, p=list(PASTED.values())).tolist():
            self._paste(scene, kind, rng)
        ego = canvas.labels == EGO_VEHICLE
        camera.add_conditions(canvas, rng)
        canvas.instances[(canvas.labels == EGO_VEHICLE) & ~ego] = 0  # a drawn bonnet hides them
        for overlay in (glass.drops, glass.smears, glass.caption):
            if rng.random() < 0.05:
                scene.add_change(partial(overlay, canvas, rng), "artefact")
        if rng.random() < 0.08:
            thing = self.store.pick("debris", rng)
            scene.add_change(partial(glass.reflection, canvas, rng, partial(thing.cut, rng)), "artefact")
        camera.develop(canvas, rng, 0.015)
        for kind, names in OF_LABELS.items():
            scene.add(
                np.isin(canvas.labels, codes(names)) & (canvas.instances == 0), kind, frame, is_whole=False
            )

    def _paste(self, scene: Scene, kind: Kind, rng: Generator) -> None:
        canvas, thing = scene.canvas, self.store.pick(kind, rng)
        where: Array | None = canvas.ground() & ~canvas.road() if kind == "furniture" else None
        large = rng.random() < LARGE_SHARES.get(kind, 0.15)
        paste(
            canvas,
            thing.cut(rng),
            OUTLIER,
            rng,
            large=large,
            where=where,
            relight=0.6,
            drab=kind != "roadworks",
        )
        pasted = canvas.labels == OUTLIER
        canvas.labels[pasted] = IGNORE
        scene.add(pasted, kind, thing.origin)


def _crop(sample: Sample, zoom: tuple[float, float], rng: Generator) -> Canvas:
    return random_crop(
        sample, CropSet(sources=SOURCES, count=1, size=SIZES[rng.integers(len(SIZES))], zoom=zoom), rng
    )
