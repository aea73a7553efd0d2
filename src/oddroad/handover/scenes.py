"""The frames in which accepted things were seen, each with all that a labelled set should say of it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from oddroad.core.boxes import box_iou
from oddroad.core.files import short_digest
from oddroad.events.event import Event, stem_of
from oddroad.events.folder import ScanFolder
from oddroad.events.judged import drawn_things
from oddroad.events.kept import Kept
from oddroad.events.sightings import Flagged, SampledFrame
from oddroad.events.verdicts import REJECTED
from oddroad.writers.coco import ANOMALY

NOT_REVIEWED, NOT_WANTED = "not reviewed", "not wanted"
_SAME_REGION = 0.5


@dataclass(frozen=True, eq=False)
class Accepted:
    kept: Kept
    event: Event
    """The kept one, with its present id, kind, label and note."""
    number: int
    """Of its track, from 1, in the order of acceptance."""

    @property
    def category(self) -> str:
        return self.event.label or ("false alarm" if self.event.verdict == REJECTED else ANOMALY)


class Mark(NamedTuple):
    sighting: Flagged
    category: str
    owner: Accepted | None = None
    """None for a region that training should pass over, since it is neither of a class nor background."""


@dataclass(eq=False)
class Scene:
    frame: SampledFrame
    source: str
    drive: str
    """The same for files that continue one another, and for all their cameras."""
    first: Event
    """The first accepted thing in it."""
    marks: list[Mark] = field(default_factory=list)
    best_of: list[Accepted] = field(default_factory=list)

    @property
    def camera(self) -> str:
        """A name that no other recording or topic has."""
        photo = self.first.photo if self.first.time is None else None
        digest = short_digest(self.frame.recording, self.frame.topic)
        return f"{stem_of(photo or self.source, self.frame.topic)}-{digest[:8]}"

    @property
    def name(self) -> str:
        """Of its picture. Names sort by camera, and then by time."""
        return f"{self.camera}-{round(self.frame.time * 1000):013d}.jpg"


def as_accepted(scan: ScanFolder, things: Iterable[Kept]) -> Iterator[Accepted]:
    """Labels that differ only in case, or in how an accent is encoded, get the first spelling."""
    spellings = {ANOMALY: ANOMALY}
    for number, kept in enumerate(things, 1):
        name = scan.log.latest.get(kept.thing, kept.event).id
        latest = scan.event_of(kept.thing) or replace(kept.event, id=name)
        event = scan.with_opinion(replace(kept.event, id=latest.id, kind=latest.kind))
        label = event.label and spellings.setdefault(normalize("NFC", event.label).casefold(), event.label)
        yield Accepted(kept, replace(event, label=label), number)


def scenes_of(scan: ScanFolder, accepted: Sequence[Accepted]) -> list[Scene]:
    entries = scan.summary["recordings"]
    sources = {entry["recording"]: entry["source"] for entry in entries}
    drives = {entry["recording"]: entry.get("drive") for entry in entries}
    scenes: dict[object, Scene] = {}
    others: dict[Scene, list[Flagged]] = {}
    for thing in accepted:
        best, event = thing.kept.best, thing.event
        for frame in thing.kept.frames:
            is_own = frame.recording == event.recording  # a drive may go on in the next file
            source = event.source if is_own else sources.get(frame.recording, event.source)
            drive = drives.get(frame.recording) or frame.recording
            scene = scenes.setdefault(_key(frame, event), Scene(frame, source, drive, event))
            scene.marks.append(Mark(thing.kept.sighting(frame), thing.category, thing))
            scene.best_of += [thing] if frame is best else []
            others.setdefault(scene, []).extend(frame.flagged)
    for kept in drawn_things(scan, but={thing.kept.thing for thing in accepted}):
        if shown := scenes.get(_key(kept.best, kept.event)):
            others[shown].insert(0, kept.sighting(kept.best))  # before the model's box of the same thing
    for scene, flagged in others.items():
        marked = {mark.owner.kept.thing for mark in scene.marks if mark.owner}
        for item in flagged:
            said = scan.log.of(item.event or "")
            verdict, name = (said.verdict, said.thing) if said else (None, None)
            overlap = box_iou(item.box, [mark.sighting.box for mark in scene.marks]).max()
            if verdict != REJECTED and name not in marked and overlap < _SAME_REGION:
                scene.marks.append(Mark(item, NOT_WANTED if verdict else NOT_REVIEWED))
            marked |= {name} if name else set()
    return sorted(scenes.values(), key=lambda scene: scene.name)


def _key(frame: SampledFrame, event: Event) -> object:
    """A photo's time is only its place in its folder, which may change."""
    return frame.recording, frame.topic, None if event.time is None else round(frame.time, 3)


def by_camera(scenes: Sequence[Scene]) -> list[list[Scene]]:
    return [list(own) for _, own in groupby(scenes, lambda scene: scene.camera)]


def kept_picture(scan: ScanFolder, scene: Scene) -> Path | None:
    """Only a thing's best frame is in the scan's folder."""
    return next(filter(None, (scan.file(thing.event.image) for thing in scene.best_of)), None)


def classes_of(scenes: Sequence[Scene]) -> list[str]:
    """In the order of acceptance, so that a label which is given later renumbers none."""
    owners = {mark.owner for scene in scenes for mark in scene.marks if mark.owner}
    return list(dict.fromkeys(thing.category for thing in sorted(owners, key=lambda thing: thing.number)))


def categories_of(scenes: Sequence[Scene]) -> list[str]:
    """The classes, and then the names of the regions to pass over."""
    ignored = sorted({mark.category for scene in scenes for mark in scene.marks if not mark.owner})
    return list(dict.fromkeys([*(classes_of(scenes) or [ANOMALY]), *ignored]))
