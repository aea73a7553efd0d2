"""Arrays and tensors of any layout and scale as RGB bytes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError

MAX_PIXELS = 120_000_000
"""The largest frame that is decoded. An 8K frame has 33 million pixels."""
MAX_SIDE = 32_000
"""OpenCV's warps stop at 32,767 pixels, and JPEG at 65,500."""

_CHANNEL_COUNTS = (1, 3, 4)
# A float image that peaks between 1 and this may be on either scale.
_DARKEST_PEAK_OF_255 = 16
_EXPECTED = "expected a path, a PIL image or one H×W×3 RGB uint8 array"


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise OddroadError(f"{width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    if max(width, height) > MAX_SIDE:
        raise OddroadError(f"{width}×{height} is over the limit of {MAX_SIDE:,} pixels a side")
    if width < 1 or height < 1:
        raise OddroadError(f"the image is empty ({width}×{height})")


def as_array(image: Any) -> NDArray[Any]:
    if hasattr(image, "detach"):  # a PyTorch tensor, which may be on a GPU, or of a type that NumPy lacks
        image = image.detach().cpu()
        return np.asarray(image.float() if image.is_floating_point() and image.element_size() < 4 else image)
    try:
        array = np.asarray(image)
    except (ValueError, TypeError) as error:
        raise OddroadError(f"this {type(image).__name__} is no array of numbers") from error
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def channels_last(array: NDArray[Any]) -> NDArray[Any]:
    """H×W×1, H×W×3 or H×W×4."""
    shape = array.shape
    if array.ndim == 2:
        array = array[..., None]
    elif array.ndim == 3 and shape[2] not in _CHANNEL_COUNTS and shape[0] in _CHANNEL_COUNTS:
        array = array.transpose(1, 2, 0)
    if array.ndim != 3 or array.shape[2] not in _CHANNEL_COUNTS or array.dtype.kind not in "uif":
        raise OddroadError(f"{_EXPECTED}, not {array.dtype} of shape {shape}")
    check_size(array.shape[1], array.shape[0])
    return array


def rgb_of_array(array: NDArray[Any], least_bits: int = 8) -> NDArray[np.uint8]:
    """Contiguous H×W×3. `least_bits` is the depth that other 16-bit frames of the camera have shown."""
    array = channels_last(array)
    array = _to_bytes(array[..., :3] if array.shape[2] == 4 else array, least_bits)
    return np.ascontiguousarray(array.repeat(3, axis=2) if array.shape[2] == 1 else array)


def bits_used(array: NDArray[Any]) -> int:
    """8, 10, 12, 14 or 16: cameras put their samples in the low bits of 16, and files do not say how many."""
    peak = int(array.max())
    bits = max(8, peak.bit_length() + peak.bit_length() % 2)
    if 8 < bits < 16:
        some = array.ravel()[:: array.size // 4096 | 1]
        if some.any() and (not (some % 257).any() or not (some % 256).any()):  # dark, and widened from 8 bits
            return 16
    return bits


def _to_bytes(array: NDArray[Any], least_bits: int) -> NDArray[np.uint8]:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "u" and array.itemsize == 2:
        white = 2 ** max(least_bits, bits_used(array)) - 1
        return np.rint(array * np.float32(255 / white)).astype(np.uint8)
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
