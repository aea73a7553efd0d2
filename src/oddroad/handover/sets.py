"""Writes accepted events once, as a set for another tool, into a folder that is then the user's."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import Path
from typing import Literal

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.names import counted, slug
from oddroad.core.overlay import encode_jpeg
from oddroad.core.progress import progress_bar
from oddroad.events.event import stem_of
from oddroad.events.folder import ScanFolder
from oddroad.events.kept import accepted_things
from oddroad.handover import cvat
from oddroad.handover.coco import write_coco
from oddroad.handover.excerpts import write_excerpt
from oddroad.handover.geojson import write_geojson
from oddroad.handover.ros2 import ros2_writer
from oddroad.handover.scenes import Accepted, Scene, as_accepted, kept_picture, scenes_of
from oddroad.handover.yolo import write_yolo
from oddroad.media.bags.topic import BagTopic
from oddroad.media.recording import frames_at

Format = Literal["coco", "yolo", "cvat", "mcap", "geojson"]
_IF_MOVED = "if it has moved, scan it from there into the same folder"


def hand_over(
    scan: ScanFolder,
    ids: Collection[str],
    target: Path,
    form: Format,
    topics: Collection[str],
    notify: Callable[[str], object],
) -> int:
    """Returns how many of the accepted events with these ids are in the set."""
    accepted = [thing for thing in as_accepted(scan, accepted_things(scan)) if thing.event.id in ids]
    with _new_folder(target) as folder:
        writer = _SetWriter(scan, accepted, folder, notify)
        match form:
            case "coco":
                writer.coco()
            case "yolo":
                write_yolo(folder, writer.pictures("images"), notify)
            case "cvat":
                writer.cvat()
            case "mcap":
                writer.excerpts(topics)
            case "geojson":
                writer.geojson()
        if not writer.written:
            raise _nothing_written()
    return len(writer.written)


def check_is_new(target: Path) -> None:
    """Hidden files do not count: a run that was killed leaves one, and a set has none."""
    if target.exists() and (not target.is_dir() or any(target.glob("[!.]*"))):
        raise UsageError(f"{target} is already there, and a set is written only once: name a new folder")


@contextmanager
def _new_folder(target: Path) -> Iterator[Path]:
    """An empty folder that is there already is filled and not replaced, since it may be a mounted volume."""
    check_is_new(target)
    home = target if target.exists() else target.parent
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".handover-", dir=home) as scratch:
        folder = Path(scratch, "set")
        folder.mkdir()
        yield folder
        for path in list(folder.iterdir()) if home is target else [folder]:
            path.rename(target / path.relative_to(folder))


def _nothing_written() -> OddroadError:
    return OddroadError("no set was written, since none of the events could be put in it")


@dataclass
class _SetWriter:
    scan: ScanFolder
    accepted: Sequence[Accepted]
    folder: Path
    notify: Callable[[str], object]
    written: set[Accepted] = field(default_factory=set)

    def coco(self) -> None:
        scenes = self.pictures("images/default")
        write_coco(self.folder / "annotations/instances_default.json", {one.name: one for one in scenes})
        cvat.write_labels(self.folder / "labels.json", scenes)

    def cvat(self) -> None:
        scenes = self.pictures("images")
        cvat.write_labels(self.folder / "labels.json", scenes)
        cvat.write_image_tracks(self.folder / "annotations.xml", scenes)
        for own in _by_camera(scenes):
            recording = self.scan.recording_of(own[0].frame)
            if recording and not isinstance(recording, BagTopic):
                cvat.write_video_tracks(self.folder / "videos" / f"{own[0].camera}.xml", own, recording)

    def geojson(self) -> None:
        write_geojson(self.folder, self.scan, self.accepted)
        self.written.update(self.accepted)
        if unplaced := sum(thing.event.latitude is None for thing in self.accepted):
            self.notify(f"no map will show {counted(unplaced, 'event')}, whose recordings tell no position")

    def excerpts(self, patterns: Collection[str]) -> None:
        recordings = {thing: self.scan.recording_of(thing.event) for thing in self.accepted}
        bags = {id(one): one for one in recordings.values() if isinstance(one, BagTopic)}.values()
        topics = _matching({channel.topic for bag in bags for channel in bag.channels()}, patterns)
        notes = set()
        with progress_bar() as bar:
            for thing, recording in bar.track(recordings.items(), description="Excerpts"):
                event = thing.event
                if event.time is None:
                    notes.add("a photo has no excerpt: hand it over in another format")
                elif recording is None:
                    notes.add(f"{event.source} is gone or has changed, and an excerpt needs it: {_IF_MOVED}")
                else:
                    stem = f"{stem_of(event.source, event.topic)}-{event.time:09.3f}s-{slug(thing.category)}"
                    with ros2_writer(self.folder / f"{stem}-{slug(event.id)}.mcap") as writer:
                        write_excerpt(writer, thing, recording, topics)
                    notes |= writer.notes
                    self.written.add(thing)
        for note in sorted(notes):
            self.notify(note)

    def pictures(self, subfolder: str) -> list[Scene]:
        """Writes each scene's picture, and returns the scenes that have one."""
        scenes, folder = scenes_of(self.scan, self.accepted), self.folder / subfolder
        folder.mkdir(parents=True)
        with progress_bar() as bar:
            for own in bar.track(list(_by_camera(scenes)), description="Frames"):
                self._write_pictures(own, folder)
        scenes = [scene for scene in scenes if (folder / scene.name).exists()]
        self.written.update(mark.owner for scene in scenes for mark in scene.marks if mark.owner)
        if not scenes:
            raise _nothing_written()
        return scenes

    def _write_pictures(self, scenes: Sequence[Scene], folder: Path) -> None:
        missing = {}
        for scene in scenes:
            if picture := kept_picture(self.scan, scene):
                shutil.copyfile(picture, folder / scene.name)
            else:
                missing[scene.frame.time] = scene.name
        if missing and (recording := self.scan.recording_of(scenes[0].frame)):
            for time, frame in frames_at(recording, set(missing)):
                if name := missing.pop(time, None):
                    (folder / name).write_bytes(encode_jpeg(frame.image, 95))
        if missing and scenes[0].first.time is None:
            self.notify(f"the scan kept no picture of {scenes[0].first.photo}: scan {scenes[0].source} again")
        elif missing:
            lost = counted(len(missing), "frame")
            self.notify(f"{scenes[0].source} is gone or has changed, so the set lacks {lost}: {_IF_MOVED}")


def _by_camera(scenes: Sequence[Scene]) -> Iterator[list[Scene]]:
    return (list(own) for _, own in groupby(scenes, lambda scene: scene.camera))


def _matching(topics: Collection[str], patterns: Collection[str]) -> set[str]:
    chosen: set[str] = set()
    for pattern in patterns:
        if not (own := {topic for topic in topics if fnmatchcase(topic.lstrip("/"), pattern.lstrip("/"))}):
            raise UsageError(f"no bag of these events has a topic {pattern}")
        chosen |= own
    return chosen
