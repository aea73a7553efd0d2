"""Fishyscapes (Blum et al., 2021). It ships labels alone; the frames are LostAndFound's or Cityscapes'."""

import re
import zipfile
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError, UsageError
from oddroad.datasets.benchmarks.benchmark import Benchmark, BenchmarkSample, Request, file_sample
from oddroad.datasets.benchmarks.codings import value_table
from oddroad.datasets.benchmarks.conventions import Coding, ComponentTrack
from oddroad.datasets.benchmarks.frame_names import by_name
from oddroad.media.images.stills import read_image

_LOST_AND_FOUND_NAME = re.compile(r"\d{4}_(\d\d_.+_\d{6}_\d{6})")
_STATIC_NAME = re.compile(r"(\d+)_([a-z-]+_\d{6}_\d{6})")
_TABLE = value_table(normal=[0], anomaly=[1], ignore=range(2, 256))


def read_fishyscapes_lost_and_found(request: Request) -> Benchmark | None:
    renamed = by_name(request.root.glob("labels/val/*"), ["_fishy-labels"])
    labels: dict[str, tuple[Path, str | None]] = {name: (path, None) for name, path in renamed.items()}
    for name, path in by_name(request.root.glob("*_labels.png"), ["_labels"]).items():
        if match := _LOST_AND_FOUND_NAME.fullmatch(name):
            labels[match[1]] = path, name
    if not labels:
        return None
    images = _source_images(request, "dataset_LostAndFound")
    frames = []
    for name, (path, alias) in sorted(labels.items()):
        image = images.get(name)
        folder = f"LostAndFound-{image.parents[1].name}" if image else None
        frames.append(replace(file_sample(name, image, path, request.coding or _TABLE, folder), alias=alias))
    return _benchmark(request, "Fishyscapes Lost & Found", frames)


def read_fishyscapes_static(request: Request) -> Benchmark | None:
    labels = by_name(request.root.glob("*_labels.png"), ["_labels"])
    matches = [match for name in labels if (match := _STATIC_NAME.fullmatch(name))]
    if not matches:
        return None
    images = _source_images(request, "cityscapes")
    residuals = {path.name.partition("_")[0]: path for path in request.root.glob("*rgb.npz")}
    frames = []
    for match in matches:
        sample = file_sample(match[0], None, labels[match[0]], request.coding or _TABLE)
        background, residual = images.get(match[2]), residuals.get(match[1])
        if background and residual:
            blended = partial(_blended, background, residual)
            sample = replace(sample, image=blended, image_files=(background, residual))
        frames.append(sample)
    return _benchmark(request, "Fishyscapes Static", frames)


def _benchmark(request: Request, layout: str, frames: list[BenchmarkSample]) -> Benchmark:
    split = request.chosen_split("validation")
    return Benchmark(
        request.root, layout, split, request.coding or Coding.STANDARD, ComponentTrack.ANOMALY, frames
    )


def _source_images(request: Request, usual_folder: str) -> dict[str, Path]:
    places = (
        [request.images] if request.images else [request.root, request.root.resolve().parent / usual_folder]
    )
    for place in places:
        if images := by_name(place.glob("leftImg8bit/*/*/*"), ["_leftImg8bit"]):
            return images
    if request.images:
        raise UsageError(f"--images: {request.images} has no leftImg8bit/SPLIT/SCENE/*_leftImg8bit.png")
    return {}


def _blended(background: Path, residual_file: Path) -> NDArray[np.uint8]:
    image = read_image(background)
    try:
        with residual_file.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            residual = archive["rgb"].astype(np.int32)
    except (OSError, ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise OddroadError(f"{residual_file} holds no readable array named rgb") from error
    if residual.shape != image.shape:
        raise OddroadError(f"{residual_file} is not the size of {background}")
    return (image + residual).clip(0, 255).astype(np.uint8)
