"""LabelMe's JSON, one file for each picture."""

import base64
import json
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from oddroad.core.errors import OddroadError
from oddroad.core.masks import Mask
from oddroad.core.scorer import Rgb
from oddroad.datasets.annotations import shapes
from oddroad.datasets.annotations.image_index import ImageIndex
from oddroad.datasets.annotations.picture import MALFORMED, AnnotatedPicture, Annotation
from oddroad.media.images.stills import decode_image


def read_labelme(path: Path, images: ImageIndex) -> Iterator[AnnotatedPicture]:
    saved = json.loads(path.read_bytes())
    annotations = [
        Annotation(f"{path.name}, shape {number}", str(shape["label"]), partial(_draw, shape))
        for number, shape in enumerate(saved["shapes"], 1)
    ]
    name, size = saved.get("imagePath") or path.stem, (saved.get("imageHeight"), saved.get("imageWidth"))
    if (named := (path.parent / PureWindowsPath(name).as_posix()).resolve()).is_file():
        yield images.of_file(named, annotations, size)
    elif saved.get("imageData"):
        yield AnnotatedPicture(path.name, partial(_embedded, path), annotations, size, path)
    else:  # the two files are often renamed together
        yield images.annotated(name if images.find(name, path) else path.stem, path, annotations, size)


def _decoded(text: str, what: str) -> Rgb:
    try:
        return decode_image(BytesIO(base64.b64decode(text)), what)
    except MALFORMED:
        raise OddroadError(f"{what} is damaged") from None


def _embedded(path: Path) -> Rgb:
    return _decoded(json.loads(path.read_bytes())["imageData"], "its imageData")


def _draw(shape: dict[str, Any], size: shapes.Size) -> Mask:
    points = shapes.numbers(shape["points"])
    match shape.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle" | "rotation":
            return shapes.polygon(points, size)
        case "rectangle":
            return shapes.box([points.min(0), points.max(0)], size)
        case "circle":
            return shapes.ellipse(points[0], np.linalg.norm(points[1] - points[0]), size)
        case "mask":
            return shapes.placed(_decoded(shape["mask"], "a shape's mask")[..., 0] > 0, points[0], size)
        case other:
            raise shapes.NoAreaError(other)
