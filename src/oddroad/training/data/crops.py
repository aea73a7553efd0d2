"""Sets of training crops. A crop is a pure function of its set's description and its number."""

from functools import partial
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from oddroad.core.cache import identity
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.labels import CODES, EGO_VEHICLE, IGNORE, OUTLIER, VOID_OBJECT
from oddroad.core.sample import Sample
from oddroad.core.schema import Schema
from oddroad.datasets.training_sets.coco import Coco, CocoObject
from oddroad.datasets.training_sets.notes import NotedSample, with_loose_objects
from oddroad.datasets.training_sets.semantic import parse_class_map, read_semantic
from oddroad.media.images.stills import read_image
from oddroad.training.data.cutouts import Cutouts
from oddroad.training.data.unlabelled import read_unlabelled
from oddroad.training.synthesis import camera, glass, water
from oddroad.training.synthesis.adverts import add_advert
from oddroad.training.synthesis.canvas import Array, Canvas, log_uniform, pick_from_groups
from oddroad.training.synthesis.debris import draw_debris
from oddroad.training.synthesis.marks import add_marks
from oddroad.training.synthesis.pasting import cut_out, paste
from oddroad.training.synthesis.polygons import paste_polygons
from oddroad.training.synthesis.shapes import Cutout, draw_board, draw_rod, draw_shape, on_wheels

CODE = [
    path
    for pattern in ("training/data/*.py", "training/synthesis/*.py", "datasets/training_sets/*.py")
    for path in sorted(Path(__file__).parents[2].glob(pattern))
]
DRAWN = {
    "shapes": draw_shape,
    "debris": draw_debris,
    "boards": draw_board,
    "rods": draw_rod,
    "buoys": water.draw_buoy,
}
FLOATING_SIDES, NEAR_SIDES = (20, 160), (50, 170)
EXTRA_SHARES = {"things": 0.4, "animals": 0.8, "craft": 1}
"""How often an outlier of each kind comes from `cutouts` rather than COCO."""


class Source(Schema):
    """A data set from which crops are cut."""

    layout: Literal[
        "cityscapes",
        "bdd100k",
        "camvid",
        "kitti",
        "idd",
        "mastr",
        "rtk",
        "comma10k",
        "coco",
        "folder",
        "unlabelled",
    ]
    """How its files lie:

    - `cityscapes`, `idd`: `leftImg8bit/SPLIT/*/` and `gtFine/SPLIT/*/`.
    - `bdd100k`: `images/10k/SPLIT/` and `labels/sem_seg/masks/SPLIT/`, or the older `seg/`.
    - `camvid`: `SPLIT/` and `SPLITannot/`.
    - `comma10k`: `imgs/` and `masks/`. Frames whose names end in 9 are `val`.
    - `kitti`: `image_2/` and `semantic_rgb/`. Frames from 000160 on are `val`.
    - `mastr`: `SPLIT/images/` and `SPLIT/masks/`, or the publisher's two folders.
    - `rtk`: `images/` and `labels/`. Only the road is taught.
    - `coco`: `instances.json` and `images/`.
    - `folder`: `images/NAME.*` and `masks/NAME.png`, with a `class_map`. A split other than `train` is a
      subfolder.
    - `unlabelled`: ordinary frames, in any subfolders.
    """
    path: Path
    """Relative to the data folder."""
    splits: tuple[str, ...] = ("train",)
    """For `coco`, the kinds of object that are wanted: things, animals, known. For `unlabelled`, subfolders."""
    licences: tuple[str, ...] | None = None
    """For `coco`: take only the pictures under these, by their names in its index."""
    weight: PositiveFloat = 1
    every: PositiveInt = 1
    """Take only one frame in this many."""
    class_map: dict[str, str] = Field(default_factory=dict)
    """From mask values, or colours such as `#804080`, to labels. Unmapped values are ignored.

    A label is one of Cityscapes' 19 classes; `water` or `obstacle`; one of the groups `vehicle`, `cyclist`,
    `living thing`, `greenery`, `roadside ground`, `roadside object`, `far object` and `scenery`; or `outlier`,
    `void object`, `own vehicle`, `normal` or `ignore`. For a group, the loss asks only that the predicted class
    be in it.
    """
    ignored: tuple[int, ...] = ()
    """Values of the masks that teach nothing, whatever the class map says."""
    labeller: str = "segmenter"
    """For `unlabelled`: the segmenter whose classes stand in for labels."""
    notes: Path | None = None
    """For `unlabelled`: JSON that corrects it, relative to the working directory.

    For each frame it has `own_edge`, the own vehicle's top row at evenly spaced columns; `obstacles`, as
    outlines; and boxes that are `doubtful`, which teach nothing, or `lookalikes`, which are normal.
    """
    around: Literal["obstacles", "lookalikes"] | None = None
    """Take crops only there: by the notes or, for `cityscapes`, at its movable things."""

    def read(self, data: Path) -> list[Sample]:
        if self.layout == "unlabelled":
            samples = read_unlabelled(data / self.path, self.splits, self.labeller, self.notes, self.around)
            return samples[:: self.every]
        if self.around and (self.layout, self.around) != ("cityscapes", "obstacles"):
            raise UsageError(f"{self.path}: the {self.layout} layout has no noted {self.around}")
        if self.layout == "coco":
            return Coco(data / self.path, self.licences).scenes(self.splits)[:: self.every]
        class_map = parse_class_map(self.class_map)
        splits = (
            read_semantic(self.layout, data / self.path, split, class_map, self.ignored)
            for split in self.splits
        )
        samples = [sample for samples in splits for sample in samples][:: self.every]
        return list(with_loose_objects(samples)) if self.around else samples


class CropSet(Schema):
    """An entry of `crops`, `validation` or `fitting`. It may be just the name of a file that holds one."""

    sources: tuple[Source, ...] = Field(min_length=1)
    count: PositiveInt
    distilled: NonNegativeInt = 0
    """So many of them, from the first, are also scored by the recipe's teacher."""
    seed: int = 0
    size: tuple[PositiveInt, PositiveInt] = (336, 448)
    zoom: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.7)
    """The source is scaled to this many times the size at which it just covers the crop."""
    scale: tuple[PositiveFloat, PositiveFloat] | None = None
    """In place of `zoom`: the range of the source's own scale. What then falls short of the crop is padded."""
    in_turn: bool = False
    """Take every frame once before any twice, whatever the sources' weights."""
    outliers: tuple[
        Literal["things", "animals", "shapes", "debris", "boards", "rods", "buoys", "craft", "trailers"], ...
    ] = ()
    """What is pasted: things and animals from COCO, craft and trailers from `cutouts`, and the rest drawn."""
    cutouts: Path | None = None
    """A folder of RGBA pictures to paste beside COCO's objects."""
    cutout_kinds: Path | None = None
    """JSON that lists their names as `animals`, `things`, `craft`, `people`, `vehicles` and `signs`."""
    floating_share: float = Field(default=0, ge=0, le=1)
    """The share of outliers put anywhere in the picture, and not on the ground."""
    near_share: float = Field(default=0, ge=0, le=1)
    """The share of outliers so near that the own vehicle, or the picture's lower edge, hides their foot."""
    dim_share: float = Field(default=0, ge=0, le=1)
    """The share of outliers that are dark and faint."""
    pair_share: float = Field(default=0, ge=0, le=1)
    """The share of outliers with another close beside them, half of the time their twin."""
    relight: float = Field(default=0, ge=0, le=1)
    """The share of pastes that take the cast, haze and noise of their surroundings."""
    adverts: bool = False
    """Pictures on lorries and walls, as normal."""
    large_share: float = Field(default=0.25, ge=0, le=1)
    """The share of outliers as large as a car or larger."""
    most_outliers: PositiveInt = 5
    outlier_sides: tuple[PositiveFloat, PositiveFloat] | None = None
    """The range of an outlier's long side in pixels, in place of a size by perspective."""
    known_objects: bool = False
    """Paste people and vehicles too, as themselves, so that pasting is no cue."""
    void_objects: bool = True
    """Keep the data set's own objects of no class as such. If false, they are ignored."""
    objects: Path = Path("coco")
    """COCO's folder."""
    licences: tuple[str, ...] | None = None
    """Take objects, textures and adverts only from the pictures of `objects` under these."""
    polygon_sides: tuple[PositiveInt, PositiveInt] | None = None
    """Adds DaCUP's polygons, of these sizes."""
    marks: bool = False
    """Paving, stains, paint, manholes, cracks, gravel, leaves and shadows, as normal."""
    conditions: bool = False
    """A bonnet, glare, night and rain."""
    glass: bool = False
    """Drops, smears, reflections, captions and things on the dashboard, as normal."""
    boat: bool = False
    """The camera is on a boat: what floats is an outlier, and a hull is drawn on most crops."""
    hue: float = Field(default=0.03, ge=0, le=0.5)
    develop: bool = True
    """Changes of exposure, colour, focus, noise and compression."""

    @model_validator(mode="after")
    def _check_ranges(self) -> "CropSet":
        if not 1 <= self.zoom[0] <= self.zoom[1]:
            raise ValueError("zoom must be a rising pair, from 1 up")
        return self


class CropMaker:
    def __init__(self, spec: CropSet, data: Path) -> None:
        self.spec = spec
        self.samples = [source.read(data) for source in spec.sources]
        self.cutouts: dict[str, list[list[CocoObject]]] = {}
        self.extras = Cutouts(data / spec.cutouts, spec.cutout_kinds) if spec.cutouts else None
        files = [file for samples in self.samples for sample in samples for file in sample.files]
        files += self.extras.files if self.extras else []
        if spec.outliers or spec.known_objects or spec.glass or spec.adverts or spec.boat:
            coco = Coco(data / spec.objects, spec.licences)
            kinds = ["things", *["animals"] * ("animals" in spec.outliers), *["known"] * spec.known_objects]
            self.cutouts = {kind: coco.cutouts(kind) for kind in kinds}
            files += [coco.index, *(item.picture for item in coco.objects)]
        self.data_key = identity(
            spec.model_dump_json(exclude={"count", "distilled"}, exclude_defaults=True),
            list(dict.fromkeys(files)),
        )
        self.key = identity(self.data_key, CODE)

    def __call__(self, number: int) -> dict[str, Array]:
        spec, rng = self.spec, np.random.default_rng([self.spec.seed, number])
        canvas = random_crop(self._frame(number, rng), spec, rng)
        if not spec.void_objects:
            canvas.labels[canvas.labels == VOID_OBJECT] = IGNORE
        if spec.develop:
            camera.expose(canvas, rng)
        if spec.boat:
            water.add_boat(
                canvas, rng, lambda: self._outlier(rng.choice(["things", "shapes", "buoys", "rods"]), rng)
            )
        if spec.marks:
            add_marks(canvas, rng)
        if spec.adverts and rng.random() < 0.2:
            add_advert(canvas, read_image(self._pick("things", rng).picture), rng)
        if spec.known_objects and rng.random() < 0.5:
            self._paste_known(canvas, rng)
        for _ in range(rng.integers(1, spec.most_outliers + 1) if spec.outliers else 0):
            self._paste_outlier(canvas, rng)
        if spec.polygon_sides:
            paste_polygons(canvas, rng, spec.polygon_sides)
        if spec.conditions:
            camera.add_conditions(canvas, rng)
        if spec.boat and rng.random() < 0.15:
            glass.bars(canvas, rng, (3, 30))
        if spec.glass:
            glass.add_glass(canvas, rng, lambda: self._outlier("things", rng))
        if spec.develop:
            camera.develop(canvas, rng, spec.hue)
        return as_arrays(canvas)

    def _frame(self, number: int, rng: Generator) -> Sample:
        if self.spec.in_turn:
            frames = [sample for samples in self.samples for sample in samples]
            epoch, turn = divmod(number, len(frames))
            return frames[np.random.default_rng([self.spec.seed, epoch, 2]).permutation(len(frames))[turn]]
        return pick_from_groups(rng, self.samples, [source.weight for source in self.spec.sources])

    def _paste_outlier(self, canvas: Canvas, rng: Generator) -> None:
        def happens(share: float) -> bool:
            return share > 0 and rng.random() < share

        spec = self.spec
        kind = spec.outliers[rng.integers(len(spec.outliers))]
        cutout, large = self._outlier(kind, rng), rng.random() < spec.large_share
        where, sides = water.open_water(canvas, rng) if spec.boat else None, spec.outlier_sides
        if happens(spec.floating_share):
            where, sides = canvas.labels != EGO_VEHICLE, sides or FLOATING_SIDES
        elif happens(spec.near_share):
            where, sides = canvas.just_out_of_sight(), NEAR_SIDES
        stand = partial(
            paste,
            canvas,
            label=OUTLIER,
            rng=rng,
            large=large,
            relight=spec.relight,
            dim=happens(spec.dim_share),
        )
        placed = stand(cutout, sides=sides, where=where)
        if placed and happens(spec.pair_share):
            stand(cutout if happens(0.5) else self._outlier(kind, rng), beside=placed)

    def _outlier(self, kind: str, rng: Generator) -> Cutout:
        if kind in DRAWN:
            return DRAWN[kind](rng, read_image(self._pick("things", rng).picture))
        if kind in ("craft", "trailers") and not self.extras:
            raise UsageError(f"outliers of the kind {kind} come from cutouts")
        if self.extras and kind == "trailers":
            load = self._outlier(rng.choice(["craft", "things", "shapes"]), rng)
            return on_wheels(load, self.extras.pick("vehicles", rng), rng)
        if self.extras and rng.random() < EXTRA_SHARES[kind]:
            return self.extras.pick(kind, rng)
        return cut_out(self._pick(kind, rng))

    def _paste_known(self, canvas: Canvas, rng: Generator) -> None:
        stand = partial(paste, canvas, rng=rng, relight=self.spec.relight)
        if not self.extras or rng.random() < 0.4:
            item = self._pick("known", rng)
            stand(cut_out(item), item.label, large=rng.random() < 0.8)
        elif rng.random() < 0.7:
            kind, label = (("people", "person"), ("vehicles", "car"))[rng.integers(2)]
            stand(self.extras.pick(kind, rng), CODES[label], large=True)
        else:
            # A sign is normal only off the ground.
            aloft = ~canvas.ground() & (np.arange(canvas.shape[0]) < canvas.horizon() + 20)[:, None]
            stand(
                self.extras.pick("signs", rng),
                CODES["traffic sign"],
                large=False,
                sides=(20, 90),
                where=aloft,
            )

    def _pick(self, kind: str, rng: Generator) -> CocoObject:
        # Weighted by the root of a category's size, so that chairs and bowls do not crowd out the rest.
        groups = self.cutouts[kind]
        return pick_from_groups(rng, groups, np.sqrt([len(group) for group in groups]))


def as_arrays(canvas: Canvas) -> dict[str, Array]:
    image = np.ascontiguousarray(canvas.image.clip(0, 255).astype(np.uint8).transpose(2, 0, 1))
    arrays = {"image": image, "labels": canvas.labels, "under": canvas.under}
    return arrays | ({"instances": canvas.instances} if canvas.instances.any() else {})


def random_crop(sample: Sample, spec: CropSet, rng: Generator) -> Canvas:
    image, labels, size = sample.image(), sample.labels(), spec.size
    if image.shape[:2] != labels.shape:
        raise OddroadError(f"{sample.name}: the image is {image.shape[:2]} but its mask is {labels.shape}")
    if spec.boat:
        labels = water.sort_obstacles(labels)
    covering = max(size[0] / labels.shape[0], size[1] / labels.shape[1])
    scale = rng.uniform(*spec.scale) if spec.scale else covering * log_uniform(rng, *spec.zoom)
    filled = [min(side, round(whole * scale)) for side, whole in zip(size, labels.shape, strict=True)]
    height, width = (min(round(side / scale), whole) for side, whole in zip(size, labels.shape, strict=True))
    # Crops lean towards the bottom of the frame, where the road is.
    top = round((labels.shape[0] - height) * rng.random() ** 0.6)
    left = rng.integers(labels.shape[1] - width + 1)
    if isinstance(sample, NotedSample):
        place = sample.places[rng.integers(len(sample.places))] - rng.uniform(0.15, 0.85, 2) * (height, width)
        top, left = place.clip(0, np.subtract(labels.shape, (height, width))).astype(int).tolist()
    step = rng.choice([-1, 1])

    def cut(layer: Array, interpolation: int) -> Array:
        window = layer[top : top + height, left : left + width][:, ::step]
        window = cv2.resize(window, filled[::-1], interpolation=interpolation)
        # Zero is black, and the label to ignore.
        return cv2.copyMakeBorder(window, 0, size[0] - filled[0], 0, size[1] - filled[1], cv2.BORDER_CONSTANT)

    labels = cut(labels, cv2.INTER_NEAREST_EXACT)
    instances = np.zeros(size, np.int16)
    if sample.instances:
        instances = cut(sample.instances().astype(np.uint16), cv2.INTER_NEAREST_EXACT).view(np.int16)
    image = cut(image, cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA).astype(np.float32)
    return Canvas(image, labels, labels.copy(), instances, scale)
