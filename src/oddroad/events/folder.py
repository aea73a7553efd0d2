"""What a scan left in its folder."""

import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Literal, TypeVar, cast

from pydantic import TypeAdapter

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.names import path_named, strict_json
from oddroad.core.overlay import encode_jpeg
from oddroad.events.embeddings import EMBEDDINGS, Embeddings
from oddroad.events.event import EVENT, Event
from oddroad.events.migration import migrated
from oddroad.events.sightings import FRAME, SIGHTINGS, SampledFrame
from oddroad.events.summary import Summary
from oddroad.events.verdicts import OPINION, VerdictLog
from oddroad.media.identity import content_id
from oddroad.media.images.stills import read_image
from oddroad.media.inputs import find_inputs, open_recordings
from oddroad.media.recording import Recording, frames_at
from oddroad.writers.output import OutputFolder

EVENTS, SUMMARY, COCO = "events.jsonl", "scan.json", "coco.json"
_KEYS = re.compile(rb'"(?:event|recording)": "([^"]+)"')
_Record = TypeVar("_Record")
_opinion_of = attrgetter(*OPINION)


@dataclass(eq=False)
class ScanFolder:
    """A scan as it was when it was opened. Only its verdicts follow the disk, by `refresh`."""

    path: Path
    summary: Summary
    events: list[Event]
    """Best first, with what has been said of them. Their boxes are the model's, whatever was drawn."""
    embeddings: Embeddings
    log: VerdictLog
    sightings: Path
    stamp: str
    """Differs for each scan into the folder."""
    is_read_only: bool = False
    by_id: dict[str, Event] = field(init=False)

    def __post_init__(self) -> None:
        self._opened: dict[tuple[str, str | None], Recording | None] = {}
        self.refresh()

    @classmethod
    def open(cls, path: Path) -> "ScanFolder":
        if not has_scan(path):
            raise UsageError(f"{path} has no finished scan: name a folder that `oddroad scan -o` wrote")
        return cls.open_or_empty(path)

    @classmethod
    def open_or_empty(cls, path: Path) -> "ScanFolder":
        """Verdicts and kept things are there even when no scan has finished."""
        is_read_only = not os.access(path, os.W_OK)
        summary, events, stamp = cast(Summary, {"settings": {}, "recordings": []}), [], _stamp(path)
        if has_scan(path):
            try:
                path = migrated(path, is_read_only)
                summary, stamp = json.loads((path / SUMMARY).read_bytes()), _stamp(path)
            except (ValueError, KeyError, TypeError) as error:
                raise OddroadError(f"{path / SUMMARY} is damaged: delete it, and scan again") from error
            events = [  # as the model found them: what reviewers drew is in the log
                replace(event, box=event.model_box, model_box=None) if event.model_box else event
                for event in _read(path / EVENTS, EVENT)
                if not event.added
            ]
        embeddings = Embeddings.read(path / EMBEDDINGS)
        return cls(path, summary, events, embeddings, VerdictLog(path), path / SIGHTINGS, stamp, is_read_only)

    @property
    def is_stale(self) -> bool:
        """Whether a later scan has finished in the folder."""
        return _stamp(self.path) not in (self.stamp, "")

    def refresh(self) -> None:
        """Takes in the verdicts that any process has added."""
        self.log.refresh()
        self.events = [self.with_opinion(event) for event in self.events]
        self.by_id = {event.id: event for event in self.events}

    def with_opinion(self, event: Event) -> Event:
        said = self.log.of(event.id)
        opinion = _opinion_of(said) if said else (None,) * len(OPINION)
        return (
            event
            if opinion == _opinion_of(event)
            else replace(event, **dict(zip(OPINION, opinion, strict=True)))
        )

    def event_of(self, thing: str) -> Event | None:
        """None if this scan did not find it."""
        return next(filter(None, map(self.by_id.get, reversed(self.log.ids_of(thing)))), None)

    def file(self, name: str | None) -> Path | None:
        return file_within(self.path, name)

    def frames(self, keys: Collection[str] | None = None) -> Iterator[SampledFrame]:
        """All that are saved, or those of the events and recordings with these ids."""
        if self.sightings.is_file() and (keys is None or keys):
            yield from _read(self.sightings, FRAME, keys)

    def recording_of(self, seen: Event | SampledFrame) -> Recording | None:
        """To read its frames again. None if it is gone or has changed, and for a photo."""
        camera = seen.recording, seen.topic
        if camera not in self._opened:
            self._opened[camera] = next(self._recordings(camera), None)
        return self._opened[camera]

    def read_again(self, event: Event, frames: Sequence[SampledFrame]) -> Iterator[tuple[float, bytes]]:
        """The times and JPEGs of those that are still there, of frames of one camera in which it was seen."""
        if recording := self.recording_of(frames[0]):
            for time, frame in frames_at(recording, [frame.time for frame in frames]):
                yield time, encode_jpeg(frame.image, 95)
        elif event.time is None:
            for folder in self._places("source", event.source):
                with suppress(OddroadError, OSError):
                    if content_id(photo := folder / path_named(event.photo or "")) == event.recording:
                        yield frames[0].time, encode_jpeg(read_image(photo), 95)
                        return

    def _recordings(self, camera: tuple[str, str | None]) -> Iterator[Recording]:
        fps = self.summary["settings"].get("sequence_fps")
        for path in self._places("recording", camera[0]):
            with suppress(OddroadError, OSError):
                found = open_recordings(find_inputs([path]).inputs, (), fps).recordings
                yield from (one for one in found if one.is_timed and (one.identity, one.topic) == camera)

    def _places(self, key: Literal["source", "recording"], value: str) -> Iterator[Path]:
        """Where it was scanned, and where it is if it has moved along with the scan's folder."""
        for entry in self.summary["recordings"]:
            if entry[key] == value:
                yield from (
                    path_named(entry["path"]),
                    self.path.absolute().parent / path_named(entry["source"]),
                )

    def write_events(self, output: OutputFolder, added: Sequence[Event] = ()) -> None:
        """The things that reviewers `added` rank last."""
        last = (replace(event, rank=rank) for rank, event in enumerate(added, len(self.events) + 1))
        with output.writing(EVENTS) as scratch, scratch.open("w", encoding="ascii", newline="\n") as file:
            file.writelines(event.corrected().line() + "\n" for event in (*self.events, *last))

    def save(self, output: OutputFolder) -> None:
        """Makes a draft the folder's scan. The summary goes last, since it marks a scan as finished."""
        with output.writing(SIGHTINGS) as scratch:
            self.sightings.replace(scratch)
        output.write_bytes(EMBEDDINGS, self.embeddings.to_bytes())
        self.write_events(output)
        output.write_text(SUMMARY, strict_json(self.summary, indent=1) + "\n")
        self.sightings, self.stamp = self.path / SIGHTINGS, _stamp(self.path)


def file_within(folder: Path, name: str | None) -> Path | None:
    """A file that an event names, if it is there and is within the folder."""
    if name is None or "\0" in name:
        return None
    path = (folder / name).resolve()
    return path if path.is_relative_to(folder.resolve()) and path.is_file() else None


def has_scan(path: Path) -> bool:
    return (path / EVENTS).is_file() and (path / SUMMARY).is_file()


def _stamp(path: Path) -> str:
    try:
        return str((path / SUMMARY).stat().st_mtime_ns)
    except FileNotFoundError:
        return ""


def _read(path: Path, form: TypeAdapter[_Record], keys: Collection[str] | None = None) -> Iterator[_Record]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.strip() and (keys is None or any(key.decode() in keys for key in _KEYS.findall(line))):
                try:
                    yield form.validate_json(line)
                except ValueError:
                    raise OddroadError(f"{path}, line {number}: not as `oddroad scan` writes it") from None
