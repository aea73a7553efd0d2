"""Sets of training crops. A crop is a pure function of its set's description and its number."""

from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.core.labels import IGNORE, OUTLIER, VOID_OBJECT
from oddroad.core.sample import Sample
from oddroad.core.schema import Schema
from oddroad.media.images import read_image
from oddroad.training.datasets.coco import Coco, CocoObject
from oddroad.training.datasets.semantic import parse_class_map, read_semantic
from oddroad.training.synthesis import camera
from oddroad.training.synthesis.canvas import Array, Canvas, log_uniform
from oddroad.training.synthesis.marks import add_marks
from oddroad.training.synthesis.pasting import cut_out, paste
from oddroad.training.synthesis.polygons import paste_polygons
from oddroad.training.synthesis.shapes import draw_shape

# Raise it when the same description would give other pictures, so that cached crops are not reused.
SYNTHESIS_VERSION = 1


class Source(Schema):
    layout: Literal["cityscapes", "bdd100k", "camvid", "kitti", "idd", "mastr", "coco", "folder"]
    path: Path
    """Relative to the data folder."""
    splits: tuple[str, ...] = ("train",)
    """For `coco`, the kinds of object whose pictures are wanted: things, animals, known."""
    weight: PositiveFloat = 1
    every: PositiveInt = 1
    """Take only one frame in this many."""
    class_map: dict[str, str] = Field(default_factory=dict)

    def read(self, data: Path) -> list[Sample]:
        if self.layout == "coco":
            return Coco(data / self.path).scenes(self.splits)[:: self.every]
        class_map = parse_class_map(self.class_map)
        splits = (read_semantic(self.layout, data / self.path, split, class_map) for split in self.splits)
        return [sample for samples in splits for sample in samples][:: self.every]


class CropSet(Schema):
    sources: tuple[Source, ...] = Field(min_length=1)
    count: PositiveInt
    seed: int = 0
    size: tuple[PositiveInt, PositiveInt] = (336, 448)
    zoom: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.7)
    """The source is scaled to this many times the size at which it just covers the crop."""
    outliers: tuple[Literal["things", "animals", "shapes"], ...] = ()
    large_share: float = Field(0.25, ge=0, le=1)
    """The share of outliers as large as a car or larger."""
    most_outliers: PositiveInt = 5
    outlier_sides: tuple[PositiveFloat, PositiveFloat] | None = None
    """The range of an outlier's long side in pixels, in place of a size by perspective."""
    known_objects: bool = False
    """Paste people and vehicles too, as themselves, so that pasting is no cue."""
    void_objects: bool = True
    """Keep the data set's own objects of no class as such. If false, they are ignored."""
    objects: Path = Path("coco")
    polygon_sides: tuple[PositiveInt, PositiveInt] | None = None
    marks: bool = False
    conditions: bool = False
    hue: float = Field(0.03, ge=0, le=0.5)
    develop: bool = True

    @model_validator(mode="after")
    def _check_ranges(self) -> "CropSet":
        if not 1 <= self.zoom[0] <= self.zoom[1]:
            raise ValueError("zoom must be a rising pair, from 1 up")
        return self


class CropMaker:
    def __init__(self, spec: CropSet, data: Path) -> None:
        self.spec = spec
        self.samples = [source.read(data) for source in spec.sources]
        folders = {data / source.path for source in spec.sources}
        self.cutouts: dict[str, list[list[CocoObject]]] = {}
        if spec.outliers or spec.known_objects:
            coco = Coco(data / spec.objects)
            folders.add(coco.root)
            kinds = {"things" if kind == "shapes" else kind for kind in spec.outliers}
            self.cutouts = {
                kind: coco.cutouts(kind) for kind in kinds | ({"known"} if spec.known_objects else set())
            }
        files = [(path, path.stat()) for folder in sorted(folders) for path in sorted(folder.rglob("*.*"))]
        self.key = short_digest(
            SYNTHESIS_VERSION,
            spec.model_dump_json(exclude={"count"}, exclude_defaults=True),
            *((path.name, status.st_size, status.st_mtime_ns) for path, status in files),
        )

    def __call__(self, number: int) -> dict[str, Array]:
        spec, rng = self.spec, np.random.default_rng([self.spec.seed, number])
        weights = np.array([source.weight for source in spec.sources])
        samples = self.samples[rng.choice(len(weights), p=weights / weights.sum())]
        canvas = random_crop(samples[rng.integers(len(samples))], spec.size, spec.zoom, rng)
        if not spec.void_objects:
            canvas.labels[canvas.labels == VOID_OBJECT] = IGNORE
        if spec.develop:
            camera.expose(canvas, rng)
        if spec.marks:
            add_marks(canvas, rng)
        if spec.known_objects and rng.random() < 0.5:
            item = self._pick("known", rng)
            paste(canvas, cut_out(item), item.label, rng, large=rng.random() < 0.8)
        for _ in range(rng.integers(1, spec.most_outliers + 1) if spec.outliers else 0):
            kind = spec.outliers[rng.integers(len(spec.outliers))]
            item = self._pick("things" if kind == "shapes" else kind, rng)
            cutout = draw_shape(rng, read_image(item.picture)) if kind == "shapes" else cut_out(item)
            paste(
                canvas, cutout, OUTLIER, rng, large=rng.random() < spec.large_share, sides=spec.outlier_sides
            )
        if spec.polygon_sides:
            paste_polygons(canvas, rng, spec.polygon_sides)
        if spec.conditions:
            camera.add_conditions(canvas, rng)
        if spec.develop:
            camera.develop(canvas, rng, spec.hue)
        return as_arrays(canvas)

    def _pick(self, kind: str, rng: Generator) -> CocoObject:
        # Weighted by the root of a category's size, so that chairs and bowls do not crowd out the rest.
        groups = self.cutouts[kind]
        weights = np.sqrt([len(group) for group in groups])
        group = groups[rng.choice(len(groups), p=weights / weights.sum())]
        return group[rng.integers(len(group))]


def as_arrays(canvas: Canvas) -> dict[str, Array]:
    image = np.ascontiguousarray(canvas.image.clip(0, 255).astype(np.uint8).transpose(2, 0, 1))
    arrays = {"image": image, "labels": canvas.labels, "under": canvas.under}
    return arrays | ({"instances": canvas.instances} if canvas.instances.any() else {})


def random_crop(sample: Sample, size: tuple[int, int], zoom: tuple[float, float], rng: Generator) -> Canvas:
    image, labels = sample.image(), sample.labels()
    if image.shape[:2] != labels.shape:
        raise OddroadError(f"{sample.name}: the image is {image.shape[:2]} but its mask is {labels.shape}")
    scale = max(size[0] / labels.shape[0], size[1] / labels.shape[1]) * log_uniform(rng, *zoom)
    height, width = (min(round(side / scale), whole) for side, whole in zip(size, labels.shape, strict=True))
    # Crops lean towards the bottom of the frame, where the road is.
    top = round((labels.shape[0] - height) * rng.random() ** 0.6)
    left = rng.integers(labels.shape[1] - width + 1)
    step = rng.choice([-1, 1])

    def cut(layer: Array, interpolation: int) -> Array:
        window = layer[top : top + height, left : left + width][:, ::step]
        return cv2.resize(window, size[::-1], interpolation=interpolation)

    labels = cut(labels, cv2.INTER_NEAREST_EXACT)
    instances = np.zeros(size, np.int16)
    if sample.instances:
        instances = cut(sample.instances().astype(np.uint16), cv2.INTER_NEAREST_EXACT).view(np.int16)
    image = cut(image, cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA).astype(np.float32)
    return Canvas(image, labels, labels.copy(), instances, scale)
