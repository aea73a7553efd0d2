"""The pixel encodings of `sensor_msgs/Image`."""

import re

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.media.arrays import check_size, rgb_of_array

_COLOURS = {
    "mono": (1, None),
    "rgb": (3, None),
    "rgba": (4, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerRGGB2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerBGGR2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGBRG2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGRBG2RGB),
}
# Encoding: channels, bytes a channel, conversion to RGB.
_LAYOUTS: dict[str, tuple[int, int, int | None]] = {
    **{
        f"{name}{8 * depth}": (channels, depth, conversion)
        for name, (channels, conversion) in _COLOURS.items()
        for depth in (1, 2)
    },
    **dict.fromkeys(["yuv422", "uyvy"], (2, 1, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], (2, 1, cv2.COLOR_YUV2RGB_YUY2)),
    # OpenCV's own types, in its channel order.
    "8uc1": (1, 1, None),
    "8uc3": (3, 1, cv2.COLOR_BGR2RGB),
    "8uc4": (4, 1, cv2.COLOR_BGRA2RGB),
    "16uc1": (1, 2, None),
    "16uc3": (3, 2, cv2.COLOR_BGR2RGB),
    "16uc4": (4, 2, cv2.COLOR_BGRA2RGB),
}
# A plane of brightness, then colour at half the width and height.
_PLANAR = {
    "nv12": cv2.COLOR_YUV2RGB_NV12,
    "nv21": cv2.COLOR_YUV2RGB_NV21,
    "yv12": cv2.COLOR_YUV2RGB_YV12,
    **dict.fromkeys(["i420", "yuv420", "yuv420p"], cv2.COLOR_YUV2RGB_I420),
}
_STATED_BITS = re.compile(rf"({'|'.join(_COLOURS)})(10|12|14)")

Data = bytes | NDArray[np.uint8]


def check_encoding(encoding: str) -> None:
    name = encoding.lower()
    if name not in (*_LAYOUTS, *_PLANAR, "nv24") and not _STATED_BITS.fullmatch(name):
        raise OddroadError(f"the pixel encoding {encoding!r} is not supported")


def decode_raw(
    data: Data,
    encoding: str,
    width: int,
    height: int,
    step: int,
    big_endian: bool = False,
    least_bits: int = 8,
) -> NDArray[np.uint8]:
    """H×W×3 RGB from rows that are `step` bytes apart. `least_bits` is the depth that the camera has shown."""
    stated = _STATED_BITS.fullmatch(encoding.lower())
    samples = raw_samples(data, encoding, width, height, step, big_endian)
    return rgb_of_array(samples, int(stated[2]) if stated else least_bits)


def raw_samples(data: Data, encoding: str, width: int, height: int, step: int, big_endian: bool) -> NDArray:
    """Grey or RGB, in 8 or 16 bits."""
    check_encoding(encoding)
    check_size(width, height)
    name = _STATED_BITS.sub(r"\g<1>16", encoding.lower())

    def rows(count: int, size: int, step: int, offset: int = 0) -> NDArray[np.uint8]:
        if step < size or len(data) < offset + step * count:
            raise OddroadError(
                f"{len(data)} bytes in rows of {step} are no {width}×{height} {encoding} image"
            )
        return np.frombuffer(data, np.uint8, step * count, offset).reshape(count, step)[:, :size].copy()

    try:
        if name in _LAYOUTS:
            channels, depth, conversion = _LAYOUTS[name]
            stored = rows(height, width * channels * depth, step or width * channels * depth)
            pixels = stored if depth == 1 else stored.view(">u2" if big_endian else "<u2").astype(np.uint16)
            pixels = pixels.reshape(height, width, channels)
            return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
        # Some drivers count the colour planes into the step, so that step × height is the size of the data.
        step = width if not step or len(data) == step * height else step
        brightness = rows(height, width, step)
        if name == "nv24":
            colour = rows(height, 2 * width, 2 * step, step * height).reshape(height, width, 2)
            # As pairs of pixels, because OpenCV takes video's range of values only from subsampled formats.
            doubled = np.dstack([brightness, colour[..., 0], brightness, colour[..., 1]]).reshape(
                height, -1, 2
            )
            return cv2.cvtColor(doubled, cv2.COLOR_YUV2RGB_YUY2)[:, ::2]
        if height % 2 or width % 2:
            raise OddroadError(f"a {encoding} image cannot be {width}×{height}")
        split = 1 if name.startswith("nv") else 2
        colour = rows(height * split // 2, width // split, step // split, step * height)
        return cv2.cvtColor(np.vstack([brightness, colour.reshape(-1, width)]), _PLANAR[name])
    except cv2.error as error:
        raise OddroadError(f"a {encoding} image cannot be {width}×{height}") from error
