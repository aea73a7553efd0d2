"""A folder of ordinary frames: they have no labels, because nothing in them should be reported."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oddroad.core.errors import OddroadError, UsageError
from oddroad.datasets.benchmarks.benchmark import KNOWN_LAYOUTS, BenchmarkSample, file_sample, set_name
from oddroad.datasets.benchmarks.conventions import Coding
from oddroad.media.images.masks import read_mask
from oddroad.media.inputs import find_inputs

_LABEL_NAME = re.compile(
    r"annot|segmentation|(^|[\W_])(labels?|masks?|gt(fine|coarse)?|(ground)?truth)($|[\W_])|(^|_)seg$",
    re.IGNORECASE,
)
_IMAGE_FOLDER = re.compile(r".*(images?|imgs?|frames|rgb|img8bit)", re.IGNORECASE)
_ANNOTATION_SUFFIXES = (".json", ".xml", ".txt", ".npy")
_PHOTO_SUFFIXES = (".jpg", ".jpeg")
_MOST_LABEL_VALUES = 64


@dataclass(frozen=True)
class OrdinaryFrames:
    name: str
    frames: list[BenchmarkSample]
    """Each is named by its path below the folder."""
    recordings: list[Path]
    """The videos and bags among them, which are not measured."""


def open_ordinary(root: Path, *, trusted: bool = False) -> OrdinaryFrames:
    """Unless `trusted`, a folder with any sign of labels is refused: its obstacles would count as false."""
    found = find_inputs([root])
    images = [item.path for item in found.inputs if item.kind == "image"]
    if not images:
        raise UsageError(f"{root} is in no known layout, and holds no images; {KNOWN_LAYOUTS}")
    if found.problems:
        raise OddroadError(found.problems[0])
    if not trusted and (sign := next(_signs_of_labels(root, images), None)):
        raise UsageError(
            f"{root} is in no known layout, but {sign} looks like labels; {KNOWN_LAYOUTS}. "
            "If no frame holds an anomaly, --ordinary counts the false objects"
        )
    frames = [file_sample(path.relative_to(root).as_posix(), path, None, Coding.STANDARD) for path in images]
    return OrdinaryFrames(set_name(root), frames, [one.path for one in found.inputs if one.kind != "image"])


def _signs_of_labels(root: Path, images: Sequence[Path]) -> Iterator[Path]:
    """The cheapest to find come first."""
    folders = dict.fromkeys(
        root / folder for image in images for folder in image.relative_to(root).parents[::-1]
    )
    yield from (path for folder in folders for path in folder.iterdir() if _named_as_labels(path))
    yield from _labels_outside(root.resolve(), root.resolve() / images[0].relative_to(root))
    for image in images:
        yield from filter(Path.is_file, map(image.with_suffix, _ANNOTATION_SUFFIXES))
    suffixes = Counter((image.stem, image.suffix) for image in images)
    stems = Counter(image.stem for image in images)
    for image in images:
        if _looks_like_a_mask(image, has_twin=stems[image.stem] > suffixes[image.stem, image.suffix]):
            yield image


def _named_as_labels(path: Path) -> bool:
    is_photo = path.suffix.lower() in _PHOTO_SUFFIXES
    return not is_photo and not path.name.startswith(".") and bool(_LABEL_NAME.search(path.stem))


def _labels_outside(root: Path, image: Path) -> Iterator[Path]:
    """For a user who named a labelled set's folder of images, not the set."""
    stem = re.compile(re.escape(image.stem.removesuffix("_leftImg8bit")) + r"m?[._-]")
    for folder in [root, *(parent for parent in root.parents if _IMAGE_FOLDER.fullmatch(parent.name))]:
        for beside in filter(_named_as_labels, folder.parent.glob("*/")):
            place = beside / image.parent.relative_to(folder)
            if beside != folder and any(stem.match(path.name) for path in place.glob("*")):
                yield beside


def _looks_like_a_mask(path: Path, *, has_twin: bool) -> bool:
    """A few values in flat regions. In colour, only if a picture of another format has its name."""
    if path.suffix.lower() in _PHOTO_SUFFIXES:
        return False
    try:
        values = read_mask(path)
    except OddroadError:
        return False  # named when it is measured
    if values.ndim == 3 and not has_twin:
        return False
    flat = values.shape[1] > 1 and (values[:, 1:] == values[:, :-1]).mean() > 0.9
    return bool(flat and 1 < len(np.unique(values)) <= _MOST_LABEL_VALUES)
