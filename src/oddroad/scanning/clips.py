"""A few seconds around an event, as an MP4 that a browser plays, with a box that follows the thing."""

import math
from collections.abc import Sequence
from io import BytesIO

import cv2
import numpy as np

from oddroad.core.overlay import OFF_PATH_COLOUR, ON_PATH_COLOUR
from oddroad.core.scorer import Rgb
from oddroad.scanning.tracked import TRAIL_SECONDS, Tracked
from oddroad.writers.video import video_writer

CLIP_RATE = 10
_SIDE = 640
_QUALITY = 27
_MARGIN = 5


def clip_slots(tracked: Tracked) -> range:
    first = max(0, math.floor((tracked.time - TRAIL_SECONDS) * CLIP_RATE))
    return range(first, first + round(2 * TRAIL_SECONDS * CLIP_RATE) + 1)


def clip_frame(image: Rgb) -> Rgb:
    """Small, and with even sides, since browsers play only 4:2:0."""
    scale = min(_SIDE / max(image.shape), 1)
    width, height = (2 * max(round(scale * side / 2), 1) for side in image.shape[1::-1])
    if scale < 0.5:  # halving is quick, and smooths what this step skips
        image = np.asarray(cv2.resize(image, (2 * width, 2 * height)), np.uint8)
    return np.asarray(cv2.resize(image, (width, height)), np.uint8)


def encode_clip(tracked: Tracked, frames: Sequence[tuple[float, Rgb]]) -> bytes:
    """Of times and pictures from `clip_frame`."""
    content = BytesIO()
    with video_writer(content, frames[0][1], _QUALITY) as video:
        for time, image in frames:
            video.add(_marked(image.copy(), time, tracked), time)
    return content.getvalue()


def _marked(image: Rgb, time: float, tracked: Tracked) -> Rgb:
    times, boxes = zip(*tracked.trail, strict=True)
    if times[0] - 1 / CLIP_RATE < time < times[-1] + 1 / CLIP_RATE:
        scale = image.shape[1] / tracked.event.width
        x0, y0, x1, y1 = (round(scale * np.interp(time, times, side)) for side in zip(*boxes, strict=True))
        colour = ON_PATH_COLOUR if tracked.event.on_path else OFF_PATH_COLOUR
        cv2.rectangle(image, (x0 - _MARGIN, y0 - _MARGIN), (x1 + _MARGIN, y1 + _MARGIN), colour, 2)
    return image
