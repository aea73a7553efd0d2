"""COCO objects, to paste into training pictures or to train on where they stand."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as rle

from oddroad.core.errors import OddroadError
from oddroad.core.labels import CODES, IGNORE, OUTLIER
from oddroad.core.sample import Sample
from oddroad.media.images.stills import read_image

KNOWN = {
    "person": "person", "bicycle": "bicycle", "car": "car", "motorcycle": "motorcycle", "bus": "bus",
    "train": "train", "truck": "truck", "traffic light": "traffic light", "stop sign": "traffic sign",
}  # fmt: skip
ANIMALS = {
    "bird",
    "cat",
    "dog",
    "horse",
    "sheep",
    "cow",
    "elephant",
    "bear",
    "zebra",
    "giraffe",
    "teddy bear",
}
# Street furniture, things that people wear, and masks that hold a whole scene: neither known nor odd.
UNDECIDED = {"potted plant", "bench", "parking meter", "fire hydrant", "dining table", "bed", "tie", "clock"}
# Known where they stand, but never pasted: a sign that lies on the road is not normal.
SIGNS = {"traffic light", "stop sign"}
OUTDOORS = (ANIMALS - {"cat", "dog", "teddy bear"}) | {"airplane", "boat", "kite", "frisbee"} | set(KNOWN)
SMALLEST_AREA = 900


def kind_of(category: str) -> str:
    if category in KNOWN and category not in SIGNS:
        return "known"
    if category in UNDECIDED | SIGNS:
        return "undecided"
    return "animals" if category in ANIMALS else "things"


@dataclass(frozen=True)
class CocoObject:
    picture: Path
    shape: tuple[int, int]
    category: str
    annotation: dict[str, Any]

    @property
    def label(self) -> int:
        if self.category in KNOWN:
            return CODES[KNOWN[self.category]]
        return IGNORE if self.category in UNDECIDED else OUTLIER

    @property
    def can_be_pasted(self) -> bool:
        """Whether it is one thing, and whole and large enough."""
        width, height = self.annotation["bbox"][2:]
        is_solid = self.annotation["area"] >= max(SMALLEST_AREA, 0.25 * width * height)
        return is_solid and not self.annotation.get("iscrowd")

    def mask(self) -> NDArray[np.bool_]:
        outline = self.annotation["segmentation"]
        if isinstance(outline, list):
            outline = rle.merge(rle.frPyObjects(outline, *self.shape))
        elif isinstance(outline["counts"], list):
            outline = rle.frPyObjects(outline, *self.shape)
        return rle.decode(outline).astype(bool)


class Coco:
    """A folder with `instances.json` and `images/`. With `licences`, only the pictures under one of those names."""

    def __init__(self, root: Path, licences: Collection[str] | None = None) -> None:
        self.root, self.index = root, root / "instances.json"
        try:
            index = json.loads(self.index.read_bytes())
            categories = {entry["id"]: entry["name"] for entry in index["categories"]}
            images = {entry["id"]: entry for entry in index["images"]}
            names = {entry["id"]: entry["name"] for entry in index.get("licenses", [])} if licences else {}
            self.objects = []
            for annotation in index["annotations"]:
                image = images[annotation["image_id"]]
                if licences is not None and names.get(image.get("license")) not in licences:
                    continue
                picture, shape = root / "images" / image["file_name"], (image["height"], image["width"])
                self.objects.append(
                    CocoObject(picture, shape, categories[annotation["category_id"]], annotation)
                )
        except (OSError, ValueError, KeyError) as error:
            raise OddroadError(f"{root}: no readable COCO instances.json ({error})") from None
        if licences is not None and not self.objects:
            listed = ", ".join(names.values()) or "none"
            raise OddroadError(f"{root}: no picture is under the licences asked for; it lists {listed}")

    def cutouts(self, kind: str) -> list[list[CocoObject]]:
        """The objects of a kind that can be pasted, grouped by category."""
        groups = defaultdict(list)
        for item in self.objects:
            if item.can_be_pasted and kind_of(item.category) == kind:
                groups[item.category].append(item)
        if not groups:
            raise OddroadError(f"{self.root}: no objects of the kind {kind!r} to paste")
        return list(groups.values())

    def scenes(self, kinds: Collection[str]) -> list[Sample]:
        """The pictures that show one of `kinds`, and no animal unless animals are asked for."""
        by_picture = defaultdict(list)
        for item in self.objects:
            by_picture[item.picture].append(item)
        samples = []
        for picture, items in by_picture.items():
            present = {kind_of(item.category) for item in items}
            if present & set(kinds) and ("animals" in kinds or "animals" not in present):
                name = picture.relative_to(self.root).as_posix()
                readers = partial(read_image, picture), partial(_scene_labels, items)
                samples.append(Sample(name, *readers, files=(picture, self.index)))
        return samples


def _scene_labels(items: list[CocoObject]) -> NDArray[np.uint8]:
    categories = {item.category for item in items}
    # Indoors, what COCO leaves unlabelled is full of odd things. Outdoors it is ground, trees and sky.
    outdoors = categories <= OUTDOORS and categories != {"person"}
    labels = np.full(items[0].shape, CODES["scenery"] if outdoors else IGNORE, np.uint8)
    for item in sorted(items, key=lambda item: -item.annotation["area"]):
        labels[item.mask()] = item.label
    return labels
