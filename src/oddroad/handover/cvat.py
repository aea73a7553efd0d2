"""Scenes as tracks in CVAT's video format 1.1, and the labels that a task needs before it takes them."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

from oddroad.core.names import printable
from oddroad.events.folder import ScanFolder
from oddroad.events.sightings import SampledFrame
from oddroad.handover.annotations import DESCRIPTION
from oddroad.handover.scenes import Mark, Scene, by_camera, categories_of
from oddroad.media.bags.topic import BagTopic
from oddroad.media.recording import LazyFrame, Recording
from oddroad.media.video.track import Video

_LONGEST_LABEL = 64  # CVAT cuts a label's name there, and then does not know the whole one


def write_cvat(folder: Path, scan: ScanFolder, scenes: Sequence[Scene]) -> None:
    """Tracks for a task of the scenes' pictures, sorted by name, and for one of each video or sequence."""
    write_labels(folder, scenes)
    _write_tracks(folder / "annotations.xml", dict(enumerate(scenes)), len(scenes))
    for own in by_camera(scenes):
        if (recording := scan.recording_of(own[0].frame)) and not isinstance(recording, BagTopic):
            _write_video_tracks(folder / "videos" / f"{own[0].camera}.xml", own, recording)


def write_labels(folder: Path, scenes: Sequence[Scene]) -> None:
    labels = [{"name": name, "type": "any", "attributes": []} for name in _labels(scenes)]
    (folder / "labels.json").write_text(json.dumps(labels, indent=1) + "\n")


def _write_video_tracks(path: Path, scenes: Sequence[Scene], recording: Recording) -> None:
    last = scenes[-1].frame
    with closing(recording.lazy_frames(last.time, math.inf)) as later:
        goes_on = any(isinstance(frame, LazyFrame) and frame.time > last.time + 1e-3 for frame in later)
    numbered = {scene.frame.frame: scene for scene in scenes}
    _write_tracks(path, numbered, last.frame + 1 + goes_on, _stored_scale(recording, last))


def _stored_scale(recording: Recording, frame: SampledFrame) -> tuple[float, float]:
    """CVAT turns a video as its tag says, but does not stretch it to square pixels as oddroad does."""
    if not isinstance(recording, Video) or recording.pixel_aspect in (None, 1):
        return 1, 1
    with recording.opened() as (_, stream):
        is_turned = frame.height != stream.height
        return (1, stream.width / frame.height) if is_turned else (stream.width / frame.width, 1)


def _write_tracks(
    path: Path, scenes: Mapping[int, Scene], length: int, scale: tuple[float, float] = (1, 1)
) -> None:
    """`scenes` are by their frame numbers, in a task of at least `length` frames."""
    root = ElementTree.Element("annotations")
    _text(root, version="1.1")
    task = ElementTree.SubElement(ElementTree.SubElement(root, "meta"), "task")
    _text(task, name=DESCRIPTION, size=length, mode="interpolation", start_frame=0, stop_frame=length - 1)
    labels = ElementTree.SubElement(task, "labels")
    for name in _labels(list(scenes.values())):
        _text(ElementTree.SubElement(labels, "label"), name=name)
    frame = next(iter(scenes.values())).frame
    size = ElementTree.SubElement(task, "original_size")
    _text(size, width=round(frame.width * scale[0]), height=round(frame.height * scale[1]))
    tracks: dict[object, dict[int, Mark]] = defaultdict(dict)
    for number, scene in scenes.items():
        for place, mark in enumerate(scene.marks):
            tracks[mark.owner or mark.sighting.event or (number, place)][number] = mark
    for identity, marks in enumerate(tracks.values()):
        last = max(marks)
        label = _label(marks[last].category)
        source = "manual" if (owner := marks[last].owner) and owner.event.added else "auto"
        track = ElementTree.SubElement(root, "track", id=str(identity), label=label, source=source)
        # CVAT carries a box on to the end of the task, unless a later one says that it has left.
        ending = {last + 1: marks[last]} if last + 1 < length else {}
        for number, mark in (marks | ending).items():
            box = ElementTree.SubElement(track, "box", frame=str(number), outside=str(int(number > last)))
            box.attrib |= {"occluded": "0", "keyframe": "1", "z_order": "0"}
            for name, edge, factor in zip(
                ("xtl", "ytl", "xbr", "ybr"), mark.sighting.box, scale * 2, strict=True
            ):
                box.set(name, f"{edge * factor:.2f}")
    ElementTree.indent(root)
    path.parent.mkdir(exist_ok=True)
    ElementTree.ElementTree(root).write(path, "utf-8", xml_declaration=True)


def _labels(scenes: Sequence[Scene]) -> list[str]:
    return list(dict.fromkeys(map(_label, categories_of(scenes))))


def _label(category: str) -> str:
    return printable(category)[:_LONGEST_LABEL].strip()


def _text(parent: ElementTree.Element, **children: object) -> None:
    for name, value in children.items():
        ElementTree.SubElement(parent, name).text = str(value)
