"""Turns what a user said, on the page or in a list, into lines of the log."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from oddroad.core.errors import UsageError
from oddroad.events.embeddings import as_text
from oddroad.events.event import Event
from oddroad.events.folder import ScanFolder
from oddroad.events.matching import Courses, match, successors
from oddroad.events.migration import is_known_by_path, likely_recordings
from oddroad.events.verdicts import OPINION, Verdict, now


@dataclass
class Outcome:
    taken: list[Verdict] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    unplaced: list[Verdict] = field(default_factory=list)
    """The lines that are about nothing in this scan."""


def record(scan: ScanFolder, lines: Sequence[Verdict]) -> Outcome:
    """They are on the disk when this returns. A line about an event of another scan lands on its thing."""
    if scan.is_read_only:
        raise UsageError("the scan's folder is read-only, so verdicts cannot be saved in it")
    outcome = Outcome()
    if not lines:
        return outcome
    with scan.log.adding() as added:
        if scan.is_stale:
            lines, scan = [_with_place(line, scan) for line in lines], ScanFolder.open(scan.path)
        writer = VerdictWriter(scan, added)
        for line, event in _placed(scan, lines):
            if event is None:
                outcome.unplaced.append(line)
            elif said := _news(line, scan, event):
                writer.add(
                    event, scan.log.of(event.id), {**said, "by": line.by, "judged": line.judged or now()}
                )
                outcome.taken.append(line)
    return outcome


def follow(scan: ScanFolder, earlier: Courses) -> None:
    """Gives each judged thing its id in this scan. `earlier` has their courses in the one before."""
    with scan.log.adding() as added:
        writer, lost = VerdictWriter(scan, added), {}
        for thing, verdict in scan.log.latest.items():
            if (event := scan.event_of(thing)) and event.id != verdict.id:
                writer.add(event, verdict, {"by": "scan"})
            elif not event and (place := verdict.event()):
                lost[place] = verdict
        judged = {event.id for event in scan.events if scan.log.of(event.id)}
        found = match(list(lost), scan, judged, earlier)
        for place, verdict in lost.items():
            if place.id in found:
                writer.add(found[place.id], verdict, {"by": "scan"})
    scan.refresh()


class VerdictWriter:
    """Writes one batch of lines, within `VerdictLog.adding`."""

    def __init__(self, scan: ScanFolder, lines: list[Verdict]) -> None:
        self._embeddings, self._lines = scan.embeddings, lines
        self._spoken_for: set[tuple[str, str | None]] = set()

    def add(self, event: Event, before: Verdict | None, said: Mapping[str, Any]) -> None:
        earlier = (
            before.model_dump(include={*OPINION, "thing", "judged"}) if before else dict.fromkeys(OPINION)
        )
        values = {**vars(event), **earlier, **said}
        speaker = event.group or event.id, values["verdict"]
        if speaker not in self._spoken_for and (vector := self._embeddings.of(event.id)) is not None:
            values |= {"embedding": as_text(vector), "space": self._embeddings.space}
            self._spoken_for.add(speaker)
        self._lines.append(Verdict.model_validate(values))


def _with_place(line: Verdict, scan: ScanFolder) -> Verdict:
    if line.event() or line.id not in scan.by_id:
        return line
    place = {name: value for name, value in vars(scan.by_id[line.id]).items() if name not in OPINION}
    return Verdict.model_validate(place | line.model_dump(exclude_unset=True))


def _placed(scan: ScanFolder, lines: Sequence[Verdict]) -> Iterator[tuple[Verdict, Event | None]]:
    """Each line with its event. A thing in one of the scan's recordings is one even if the model missed it."""
    strangers = []
    for line in lines:
        if known := scan.log.of(line.id):
            yield line, scan.event_of(known.thing or "") or known.event()
        elif line.id in scan.by_id or not (place := line.event()):
            yield line, scan.by_id.get(line.id)
        else:
            strangers.append((line, place))
    if not strangers:
        return
    recordings = successors(scan)
    for _, place in strangers:
        if is_known_by_path(place.recording, place.source) and place.recording not in recordings:
            recordings[place.recording] = likely_recordings(place, scan.events)
    found = match([place for _, place in strangers], scan, {line.id for line in lines}, recordings=recordings)
    cameras = {event.camera for event in scan.events}
    cameras |= {(entry["recording"], entry["topic"]) for entry in scan.summary["recordings"]}
    for line, place in strangers:
        yield line, found.get(line.id) or (place if place.camera in cameras else None)


def _news(line: Verdict, scan: ScanFolder, event: Event) -> dict[str, Any]:
    """A list is passed again with every scan, so it must not undo what was said after it."""
    before, said = scan.log.of(event.id), line.opinion()
    if line.by == "page":
        return {name: value for name, value in said.items() if name in line.model_fields_set}
    if line.judged is None:  # written by a script: it can give an opinion, but clear none
        said = {name: value for name, value in said.items() if value is not None}
    if before is None:
        is_news = any(said.values())
    elif line.judged is None:
        is_news = not said.items() <= (scan.log.last_listed(before.thing or "") or {}).items()
    else:
        is_news = (before.judged is None or line.judged >= before.judged) and said != before.opinion()
    return said if is_news else {}
