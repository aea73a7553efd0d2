"""The one further read of a recording, which gives its events their pictures, clips and embeddings."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from oddroad.core.detected_object import DetectedObject
from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.core.names import slug
from oddroad.core.overlay import draw_overlay, encode_jpeg
from oddroad.core.scorer import Rgb
from oddroad.events.crops import card_of, crop_of
from oddroad.events.embeddings import Vectors
from oddroad.events.event import Event, stem_of
from oddroad.media.recording import Damage, Recording, slot_of
from oddroad.scanning.clips import CLIP_RATE, clip_frame, clip_slots, encode_clip
from oddroad.scanning.close_ups import embed_close_up
from oddroad.scanning.runner import Models
from oddroad.scanning.settings import WORK_VERSION
from oddroad.scanning.tracked import Tracked
from oddroad.writers.coco import decode_mask

FRAMES, CARDS, CLIPS = "frames", "cards", "clips"
CLOSE_UPS = "state/close-ups/*.safetensors"
_OVERLAY_SIDE = 560
# Events closer together than this are pictured in one pass; for others, seeking is quicker.
_PASS_SECONDS = 10
_HALF_A_MILLISECOND = 5e-4


class PictureNames(NamedTuple):
    """Paths within the output folder. Each ends in a key of all that decides its content."""

    image: str
    crop: str
    overlay: str
    clip: str

    @classmethod
    def of(cls, tracked: Tracked) -> "PictureNames":
        event, recording = tracked.event, tracked.recording
        time = recording.anchor(tracked.time)[1]
        stem = f"{stem_of(event.source, event.topic)}-{time:09.3f}s"
        if event.photo and not recording.is_timed:
            stem = slug(Path(event.photo).stem)
        frame = short_digest(event.recording, event.topic, time, recording.is_timed and event.frame)
        card = short_digest(frame, event.on_path, tracked.mask["counts"])
        clip = f"{CLIPS}/clip-{short_digest(event.id, tracked.trail, event.on_path)}.mp4"
        return cls(
            f"{FRAMES}/{stem}-{frame}.jpg", f"{CARDS}/crop-{card}.jpg", f"{CARDS}/overlay-{card}.jpg", clip
        )


@dataclass(frozen=True)
class Wanted:
    """The ids of the events that get more than a crop and an embedding."""

    pictured: Collection[str]
    filmed: Collection[str]

    def names(self, tracked: Tracked) -> set[str]:
        names, event = PictureNames.of(tracked), tracked.event
        wanted = {names.crop, names.image, names.overlay} if event.id in self.pictured else {names.crop}
        return wanted | {names.clip} if event.id in self.filmed and event.time is not None else wanted

    def attached(self, event: Event, tracked: Tracked, folder: Path) -> Event:
        """The event with those of its pictures that are there."""
        there = {name for name in self.names(tracked) if (folder / name).exists()}
        image, crop, overlay, clip = (name if name in there else None for name in PictureNames.of(tracked))
        start = clip_slots(tracked).start / CLIP_RATE if clip else None
        return replace(event, image=image, crop=crop, overlay=overlay, clip=clip, clip_start=start)


@dataclass(frozen=True, eq=False)
class PictureTask:
    """The events of one stretch of a recording."""

    recording: Recording
    subjects: Sequence[Tracked]
    close_ups: str
    """The name of the file of their embeddings."""
    missing: Collection[str] = ()

    def embeddings(self, folder: Path) -> dict[str, Vectors] | None:
        """None unless they are saved."""
        with suppress(FileNotFoundError, SafetensorError):
            return load((folder / self.close_ups).read_bytes())
        return None

    def run(self, models: Models, on_frame: Callable[[], None]) -> dict[str, bytes]:
        """Those of the missing files that could be made, by their names."""
        names = {one: PictureNames.of(one) for one in self.subjects}
        clips = {one: clip_slots(one) for one in self.subjects if names[one].clip in self.missing}
        waiting = defaultdict(list)
        for one in self.subjects:
            waiting[one.time].append(one)
        files: dict[str, bytes] = {}
        vectors, film = {}, {}
        for time, slot, image in self._frames(set(waiting), set().union(*clips.values())):
            if slot is not None:
                film[slot] = time, clip_frame(image)
            for one in waiting.pop(time, ()):
                files |= _stills(image, one, names[one], set(self.missing) - set(files))
                if self.close_ups in self.missing:
                    mask = decode_mask(one.mask)
                    vectors[one.event.id] = embed_close_up(models.detector, image, one.event.box, mask)
        for one, slots in clips.items():
            if frames := [film[slot] for slot in slots if slot in film]:
                files[names[one].clip] = encode_clip(one, frames)
        if vectors and not waiting:
            files[self.close_ups] = save(vectors)
        return files

    def _frames(self, times: set[float], slots: set[int]) -> Iterator[tuple[float, int | None, Rgb]]:
        """Those at these times, and the first in each of these slots of a clip, with that slot."""
        start = min(times | {slot / CLIP_RATE for slot in slots}) - _HALF_A_MILLISECOND
        end = max(times | {(slot + 1) / CLIP_RATE for slot in slots}) + _HALF_A_MILLISECOND
        with closing(self.recording.lazy_frames(max(start, 0), end)) as items:
            for item in (item for item in items if not isinstance(item, Damage)):
                slot = slot_of(item.time, CLIP_RATE)
                if slot in slots or item.time in times:
                    with suppress(OddroadError):  # its piece has named the damage
                        yield item.time, slot if slot in slots else None, item.decode().image
                        slots.discard(slot)


def plan_pictures(tracked: Iterable[Tracked], wanted: Wanted, folder: Path, space: str) -> list[PictureTask]:
    """A task for each stretch with events, whether or not anything is missing in `folder`."""
    stretches, tasks = defaultdict(list), []
    for one in tracked:
        stretches[one.recording.label, one.time // _PASS_SECONDS].append(one)
    for _, own in sorted(stretches.items()):
        key = short_digest(WORK_VERSION, space, *((one.event.id, one.mask["counts"]) for one in own))
        task = PictureTask(own[0].recording, own, CLOSE_UPS.replace("*", key))
        missing = {name for one in own for name in wanted.names(one) if not (folder / name).exists()}
        if task.embeddings(folder) is None:
            missing.add(task.close_ups)
        tasks.append(replace(task, missing=missing))
    return tasks


def _stills(image: Rgb, tracked: Tracked, names: PictureNames, missing: set[str]) -> dict[str, bytes]:
    files = {}
    if names.image in missing:
        files[names.image] = encode_jpeg(image, 95)
    if names.crop in missing:
        files[names.crop] = encode_jpeg(crop_of(image, tracked.event.box), 80)
    if names.overlay in missing:
        files[names.overlay] = encode_jpeg(_overlay(image, tracked), 75)
    return files


def _overlay(image: Rgb, tracked: Tracked) -> Rgb:
    small, event = card_of(image, _OVERLAY_SIDE), tracked.event
    scaled = np.array(event.box) * np.tile(small.shape[1::-1], 2) / np.tile(image.shape[1::-1], 2)
    x0, y0, x1, y1 = (int(value) for value in (*np.floor(scaled[:2]), *np.ceil(scaled[2:])))
    left, top, right, bottom = event.box
    mask = decode_mask(tracked.mask)[top:bottom, left:right].astype(np.uint8)
    box_mask = cv2.resize(mask, (x1 - x0, y1 - y0), interpolation=cv2.INTER_NEAREST) > 0
    found = DetectedObject((x0, y0, x1, y1), 0, event.on_path, box_mask, (small.shape[0], small.shape[1]))
    return draw_overlay(small, [found], max_labels=0)  # too small to read; the card has the score
