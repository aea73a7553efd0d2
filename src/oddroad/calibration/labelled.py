"""A user's frames, with the drivable surface painted on each."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.masks import Mask
from oddroad.core.scorer import Rgb
from oddroad.media.folders import files_below
from oddroad.media.images.masks import read_colours
from oddroad.media.images.stills import IMAGE_SUFFIXES, read_image

MOST_LABELLED = 30
_FEWEST_SOFT_LEVELS = 5
"""Soft edges give at least this many grey levels. Three or four are classes, however small their areas."""


def read_surface(path: Path) -> Mask:
    """One colour on black. With more, as in a mask of classes, nothing says which is drivable."""
    colours = read_colours(path).astype(np.float32)
    brightness = colours.max(2)
    surface = brightness > brightness.max() / 2
    paint = np.median(colours[surface], 0) if surface.any() else 0
    unclear = np.abs(colours - surface[..., None] * paint).max(2) > brightness.max() / 8
    unclear |= ~surface & (brightness > 0)  # 1 beside 255 looks black
    # Soft edges are no third colour.
    is_wide = cv2.erode(unclear.view(np.uint8), np.ones((5, 5), np.uint8)).mean() > 0.002
    if is_wide or 2 < len(np.unique(brightness)) < _FEWEST_SOFT_LEVELS:
        raise OddroadError(
            f"{path} has several classes: make it white on the drivable surface, and black elsewhere"
        )
    return surface


def read_labelled(folder: Path) -> Iterator[tuple[Rgb, Mask]]:
    """`images/`, and `masks/` of the same names that are white on the drivable surface."""
    root = folder / "images"
    images = (
        [path for path in files_below(root) if path.suffix.lower() in IMAGE_SUFFIXES] if root.is_dir() else []
    )
    masks = [folder / "masks" / image.relative_to(root).with_suffix(".png") for image in images]
    if not 0 < len(images) <= MOST_LABELLED:
        raise UsageError(f"{root} has {len(images)} images, and needs 1 to {MOST_LABELLED}")
    if missing := [mask for mask in masks if not mask.is_file()]:
        raise OddroadError(f"{len(missing)} of {len(images)} images lack a mask, such as {missing[0]}")
    for image, mask in zip(images, masks, strict=True):
        frame, surface = read_image(image), read_surface(mask)
        if frame.shape[:2] != surface.shape:
            raise OddroadError(f"{mask} is not the size of its image")
        yield frame, surface
