"""The pixel encodings of `sensor_msgs/Image`."""

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.media.arrays import check_size
from oddroad.media.images import as_rgb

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
}


def decode_raw(
    data: bytes | NDArray[np.uint8],
    encoding: str,
    width: int,
    height: int,
    step: int,
    big_endian: bool = False,
) -> NDArray[np.uint8]:
    """H×W×3 RGB from rows that are `step` bytes apart."""
    if encoding.lower() not in _LAYOUTS:
        raise OddroadError(f"the pixel encoding {encoding!r} is not supported")
    channels, depth, conversion = _LAYOUTS[encoding.lower()]
    check_size(width, height)
    row_size = width * channels * depth
    step = step or row_size
    if step < row_size or len(data) < step * height:
        raise OddroadError(f"{len(data)} bytes in rows of {step} are no {width}×{height} {encoding} image")
    rows = np.frombuffer(data, np.uint8, step * height).reshape(height, step)[:, :row_size].copy()
    pixels = rows if depth == 1 else rows.view(">u2" if big_endian else "<u2").astype(np.uint16)
    pixels = pixels.reshape(height, width, channels)
    try:
        converted = pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    except cv2.error as error:
        raise OddroadError(f"a {encoding} image cannot be {width}×{height}") from error
    return as_rgb(converted)
