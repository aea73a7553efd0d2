"""A few seconds around an event, as an MP4 that a browser plays, with a box that follows the thing."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import chain

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.core.masks import Box
from oddroad.core.overlay import OFF_PATH_COLOUR, ON_PATH_COLOUR
from oddroad.media.recording import Reading, Recording
from oddroad.scanning.events import TRAIL_SECONDS, Event
from oddroad.scanning.runner import Models

CLIPS = "clips"
_RATE = 10
_SIDE = 640
_QUALITY = 27
_MARGIN = 5


@dataclass(frozen=True, eq=False)
class ClipTask:
    recording: Recording
    name: str
    """Its path within the output folder, which ends in a key of all that decides its content."""
    first_slot: int
    trail: Sequence[tuple[float, Box]]
    on_path: bool

    @classmethod
    def of(cls, event: Event) -> "ClipTask":
        first_slot = max(0, math.floor((event.time - TRAIL_SECONDS) * _RATE))
        name = f"{CLIPS}/clip-{short_digest(event.id, event.trail, event.on_path)}.mp4"
        return cls(event.recording, name, first_slot, event.trail, event.on_path)

    @property
    def start(self) -> float:
        return self.first_slot / _RATE

    def run(self, models: Models, on_frame: Callable[[], None]) -> dict[str, bytes]:
        from oddroad.writers.video import video_writer

        end_slot = self.first_slot + round(2 * TRAIL_SECONDS * _RATE) + 1
        frames = iter(Reading(self.recording, _RATE, self.first_slot, end_slot))
        if (first := next(frames, None)) is None:
            raise OddroadError("the frames could not be read again")
        content = BytesIO()
        with video_writer(content, _shrunk(first.image), _QUALITY) as video:
            for frame in chain([first], frames):
                video.add(self._marked(frame.image, frame.time or 0), frame.time or 0)
        return {self.name: content.getvalue()}

    def _marked(self, image: NDArray[np.uint8], time: float) -> NDArray[np.uint8]:
        small = _shrunk(image)
        if self.trail and self.trail[0][0] - 1 / _RATE < time < self.trail[-1][0] + 1 / _RATE:
            times, boxes = zip(*self.trail, strict=True)
            scale = small.shape[1] / image.shape[1]
            x0, y0, x1, y1 = (
                round(scale * np.interp(time, times, side)) for side in zip(*boxes, strict=True)
            )
            colour = ON_PATH_COLOUR if self.on_path else OFF_PATH_COLOUR
            cv2.rectangle(small, (x0 - _MARGIN, y0 - _MARGIN), (x1 + _MARGIN, y1 + _MARGIN), colour, 2)
        return small


def _shrunk(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """With even sides, since browsers play only 4:2:0."""
    scale = min(_SIDE / max(image.shape), 1)
    width, height = (2 * max(round(scale * side / 2), 1) for side in image.shape[1::-1])
    if scale < 0.5:  # halving is quick, and smooths what this step skips
        image = np.asarray(cv2.resize(image, (2 * width, 2 * height)), np.uint8)
    return np.asarray(cv2.resize(image, (width, height)), np.uint8)
