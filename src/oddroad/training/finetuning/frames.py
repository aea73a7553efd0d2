"""A user's labelled frames: reading them, and sorting them into groups to hold out in turn."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.sample import Sample
from oddroad.datasets.benchmarks.benchmark import KNOWN_LAYOUTS, Request
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER, VOID
from oddroad.datasets.benchmarks.layouts import recognise_layout
from oddroad.datasets.training_sets.coco import CocoObject
from oddroad.evaluation.measuring.benchmark import require_labels
from oddroad.events.verdicts import ACCEPTED
from oddroad.handover.scenes import NOT_REVIEWED
from oddroad.media.images.stills import read_image

GROUPS = 3


@dataclass(frozen=True)
class UserFrames:
    samples: Sequence[Sample]
    """In the order of their names. Labels are 0 normal, 1 anomaly and 255 ignore."""
    unlabelled: int = 0
    marks_unreviewed: bool = True
    """False for the first release's `accepted/`, in which a flagged thing that nobody judged is background."""


def open_frames(request: Request) -> UserFrames:
    root = request.root
    if (root / "scan.json").is_file():
        root /= ACCEPTED
        if not (root / "coco.json").is_file():
            raise UsageError(f"{request.root} has no accepted events: judge some with oddroad review")
    if (root / "coco.json").is_file() and (root / "frames").is_dir():
        return _read_accepted(root)
    benchmark = recognise_layout(request)
    if benchmark is None:
        raise UsageError(
            f"{root} is no scan's accepted/, and has no labels in a known layout; {KNOWN_LAYOUTS}"
        )
    require_labels(benchmark)
    return UserFrames(benchmark.samples, benchmark.unlabelled)


def _read_accepted(root: Path) -> UserFrames:
    path, samples = root / "coco.json", []
    try:
        index = json.loads(path.read_bytes())
        categories = {entry["id"]: entry["name"] for entry in index["categories"]}
        by_image = defaultdict(list)
        for annotation in index["annotations"]:
            by_image[annotation["image_id"]].append(annotation)
        for entry in index["images"]:
            picture, shape = root / "frames" / entry["file_name"], (entry["height"], entry["width"])
            items = [
                CocoObject(picture, shape, categories[one["category_id"]], one)
                for one in by_image[entry["id"]]
            ]
            samples.append(Sample(picture.name, partial(read_image, picture), partial(_labels, shape, items)))
        attributes = [annotation.get("attributes", {}) for annotation in index["annotations"]]
    except (ValueError, KeyError, TypeError) as error:
        raise OddroadError(f"{path} is no readable COCO file ({error!r})") from None
    is_old = any("event" in one and "reviewed" not in one for one in attributes)
    return UserFrames(sorted(samples, key=lambda sample: sample.name), marks_unreviewed=not is_old)


def _labels(shape: tuple[int, int], items: Sequence[CocoObject]) -> NDArray[np.uint8]:
    labels = np.full(shape, INLIER, np.uint8)
    for item in items:
        if not item.annotation.get("segmentation"):
            raise OddroadError("one of its objects has a box and no mask")
        mask = item.mask()
        if item.annotation.get("iscrowd") or item.category == NOT_REVIEWED:
            labels[mask & (labels == INLIER)] = VOID
        else:
            labels[mask] = ANOMALY
    return labels


def hold_out_groups(has_anomaly: Sequence[bool], thumbnails: Sequence[NDArray]) -> list[list[int]]:
    """The frames' places, in groups that each take one stretch of the anomalous frames and one of the others.

    Neighbouring frames are near copies, and one on each side of a cut would flatter the figures.
    """
    pictures, anomalous = np.array(thumbnails, np.float32), np.flatnonzero(has_anomaly)
    groups = [anomalous[part].tolist() for part in _stretches(pictures[anomalous])]
    others = []
    for place in np.flatnonzero(np.logical_not(has_anomaly)).tolist():
        beside = [other for other in (place - 1, place + 1) if other in anomalous]
        if beside:
            likest = min(beside, key=lambda other: np.abs(pictures[other] - pictures[place]).mean())
            next(group for group in groups if likest in group).append(place)
        else:
            others.append(place)
    for group, part in zip(groups, _stretches(pictures[others]), strict=True):
        group += others[part]
    return [sorted(group) for group in groups]


def _stretches(pictures: NDArray[np.float32]) -> list[slice]:
    """Of about equal length, and cut where the picture changes most."""
    count, cuts = len(pictures), [0]
    change = np.abs(np.diff(pictures, axis=0)).mean(tuple(range(1, pictures.ndim)))
    reach = count // (3 * GROUPS)
    for number in range(1, GROUPS):
        even = round(number * count / GROUPS)
        cuts.append(even - reach + int(change[even - reach - 1 : even + reach].argmax()) if reach else even)
    return list(map(slice, cuts, [*cuts[1:], count]))
