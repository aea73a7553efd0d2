"""`kept/`: each thing as the model had it when it was kept, so that no later scan can take it away."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from oddroad.core.names import strict_json
from oddroad.events.event import Event
from oddroad.events.folder import ScanFolder
from oddroad.events.matching import clips_before, clock_shift
from oddroad.events.sightings import Flagged, SampledFrame, boxed
from oddroad.events.verdicts import ACCEPTED
from oddroad.writers.output import OutputFolder

KEPT = "kept"


@dataclass(frozen=True)
class Kept:
    thing: str
    event: Event
    frames: list[SampledFrame]
    """Each one in which it was seen."""
    file_name: str | None
    """What the scan called its best frame."""

    @property
    def best(self) -> SampledFrame:
        return next((frame for frame in self.frames if frame.is_best_of(self.event)), self.frames[0])

    def sighting(self, frame: SampledFrame) -> Flagged:
        return next(item for item in frame.flagged if item.event == self.event.id)


_KEPT = TypeAdapter(Kept)


def read_kept(scan: ScanFolder, thing: str) -> Kept | None:
    with suppress(FileNotFoundError, ValueError, TypeError):
        saved = json.loads((scan.path / KEPT / f"{thing}.json").read_bytes())
        return _KEPT.validate_python(saved | {"thing": thing})
    return None


def as_kept(scan: ScanFolder, events: Mapping[str, Event]) -> list[Kept]:
    """Of events by their things. One that is not in `kept/` is as the scan has it."""
    kept = {thing: own for thing in events if (own := read_kept(scan, thing))}
    repeating = clips_before(scan)  # what is kept of these holds as it is
    wanting = {
        thing: event
        for thing, event in events.items()
        if thing not in kept
        or (kept[thing].event.recording != event.recording and kept[thing].event.camera not in repeating)
    }
    tracks = defaultdict(list)
    for frame in scan.frames({event.id for event in wanting.values()}):
        for name in {item.event for item in frame.flagged}:
            tracks[name].append(frame)
    for thing, event in wanting.items():
        track = tracks[event.id]
        if thing not in kept:
            kept[thing] = Kept(thing, event, track or [boxed(event)], event.image and Path(event.image).name)
        elif track and not any(frame.recording == kept[thing].event.recording for frame in track):
            kept[thing] = _moved(kept[thing], event, track)
    return [kept[thing] for thing in events]


def keep(output: OutputFolder, scan: ScanFolder, events: Mapping[str, Event]) -> list[Kept]:
    """Of events by their things. What was not yet in `kept/`, or was there in part, is put there."""
    things = []
    for found in as_kept(scan, events):
        image, crop, overlay = _kept_pictures(output, found, scan)
        own = replace(found, event=replace(found.event, image=image, crop=crop, overlay=overlay, clip=None))
        if own != read_kept(scan, own.thing):
            output.write_text(f"{KEPT}/{own.thing}.json", strict_json(_KEPT.dump_python(own)))
        things.append(own)
    return things


def no_longer_found(scan: ScanFolder) -> list[Event]:
    """Accepted and added things that the scan did not find, under their last ids."""
    events = []
    for thing, verdict in scan.log.latest.items():
        is_listed = not verdict.is_taken_back if verdict.added else verdict.verdict == ACCEPTED
        if is_listed and not scan.event_of(thing):
            kept = read_kept(scan, thing)
            if event := kept.event if kept else verdict.event():
                events.append(
                    scan.with_opinion(replace(event, id=verdict.id, rank=None, group=None, new=False))
                )
    return events


def _moved(kept: Kept, event: Event, track: list[SampledFrame]) -> Kept:
    """Its recording has another identity now. Its best frame stays, and the rest come from the new event."""
    own = replace(kept.event, recording=event.recording, source=event.source, photo=event.photo)
    own = replace(own, utc=event.utc, latitude=event.latitude, longitude=event.longitude)
    shift = clock_shift(kept.best, track[0])
    frames = [replace(kept.best, recording=event.recording, time=kept.best.time + shift)]
    if event.time is None:
        return replace(kept, event=replace(own, start=None, end=None, time=None), frames=frames)
    own = replace(own, start=event.start, end=event.end, time=round(frames[0].time, 3))
    for frame in (frame for frame in track if not frame.is_best_of(own)):
        flagged = [replace(item, event=own.id) if item.event == event.id else item for item in frame.flagged]
        frames.append(replace(frame, flagged=flagged))
    return replace(kept, event=own, frames=sorted(frames, key=lambda frame: frame.time))


def _kept_pictures(output: OutputFolder, kept: Kept, scan: ScanFolder) -> Iterator[str | None]:
    event = scan.event_of(kept.thing)
    if event is None or event.time != kept.event.time:
        event = kept.event
    for role, picture in (("image", event.image), ("crop", event.crop), ("overlay", event.overlay)):
        name = f"{KEPT}/{kept.thing}-{role}.jpg"
        if not (output.path / name).is_file():
            if source := scan.file(picture):
                output.write_bytes(name, source.read_bytes())
            elif role == "image" and not (event.added and event.drawn):  # that one is in kept/drawn/
                for _, content in scan.read_again(kept.event, [kept.best]):
                    output.write_bytes(name, content)
        yield name if (output.path / name).is_file() else None
