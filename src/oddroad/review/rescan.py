"""The review's part in a scan: it takes in verdicts, ranks the events, and writes what depends on either."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.core.names import counted
from oddroad.events.embeddings import EMBEDDINGS, Embeddings, Vectors, stacked
from oddroad.events.findings import UNKNOWN, EventRecord, Findings, attach_opinions
from oddroad.events.judging import Scribe, adopt_accepted, last_words
from oddroad.events.kept import Kept, event_of, keep_accepted
from oddroad.events.matching import Judged, Matcher, courses
from oddroad.events.recordings import CameraKey, Recordings, is_same_picture
from oddroad.events.sightings import SIGHTINGS, SampledFrame, read_frames, worth_keeping
from oddroad.events.verdicts import ACCEPTED, Verdict, VerdictLog
from oddroad.handover.annotations import write_annotations, write_best_frames
from oddroad.handover.folder import write_accepted
from oddroad.media.images.stills import decode_image
from oddroad.media.recording import Recording, frames_at
from oddroad.review.lookalikes import arrange
from oddroad.review.report.page import write_report
from oddroad.review.teaching import Lessons
from oddroad.writers.output import PRIVATE, visit_folder


class ScanReview:
    """Made before a scan replaces anything in `folder`. Then call `rank`, and then `publish`."""

    def __init__(self, folder: Path, listed: Sequence[Verdict], notify: Callable[[str], None]) -> None:
        self._folder, self._notify = folder, notify
        self._log = VerdictLog(folder)
        self._listed = last_words(listed)
        self._embeddings = Embeddings()
        self._opened: Mapping[CameraKey, Recording] = {}
        self._glances: dict[tuple[str | None, str], bool | None] = {}
        with visit_folder(folder, "scan") as output:
            self._earlier = earlier = Findings.read(folder)
            adopt_accepted(output, self._log, earlier)
            self._take_listed(
                {line.id: earlier.by_id.get(line.id) for line in self._listed}, earlier.embeddings
            )
            keep_accepted(output, self._log, earlier, Recordings(earlier.summary))
        self._courses = courses(earlier.frames({verdict.id for verdict in self._log.latest.values()}))
        self._sightings = folder / PRIVATE / SIGHTINGS
        for number in self._log.damaged_lines:
            notify(f"{self._log.path}, line {number}: not a verdict, and passed over")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sightings.unlink(missing_ok=True)

    def rank(
        self,
        records: Iterable[EventRecord],
        embeddings: Mapping[str, Vectors],
        space: str,
        recordings: Mapping[CameraKey, Recording],
        frames: Iterable[SampledFrame],
    ) -> list[EventRecord]:
        """The records best first, with `rank`, `group`, `new` and what users said of them.

        A record without an embedding or frames keeps those that the earlier scan gave it.
        """
        self._opened = recordings
        events = sorted(({**record, **UNKNOWN, **record} for record in records), key=_by_place_and_score)
        self._spool(frames, events)
        ids = [event["id"] for event in events]
        earlier = self._earlier.embeddings
        vectors = stacked(ids, {**(earlier.known() if earlier.space == space else {}), **embeddings})
        leaders, merits = arrange(vectors, [event["on_path"] for event in events])
        for event, leader, vector in zip(events, leaders, vectors, strict=True):
            event["group"] = ids[leader] if vector.any() else None
        self._embeddings = Embeddings(space, ids, vectors, merits)
        self._find_judged(events)
        attach_opinions(events, self._log)
        self._mark_new(events)
        priorities = merits + Lessons.of(events, vectors, space, self._log).shifts()
        order = np.argsort(-priorities, kind="stable")
        return [_with_rank(events[row], rank) for rank, row in enumerate(order, 1)]

    def publish(self, summary: Mapping[str, Any], records: list[EventRecord]) -> list[str]:
        """Writes all but `scan.json` and the pictures. Returns what could not be handed over."""
        findings = Findings(self._folder, summary, records, self._embeddings)
        recordings = Recordings(summary, self._opened)
        with visit_folder(self._folder, "scan") as output:
            self._log.refresh()
            attach_opinions(records, self._log)
            with output.writing(SIGHTINGS) as scratch:
                self._sightings.replace(scratch)
            output.write_bytes(EMBEDDINGS, self._embeddings.to_bytes())
            findings.write_events(output)
            write_best_frames(output, findings)
            write_annotations(output, findings)
            kept = keep_accepted(output, self._log, findings, recordings)
            write_report(output, findings, self._log)
            problems = write_accepted(output, self._log, findings, kept, recordings)
        if kept:
            self._notify(f"{counted(len(kept), 'accepted event')} in {self._folder / ACCEPTED}")
        return problems

    def _spool(self, frames: Iterable[SampledFrame], events: Sequence[EventRecord]) -> None:
        carried = {(event["recording"], event["topic"]) for event in events}
        of_release_0_1 = {event["id"] for event in events if event["recording"] is None}
        with self._sightings.open("wb") as file:
            for frame in worth_keeping(frames):
                carried.discard((frame.recording, frame.topic))
                file.write(frame.line())
            for frame in self._earlier.frames() if carried else ():
                is_wanted = frame.recording or any(item.event in of_release_0_1 for item in frame.flagged)
                if is_wanted and (frame.recording, frame.topic) in carried:
                    file.write(frame.line())

    def _find_judged(self, events: Sequence[EventRecord]) -> None:
        """Follows the log's things to their new ids, and then takes in the rest of the list."""
        by_id = {event["id"]: event for event in events}
        with self._log.adding() as lines:
            scribe, lost = Scribe(self._log, lines, self._embeddings), []
            for thing, verdict in self._log.latest.items():
                ids = [name for name in self._log.ids_of(thing) if name in by_id]
                if not ids:
                    lost.append(Judged(verdict, self._courses.get(verdict.id)))
                elif verdict.id not in ids:
                    scribe.found_again(by_id[ids[-1]], verdict)
            unjudged = [event for event in events if self._log.of(event["id"]) is None]
            for place, event in self._matcher(unjudged).match(lost).items():
                scribe.found_again(event, lost[place].verdict)
        named = {line.id for line in self._listed}
        moved = [line for line in self._listed if line.id not in by_id]
        others = [event for event in events if event["id"] not in named]
        found = self._matcher(others).match([Judged(line) for line in moved])
        # A thing in one of these recordings keeps its verdict even if this model does not see it.
        cameras = {*self._opened, *((event["recording"], event["topic"]) for event in events)}
        for place, line in enumerate(moved):
            is_here = line.recording is not None and line.box and (line.recording, line.topic) in cameras
            by_id[line.id] = found.get(place) or (event_of(line) if is_here else {})
        self._take_listed(by_id, self._embeddings)
        if count := sum(line.verdict is not None for line in self._listed):
            self._notify(f"the reviewed list has {counted(count, 'verdict')} for no event of this scan")

    def _take_listed(self, events: Mapping[str, EventRecord | None], embeddings: Embeddings) -> None:
        """Takes in the lines whose ids are in `events` or in the log, and leaves the rest."""
        if not self._listed:
            return
        left = []
        with self._log.adding() as lines:
            scribe = Scribe(self._log, lines, embeddings)
            for line in self._listed:
                known = self._log.of(line.id)
                if event := event_of(known) if known else events.get(line.id):
                    scribe.listed(events.get(event["id"]) or event, line)
                else:
                    left.append(line)
        self._listed = left

    def _matcher(self, events: Iterable[EventRecord]) -> Matcher:
        return Matcher(
            events, lambda ids: courses(read_frames(self._sightings, ids) if ids else ()), self._shows
        )

    def _shows(self, verdict: Verdict, event: EventRecord) -> bool | None:
        """Compares the frame that was saved with the one at that time in the event's recording."""
        key = verdict.source, event["recording"]
        if self._glances.get(key) is None:
            recording = self._opened.get((event["recording"], event["topic"]))
            saved = next(self._saved_frames(verdict), None)
            if saved is None or recording is None or verdict.time is None or event["photo"]:
                return None
            for _, frame in frames_at(recording, [verdict.time]):
                self._glances[key] = is_same_picture(frame.image, saved)
        return self._glances.get(key)

    def _saved_frames(self, verdict: Verdict) -> Iterator[NDArray[np.uint8]]:
        kept = Kept.read(self._folder, verdict.thing) if verdict.thing else None
        for event in (kept.event if kept else {}, self._earlier.by_id.get(verdict.id, {})):
            if path := self._earlier.file(event.get("image")):
                try:
                    yield decode_image(path, path.name)
                except OddroadError:
                    continue

    def _mark_new(self, events: Sequence[EventRecord]) -> None:
        """New is of a recording that had no event before. A scan that adds none leaves the marks as they are."""
        earlier = self._earlier.events
        known = {(event["recording"] or event["source"], event["topic"]): event["new"] for event in earlier}
        was_new = [
            known.get((event["recording"], event["topic"]), known.get((event["source"], event["topic"])))
            for event in events
        ]
        adds = None in was_new and bool(self._earlier.summary)
        for event, before in zip(events, was_new, strict=True):
            event["new"] = before is None if adds else bool(before)


def _by_place_and_score(event: EventRecord) -> tuple[Any, ...]:
    place = event["source"], event["topic"] or "", event["start"] or 0, event["id"]
    return not event["on_path"], -event["score"], *place


def _with_rank(event: EventRecord, rank: int) -> EventRecord:
    return {"version": event.get("version"), "id": event["id"], "rank": rank} | event | {"rank": rank}
