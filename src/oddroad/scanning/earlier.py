"""What earlier scans left in the folder, and how much of it this scan replaces.

Events of a recording that is scanned again, under any name, give way to the new ones. Those of a recording whose
path now holds something else are set aside. All others stay, since their recordings may have been archived.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from oddroad.core.names import counted, resolved, strict_json
from oddroad.events.event import Event
from oddroad.events.folder import ScanFolder
from oddroad.events.sightings import SampledFrame
from oddroad.events.summary import RecordingEntry, Summary
from oddroad.media.identity import content_id_or_name
from oddroad.media.recording import Recording
from oddroad.media.sequence import ImageSequence, Pages
from oddroad.scanning.inputs import path_of_problem
from oddroad.scanning.recognising import covers, moment_in, recognised
from oddroad.writers.lines import read_lines
from oddroad.writers.output import OutputFolder

REPLACED = "replaced.jsonl"
_NEAR_SECONDS = 1.0


class EarlierScans:
    """Made before the scan changes anything in the folder. Afresh, nothing stays but what identities meant."""

    def __init__(self, scan: ScanFolder, recordings: Sequence[Recording], is_afresh: bool) -> None:
        self._scan = scan
        self.entries: list[RecordingEntry] = []
        """The recordings that stay."""
        self.former: dict[str, set[str]] = defaultdict(set)
        """By a recording's label: the identities under which earlier scans knew it."""
        self.notes: list[str] = []
        self._aside: list[Event] = []
        self._by_path = {(resolved(one.source), one.topic): one for one in recordings}
        self._again = {(one.identity, one.topic) for one in recordings} | _photo_keys(recordings, scan.events)
        self._changed: dict[tuple[str, str | None], list[Recording]] = defaultdict(list)
        entries = {(one["recording"], one["topic"]): one for one in scan.summary["recordings"]}
        self._adds = bool(scan.stamp) and any((one.identity, one.topic) not in entries for one in recordings)
        replaced = {line["id"] for line in read_lines(scan.path / REPLACED)}
        for recording, identity in recognised(recordings, scan, replaced):
            self._changed[identity, recording.topic].append(recording)
            self.former[recording.label].add(identity)
        for one in recordings:
            for identity in {one.identity, *self.former[one.label]}:
                if entry := entries.get((identity, one.topic)):
                    self.former[one.label].update(entry.get("former_recordings", ()))
        by_source = defaultdict(list)
        for event in () if is_afresh else scan.events:
            if event.camera not in self._again and not self._successor(event):
                by_source[event.source, event.topic].append(event)
        for entry in () if is_afresh else scan.summary["recordings"]:
            self._settle(entry, by_source[entry["source"], entry["topic"]])
        leaving = set(self._aside)
        self.events = [event for events in by_source.values() for event in events if event not in leaving]
        """Those that stay."""
        self.unreadable = {} if is_afresh else _still_unreadable(scan.summary, recordings)
        """The problems of the files that have still not been read, by their paths."""

    def cut_off(self, found: Sequence[Event]) -> list[Event]:
        """Those that stay because they began or ended in a clip that is gone, and are not `found` without it."""
        entries = self._scan.summary["recordings"]
        drives = {
            (one.get("drive"), one["topic"])
            for one in entries
            if (one["recording"], one["topic"]) in self._again
        }
        gone = {one["recording"] for one in self.entries if (one.get("drive", ""), one["topic"]) in drives}
        seen = {item.event for frame in self._scan.frames(gone) for item in frame.flagged}
        cut = (event for event in self._scan.events if event.id in seen and event.camera in self._again)
        return [event for event in cut if not any(_holds(one, event) for one in found)]

    def frames(self, cut_off: Sequence[Event]) -> Iterator[SampledFrame]:
        """Of the events that stay."""
        cameras, ids = (
            {event.camera for event in self.events},
            {event.id for event in (*self.events, *cut_off)},
        )
        for frame in self._scan.frames({recording for recording, _ in cameras} | ids):
            if (frame.recording, frame.topic) in cameras:
                yield frame
            elif flagged := [item for item in frame.flagged if item.event in ids]:
                yield replace(frame, flagged=flagged)

    def marked_new(self, events: Sequence[Event]) -> list[Event]:
        """New is of footage that had no event before. A scan that adds no recording leaves the marks as they are."""
        known = {event.camera: event.new for event in self._scan.events}
        was_new = {event.id: event.new for event in self._scan.events}
        moments = defaultdict(list)
        for event in self._scan.events:
            if successor := self._successor(event):
                moments[successor.identity, successor.topic].append(moment_in(successor, event))

        def is_new(event: Event) -> bool:
            if not self._adds:
                return was_new.get(event.id, known.get(event.camera, False))
            first, last = (event.start or 0) - _NEAR_SECONDS, (event.end or 0) + _NEAR_SECONDS
            return event.camera not in known and not any(
                first <= time <= last for time in moments[event.camera]
            )

        return [replace(event, new=is_new(event)) for event in events]

    def set_aside(self, output: OutputFolder) -> set[str]:
        """Returns the values in `replaced.jsonl` that may name a picture."""
        aside = (json.loads(event.line()) for event in self._aside)
        lines = {line["id"]: line for line in (*read_lines(output.path / REPLACED), *aside)}
        if self._aside:
            output.write_text(REPLACED, "".join(f"{strict_json(line)}\n" for line in lines.values()))
        return {value for line in lines.values() for value in line.values() if isinstance(value, str)}

    def _successor(self, event: Event) -> Recording | None:
        """The recording that has its footage under another identity."""
        return next((one for one in self._changed.get(event.camera, ()) if covers(one, event)), None)

    def _settle(self, entry: RecordingEntry, events: Sequence[Event]) -> None:
        """`events` are all those of its source that are not scanned again."""
        camera, own = (
            (entry["recording"], entry["topic"]),
            [one for one in events if one.recording == entry["recording"]],
        )
        if camera in self._again or (camera in self._changed and not own):
            return
        in_its_place = self._by_path.get((entry["path"], entry["topic"]))
        if not in_its_place:
            self.entries.append({**entry, "in_last_scan": False})
            return
        if entry["kind"] == "photos":  # those that have left the folder stay
            names = {file.name for file in in_its_place.files}
            own = [event for event in events if event.photo in names]
        if own:
            self._aside += own
            moved = f"{counted(len(own), 'earlier event')} moved to {REPLACED}"
            self.notes.append(f"{entry['source']} is no longer what was scanned before: {moved}")


def _holds(event: Event, other: Event) -> bool:
    """Whether it lasts through the other's best frame."""
    return event.camera == other.camera and (event.start or 0) <= (other.time or 0) <= (event.end or 0)


def _still_unreadable(summary: Summary, recordings: Sequence[Recording]) -> dict[str, str]:
    """A file may have been unpacked or converted to be read, and so have another suffix."""
    of_recordings = {entry["problem"] for entry in summary["recordings"]}
    lines = [line for line in summary.get("problems", ()) if line not in of_recordings]
    unreadable = summary.get("unreadable", {path_of_problem(line): line for line in lines})
    read = {Path(resolved(one.label)) for one in recordings}
    files = [file for one in recordings for file in (Path(one.source), *one.files)] if unreadable else []
    for file in map(Path, map(resolved, files)):
        read |= {file, file.parent / file.stem, *file.parents}
    paths = {Path(path): line for path, line in unreadable.items()}
    return {
        str(path): line for path, line in paths.items() if read.isdisjoint((path, path.parent / path.stem))
    }


def _photo_keys(recordings: Sequence[Recording], events: Iterable[Event]) -> set[tuple[str, None]]:
    """What the events of the images that are scanned now would be filed under, if any earlier one is a photo's."""
    if all(event.time is not None for event in events):
        return set()
    keys = set()
    for recording in recordings:
        if isinstance(recording, ImageSequence):
            keys |= {(content_id_or_name(file), None) for file in recording.files}
        elif isinstance(recording, Pages):
            keys |= {(recording.anchor(time)[0], None) for time in recording.times}
    return keys
