"""The recordings of a scan, each content once."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from oddroad.core.names import resolved
from oddroad.core.progress import progress_bar
from oddroad.detecting.inputs import inputs_besides
from oddroad.events.summary import RecordingEntry
from oddroad.media.inputs import find_inputs, open_recordings
from oddroad.media.recording import Recording
from oddroad.scanning.settings import ScanSettings
from oddroad.writers.output import OutputFolder


@dataclass(frozen=True)
class ScanInputs:
    recordings: list[Recording]
    copies: dict[str, list[str]]
    """By a recording's label: the other sources that have its content."""
    problems: list[str]
    notes: list[str]
    unreadable: dict[str, str]
    """The problems, by path, but for those of a mistyped name or an empty folder."""

    @classmethod
    def open(
        cls, paths: Iterable[Path], topics: Collection[str], settings: ScanSettings, output: OutputFolder
    ) -> "ScanInputs":
        found = inputs_besides(output, paths := list(paths))
        with progress_bar() as bar:
            inputs = bar.track(found.inputs, description="Opening")
            opened = open_recordings(inputs, topics, settings.sequence_fps, settings.rate)
        firsts: dict[tuple[str, str | None], Recording] = {}
        copies, notes = defaultdict(list), found.notes + opened.notes
        for recording in opened.recordings:
            if (
                first := firsts.setdefault((recording.identity, recording.topic), recording)
            ) is not recording:
                copies[first.label].append(recording.source)
                notes.append(f"{recording.label}: a copy of {first.source}, so it is listed once")
        if any(not one.is_timed and len(one.files) > 1 for one in firsts.values()):
            notes.append("images are taken as separate photos; if they are a sequence, give --sequence-fps")
        idle = {resolved(path) for path in paths if not path.is_file()}
        unreadable = {path: line for line in found.problems if (path := path_of_problem(line)) not in idle}
        unreadable |= {resolved(label): line for label, line in opened.failures.items()}
        problems = found.problems + list(opened.failures.values())
        return cls(list(firsts.values()), copies, problems, notes, unreadable)

    def scanned_beside(self, entries: Sequence[RecordingEntry], fps: float | None) -> Iterator[Recording]:
        """What earlier scans had from the folders or drives of these recordings, where it is still there."""
        folders = {Path(resolved(one.source)).parent for one in self.recordings if one.is_timed}
        known = {(one.identity, one.topic) for one in self.recordings}
        paths = {resolved(one.source) for one in self.recordings}
        drives = {entry.get("drive") for entry in entries if Path(entry["path"]).parent in folders} - {None}
        for entry in entries:
            path, camera = Path(entry["path"]), (entry["recording"], entry["topic"])
            is_beside = path.parent in folders or entry.get("drive") in drives
            if is_beside and camera not in known and entry["path"] not in paths and path.is_file():
                spelt = Path(entry["source"]) if resolved(entry["source"]) == entry["path"] else path
                found = open_recordings(find_inputs([spelt]).inputs, (), fps).recordings
                yield from (one for one in found if (one.identity, one.topic) == camera)


def path_of_problem(line: str) -> str:
    """Each begins with its file, or with the first of several."""
    return resolved(re.split(r": | and [\d,]+ other file", line)[0])
