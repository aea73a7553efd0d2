"""What a scan left in its folder, of this version or an earlier one."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from oddroad.core.errors import OddroadError
from oddroad.core.names import strict_json
from oddroad.events.embeddings import EMBEDDINGS, Embeddings
from oddroad.events.sightings import SIGHTINGS, Flagged, SampledFrame, read_frames
from oddroad.events.verdicts import OPINION, VerdictLog
from oddroad.writers.output import OutputFolder

EVENTS, SUMMARY, COCO = "events.jsonl", "scan.json", "coco.json"
PICTURES = ("image", "crop", "overlay", "clip")
UNKNOWN = dict.fromkeys(
    (*OPINION, *PICTURES, "recording", "photo", "group", "clip_start", "utc", "latitude", "longitude")
) | {"new": False}
"""The fields that an event of release 0.1 may lack."""
_NEEDED = {"id", "source", "topic", "start", "end", "time", "score", "on_path", "box", "width", "height"}

EventRecord = dict[str, Any]
"""A line of `events.jsonl`."""


@dataclass(eq=False)
class Findings:
    folder: Path
    summary: Mapping[str, Any] = field(default_factory=dict)
    events: list[EventRecord] = field(default_factory=list)
    embeddings: Embeddings = field(default_factory=Embeddings)

    @classmethod
    def read(cls, folder: Path) -> "Findings":
        """Empty if no scan has finished there."""
        if not (folder / EVENTS).is_file():
            return cls(folder)
        try:
            summary = json.loads((folder / SUMMARY).read_bytes()) if (folder / SUMMARY).is_file() else {}
        except ValueError as error:
            raise OddroadError(f"{folder / SUMMARY} is damaged: delete it, and scan again") from error
        return cls(folder, summary, list(_read_events(folder / EVENTS)), Embeddings.read(folder / EMBEDDINGS))

    @cached_property
    def by_id(self) -> dict[str, EventRecord]:
        return {event["id"]: event for event in self.events}

    def file(self, name: object) -> Path | None:
        """A file that an event names, if it is there and is within the folder."""
        if not isinstance(name, str) or "\0" in name:
            return None
        path = (self.folder / name).resolve()
        return path if path.is_relative_to(self.folder.resolve()) and path.is_file() else None

    def frames(self, events: Collection[str] | None = None) -> Iterator[SampledFrame]:
        """As `read_frames`. A folder of release 0.1 has only each event's best frame."""
        if events is not None and not events:
            return
        if (self.folder / SIGHTINGS).is_file():
            yield from read_frames(self.folder / SIGHTINGS, events)
            return
        for flagged in flagged_in_coco(self.folder / COCO).values():
            own = [self.by_id[item.event] for item in flagged.items if item.event in self.by_id]
            best = [event for event in own if event["time"] == flagged.time]
            if best and (events is None or any(event["id"] in events for event in own)):
                yield SampledFrame.of_event(best[0], flagged.items)

    def write_events(self, output: OutputFolder) -> None:
        with output.writing(EVENTS) as scratch, scratch.open("w", encoding="ascii", newline="\n") as file:
            file.writelines(strict_json(event) + "\n" for event in self.events)


def attach_opinions(events: Iterable[EventRecord], log: VerdictLog) -> None:
    for event in events:
        verdict = log.of(event["id"])
        event.update(verdict.opinion() if verdict else dict.fromkeys(OPINION))


@dataclass
class CocoImage:
    record: dict[str, Any]
    items: list[Flagged]

    @property
    def time(self) -> float | None:
        return self.record.get("time")


def flagged_in_coco(path: Path) -> dict[int, CocoImage]:
    """Of a COCO file that release 0.1 wrote. Empty if it is missing or is something else."""
    try:
        coco = json.loads(path.read_bytes())
        images = {image["id"]: CocoImage(image, []) for image in coco["images"]}
        for item in (item for item in coco["annotations"] if not item["iscrowd"]):
            (x, y, width, height), attributes = item["bbox"], item["attributes"]
            box = x, y, x + width, y + height
            flagged = Flagged(
                attributes["event"], box, item["score"], attributes["on_path"], item["segmentation"]
            )
            images[item["image_id"]].items.append(flagged)
    except (OSError, ValueError, KeyError, TypeError):
        return {}
    return images


def _read_events(path: Path) -> Iterator[EventRecord]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                event = json.loads(line)
            except ValueError:
                event = None
            if isinstance(event, dict) and event.keys() >= _NEEDED:
                yield event | {name: value for name, value in UNKNOWN.items() if name not in event}
            elif line.strip():
                raise OddroadError(f"{path}, line {number}: not an event as `oddroad scan` writes it")
