"""Findings drawn on the frame."""

from collections.abc import Sequence
from functools import cache
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from oddroad.core.boxes import box_iou
from oddroad.core.detected_object import DetectedObject
from oddroad.core.files import atomic_path
from oddroad.core.masks import Box

ON_PATH_COLOUR = (255, 59, 48)
OFF_PATH_COLOUR = (255, 204, 0)
_DRIVABLE_COLOUR = (0, 170, 255)
_DRIVABLE_OPACITY = 0.14
_OBJECT_OPACITY = 64


def draw_overlay(
    image: NDArray[np.uint8],
    objects: Sequence[DetectedObject],
    drivable: NDArray[np.bool_] | None = None,
    caption: str | None = None,
    max_labels: int = 12,
) -> NDArray[np.uint8]:
    """A copy of an RGB frame: the road tinted blue, objects on the path red, other objects yellow."""
    picture = Image.fromarray(image if drivable is None else _tinted(image, drivable))
    unit = max(1, round(max(picture.size) / 640))
    by_importance = sorted(objects, key=lambda found: (not found.on_path, -found.score))
    for found in reversed(by_importance):
        _draw_object(picture, found, unit)
    draw, taken = (
        ImageDraw.Draw(picture),
        [found.box for found in by_importance[:max_labels] if found.on_path],
    )
    font = font_of_size(max(11, round(max(picture.size) / 70)))
    for found in by_importance[:max_labels]:
        _draw_label(draw, picture.size, found, font, unit, taken)
    if caption:
        _, _, right, bottom = draw.textbbox((4 * unit, 2 * unit), caption, font)
        draw.rectangle((0, 0, right + 4 * unit, bottom + 3 * unit), "black")
        draw.text((4 * unit, 2 * unit), caption, "white", font)
    return np.array(picture)


def encode_jpeg(image: NDArray[np.uint8], quality: int = 90) -> bytes:
    buffer = BytesIO()
    Image.fromarray(image).save(buffer, "JPEG", quality=quality, subsampling=0 if quality >= 90 else 2)
    return buffer.getvalue()


def write_picture(path: Path, image: NDArray[np.uint8], quality: int = 90) -> None:
    """Writes RGB or grey in the format of the path's suffix."""
    with atomic_path(path) as scratch:
        Image.fromarray(image).save(scratch, quality=quality, subsampling=0)


@cache
def font_of_size(pixels: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(pixels)


def _tinted(image: NDArray[np.uint8], mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    tinted, inside = image.copy(), np.ascontiguousarray(mask).view(np.uint8)
    _, top, _, height = cv2.boundingRect(inside)
    if height:
        rows = slice(top, top + height)
        blend = np.column_stack(
            [np.eye(3) * (1 - _DRIVABLE_OPACITY), np.multiply(_DRIVABLE_COLOUR, _DRIVABLE_OPACITY)]
        )
        cv2.copyTo(cv2.transform(tinted[rows], blend), inside[rows], tinted[rows])
    return tinted


def _label(found: DetectedObject) -> str:
    parts = (
        found.id is not None and f"#{found.id}",
        found.kind,
        "in corridor" if found.in_corridor else found.on_path and "on path",
        f"{found.score:.1f}",
        found.distance is not None and f"at {found.distance:.1f} m",
    )
    return " ".join(part for part in parts if part)


def _colour(found: DetectedObject) -> tuple[int, int, int]:
    return ON_PATH_COLOUR if found.on_path else OFF_PATH_COLOUR


def _draw_object(picture: Image.Image, found: DetectedObject, unit: int) -> None:
    x0, y0, x1, y1 = found.box
    inside = np.pad(found.box_mask, 1)
    edge = np.array(Image.fromarray(inside * np.uint8(255)).filter(ImageFilter.FIND_EDGES)) > 0
    opacity = np.where(edge, 255, inside * _OBJECT_OPACITY).astype(np.uint8)
    picture.paste(_colour(found), (x0 - 1, y0 - 1), Image.fromarray(opacity))
    # The box stands off, so that it does not hide a small object. Its width tells the two kinds apart too.
    margin = 3 * unit
    outline = x0 - margin, y0 - margin, x1 - 1 + margin, y1 - 1 + margin
    ImageDraw.Draw(picture).rectangle(outline, outline=_colour(found), width=unit + found.on_path)


def _draw_label(
    draw: ImageDraw.ImageDraw,
    size: tuple[int, int],
    found: DetectedObject,
    font: ImageFont.FreeTypeFont | ImageFont.ImageFont,
    unit: int,
    taken: list[Box],
) -> None:
    """Above the box or else below it; left out if both would cover something more important."""
    text = _label(found)
    _, _, right, bottom = draw.textbbox((0, 0), text, font)
    width, height, margin = int(right) + 4 * unit, int(bottom) + 3 * unit, 3 * unit
    left = max(0, min(found.box[0] - margin, size[0] - width))
    for top in (found.box[1] - margin - height, found.box[3] + margin):
        label = left, top, left + width, top + height
        if top >= 0 and label[3] <= size[1] and not (taken and box_iou(label, taken).any()):
            draw.rectangle(label, _colour(found))
            draw.text((left + 2 * unit, top + unit // 2), text, "white" if found.on_path else "black", font)
            taken.append(label)
            return
