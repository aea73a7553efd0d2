"""Boxes that reviewers drew. The log has the boxes, and `kept/drawn/` the frames that they hold in.

A frame is never removed from there, so a box that is undone, or that loses a merge, can come back.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.core.masks import Box
from oddroad.core.overlay import encode_jpeg
from oddroad.events.crops import crop_of
from oddroad.events.event import Drawn, Event
from oddroad.events.folder import ScanFolder
from oddroad.events.kept import KEPT, Kept
from oddroad.events.sightings import FRAME, Flagged, SampledFrame, boxed
from oddroad.media.images.stills import read_image
from oddroad.writers.coco import decode_mask, encode_box_mask
from oddroad.writers.output import OutputFolder

DRAWN_PICTURE = re.compile(rf"{KEPT}/drawn/[0-9a-f-]+\.jpg")


class DrawnNames(NamedTuple):
    """Paths within the scan's folder. Boxes in one frame share the first two."""

    image: str
    sightings: str
    crop: str

    @classmethod
    def of(cls, drawn: Drawn, topic: str | None) -> "DrawnNames":
        stem = _stem(drawn, topic)
        return cls(f"{stem}.jpg", f"{stem}.json", f"{stem}-{'-'.join(map(str, drawn.box))}.jpg")


def _stem(seen: Drawn | Event, topic: str | None) -> str:
    return f"{KEPT}/drawn/{short_digest(seen.recording, topic, seen.time, seen.width)}"


def as_listed(scan: ScanFolder, event: Event) -> Event:
    """With its drawn box and the pictures of that, if it was drawn in the event's best frame."""
    if not (event.drawn and event.drawn.is_of(event)):
        return event
    names = DrawnNames.of(event.drawn, event.topic)
    image, crop = (name if scan.file(name) else None for name in (names.image, names.crop))
    return replace(event.corrected(), image=event.image or image, crop=crop or event.crop)


class DrawnFrames:
    """Finds the frames in which these things' boxes were drawn: in `kept/drawn/`, or else where they were shown."""

    def __init__(self, scan: ScanFolder, things: Sequence[Kept]) -> None:
        self._scan, self._things = scan, things
        self._drawn = {
            kept.thing: said.drawn
            for kept in things
            if (said := scan.log.latest.get(kept.thing)) and said.drawn
        }
        self._frames: dict[str, SampledFrame] = {}
        self._images: dict[str, str | None] = {}
        wanted = {}
        for kept, drawn, names in self._boxes():
            self._images[names.image] = names.image if scan.file(names.image) else None
            try:
                self._frames[names.sightings] = FRAME.validate_json(
                    (scan.path / names.sightings).read_bytes()
                )
            except (OSError, ValueError):
                wanted[names.sightings] = drawn, kept.event.topic
        self._unsaved = set(wanted)
        self._find_frames(wanted)
        self._find_images()

    def things(self) -> list[Kept]:
        """Each with its drawn box, if it has one, and then with that box's frame as its best."""
        redrawn = {kept.thing: self._redrawn(kept, drawn, names) for kept, drawn, names in self._boxes()}
        return [redrawn.get(kept.thing, kept) for kept in self._things]

    def keep(self, output: OutputFolder) -> None:
        for kept, drawn, names in self._boxes():
            if names.sightings in self._unsaved and names.sightings in self._frames:
                output.write_bytes(names.sightings, self._frames[names.sightings].line())
                self._unsaved.remove(names.sightings)
            if self._images[names.image] != names.image:
                for content in self._contents(kept, drawn, names):
                    output.write_bytes(names.image, content)
                    self._images[names.image] = names.image
            if not self._scan.file(names.crop) and (image := self._scan.file(names.image)):
                with suppress(OddroadError):  # a damaged picture costs the crop alone
                    output.write_bytes(names.crop, encode_jpeg(crop_of(read_image(image), drawn.box), 80))

    def _boxes(self) -> Iterator[tuple[Kept, Drawn, DrawnNames]]:
        for kept in self._things:
            if drawn := self._drawn.get(kept.thing):
                yield kept, drawn, DrawnNames.of(drawn, kept.event.topic)

    def _find_frames(self, wanted: Mapping[str, tuple[Drawn, str | None]]) -> None:
        """The first that is found has the most: an added thing's own frame has nothing else in it."""
        by_camera: dict[tuple[str, str | None], dict[str, Drawn]] = {}
        for name, (drawn, topic) in wanted.items():
            by_camera.setdefault((drawn.recording, topic), {})[name] = drawn
        of_kept = (frame for kept in self._things if not kept.event.added for frame in kept.frames)
        for frame in chain(self._scan.frames({key for key, _ in by_camera}), of_kept) if wanted else ():
            for name, drawn in by_camera.get((frame.recording, frame.topic), {}).items():
                if drawn.is_at(frame):
                    self._frames.setdefault(name, frame)

    def _find_images(self) -> None:
        if all(self._images.values()):
            return
        for event in chain(self._scan.events, (kept.event for kept in self._things)):
            name = f"{_stem(event, event.topic)}.jpg" if event.image else ""
            if name in self._images and not self._images[name] and self._scan.file(event.image):
                self._images[name] = event.image

    def _contents(self, kept: Kept, drawn: Drawn, names: DrawnNames) -> Iterable[bytes]:
        if source := self._scan.file(self._images[names.image]):
            return [source.read_bytes()]
        redrawn = self._redrawn(kept, drawn, names)
        return (content for _, content in self._scan.read_again(redrawn.event, [redrawn.best]))

    def _redrawn(self, kept: Kept, drawn: Drawn, names: DrawnNames) -> Kept:
        matches = [frame for frame in kept.frames if drawn.is_at(frame)]
        own = min(matches, key=lambda frame: frame.recording != drawn.recording, default=None)
        event = self._at(kept, own or drawn)
        around = self._frames.get(names.sightings)
        frame = own or around or boxed(event)
        before = kept.sighting(own) if own else boxed(event).flagged[0]
        ids = {event.id, *self._scan.log.ids_of(kept.thing)}
        others = (around if around and event.added else frame).flagged
        flagged = [_sighting(before, drawn.box, (frame.height, frame.width))]
        flagged += (item for item in others if item.event not in ids)
        frames = [*(one for one in kept.frames if one is not own), replace(frame, flagged=flagged)]
        files = [one.recording for one in (*kept.frames, frame)]  # a drive may go on in the next one
        frames.sort(key=lambda one: (files.index(one.recording), one.time))
        event = replace(
            event,
            box=drawn.box,
            model_box=before.box if own and not event.added else None,
            drawn=drawn,
            image=self._images[names.image] or (event.image if own is kept.best else None),
            crop=names.crop if self._scan.file(names.crop) else event.crop,
            overlay=None,
        )
        return Kept(kept.thing, event, frames, kept.file_name if own is kept.best else None)

    def _at(self, kept: Kept, frame: SampledFrame | Drawn) -> Event:
        """Its event, with this for the best frame."""
        if frame is kept.best:
            return kept.event
        place = {
            name: getattr(frame, name)
            for name in ("recording", "frame", "stamp_ns", "log_ns", "width", "height")
        }
        sources = (
            one["source"] for one in self._scan.summary["recordings"] if one["recording"] == frame.recording
        )
        source = (
            kept.event.source if frame.recording == kept.event.recording else next(sources, kept.event.source)
        )
        return replace(kept.event, **place, source=source, time=frame.time and round(frame.time, 3))


def _sighting(before: Flagged, box: Box, shape: tuple[int, int]) -> Flagged:
    """The model's mask, cut to the box, if it reaches all four sides. Otherwise the box is filled."""
    x0, y0, x1, y1 = box
    mask = decode_mask(before.mask)[y0:y1, x0:x1]
    if mask.shape != (y1 - y0, x1 - x0) or not all(side.any() for side in (*mask[[0, -1]], *mask.T[[0, -1]])):
        mask = np.ones((y1 - y0, x1 - x0), bool)
    return replace(before, box=box, mask=encode_box_mask(mask, box, shape))
