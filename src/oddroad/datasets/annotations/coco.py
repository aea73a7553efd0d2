"""COCO instances, as CVAT, Roboflow and oddroad save them."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as codec

from oddroad.core.masks import Mask
from oddroad.datasets.annotations import shapes
from oddroad.datasets.annotations.image_index import ImageIndex
from oddroad.datasets.annotations.picture import AnnotatedPicture, Annotation
from oddroad.writers.coco import decode_mask


def read_coco(path: Path, images: ImageIndex) -> Iterator[AnnotatedPicture]:
    """`iscrowd` is not heeded: CVAT sets it on every mask that was painted with the brush."""
    index = json.loads(path.read_bytes())
    categories = {str(entry["id"]): str(entry["name"]) for entry in index["categories"]}
    known, by_image = {str(entry["id"]) for entry in index["images"]}, defaultdict(list)
    for number, entry in enumerate(index["annotations"], 1):
        name, category = f"annotation {entry.get('id', number)}", str(entry.get("category_id"))
        if category not in categories or str(entry.get("image_id")) not in known:
            raise ValueError(f"{name} has a category or an image that is not listed")
        annotation = Annotation(f"{path.name}, {name}", categories[category], partial(_draw, entry))
        by_image[str(entry["image_id"])].append(annotation)
    for entry in index["images"]:
        size, split = (entry.get("height"), entry.get("width")), path.stem.removeprefix("instances_")
        yield images.annotated(entry["file_name"], path, by_image[str(entry["id"])], size, split)


def _draw(entry: dict[str, Any], size: shapes.Size) -> Mask:
    outline = entry.get("segmentation")
    if isinstance(outline, dict):
        if tuple(shapes.numbers(outline["size"])) != size:
            raise ValueError("its mask is not of the picture's size")
        if isinstance(outline["counts"], list):
            return shapes.runs(outline["counts"], size[::-1]).T
        packed = {"size": list(size), "counts": outline["counts"]}
        if (mask := decode_mask(packed)).sum() != codec.area(packed):
            raise ValueError("its run lengths are damaged")
        return mask
    if not outline or outline == [[]]:
        x, y, width, height = shapes.numbers(entry["bbox"])
        return shapes.box(
            (x, y, x + width, y + height), size, (entry.get("attributes") or {}).get("rotation", 0)
        )
    parts = outline if isinstance(outline[0], list) else [outline]
    # Tracing a mask leaves parts of one or two points beside the real ones.
    return np.any([shapes.polygon(part, size) for part in [one for one in parts if len(one) > 4] or parts], 0)
