"""Recognises a labelling tool's files in a folder, and reads them all."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from oddroad.core.errors import OddroadError, UsageError
from oddroad.datasets.annotations.coco import read_coco
from oddroad.datasets.annotations.cvat import read_cvat
from oddroad.datasets.annotations.image_index import ImageIndex
from oddroad.datasets.annotations.labelme import read_labelme
from oddroad.datasets.annotations.picture import MALFORMED, AnnotatedPicture, cause_of
from oddroad.datasets.annotations.yolo import backgrounds, class_names, is_label_file, read_yolo
from oddroad.media.folders import files_below, natural_key

COCO, CVAT, YOLO, LABELME = "COCO", "CVAT", "YOLO", "LabelMe"
_SPLIT_NAMES = {"valid": "val", "validation": "val"}


def _format_of(path: Path, root: Path, images: ImageIndex) -> str | None:
    """By content, without parsing, so that a file which is cut off is named and not passed over."""
    if path.suffix.lower() not in (".json", ".xml"):
        return YOLO if is_label_file(path, root, images) else None
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content), "replace")
    if path.suffix.lower() == ".xml":
        return CVAT if "<annotations" in text[:2000] else None
    if '"shapes"' in text and ('"imagePath"' in text or '"points"' in text):
        return LABELME
    return COCO if '"file_name"' in text or '"category_id"' in text else None


def _label_files(root: Path, named: Path | None, images: ImageIndex) -> dict[str, list[Path]]:
    is_settings = named is not None and named.suffix in (".yaml", ".yml")
    found: dict[str, list[Path]] = {}
    for path in [named] if named and not is_settings else files_below(root):
        if (form := _format_of(path, root, images)) and (form == YOLO or not is_settings):
            found.setdefault(form, []).append(path)
    if (root / "annotations.xml") in found.get(CVAT, ()):  # a handover has the same tracks again in videos/
        found[CVAT] = [path for path in found[CVAT] if path.parent != root / "videos"]
    return found


def read_export(
    root: Path, named: Path | None, images: ImageIndex, split: str | None
) -> tuple[str, list[AnnotatedPicture]] | None:
    """The format and the pictures of all label files below `root`, or of the one that is `named`."""
    found = _label_files(root, named, images)
    if not found:
        return None
    if len(found) > 1:
        examples = (
            "data.yaml" if form == YOLO else paths[0].relative_to(root) for form, paths in found.items()
        )
        raise UsageError(
            f"it has labels in several formats: name the file to use, {' or '.join(map(str, examples))}"
        )
    ((form, paths),) = found.items()
    pictures: list[AnnotatedPicture] = []
    origins: dict[Path, Path] = {}
    path = named or root
    try:
        read = _reader(form, root, named)
        for path in paths:
            for picture in read(path, images):
                if picture.file and (other := origins.setdefault(picture.file, path)) != path:
                    raise UsageError(f"{other} and {path} both label {picture.name}: name the one to use")
                pictures.append(picture)
    except MALFORMED as error:
        raise OddroadError(f"{path} is not readable as {form}: {cause_of(error)}") from None
    if form == YOLO:
        pictures += backgrounds(pictures, images)
    if split:
        pictures = [one for one in pictures if _is_in(split, one)]
        if not pictures:
            raise UsageError(f"no labelled picture is in a folder called {split}")
    return form, sorted(pictures, key=_recording_order)


def _reader(
    form: str, root: Path, named: Path | None
) -> Callable[[Path, ImageIndex], Iterator[AnnotatedPicture]]:
    if form == YOLO:
        # A user may name one split, whose classes are listed above it.
        places = [named] if named else [], list(files_below(root)), list(root.parent.glob("data.yaml"))
        return partial(read_yolo, names=next(filter(None, map(class_names, places)), {}))
    return {COCO: read_coco, CVAT: read_cvat, LABELME: read_labelme}[form]


def _folders(name: str) -> list[str]:
    return [_SPLIT_NAMES.get(part, part) for part in name.lower().split("/")[:-1]]


def _is_in(split: str, picture: AnnotatedPicture) -> bool:
    return _folders(f"{split}/")[0] in _folders(picture.name)


def _recording_order(picture: AnnotatedPicture) -> tuple[object, ...]:
    """Across splits, which tools draw at random from neighbouring frames."""
    folders = [name for name in _folders(picture.name) if name not in ("train", "val", "test")]
    return folders, natural_key(Path(picture.name))
