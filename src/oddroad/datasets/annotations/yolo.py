"""YOLO's text files, one for each picture, as Ultralytics, Roboflow, CVAT and Darknet lay them out."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import yaml

from oddroad.core.masks import Mask
from oddroad.datasets.annotations import shapes
from oddroad.datasets.annotations.image_index import ImageIndex
from oddroad.datasets.annotations.picture import AnnotatedPicture, Annotation

_NAME_LISTS = ("obj.names", "classes.txt", "classes.names", "_darknet.labels")


def is_label_file(path: Path, root: Path, images: ImageIndex) -> bool:
    """As against a list of names or of pictures, or a README."""
    if path.suffix != ".txt" or path.name in _NAME_LISTS:
        return False
    folders = (root.name, *path.relative_to(root).parent.parts)
    is_among_labels = any(name == "labels" or name.startswith("obj_") for name in folders)
    return is_among_labels or bool(images.find(path.stem, path))


def _lines(path: Path) -> list[str]:
    content = path.read_bytes()
    return content.decode(json.detect_encoding(content), "replace").splitlines()


def class_names(files: Sequence[Path]) -> dict[str, str]:
    """By number, from the first of these files that has them."""
    for path in sorted(files, key=lambda path: (path.name != "data.yaml", len(path.parts))):
        names = None
        if path.suffix in (".yaml", ".yml"):
            try:  # to this loader, a class "no" is no boolean
                settings = yaml.load(path.read_bytes(), yaml.BaseLoader)
            except yaml.YAMLError as error:
                raise ValueError(f"{path.name}: {' '.join(str(error).split())}") from None
            names = settings.get("names") if isinstance(settings, dict) else None
        elif path.name in _NAME_LISTS:
            names = _lines(path)
        if isinstance(names, dict | list):
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {str(number): name.strip() for number, name in pairs}
    return {}


def read_yolo(path: Path, images: ImageIndex, names: dict[str, str]) -> Iterator[AnnotatedPicture]:
    annotations = []
    for number, line in enumerate(_lines(path), 1):
        if words := line.split():
            category = words[0].removesuffix(".0")
            draw = partial(_draw, words[1:])
            annotations.append(Annotation(f"{path.name}, line {number}", names.get(category, category), draw))
    # The picture is beside it, or where the last "labels" of its path is "images".
    before, labels, after = path.with_suffix("").as_posix().rpartition("/labels/")
    name = f"{before}/images/{after}" if labels else after
    yield images.annotated(name if images.find(name, path) else path.stem, path, annotations)


def backgrounds(labelled: Sequence[AnnotatedPicture], images: ImageIndex) -> list[AnnotatedPicture]:
    """Ultralytics needs no file for a picture without objects. Beside its picture, a missing one is work undone."""
    files = {one.file for one in labelled if one.file and "images" in one.name.split("/")}
    folders = {file.parent for file in files}
    return [images.of_file(file, ()) for file in images.files if file.parent in folders and file not in files]


def _draw(words: Sequence[str], size: shapes.Size) -> Mask:
    """A box or a polygon. An odd last number is a confidence or a track's id."""
    shares = shapes.numbers(words[: len(words) // 2 * 2]).reshape(-1, 2)
    if len(shares) < 2 or shares.max() > 1.5:
        raise ValueError("it needs a class, and then a box or a polygon in shares of the picture's sides")
    points = shares * size[::-1]
    if len(points) == 2:
        return shapes.box([points[0] - points[1] / 2, points[0] + points[1] / 2], size)
    return shapes.polygon(points, size)
