"""The pictures of events. They are fetched after ranking, so that only those that are wanted are made."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.core.names import slug
from oddroad.core.overlay import draw_overlay, encode_jpeg
from oddroad.core.result import DetectedObject
from oddroad.detector import Detector
from oddroad.media.recording import Reading, Recording, slot_of
from oddroad.scanning.events import Event
from oddroad.scanning.sightings import Sighting
from oddroad.writers.coco import decode_mask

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
    def of(cls, event: Event, recording_key: str) -> "PictureNames":
        time = event.sample.time
        stem = f"{stem_of(event.recording.source, event.recording.topic)}-{time:09.3f}s"
        card = short_digest(recording_key, event.id, event.on_path)
        image = f"{FRAMES}/{stem}-{short_digest(recording_key, time)}.jpg"
        return cls(image, f"{CARDS}/crop-{card}.jpg", f"{CARDS}/overlay-{card}.jpg")


class _Wanted(NamedTuple):
    time: float
    sighting: Sighting
    on_path: bool
    names: PictureNames


@dataclass(frozen=True, eq=False)
class PictureTask:
    recording: Recording
    rate: float
    wanted: Sequence[_Wanted]

    def run(self, detector: Detector, on_frame: Callable[[], None]) -> dict[str, bytes]:
        """JPEG files by their names."""
        slots = {slot_of(item.time, self.rate) for item in self.wanted}
        files = {}
        for frame in Reading(self.recording, self.rate, min(slots), max(slots) + 1, slots):
            for _, sighting, on_path, names in (item for item in self.wanted if item.time == frame.time):
                if names.image not in files:
                    files[names.image] = encode_jpeg(frame.image, 95)
                files[names.crop] = encode_jpeg(_crop(frame.image, sighting), 80)
                files[names.overlay] = encode_jpeg(_overlay(frame.image, sighting, on_path), 75)
        if not files:
            raise OddroadError("the frames could not be read again")
        return files


def stem_of(source: str, topic: str | None = None) -> str:
    return slug(Path(source).stem) + (f"-{slug(topic)}" if topic else "")


def plan_pictures(names: dict[Event, PictureNames], folder: Path, rate: float) -> Iterator[PictureTask]:
    """Tasks for the pictures that are not yet in `folder`."""
    missing = [event for event in names if not all((folder / name).exists() for name in names[event])]
    missing.sort(key=lambda event: (event.recording.label, event.sample.time))
    for _, group in groupby(
        missing, lambda event: (event.recording.label, event.sample.time // _PASS_SECONDS)
    ):
        events = list(group)
        wanted = [_Wanted(event.sample.time, event.sighting, event.on_path, names[event]) for event in events]
        yield PictureTask(events[0].recording, rate, wanted)


def _crop(image: NDArray[np.uint8], sighting: Sighting) -> NDArray[np.uint8]:
    height, width, _ = image.shape
    x0, y0, x1, y1 = sighting.box
    side = max(48, round(_CROP_CONTEXT * max(x1 - x0, y1 - y0)))
    left = max(0, min((x0 + x1 - side) // 2, width - side))
    top = max(0, min((y0 + y1 - side) // 2, height - side))
    return _fit(image[top : top + side, left : left + side], _CROP_SIDE)


def _overlay(image: NDArray[np.uint8], sighting: Sighting, on_path: bool) -> NDArray[np.uint8]:
    small = _fit(image, _OVERLAY_SIDE)
    scale = np.tile(np.divide(small.shape[1::-1], image.shape[1::-1]), 2)
    scaled = np.array(sighting.box) * scale
    x0, y0, x1, y1 = (int(value) for value in (*np.floor(scaled[:2]), *np.ceil(scaled[2:])))
    left, top, right, bottom = sighting.box
    mask = decode_mask(sighting.mask)[top:bottom, left:right].astype(np.uint8)
    box_mask = cv2.resize(mask, (x1 - x0, y1 - y0), interpolation=cv2.INTER_NEAREST) > 0
    found = DetectedObject(
        (x0, y0, x1, y1), sighting.score, on_path, box_mask, (small.shape[0], small.shape[1])
    )
    return draw_overlay(small, [found], max_labels=0)  # too small to read; the card has the score


def _fit(image: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    scale = side / max(image.shape[:2])
    size = max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))
    return np.asarray(
        cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR), np.uint8
    )
