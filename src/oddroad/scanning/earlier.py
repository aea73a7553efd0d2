"""What earlier scans left in the folder, and how much of it this scan replaces.

Events of a recording that is scanned again, under any name, give way to the new ones. Those of a recording whose
path now holds something else are set aside. All others stay, since their recordings may have been archived.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from oddroad.core.names import counted, resolved, strict_json
from oddroad.events.event import Event
from oddroad.events.folder import ScanFolder
from oddroad.events.kept import no_longer_found
from oddroad.events.migration import recognised
from oddroad.events.sightings import SampledFrame
from oddroad.events.summary import RecordingEntry
from oddroad.media.identity import content_id_or_name
from oddroad.media.recording import Recording
from oddroad.media.sequence import ImageSequence, Pages
from oddroad.writers.lines import read_lines
from oddroad.writers.output import OutputFolder

REPLACED = "replaced.jsonl"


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
        self._by_identity = {(one.identity, one.topic): one for one in recordings}
        self._by_path = {(resolved(one.source), one.topic): one for one in recordings}
        for recording, identity in recognised(
            recordings, scan.summary, [*scan.events, *no_longer_found(scan)], scan.file
        ):
            self.former[recording.label].add(identity)
        for entry in scan.summary["recordings"]:
            if same := self._by_identity.get((entry["recording"], entry["topic"])):
                self.former[same.label].update(entry.get("former_recordings", ()))
        self._again = {*self._by_identity, *_photo_keys(recordings, scan.events)}
        self._again |= {(identity, one.topic) for one in recordings for identity in self.former[one.label]}
        by_source = defaultdict(list)
        for event in () if is_afresh else scan.events:
            if event.camera not in self._again:
                by_source[event.source, event.topic].append(event)
        for entry in () if is_afresh else scan.summary["recordings"]:
            self._settle(entry, by_source[entry["source"], entry["topic"]])
        leaving = set(self._aside)
        self.events = [event for events in by_source.values() for event in events if event not in leaving]
        """Those that stay."""

    def frames(self) -> Iterator[SampledFrame]:
        """Of the events that stay."""
        cameras = {event.camera for event in self.events}
        frames = self._scan.frames({recording for recording, _ in cameras})
        return (frame for frame in frames if (frame.recording, frame.topic) in cameras)

    def marked_new(self, events: Sequence[Event]) -> list[Event]:
        """New is of a recording that had no event before. A scan that adds none leaves the marks as they are."""
        known = {event.camera: event.new for event in self._scan.events}
        for one in self._by_identity.values():
            for identity in self.former[one.label]:
                known.setdefault((one.identity, one.topic), known.get((identity, one.topic), False))
        adds = bool(self._scan.stamp) and any(event.camera not in known for event in events)
        return [
            replace(event, new=event.camera not in known if adds else known.get(event.camera, False))
            for event in events
        ]

    def set_aside(self, output: OutputFolder) -> set[str]:
        """Returns the values in `replaced.jsonl` that may name a picture."""
        lines = {line["id"]: line for line in (*read_lines(output.path / REPLACED), *map(vars, self._aside))}
        if self._aside:
            output.write_text(REPLACED, "".join(f"{strict_json(line)}\n" for line in lines.values()))
        return {value for line in lines.values() for value in line.values() if isinstance(value, str)}

    def _settle(self, entry: RecordingEntry, events: Sequence[Event]) -> None:
        """`events` are all those of its source that are not scanned again."""
        if (entry["recording"], entry["topic"]) in self._again:
            return
        in_its_place = self._by_path.get((entry["path"], entry["topic"]))
        if not in_its_place:
            self.entries.append({**entry, "in_last_scan": False})
            return
        own = [event for event in events if event.recording == entry["recording"]]
        if entry["kind"] == "photos":  # those that have left the folder stay
            names = {file.name for file in in_its_place.files}
            own = [event for event in events if event.photo in names]
        if own:
            self._aside += own
            moved = f"{counted(len(own), 'earlier event')} moved to {REPLACED}"
            self.notes.append(f"{entry['source']} is no longer what was scanned before: {moved}")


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
