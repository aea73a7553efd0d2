"""The values in a mask file, before a coding gives them a meaning."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import zstandard
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.core.files import file_digest
from oddroad.media.images.masks import read_colours, read_marked, read_mask
from oddroad.media.images.stills import open_picture

_BRIGHT = 128
_SPECK_LEVELS = 4
"""This many faint levels that fill no patch are blur, not labels."""


class NoByteValues(OddroadError):
    """A mask in colour, or with values beyond 255."""


def read_values(path: Path) -> NDArray[np.uint8]:
    """A mask's H×W values, whether it is stored as grey, as a palette or as grey in RGB."""
    return _decoded_once(_read_values, path)


def read_marks(path: Path) -> NDArray[np.uint8]:
    """1 for all but black."""
    return _decoded_once(_read_marked, path)


def _read_marked(path: Path) -> NDArray[np.uint8]:
    """All but black, without the faint specks that JPEG or smoothing has left around the marks."""
    marked = read_marked(path)
    levels = np.maximum.reduce(cv2.split(read_colours(path)))
    half = levels.max() / 2
    faint = marked & (levels < half)
    if levels.dtype != np.uint8 or half < _BRIGHT / 2 or not faint.any():
        return marked.view(np.uint8)
    # An instance's id, however low, fills some patch.
    is_patch = cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    in_patches = np.unique(levels[faint & is_patch])
    if len(np.setdiff1d(levels[faint], in_patches)) < _SPECK_LEVELS:
        return marked.view(np.uint8)
    if in_patches.max(initial=0) > half / 8:
        raise OddroadError(f"{path} is blurred, as by JPEG, and has dark marks beside its bright ones")
    return (marked & ~faint).view(np.uint8)


def _read_values(path: Path) -> NDArray[np.uint8]:
    values = read_mask(path)
    if values.ndim == 3 and (values != values[..., :1]).any():
        raise NoByteValues(f"{path} is in colour; --labels nonzero reads all but black as an anomaly")
    values = values[..., 0] if values.ndim == 3 else values
    if values.dtype != np.uint8 and (values.min() < 0 or values.max() > 255):
        raise NoByteValues(f"{path} holds values beyond 255; --labels nonzero reads all but 0 as an anomaly")
    if values.dtype.kind == "f" and (values % 1).any():
        raise OddroadError(f"{path} holds fractions, which are no labels")
    values = np.ascontiguousarray(values, np.uint8)
    # Programs that shrink files store a mask of 0 and 255 in one bit.
    return values * np.uint8(255) if picture_mode(path) == "1" and values.max() == 1 else values


def picture_mode(path: Path) -> str:
    with open_picture(path) as image:
        return image.mode


def _decoded_once(read: Callable[[Path], NDArray[np.uint8]], path: Path) -> NDArray[np.uint8]:
    """Each model reads each mask twice. Packed again with zstd, it opens many times quicker than its PNG."""
    try:
        packed, shape = _packed(read, path, file_digest(path))
    except OSError as error:
        raise OddroadError(f"{path}: {error.strerror}") from error
    return np.frombuffer(zstandard.decompress(packed), np.uint8).reshape(shape).copy()


@lru_cache(maxsize=2048)
def _packed(
    read: Callable[[Path], NDArray[np.uint8]], path: Path, digest: str
) -> tuple[bytes, tuple[int, ...]]:
    values = read(path)
    return bytes(memoryview(zstandard.compress(values.tobytes(), 1))), values.shape  # without the spare room
