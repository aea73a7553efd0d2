"""A user's labelled frames, in whatever form they were saved."""

import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.sample import Sample
from oddroad.datasets.annotations.classes import meanings_of
from oddroad.datasets.annotations.exports import read_export
from oddroad.datasets.annotations.image_index import ImageIndex
from oddroad.datasets.annotations.picture import FALSE_ALARM, UNWANTED, AnnotatedPicture
from oddroad.datasets.annotations.sampling import evenly
from oddroad.datasets.annotations.verdicts import read_verdicts
from oddroad.datasets.benchmarks.benchmark import KNOWN_LAYOUTS, Benchmark, Request
from oddroad.datasets.benchmarks.conventions import ANOMALY
from oddroad.datasets.benchmarks.layouts import recognise_layout
from oddroad.events.folder import ScanFolder, has_scan
from oddroad.media.folders import is_hidden


@dataclass(frozen=True)
class LabelledSet:
    form: str
    samples: Sequence[Sample]
    """In the order of recording, as far as their names tell. Labels are the benchmarks', or those of `picture`."""
    classes: Mapping[str, int] = field(default_factory=dict)
    """The number of annotations of each class that is an anomaly."""
    unlabelled: int = 0
    passed_over: int = 0
    """Frames beyond the limit."""
    benchmark: Benchmark | None = None
    """If the labels are mask files, which say of every pixel what it is."""


def open_labelled(request: Request, classes: Collection[str], scratch: Path) -> LabelledSet:
    """The samples may read from `scratch`, an empty folder."""
    if not request.root.exists():
        raise UsageError(f"{request.root} is not there")
    root = _unpacked(request.root, scratch / "labels")
    named, root = (root, root.parent) if root.is_file() else (None, root)
    if not named and has_scan(root):
        if request.split or request.images:
            raise UsageError(f"a scan takes no --{'split' if request.split else 'images'}")
        pictures = list(read_verdicts(ScanFolder.open(root)))
        if not pictures:
            raise UsageError(f"{request.root} has no verdicts: judge some events with oddroad review")
        return _of_pictures("verdicts", pictures, classes, is_reviewed=True)
    if not named and (benchmark := recognise_layout(replace(request, root=root))):
        if classes:
            raise UsageError(f"{request.root} has masks, and so no classes for --class to choose from")
        return LabelledSet("masks", benchmark.samples, unlabelled=benchmark.unlabelled, benchmark=benchmark)
    if request.images and not request.images.exists():
        raise UsageError(f"{request.images} is not there")
    if request.images:
        source = _unpacked(request.images, scratch / "images")
    else:  # COCO keeps its files in a folder beside the pictures'
        source = root.parent if root.name in ("annotations", "labels") else root
    images = ImageIndex(source, scratch)
    export = read_export(root, named, images, request.split)
    if export is None:
        raise UsageError(
            f"{request.root} is no scan, and has no labels of COCO, CVAT 1.1, YOLO or LabelMe's JSON; "
            f"for masks, {KNOWN_LAYOUTS}"
        )
    form, pictures = export
    if not (found := {picture.file for picture in pictures if picture.file}):
        raise UsageError(
            f"none of the pictures of {request.root} was found: name their folder or video with --images"
        )
    unlabelled = 0 if request.split else len(set(images.files) - found)
    # Only oddroad's own folders have this table, and all their classes were accepted by a reviewer.
    return replace(
        _of_pictures(form, pictures, classes, is_reviewed=(root / "events.csv").is_file()),
        unlabelled=unlabelled,
    )


def _of_pictures(
    form: str, pictures: Sequence[AnnotatedPicture], classes: Collection[str], *, is_reviewed: bool
) -> LabelledSet:
    present = {one.category for picture in pictures for one in picture.annotations}
    meanings = meanings_of(present, classes, is_reviewed=is_reviewed)

    def lesson(picture: AnnotatedPicture) -> int | None:
        own = {meanings[one.category] for one in picture.annotations}
        return next((meaning for meaning in (ANOMALY, FALSE_ALARM, UNWANTED) if meaning in own), None)

    chosen = evenly(pictures, lesson)
    counts = Counter(
        one.category for each in chosen for one in each.annotations if meanings[one.category] == ANOMALY
    )
    samples = [picture.sample(meanings) for picture in chosen]
    return LabelledSet(form, samples, dict(counts.most_common()), passed_over=len(pictures) - len(chosen))


def _unpacked(path: Path, folder: Path) -> Path:
    """A zip's content, without the folders that only wrap it. Anything else stays as it is."""
    if not (path.is_file() and path.suffix.lower() == ".zip"):
        return path.parent.resolve() / path.name if path.is_file() else path.resolve()
    folder = folder.resolve() / path.name
    folder.mkdir(parents=True)
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            if size > shutil.disk_usage(folder).free:
                raise OddroadError(
                    f"{path} unpacks to {size / 1e9:.1f} GB, for which the output's disk has no room"
                )
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise OddroadError(f"{path} cannot be unpacked: {error}") from None
    while len(inner := [one for one in folder.iterdir() if not is_hidden(one)]) == 1 and inner[0].is_dir():
        folder = inner[0]
    return folder
