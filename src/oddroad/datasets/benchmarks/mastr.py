"""MaSTr1325 (Bovcon et al., 2019) as a benchmark: obstacle against water, with the sky ignored."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import UsageError
from oddroad.datasets.benchmarks.benchmark import Benchmark, Request, paired_samples
from oddroad.datasets.benchmarks.codings import read_anomalies, value_table
from oddroad.datasets.benchmarks.conventions import VOID, ComponentTrack
from oddroad.datasets.benchmarks.frame_names import pictures_below
from oddroad.datasets.benchmarks.mask_files import read_values

_OBSTACLE, _WATER, _SKY, _UNSURE = 0, 1, 2, 4
_TABLE = value_table(normal=[_WATER], anomaly=[_OBSTACLE], ignore=[_SKY, _UNSURE])
_FOLDERS = (("MaSTr1325_images_512x384", "MaSTr1325_masks_512x384"), ("images", "masks"))


def read_mastr(request: Request) -> Benchmark | None:
    if (request.root / "labels_masks").is_dir():
        return None
    for image_folder, mask_folder in _FOLDERS:
        labels = pictures_below(request.root / mask_folder, ["m"])
        images = pictures_below(request.root / image_folder) if labels else {}
        if not _named_as_in_mastr(labels, images):
            continue
        if request.coding:
            raise UsageError("--labels does not apply to MaSTr1325, whose masks have one meaning")
        frames = [
            replace(frame, component_labels=partial(_afloat_labels, path))
            if (path := frame.label_file)
            else frame
            for frame in paired_samples(images, labels, _TABLE)
        ]
        return Benchmark(
            request.root, "MaSTr1325", request.chosen_split("all"), "mastr", ComponentTrack.MARITIME, frames
        )
    return None


def _named_as_in_mastr(labels: Collection[str], images: Collection[str]) -> bool:
    """An m is added to the image's name. A mask such as a_cam.png only happens to end in one."""
    if images:
        return any(name in images for name in labels) and not any(f"{name}m" in images for name in labels)
    return bool(labels) and all(re.search(r"\d[LR]?$", name) for name in labels)


def ashore(water: NDArray[np.bool_], sky: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """All that water does not surround: whatever joins the sky or the frame's edge."""
    _, ids = cv2.connectedComponents((~water).view(np.uint8), connectivity=8)
    attached = np.unique(np.concatenate([ids[sky], ids[0], ids[-1], ids[:, 0], ids[:, -1]]))
    return np.isin(ids, attached[attached > 0])


def _afloat_labels(path: Path) -> NDArray[np.uint8]:
    values, labels = read_values(path), read_anomalies(path, _TABLE)
    labels[ashore(values == _WATER, values == _SKY)] = VOID
    return labels
