"""A fixed mask of where nothing is to be reported, such as a bonnet or a hull."""

import os

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from oddroad.core.errors import OddroadError
from oddroad.media.arrays import as_array, channels_last
from oddroad.media.images.masks import without_transparent
from oddroad.media.images.stills import ImageInput, as_rgb, open_picture, upright_picture

SHAPE_TOLERANCE = 0.02


def read_ignore_mask(image: ImageInput) -> NDArray[np.bool_]:
    """H×W: true where the picture is bright, or the array true."""
    if isinstance(image, str | os.PathLike):
        with open_picture(image) as opened:
            return read_ignore_mask(opened)
    if isinstance(image, Image.Image):
        upright = upright_picture(image)
        is_wide = upright.mode.startswith(("I", "F"))
        image = np.asarray(upright if is_wide else upright.convert("RGBA"))
    array = as_array(image)
    array = channels_last(array.view(np.uint8) if array.dtype == bool else array)
    alpha = array[..., 3] if array.shape[2] == 4 else None
    brightness = without_transparent(as_rgb(array).max(2), alpha)
    # Masks coded 0 and 1 look black in a viewer, and mean the same as 0 and 255.
    is_coded = array.dtype.kind != "f" and brightness.max() == 1
    mask = brightness > (0 if is_coded else 127)
    if mask.all():
        raise OddroadError(
            "the ignore mask hides the whole frame: make it black where things are to be found"
        )
    if brightness.any() and not mask.any():
        raise OddroadError("the ignore mask is too dark to hide anything: make it white where it is to hide")
    return mask


def check_ignore_mask(mask: NDArray[np.bool_] | None, shape: tuple[int, ...]) -> None:
    if mask is not None and abs(mask.shape[1] * shape[0] / (mask.shape[0] * shape[1]) - 1) > SHAPE_TOLERANCE:
        raise OddroadError(
            f"the ignore mask is {mask.shape[1]}×{mask.shape[0]}, which does not fit a frame of {shape[1]}×{shape[0]}"
        )
