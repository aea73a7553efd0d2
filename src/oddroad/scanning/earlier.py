"""What earlier scans left in the folder, and how much of it this scan replaces.

Events of a recording that is scanned again, under any name, give way to the new ones. Those of a recording whose
path now holds something else are set aside. All others stay, since their recordings may have been archived.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from oddroad.core.errors import OddroadError
from oddroad.core.names import counted, resolved, strict_json
from oddroad.events.findings import PICTURES, EventRecord, Findings
from oddroad.events.recordings import is_same_picture
from oddroad.media.identity import content_id_or_name
from oddroad.media.images.stills import read_image
from oddroad.media.recording import Recording, frames_at
from oddroad.media.sequence import ImageSequence, Pages
from oddroad.writers.lines import read_lines
from oddroad.writers.output import OutputFolder

REPLACED = "replaced.jsonl"

Entry = dict[str, Any]
"""One of the recordings in `scan.json`."""


class EarlierScans:
    def __init__(self, output: OutputFolder, recordings: Sequence[Recording]) -> None:
        self._output = output
        self.entries: list[Entry] = []
        """The recordings that stay."""
        self.former_sources: dict[str, list[str]] = defaultdict(list)
        """By a recording's label: how a scan that knew no identities spelt it."""
        self.notes: list[str] = []
        self._aside: list[EventRecord] = []
        self._found = Findings.read(output.path) if output.has_earlier else Findings(output.path)
        self._by_identity = {(one.identity, one.topic): one for one in recordings}
        self._by_path = {(resolved(one.source), one.topic): one for one in recordings}
        self._by_name = defaultdict(list)
        for one in recordings:
            self._by_name[Path(one.source).name, one.topic].append(one)

        again = {*self._by_identity, *_photo_keys(recordings, self._found.events)}
        by_source = defaultdict(list)
        for record in self._found.events:
            if (record["recording"], record["topic"]) not in again:
                by_source[record["source"], record["topic"]].append(record)
        leaving = {
            record["id"]
            for entry in self._found.summary.get("recordings", ())
            for record in self._settle(entry, by_source[entry["source"], entry["topic"]])
        }
        self.records = [one for records in by_source.values() for one in records if one["id"] not in leaving]
        """The events that stay."""

    def set_aside(self) -> None:
        if self._aside:
            lines = {line["id"]: line for line in (*read_lines(self._output.path / REPLACED), *self._aside)}
            self._output.write_text(REPLACED, "".join(f"{strict_json(line)}\n" for line in lines.values()))

    def _settle(self, entry: Entry, records: Sequence[EventRecord]) -> list[EventRecord]:
        """Those of a source's records that leave."""
        source, topic, identity = entry["source"], entry["topic"], entry.get("recording")
        in_its_place = self._by_path.get((entry.get("path") or resolved(source), topic))
        own = [record for record in records if record["recording"] == identity]
        if same := self._by_identity.get((identity or "", topic)):
            self.former_sources[same.label] += entry.get("former_sources", [])
            return []
        for one in filter(None, () if identity else (in_its_place, *self._by_name[Path(source).name, topic])):
            if self._shows(one, entry, own, one is in_its_place):
                self.former_sources[one.label].append(source)
                return own
        if not in_its_place:
            blank = {
                "recording": None,
                "blind": [],
                "unread": [],
                "model": self._found.summary["model"]["name"],
            }
            self.entries.append(blank | entry | {"in_last_scan": False})
            return []
        if entry.get("kind") == "photos":  # those that have left the folder stay
            names = {file.name for file in in_its_place.files}
            own = [record for record in records if record["photo"] in names]
        if own:
            self._aside += own
            moved = f"{counted(len(own), 'earlier event')} moved to {REPLACED}"
            self.notes.append(f"{source} is no longer what was scanned before: {moved}")
        return own

    def _shows(
        self, recording: Recording, entry: Entry, records: Sequence[EventRecord], in_place: bool
    ) -> bool:
        """Whether this is what a scan without identities saw: judged by its length and by an event's frame."""
        if recording.is_timed and abs(recording.duration - entry["duration"]) > 0.5:
            return False
        for record in records:
            if saved := self._found.file(record["image"]):
                with suppress(OddroadError, OSError):
                    for _, frame in frames_at(recording, [record["time"]]):
                        return is_same_picture(frame.image, read_image(saved))
                return False
        return in_place


def pictures_in_use(output: OutputFolder, records: Iterable[EventRecord]) -> Iterator[str]:
    for record in (*records, *read_lines(output.path / REPLACED)):
        yield from filter(None, map(record.get, PICTURES))


def _photo_keys(recordings: Sequence[Recording], records: Iterable[EventRecord]) -> set[tuple[str, None]]:
    """What the events of the images that are scanned now would be filed under, if any earlier one is a photo's."""
    if all(record["time"] is not None for record in records):
        return set()
    keys = set()
    for recording in recordings:
        if isinstance(recording, ImageSequence):
            keys |= {(content_id_or_name(file), None) for file in recording.files}
        elif isinstance(recording, Pages):
            keys |= {(recording.anchor(time)[0], None) for time in recording.times}
    return keys
