"""All of a scan's events for other tools: COCO for the best frames, and MCAP annotations for each log."""

from itertools import groupby
from pathlib import Path
from typing import Any

from oddroad.core.names import UniqueNames
from oddroad.events.event import Event, stem_of
from oddroad.events.folder import COCO, ScanFolder
from oddroad.events.migration import is_known_by_path
from oddroad.events.sightings import Flagged, SampledFrame
from oddroad.writers.coco import coco_writer
from oddroad.writers.foxglove import LabelledBox, annotations_as_json
from oddroad.writers.mcap import Logged, write_mcap
from oddroad.writers.output import OutputFolder

ANNOTATIONS = "annotations"
DESCRIPTION = "oddroad scan"


def origin_of(event: Event, frame: SampledFrame) -> dict[str, Any]:
    """What a COCO image says of where it is from."""
    time = None if event.time is None else round(frame.time, 3)
    return {"source": event.source, "topic": event.topic, "time": time}


def attributes_of(event: Event) -> dict[str, Any]:
    """Those of its COCO annotations."""
    return {"on_path": event.on_path, "event": event.id} | ({"kind": event.kind} if event.kind else {})


def write_best_frames(output: OutputFolder, scan: ScanFolder) -> None:
    """Each pictured frame, with every event that is in it."""
    pictured = {event.id: event for event in scan.events if event.image}
    with output.writing(COCO) as scratch, coco_writer(scratch, DESCRIPTION) as coco:
        for frame in scan.frames(pictured):
            seen = _seen(scan, frame)
            if best := next((event for event, _ in seen if event.image and frame.is_best_of(event)), None):
                coco.add_image(
                    Path(best.image or "").name, frame.width, frame.height, **origin_of(best, frame)
                )
                for event, item in seen:
                    coco.add_object(item.mask, item.score, **attributes_of(event))


def clocks_of(frame: SampledFrame) -> tuple[int, int]:
    """Its time on the log's clock, and on the camera's."""
    log_ns = round(frame.time * 1e9) if frame.log_ns is None else frame.log_ns
    return log_ns, log_ns if frame.stamp_ns is None else frame.stamp_ns


def write_annotations(output: OutputFolder, scan: ScanFolder) -> None:
    """One MCAP for each log that has events. Release 0.1's stay, since it saved no sightings."""
    sources = {event.recording: event.source for event in scan.events if event.time is not None}
    wanted = set()
    names = UniqueNames()  # cameras of one log that were scanned in different runs get a file each
    for recording, frames in groupby(scan.frames(), lambda frame: frame.recording):
        if recording not in sources:
            continue
        name = f"{ANNOTATIONS}/{names.claim(Path(f'{stem_of(sources[recording])}-{recording}'))}.mcap"
        wanted.add(name)
        if not is_known_by_path(recording, sources[recording]):
            with output.writing(name) as scratch:
                write_mcap(scratch, (_annotations(scan, frame) for frame in frames))
    for name in set(output.names(f"{ANNOTATIONS}/*")) - wanted:
        output.remove(name)


def _annotations(scan: ScanFolder, frame: SampledFrame) -> Logged:
    boxes = [
        LabelledBox(item.box, f"#{event.rank} {item.score:.1f}", event.on_path)
        for event, item in _seen(scan, frame)
    ]
    return annotations_as_json(f"{frame.topic or ''}/oddroad", *clocks_of(frame), boxes)


def _seen(scan: ScanFolder, frame: SampledFrame) -> list[tuple[Event, Flagged]]:
    return [(scan.by_id[item.event], item) for item in frame.flagged if item.event in scan.by_id]
