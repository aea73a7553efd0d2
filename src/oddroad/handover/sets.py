"""Writes accepted events once, as a set for another tool, into a folder that is then the user's."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.names import counted, slug
from oddroad.core.progress import progress_bar
from oddroad.events.event import Event, stem_of
from oddroad.events.folder import ScanFolder
from oddroad.events.judged import accepted_things, with_drawn_boxes
from oddroad.events.verdicts import ACCEPTED
from oddroad.handover.coco import write_coco
from oddroad.handover.cvat import write_cvat, write_labels
from oddroad.handover.excerpts import write_excerpt
from oddroad.handover.geojson import write_geojson
from oddroad.handover.scenes import Accepted, Scene, as_accepted, by_camera, kept_picture, scenes_of
from oddroad.handover.yolo import write_yolo
from oddroad.media.bags.topic import BagTopic

_IF_MOVED = "if you still have it, scan it again into the same folder"
_NOTHING_WRITTEN = "no set was written, since none of the events could be put in it"

Notify = Callable[[str], object]


def hand_over(
    scan: ScanFolder,
    events: Sequence[Event],
    target: Path,
    form: str,
    topics: Collection[str],
    notify: Notify,
) -> int:
    """Returns how many of the events are in the set."""
    ids, others = {event.id for event in events}, [event for event in events if event.verdict != ACCEPTED]
    by_thing = {(said.thing if (said := scan.log.of(one.id)) else None) or one.id: one for one in others}
    things = accepted_things(scan) + with_drawn_boxes(scan, by_thing)
    accepted = [thing for thing in as_accepted(scan, things) if thing.event.id in ids]
    with _new_folder(target) as folder:
        if form == "geojson":
            write_geojson(folder, scan, accepted, notify)
            return len(accepted)
        if form == "mcap":
            return _write_excerpts(folder, scan, accepted, topics, notify)
        images = folder / ("images/default" if form == "coco" else "images")
        scenes = _write_pictures(images, scan, scenes_of(scan, accepted), notify)
        if form == "coco":
            write_coco(folder / "annotations/instances_default.json", {one.name: one for one in scenes})
            write_labels(folder, scenes)
        elif form == "cvat":
            write_cvat(folder, scan, scenes)
        else:
            write_yolo(folder, scenes, notify)
        return len({mark.owner for scene in scenes for mark in scene.marks if mark.owner})


@contextmanager
def _new_folder(target: Path) -> Iterator[Path]:
    """An empty folder is filled and not replaced, since it may be a mounted volume."""
    # Hidden files do not count: a run that was killed leaves one, and a set has none.
    if target.exists() and (not target.is_dir() or any(target.glob("[!.]*"))):
        raise UsageError(f"{target} is already there, and a set is written only once: name a new folder")
    home = target if target.exists() else target.parent
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".handover-", dir=home) as scratch:
        folder = Path(scratch, "set")
        folder.mkdir()
        yield folder
        for path in list(folder.iterdir()) if home is target else [folder]:
            path.rename(target / path.relative_to(folder))


def _write_pictures(folder: Path, scan: ScanFolder, scenes: Sequence[Scene], notify: Notify) -> list[Scene]:
    """Returns the scenes that have one."""
    folder.mkdir(parents=True)
    with progress_bar() as bar:
        for own in bar.track(by_camera(scenes), description="Frames"):
            missing = {}
            for scene in own:
                if picture := kept_picture(scan, scene):
                    shutil.copyfile(picture, folder / scene.name)
                else:
                    missing[scene.frame.time] = scene
            frames = [scene.frame for scene in missing.values()]
            for time, content in scan.read_again(own[0].first, frames) if frames else ():
                if read := missing.pop(time, None):
                    (folder / read.name).write_bytes(content)
            if missing:
                lost = counted(len(missing), "frame")
                notify(f"{own[0].source} is gone or has changed, so the set lacks {lost}: {_IF_MOVED}")
    if not any(folder.iterdir()):
        raise OddroadError(_NOTHING_WRITTEN)
    return [scene for scene in scenes if (folder / scene.name).exists()]


def _write_excerpts(
    folder: Path, scan: ScanFolder, accepted: Sequence[Accepted], patterns: Collection[str], notify: Notify
) -> int:
    recordings = {thing: scan.recording_of(thing.event) for thing in accepted}
    bags = (one for one in recordings.values() if isinstance(one, BagTopic))
    topics = _matching({channel.topic for bag in bags for channel in bag.channels()}, patterns)
    notify_once = cache(notify)
    with progress_bar() as bar:
        for thing, recording in bar.track(recordings.items(), description="Excerpts"):
            event = thing.event
            if event.time is None:
                notify_once("a photo has no excerpt: hand it over in another format")
            elif recording is None:
                notify_once(f"{event.source} is gone or has changed, and an excerpt needs it: {_IF_MOVED}")
            else:
                stem = f"{stem_of(event.source, event.topic)}-{event.time:09.3f}s-{slug(thing.category)}"
                write_excerpt(folder / f"{stem}-{slug(event.id)}.mcap", thing, recording, topics, notify_once)
    if not any(folder.iterdir()):
        raise OddroadError(_NOTHING_WRITTEN)
    return len(list(folder.glob("*.mcap")))


def _matching(topics: Collection[str], patterns: Collection[str]) -> set[str]:
    chosen: set[str] = set()
    for pattern in patterns:
        if not (own := {topic for topic in topics if fnmatchcase(topic.lstrip("/"), pattern.lstrip("/"))}):
            raise UsageError(f"no bag of these events has a topic {pattern}")
        chosen |= own
    return chosen
