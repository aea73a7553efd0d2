"""A fixed mask of where nothing is to be reported, such as a bonnet or a hull."""

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.media.images import ImageInput, as_rgb

SHAPE_TOLERANCE = 0.02


def read_ignore_mask(image: ImageInput) -> NDArray[np.bool_]:
    brightness = as_rgb(image).max(2)
    # Masks coded 0 and 1 look black in a viewer, and mean the same as 0 and 255.
    return brightness > (0 if brightness.max() == 1 else 127)


def check_ignore_mask(mask: NDArray[np.bool_] | None, shape: tuple[int, ...]) -> None:
    if mask is not None and abs(mask.shape[1] * shape[0] / (mask.shape[0] * shape[1]) - 1) > SHAPE_TOLERANCE:
        raise OddroadError(
            f"the ignore mask is {mask.shape[1]}×{mask.shape[0]}, which does not fit a frame of {shape[1]}×{shape[0]}"
        )
