"""`images/N.*` with `labels_masks/N.png`, the layout in which validation sets are commonly passed around."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from oddroad.datasets.benchmarks.benchmark import Benchmark, Request, paired_samples
from oddroad.datasets.benchmarks.codings import chosen_coding, survey_masks
from oddroad.datasets.benchmarks.conventions import Coding, ComponentTrack
from oddroad.datasets.benchmarks.frame_names import (
    by_name,
    files_of_frames,
    name_below,
    only_file,
    pictures_below,
)

_MASK_FOLDERS = ("labels_masks", "masks", "labels")
_MASK_ENDINGS = (
    "_labels_semantic",
    *(separator + word for word in ("mask", "labels", "label", "gt") for separator in "_-."),
)


def read_plain(request: Request) -> Benchmark | None:
    folder = _mask_folder(request.root)
    if folder is None:
        return None
    split = request.chosen_split("all")
    images = pictures_below(request.root / "images")
    labels = _masks(folder, images)
    survey = survey_masks(labels.values())
    coding = chosen_coding(request.coding, survey, folder)
    # Obstacle sets label the road alone, which leaves most of a frame ignored.
    road_only = coding is Coding.LOST_AND_FOUND or (
        coding is not Coding.NONZERO and survey.share_of_255 > 0.5
    )
    frames = [
        replace(frame, alias=name_below(folder, frame.label_file)) if frame.label_file else frame
        for frame in paired_samples(images, labels, coding)
    ]
    track = ComponentTrack.OBSTACLE if road_only else ComponentTrack.ANOMALY
    return Benchmark(request.root, f"images + {folder.name}", split, coding, track, frames)


def _mask_folder(root: Path) -> Path | None:
    usual, *others = (root / name for name in _MASK_FOLDERS)
    if usual.is_dir():
        return usual
    # These names are common elsewhere too, such as in the output of `detect`.
    return next((folder for folder in others if (root / "images").is_dir() and pictures_below(folder)), None)


def _masks(folder: Path, images: Collection[str]) -> dict[str, Path]:
    """By the name of their image. One that has no image goes by its own name."""
    names = {
        path: name
        for name, path in pictures_below(folder).items()
        if not name.endswith("_labels_semantic_color")
    }
    paired = {
        name: only_file(name, paths) for name, paths in files_of_frames(images, names, _MASK_ENDINGS).items()
    }
    return by_name(names.keys() - paired.values(), (*_MASK_ENDINGS, ""), folder) | paired
