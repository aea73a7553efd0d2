"""Still images, from files, PIL images and arrays."""

import os
import struct
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base

from oddroad.core.errors import OddroadError, UsageError
from oddroad.media.arrays import MAX_PIXELS, as_array, check_size, rgb_of_array

ImageInput: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[Any]

IMAGE_SUFFIXES = frozenset(
    {".apng", ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg"}
    | {".mpo", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)
# Named, because some of Pillow's other formats are opened by running an outside program.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "PPM", "TIFF", "JPEG2000", "AVIF", "HEIF")
DAMAGED = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, TypeError, KeyError, struct.error)
# Pillow keeps the high byte of 16-bit colour, which stays below this if 14 bits or fewer are used.
_PEAK_OF_14_BITS = 64
_TIFF_THUMBNAIL_OR_MASK = 0b101


def read_image(path: str | os.PathLike[str]) -> NDArray[np.uint8]:
    """An image file as upright H×W×3 RGB. The content decides the format, not the suffix."""
    with open_picture(path) as image:
        if (pages := count_pages(image)) > 1:
            warnings.warn(
                f"{os.fspath(path)!r} holds {pages} pictures, and one is read; detector.stream() reads them all",
                stacklevel=2,
            )
        return rgb_of_picture(image, Path(path))


def decode_image(file: Path | IO[bytes], name: str) -> NDArray[np.uint8]:
    """Like `read_image`, also for an open file. `name` is what errors call it."""
    with open_picture(file, name) as image:
        return rgb_of_picture(image, file)


def is_image(path: Path) -> bool:
    """Whether the file begins like an image that `read_image` accepts."""
    try:
        with open_picture(path):
            return True
    except OddroadError:
        return False


def as_rgb(image: ImageInput) -> NDArray[np.uint8]:
    """Any accepted image as contiguous H×W×3 RGB. An array already in that form is returned itself."""
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    if isinstance(image, Image.Image):
        check_size(image.width, image.height)
        return rgb_of_picture(image)
    return rgb_of_array(as_array(image))


def as_rgb_list(images: Iterable[ImageInput]) -> list[NDArray[np.uint8]]:
    """Several images, or one array of four dimensions. One image is refused, not taken for its rows."""
    is_one = isinstance(images, str | bytes | os.PathLike | Image.Image) or getattr(images, "ndim", 4) != 4
    if is_one or not isinstance(images, Iterable):
        raise UsageError("a batch is a list of images, or an N×H×W×3 array: for one, call detector(image)")
    return [as_rgb(image) for image in images]


def count_pages(image: Image.Image) -> int:
    return len(page_numbers(image))


def page_numbers(image: Image.Image) -> list[int]:
    """The pictures that a viewer pages through: not a JPEG's previews, nor a TIFF's smaller copies."""
    count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    if image.format != "TIFF" or count == 1:
        return list(range(count))
    numbers = []
    for number in range(count):
        image.seek(number)
        if not image.getexif().get(Base.NewSubfileType, 0) & _TIFF_THUMBNAIL_OR_MASK:
            numbers.append(number)
    image.seek(numbers[0] if numbers else 0)
    return numbers or [0]


def upright_picture(image: Image.Image) -> Image.Image:
    """Not a copy, unless it has to be turned."""
    image.load()  # which turns a TIFF, and takes away its tag
    return ImageOps.exif_transpose(image) if image.getexif().get(Base.Orientation, 1) != 1 else image


def rgb_of_picture(image: Image.Image, file: Path | IO[bytes] | None = None) -> NDArray[np.uint8]:
    """The current page, upright. `file` is where it came from, should Pillow have dropped bits that matter."""
    upright = upright_picture(image)
    if upright.mode == "F":
        return rgb_of_array(np.asarray(upright))
    if upright.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit grey to white.
        return rgb_of_array(np.asarray(upright).clip(0, 65535).astype(np.uint16))
    if upright.mode == "P":
        upright = upright.convert("RGBA")  # straight to RGB, a palette with transparency warns
    rgb = np.array(upright if upright.mode == "RGB" else upright.convert("RGB"))
    if file and rgb.max() < _PEAK_OF_14_BITS and (wide := wide_colour(image, file)) is not None:
        return rgb_of_array(wide)
    return rgb


def wide_colour(image: Image.Image, file: Path | IO[bytes]) -> NDArray[np.uint16] | None:
    """Upright H×W×3 if the file has 16-bit colour, which Pillow cannot hold."""
    if image.format not in ("PNG", "TIFF", "PPM") or image.mode not in ("RGB", "RGBA"):
        return None
    if isinstance(file, Path):
        content = np.fromfile(file, np.uint8)
    else:
        file.seek(0)
        content = np.frombuffer(file.read(), np.uint8)
    if image.format == "PNG" and content[24] != 16:  # the header's bit depth
        return None
    if (
        image.format == "PPM" and b"65535" not in content[:256].tobytes()
    ):  # Pillow scales by any other maximum
        return None
    page = image.tell()
    _, pages = cv2.imdecodemulti(content, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH, range=(page, page + 1))
    return np.asarray(pages[0][..., ::-1], np.uint16) if pages and pages[0].dtype == np.uint16 else None


@contextmanager
def open_picture(file: str | os.PathLike[str] | IO[bytes], name: str = "") -> Iterator[Image.Image]:
    """The file in Pillow, not yet decoded. An error within the block becomes one line that names the file."""
    if isinstance(file, str | os.PathLike):
        file, name = Path(file), name or os.fspath(file)
    _register_heif()
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(file, formats=_FORMATS)
        with image:
            check_size(image.width, image.height)
            yield image
    except Image.DecompressionBombError as error:
        raise OddroadError(f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        is_empty = isinstance(file, Path) and not file.stat().st_size
        cause = "the file is empty" if is_empty else f"not a readable image ({', '.join(_FORMATS)})"
        raise OddroadError(f"{name}: {cause}") from error
    except (OddroadError, *DAMAGED) as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise OddroadError(f"{name}: {cause}") from error


@cache
def _register_heif() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()
