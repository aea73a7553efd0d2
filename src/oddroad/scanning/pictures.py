"""The pictures of events. They are fetched after ranking, so that only those that are wanted are made."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.detected_object import DetectedObject
from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.core.masks import Box
from oddroad.core.names import slug
from oddroad.core.overlay import draw_overlay, encode_jpeg
from oddroad.handover.annotations import stem_of
from oddroad.media.recording import Reading, Recording, slot_of
from oddroad.scanning.events import Event
from oddroad.scanning.runner import Models
from oddroad.writers.coco import Rle, decode_mask

FRAMES, CARDS = "frames", "cards"
_OVERLAY_SIDE, _CROP_SIDE = 560, 240
_CROP_CONTEXT = 1.8
# Frames closer together than this are fetched in one pass; for others, seeking is quicker.
_PASS_SECONDS = 10


class PictureNames(NamedTuple):
    """Paths within the output folder. Each ends in a key of all that decides its content."""

    image: str
    crop: str
    overlay: str

    @classmethod
    def of(cls, event: Event) -> "PictureNames":
        recording, time = event.recording, event.recording.anchor(event.time)[1]
        stem = f"{stem_of(recording.source, recording.topic)}-{time:09.3f}s"
        if not recording.is_timed and (photo := recording.file_at(event.time)):
            stem = slug(photo.stem)
        frame = short_digest(event.identity, recording.topic, time, recording.is_timed and event.frame)
        card = short_digest(frame, event.on_path, event.mask["counts"])
        return cls(f"{FRAMES}/{stem}-{frame}.jpg", f"{CARDS}/crop-{card}.jpg", f"{CARDS}/overlay-{card}.jpg")


class _Wanted(NamedTuple):
    time: float
    box: Box
    mask: Rle
    on_path: bool
    names: PictureNames


@dataclass(frozen=True, eq=False)
class PictureTask:
    recording: Recording
    rate: float
    wanted: Sequence[_Wanted]

    def run(self, models: Models, on_frame: Callable[[], None]) -> dict[str, bytes]:
        """JPEG files by their names."""
        by_slot = defaultdict(list)
        for item in self.wanted:
            by_slot[slot_of(item.time, self.rate)].append(item)
        files = {}
        for frame in Reading(self.recording, self.rate, min(by_slot), max(by_slot) + 1, set(by_slot)):
            small = fit(frame.image, _OVERLAY_SIDE)
            for item in by_slot[slot_of(frame.time or 0, self.rate)]:
                if item.time == frame.time:
                    if item.names.image not in files:
                        files[item.names.image] = encode_jpeg(frame.image, 95)
                    files[item.names.crop] = encode_jpeg(_crop(frame.image, item.box), 80)
                    files[item.names.overlay] = encode_jpeg(_overlay(small, frame.image.shape, item), 75)
        if not files:
            raise OddroadError("the frames could not be read again")
        return files


def plan_pictures(names: dict[Event, PictureNames], folder: Path, rate: float) -> Iterator[PictureTask]:
    """Tasks for the pictures that are not yet in `folder`."""
    missing = [event for event in names if not all((folder / name).exists() for name in names[event])]
    missing.sort(key=lambda event: (event.recording.label, event.time))
    for _, group in groupby(missing, lambda event: (event.recording.label, event.time // _PASS_SECONDS)):
        events = list(group)
        wanted = [_Wanted(one.time, one.sighting.box, one.mask, one.on_path, names[one]) for one in events]
        yield PictureTask(events[0].recording, rate, wanted)


def _crop(image: NDArray[np.uint8], box: Box) -> NDArray[np.uint8]:
    height, width, _ = image.shape
    x0, y0, x1, y1 = box
    side = max(48, round(_CROP_CONTEXT * max(x1 - x0, y1 - y0)))
    left = max(0, min((x0 + x1 - side) // 2, width - side))
    top = max(0, min((y0 + y1 - side) // 2, height - side))
    return fit(image[top : top + side, left : left + side], _CROP_SIDE)


def _overlay(small: NDArray[np.uint8], shape: tuple[int, ...], item: _Wanted) -> NDArray[np.uint8]:
    scaled = np.array(item.box) * np.tile(small.shape[1::-1], 2) / np.tile(shape[1::-1], 2)
    x0, y0, x1, y1 = (int(value) for value in (*np.floor(scaled[:2]), *np.ceil(scaled[2:])))
    left, top, right, bottom = item.box
    mask = decode_mask(item.mask)[top:bottom, left:right].astype(np.uint8)
    box_mask = cv2.resize(mask, (x1 - x0, y1 - y0), interpolation=cv2.INTER_NEAREST) > 0
    found = DetectedObject((x0, y0, x1, y1), 0, item.on_path, box_mask, (small.shape[0], small.shape[1]))
    return draw_overlay(small, [found], max_labels=0)  # too small to read; the card has the score


def fit(image: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    scale = side / max(image.shape[:2])
    size = max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))
    return np.asarray(
        cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR), np.uint8
    )
