"""Masks and score maps that are stored as pictures.

The numbers in a picture file are not always what a viewer shows: a palette may stand between them, a layer
may be transparent, and lossy coding blurs them. What is transparent counts as black.
"""

import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from oddroad.core.errors import OddroadError
from oddroad.media.images.stills import count_pages, open_picture, upright_picture, wide_colour

_VOID_INDEX = 255
# Lossy coding leaves a black-and-white picture within this of black or white, but for a few edge pixels.
_RINGING = 64


def read_mask(path: str | os.PathLike[str]) -> NDArray[Any]:
    """Label values, upright: H×W (uint8, uint16 or int32), or H×W×3 for colour.

    A palette gives its indices where they are class ids, and otherwise what it shows.
    """
    with open_picture(path) as image:
        shown = _labels_shown(image, path)
        if image.mode == "1":
            return (shown != 0).astype(np.uint8)
        if image.mode == "P":
            indices = np.array(upright_picture(image))
            return indices if _are_class_ids(indices, shown) else _grey_if_so(shown)
        return shown


def read_marked(path: str | os.PathLike[str]) -> NDArray[np.bool_]:
    """H×W: where a viewer shows anything but black."""
    with open_picture(path) as image:
        shown = _grey_if_so(_labels_shown(image, path))
        if shown.ndim == 2 and _is_blurred(shown) and (is_white := _white_part(shown)) is not None:
            return is_white
        marked = np.asarray(shown.any(2) if shown.ndim == 3 else shown != 0)
        if marked.all() and image.mode == "P" and len(image.getcolors() or ()) > 1:
            raise OddroadError("no colour of its palette is black, so any could be the background")
        return marked


def read_colours(path: str | os.PathLike[str]) -> NDArray[Any]:
    """H×W×3, as a viewer shows it."""
    with open_picture(path) as image:
        shown = _labels_shown(image, path)
    return shown if shown.ndim == 3 else shown[..., None].repeat(3, axis=2)


def read_score_picture(path: str | os.PathLike[str]) -> NDArray[Any]:
    """H×W grey levels, as a viewer shows them."""
    with open_picture(path) as image:
        scores, alpha = _grey_if_so(_stored(image, path)), _alpha(image)
        if alpha is not None and alpha.min() < 255:
            raise OddroadError("it is partly transparent, so its scores are unclear: save it as plain grey")
        if scores.ndim == 3:
            raise OddroadError("it is a colour picture, not a score map")
        return scores


def without_transparent(pixels: NDArray[Any], alpha: NDArray[Any] | None) -> NDArray[Any]:
    """Blackens what is transparent. A layer may be painted at any opacity."""
    if alpha is None or alpha.min() > alpha.max() / 2:
        return pixels
    is_painted = alpha > alpha.max() / 2
    if is_painted.any() and not pixels[is_painted].any():
        raise OddroadError("it is black and transparent, and either could be the mark: paint the mark white")
    return pixels * (is_painted if pixels.ndim == 2 else is_painted[..., None])


def _labels_shown(image: Image.Image, path: str | os.PathLike[str]) -> NDArray[Any]:
    shown = without_transparent(_stored(image, path), _alpha(image))
    if not _is_lossy(image, path):
        return shown
    if (is_white := _white_part(shown)) is None:
        raise OddroadError(
            f"{image.format} has blurred its values, and it is not plain black and white: save masks as PNG"
        )
    return is_white * np.uint8(255)


def _stored(image: Image.Image, path: str | os.PathLike[str]) -> NDArray[Any]:
    """H×W or H×W×3, with a palette looked up and alpha dropped."""
    if (pages := count_pages(image)) > 1:
        raise OddroadError(f"it holds {pages} pictures: save one to a file")
    upright = upright_picture(image)
    if upright.mode in ("1", "LA"):
        return np.array(upright.convert("L"))
    if upright.mode == "P" or len(upright.getbands()) > 1:
        rgb = np.array((upright.convert("RGBA") if upright.mode == "P" else upright).convert("RGB"))
        wide = wide_colour(image, Path(path))
        return rgb if wide is None else wide
    values = np.array(upright)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _alpha(image: Image.Image) -> NDArray[np.uint8] | None:
    if not image.has_transparency_data or image.mode.startswith(("I", "F")):
        return None
    return np.array(upright_picture(image).convert("RGBA").getchannel("A"))


def _is_lossy(image: Image.Image, path: str | os.PathLike[str]) -> bool:
    if image.format == "WEBP":
        return b"VP8L" not in Path(path).read_bytes()
    return image.format in ("JPEG", "MPO", "AVIF", "HEIF") or "jpeg" in str(image.info.get("compression"))


def _white_part(shown: NDArray[Any]) -> NDArray[np.bool_] | None:
    """None unless the picture is black and white, but for ringing and soft edges."""
    grey = shown if shown.ndim == 2 else shown.mean(2)
    is_white = grey > 127
    # Ringing stays within a block of an edge, and soft edges are thin. An area of grey is a third value.
    is_near_white = cv2.dilate(is_white.view(np.uint8), np.ones((33, 33), np.uint8)) > 0
    is_grey = np.where(is_near_white, (grey >= _RINGING) & (grey <= 255 - _RINGING), grey >= 1)
    has_area = cv2.erode(is_grey.view(np.uint8), np.ones((4, 4), np.uint8), borderValue=0).any()
    return None if has_area or (grey.any() and not is_white.any()) else is_white


def _is_blurred(shown: NDArray[Any]) -> bool:
    """Whether it has several shades of near black and of near white, as when a JPEG was saved again as PNG."""
    if shown.dtype != np.uint8:
        return False
    is_used = cv2.calcHist([shown], [0], None, [256], [0, 256]).ravel() > 0
    return bool(min(is_used[1:_RINGING].sum(), is_used[-_RINGING:-1].sum()) >= 3)


def _are_class_ids(indices: NDArray[np.uint8], shown: NDArray[np.uint8]) -> bool:
    """False where a program that shrinks files has numbered the colours as it pleased."""
    used, places = np.unique(indices, return_index=True)
    colours = shown.reshape(-1, 3)[places]
    if len(np.unique(colours, axis=0)) < len(used) or used[-1] == _VOID_INDEX != len(used) - 1:
        return True
    if (colours == colours[:, :1]).all():
        return False
    is_black = colours.max(1) == 0
    return bool(used[-1] != len(used) - 1 or not is_black[1:].any())


def _grey_if_so(pixels: NDArray[Any]) -> NDArray[Any]:
    is_grey = pixels.ndim == 3 and (pixels == pixels[..., :1]).all()
    return np.ascontiguousarray(pixels[..., 0]) if is_grey else pixels
