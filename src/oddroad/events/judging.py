"""Turns what a user said, on the page or in a list, into lines of the log."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from oddroad.core.errors import UsageError
from oddroad.core.names import counted
from oddroad.events.embeddings import as_text
from oddroad.events.event import Drawn, Event
from oddroad.events.folder import ScanFolder
from oddroad.events.matching import Courses, match, successors
from oddroad.events.merging import Change, changes
from oddroad.events.migration import is_known_by_path, likely_recordings
from oddroad.events.verdicts import OPINION, Verdict, thing_of

_NOUNS = {name: name for name in OPINION} | {"drawn": "drawn box"}


@dataclass
class Outcome:
    taken: Counter[str] = field(default_factory=Counter)
    """How often each field changed."""
    conflicts: list[str] = field(default_factory=list)
    """Each in words."""
    unplaced: list[Verdict] = field(default_factory=list)
    """The lines that are about nothing in this scan."""

    def described(self) -> Iterator[str]:
        """Of a list."""
        taken = [counted(self.taken[name], _NOUNS[name]) for name in OPINION if self.taken[name]]
        unplaced = sum(any(getattr(line, name) for name in OPINION) for line in self.unplaced)
        if taken or not unplaced:
            yield f"took from the reviewed list: {', '.join(taken) or 'nothing new'}"
        yield from self.conflicts
        if unplaced:
            yield f"the reviewed list has {counted(unplaced, 'verdict')} for no event of this scan"


def record(scan: ScanFolder, lines: Sequence[Verdict]) -> Outcome:
    """They are on the disk when this returns. A line about an event of another scan lands on its thing."""
    if scan.is_read_only:
        raise UsageError("the scan's folder is read-only, so verdicts cannot be saved in it")
    outcome = Outcome()
    with scan.log.adding() as added:
        scan = ScanFolder.open(scan.path) if scan.is_stale else scan
        writer = VerdictWriter(scan, added)
        for line, event in _placed(scan, lines):
            if event is None:
                outcome.unplaced.append(line)
                continue
            said = list(changes(line, writer.history(event)))
            outcome.taken.update(one.field for one in said if one.holds and one.value != one.held)
            outcome.conflicts += (_conflict(event, one) for one in said if one.is_conflict)
            if holding := [one for one in said if one.holds]:
                writer.change(event, line, holding)
    return outcome


def follow(scan: ScanFolder, earlier: Courses) -> None:
    """Gives each judged thing its id in this scan. `earlier` has their courses in the one before."""
    with scan.log.adding() as added:
        writer, lost = VerdictWriter(scan, added), {}
        for thing, verdict in scan.log.latest.items():
            if (event := scan.event_of(thing)) and event.id != verdict.id:
                writer.add(event, verdict, {"by": "scan"})
            elif not event and (place := verdict.event()) and not verdict.is_taken_back:
                lost[place.corrected() if place.added else place] = verdict
        judged = {event.id for event in scan.events if scan.log.of(event.id)}
        found = match(list(lost), scan, judged, earlier)
        for place, verdict in lost.items():
            if place.id in found:
                writer.add(found[place.id], verdict, {"by": "scan"})
    scan.refresh()


class VerdictWriter:
    """Writes one batch of lines, within `VerdictLog.adding`."""

    def __init__(self, scan: ScanFolder, lines: list[Verdict]) -> None:
        self._log, self._embeddings, self._lines = scan.log, scan.embeddings, lines
        self._added: dict[str, list[Verdict]] = defaultdict(list)
        self._spoken_for: set[tuple[str, str | None]] = set()

    def history(self, event: Event) -> list[Verdict]:
        known = self._log.of(event.id)
        return self._log.lines_of(known.thing if known else None) + self._added[event.id]

    def change(self, event: Event, line: Verdict, changes: Sequence[Change]) -> None:
        before = next(reversed(self.history(event)), Verdict(id=event.id))
        times = (before.changed or {}) | {one.field: one.time for one in changes}
        said: dict[str, Any] = {one.field: one.value for one in changes}
        said |= {"by": line.by, "changed": times, "judged": max(times.values())}
        self.add(event, before, said | {"former_id": None if line.id == event.id else line.id})

    def add(self, event: Event, before: Verdict, said: Mapping[str, Any]) -> None:
        values = {**vars(event), **before.model_dump(include={*OPINION, "judged", "changed"}), **said}
        values["thing"] = before.thing or thing_of(event.id)
        speaker = event.group or event.id, values["verdict"]
        if speaker not in self._spoken_for and (vector := self._embeddings.vectors.get(event.id)) is not None:
            values |= {"embedding": as_text(vector), "space": self._embeddings.space}
            self._spoken_for.add(speaker)
        self._lines.append(Verdict.model_validate(values))
        self._added[event.id].append(self._lines[-1])


def _conflict(event: Event, change: Change) -> str:
    place = event.photo if event.time is None else f"{event.source} at {event.time:.1f} s"
    value, held = map(_quoted, (change.value, change.held))
    result = (
        f"the list's {value} replaces {held}" if change.holds else f"{held} stays, against the list's {value}"
    )
    return f"conflict in the {_NOUNS[change.field]} of {place} ({event.id}): {result}"


def _quoted(value: str | Drawn | None) -> str:
    return str(list(value.box)) if isinstance(value, Drawn) else repr(value) if value else "none"


def _placed(scan: ScanFolder, lines: Sequence[Verdict]) -> Iterator[tuple[Verdict, Event | None]]:
    """Each line with its event. A thing in one of the scan's recordings is one even if the model missed it."""
    strangers = []
    for line in lines:
        if known := scan.log.of(line.id) or scan.log.latest.get(line.thing or ""):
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
    # Whoever added a thing saw that it is none of the events, and its verdict must not land on a neighbour.
    places = [place for _, place in strangers if not place.added]
    found = match(places, scan, {line.id for line in lines}, recordings=recordings) if places else {}
    cameras = {event.camera for event in scan.events}
    cameras |= {(entry["recording"], entry["topic"]) for entry in scan.summary["recordings"]}
    # A thing may be added beside a kept one, whose recording the scan no longer has.
    judged = {(verdict.recording, verdict.topic) for verdict in scan.log.latest.values()}
    for line, place in strangers:
        is_here = place.camera in cameras or (place.added and (line.by == "page" or place.camera in judged))
        yield line, found.get(line.id) or (place if is_here else None)
