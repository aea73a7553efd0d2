"""A decoded video frame as a player shows it, through FFmpeg's filters."""

import math
import threading
from fractions import Fraction
from functools import lru_cache
from typing import Any

import av
import numpy as np
from av.filter import Graph
from av.sidedata.sidedata import Type
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.media.arrays import check_size, rgb_of_array

# Numbers of ITU-T H.273. FFmpeg converts only these matrices; any other tag on a camera's video is a mistake.
_YUV_MATRICES = (1, 4, 5, 6, 7, 9)
_BT709, _UNSPECIFIED, _BT2020 = 1, 2, 9
_PQ, _HLG = 16, 18
# Name; the signal at which highlights begin to be compressed; the signal of diffuse white (ITU-R BT.2408).
_HDR_CURVES = {_PQ: ("smpte2084", 0.55, 0.58), _HLG: ("arib-std-b67", 0.7, 0.75)}
_WIDEST_PIXEL = 4
_hdr_lock = threading.Lock()


def as_shown(frame: av.VideoFrame, pixel_aspect: Fraction | None = None) -> NDArray[np.uint8]:
    """H×W×3 RGB: deinterlaced, in standard range, with square pixels, and turned or mirrored by its tag."""
    check_size(frame.width, frame.height)
    width = frame.width
    if pixel_aspect and 1 / _WIDEST_PIXEL <= pixel_aspect <= _WIDEST_PIXEL:
        width = max(1, round(width * pixel_aspect))
    turns = _turns(frame)
    is_hdr = frame.color_trc in _HDR_CURVES
    if frame.colorspace not in _YUV_MATRICES and not frame.format.is_rgb:
        frame.colorspace = _BT2020 if is_hdr else _UNSPECIFIED
    if not is_hdr:
        frame.color_trc = frame.color_primaries = _UNSPECIFIED  # the scaler refuses those it does not know
    try:
        if frame.interlaced_frame and min(frame.width, frame.height) > 4:
            frame = _filtered(frame, "yadif=mode=send_frame")
        if is_hdr:
            frame = _standard_range(frame)
        elif frame.format.name.startswith("gray16"):  # from a machine-vision camera, which may use fewer bits
            frame = av.VideoFrame.from_ndarray(rgb_of_array(frame.to_ndarray()), format="rgb24")
        if turns or width != frame.width:
            frame = _filtered(frame, f"scale={width}:{frame.height}", "format=rgb24", *turns)
        return np.ascontiguousarray(frame.to_ndarray(format="rgb24"), np.uint8)
    except av.FFmpegError as error:
        raise OddroadError(
            f"a frame of {frame.format.name} cannot be converted ({error.strerror})"
        ) from error


def _turns(frame: av.VideoFrame) -> list[str]:
    """Filters that do what the display matrix says."""
    side_data = frame.side_data.get(Type.DISPLAYMATRIX)
    if side_data is None:
        return []
    # A stored point (x, y) is shown at (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(bytes(side_data), np.int32)[:5].tolist()
    if a * d == b * c:
        return []
    mirror = ["hflip"] if a * d < b * c else []
    clockwise = round(math.degrees(math.atan2(-c, d))) % 360
    angle = f"{clockwise}*PI/180"
    right_angles = {0: [], 90: ["transpose=clock"], 180: ["hflip", "vflip"], 270: ["transpose=cclock"]}
    return mirror + right_angles.get(clockwise, [f"rotate={angle}:ow=rotw({angle}):oh=roth({angle})"])


def _standard_range(frame: av.VideoFrame) -> av.VideoFrame:
    transfer, primaries = frame.color_trc, "bt709" if frame.color_primaries == _BT709 else "bt2020"
    frame.color_primaries = _BT709 if primaries == "bt709" else _BT2020
    with _hdr_lock:
        graph = _hdr_graph(_source(frame), transfer, primaries)
        graph.push(frame)
        return graph.pull()


@lru_cache(maxsize=4)
def _hdr_graph(source: str, transfer: int, primaries: str) -> Any:
    """Kept, because FFmpeg takes seconds to make its colour table.

    Its perceptual intent darkens the whole picture by a third, and its colorimetric one clips at diffuse white.
    So highlights are first bent down to that white, and all below them keeps its brightness.
    """
    name, knee, white = _HDR_CURVES[transfer]
    softness = 1 / (white - knee) - 1 / (1 - knee)
    excess = f"max(val/maxval-{knee},0)"
    curve = f"'min(val,{knee}*maxval)+maxval*{excess}/(1+{softness}*{excess})'"
    return _graph(
        source,
        "scale",
        "format=gbrp12le",
        f"lutrgb=r={curve}:g={curve}:b={curve}",
        f"scale=in_transfer={name}:in_primaries={primaries}:out_transfer=iec61966-2-1:out_primaries=bt709"
        ":intent=relative_colorimetric",
        "format=rgb24",
    )


def _filtered(frame: av.VideoFrame, *filters: str) -> av.VideoFrame:
    """Each frame goes through alone, so that it does not depend on which others were sampled."""
    graph = _graph(_source(frame), *filters)
    graph.push(frame)
    graph.push(None)
    return graph.pull()


def _source(frame: av.VideoFrame) -> str:
    return (
        f"buffer=video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1"
        f":colorspace={int(frame.colorspace)}:range={int(frame.color_range)}"
    )


def _graph(*filters: str) -> Any:
    graph: Any = Graph()
    graph.threads = 1  # the model has the cores, and a graph that is kept must survive a fork
    graph.link_nodes(*(graph.add(*text.split("=", 1)) for text in (*filters, "buffersink"))).configure()
    return graph
