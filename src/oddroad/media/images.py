"""Still images and label masks, from files, PIL images and arrays."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from oddroad.core.errors import OddroadError

ImageInput: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[Any]

MAX_PIXELS = 120_000_000
"""The largest frame that is decoded. An 8K frame has 33 million pixels."""

IMAGE_SUFFIXES = frozenset(
    {".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
# Named, because some of Pillow's other formats are opened by running an outside program.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "PPM", "TIFF")
_CHANNEL_COUNTS = (1, 3, 4)
# A float image that peaks between 1 and this may be on either scale.
_DARKEST_PEAK_OF_255 = 16


def read_image(path: str | os.PathLike[str]) -> NDArray[np.uint8]:
    """An image file as upright H×W×3 RGB. The content decides the format, not the suffix."""
    return decode_image(Path(path), os.fspath(path))


def decode_image(file: Path | IO[bytes], name: str) -> NDArray[np.uint8]:
    """Like `read_image`, also for an open file. `name` is what errors call it."""
    with _opened(file, name) as image:
        return _from_pil(image)


def is_image(path: Path) -> bool:
    """Whether the file begins like an image that `read_image` accepts."""
    try:
        with _opened(path, path.name):
            return True
    except OddroadError:
        return False


def read_mask(path: str | os.PathLike[str]) -> NDArray[Any]:
    """Raw label values, upright: H×W (uint8, uint16 or int32; a palette's indices), or H×W×3 for colour."""
    with _opened(Path(path), os.fspath(path)) as image:
        upright = ImageOps.exif_transpose(image)
        if upright.mode == "1":
            return np.array(upright).astype(np.uint8)
        if upright.mode in ("LA", "PA"):
            return np.array(upright.getchannel(0))
        if len(upright.getbands()) > 1:
            return np.array(upright.convert("RGB"))
        values = np.array(upright)
        return values.astype(values.dtype.newbyteorder("="), copy=False)


def as_rgb(image: ImageInput) -> NDArray[np.uint8]:
    """Any accepted image as contiguous H×W×3 RGB. An array already in that form is returned itself."""
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    if isinstance(image, Image.Image):
        check_size(image.width, image.height)
        return _from_pil(image)
    return _from_array(np.asarray(image))


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise OddroadError(f"{width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    if width < 1 or height < 1:
        raise OddroadError(f"the image is empty ({width}×{height})")


@contextmanager
def _opened(file: Path | IO[bytes], name: str) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(file, formats=_FORMATS)
        with image:
            check_size(image.width, image.height)
            yield image
    except Image.DecompressionBombError as error:
        raise OddroadError(f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        raise OddroadError(f"{name}: not a readable image ({', '.join(_FORMATS)})") from error
    except (OddroadError, OSError, SyntaxError, ValueError, EOFError) as error:
        raise OddroadError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def _from_pil(image: Image.Image) -> NDArray[np.uint8]:
    image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        return _from_array(np.asarray(image))
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit grey to white.
        return _from_array(np.asarray(image).clip(0, 65535).astype(np.uint16))
    if image.mode == "P":
        image = image.convert("RGBA")  # straight to RGB, a palette with transparency warns
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _from_array(array: NDArray[Any]) -> NDArray[np.uint8]:
    shape = array.shape
    if array.ndim == 2:
        array = array[..., None]
    elif array.ndim == 3 and shape[2] not in _CHANNEL_COUNTS and shape[0] in _CHANNEL_COUNTS:
        array = array.transpose(1, 2, 0)
    if array.ndim != 3 or array.shape[2] not in _CHANNEL_COUNTS or array.dtype.kind not in "uif":
        raise OddroadError(
            f"expected a path, a PIL image or one H×W×3 RGB uint8 array, not {array.dtype} of shape {shape}"
        )
    check_size(array.shape[1], array.shape[0])
    array = _to_bytes(array[..., :3] if array.shape[2] == 4 else array)
    return np.ascontiguousarray(array.repeat(3, axis=2) if array.shape[2] == 1 else array)


def _to_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "u" and array.itemsize == 2:
        return ((array.astype(np.uint32) + 128) // 257).astype(np.uint8)
    low, high = array.min(), array.max()
    is_float = array.dtype.kind == "f"
    if is_float and low >= 0 and high <= 1:
        return np.rint(array.astype(np.float32) * 255).astype(np.uint8)
    if low >= 0 and high <= 255 and (not is_float or high >= _DARKEST_PEAK_OF_255):
        return np.rint(array).astype(np.uint8)
    raise OddroadError(
        f"cannot tell the scale of a {array.dtype} image with values from {low:.3g} to {high:.3g}: "
        "pass H×W×3 RGB uint8, or floats from 0 to 1, not normalised"
    )
