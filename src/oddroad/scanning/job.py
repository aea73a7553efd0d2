"""From recordings to a folder of ranked events, with their pictures."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path

from oddroad.core.errors import OddroadError
from oddroad.core.names import counted, resolved
from oddroad.core.progress import progress_bar
from oddroad.events.embeddings import EMBEDDINGS, Embeddings, Vectors
from oddroad.events.event import FORMAT_VERSION, Event
from oddroad.events.folder import EVENTS, SUMMARY, ScanFolder
from oddroad.events.judged import keep_accepted, keep_leaving
from oddroad.events.judging import follow, record
from oddroad.events.matching import courses
from oddroad.events.sightings import SIGHTINGS, worth_keeping
from oddroad.events.summary import RecordingEntry, Summary
from oddroad.events.verdicts import ACCEPTED, LOG, read_reviewed
from oddroad.media.drives.drive import Drive, Part
from oddroad.media.inputs import drives_of
from oddroad.scanning.coverage import Coverage
from oddroad.scanning.earlier import REPLACED, EarlierScans
from oddroad.scanning.inputs import ScanInputs
from oddroad.scanning.pictures import CARDS, CLIPS, CLOSE_UPS, FRAMES, Wanted, plan_pictures
from oddroad.scanning.runner import Runner
from oddroad.scanning.settings import ScanSettings
from oddroad.scanning.state import ScanState
from oddroad.scanning.surroundings import start_of, with_contexts, with_distances
from oddroad.scanning.tracked import DriveEvents, Tracked
from oddroad.tracking.mount import Mount
from oddroad.writers.output import OutputFolder, claim_folder, visit_folder

# Pieces from a cluster arrive in bursts, so the time left is estimated over a long stretch.
_ESTIMATE_SECONDS = 600
_WRITES = (EVENTS, SUMMARY, REPLACED, "coco.json", SIGHTINGS, EMBEDDINGS, "report.html")
_SUBFOLDERS = (FRAMES, CARDS, CLIPS, "annotations", "state")
_PEOPLES_WORK = ("verdicts*", "reviewed*", "kept/*", "accepted/*")


def scan(
    paths: Iterable[Path],
    folder: Path,
    runner: Runner,
    settings: ScanSettings | None = None,
    *,
    rank: Callable[[ScanFolder], ScanFolder],
    topics: Collection[str] = (),
    reviewed: Path | None = None,
    overwrite: bool = False,
    notify: Callable[[str], None] = lambda message: None,
) -> ScanFolder:
    """Scans into `folder`, continuing from the work that is there and adding to its events.

    `reviewed` is a list of verdicts exported from the report. `overwrite` starts afresh, but keeps verdicts.
    """
    settings = settings or ScanSettings()
    mount = settings.mount()
    listed = read_reviewed(reviewed) if reviewed else []
    with claim_folder(
        folder, "scan", writes=_WRITES, overwrite=overwrite, adds=True, keep=_PEOPLES_WORK
    ) as output:
        output.check(f"{name}/any" for name in _SUBFOLDERS)
        inputs = ScanInputs.open(paths, topics, settings, output)
        for line in inputs.notes:
            notify(line)
        if not inputs.recordings:
            for line in inputs.problems:
                notify(line)
            raise OddroadError("nothing to scan")
        if mount:
            mount.check(inputs.recordings)
        before = ScanFolder.open_or_empty(folder)
        for line in before.log.damage:
            notify(line)
        job = _Scan(
            inputs, [] if overwrite else before.summary["recordings"], output, runner, settings, mount, notify
        )
        # What the list accepts is kept before this scan can replace it.
        known = [line for line in listed if line.id in before.by_id or before.log.of(line.id)]
        others = [line for line in listed if line.id not in before.by_id and not before.log.of(line.id)]
        for line in record(before, known).described() if known else ():
            notify(line)
        with visit_folder(folder, "scan") as visit:
            keep_accepted(visit, before)
            if overwrite:
                keep_leaving(visit, before, None)
        earlier = EarlierScans(before, job.recordings, overwrite)
        judged = courses(before.frames({verdict.id for verdict in before.log.latest.values()}))
        output.begin()
        if overwrite and (folder / LOG).exists():
            notify("starting afresh, but verdicts and accepted events are kept")
        job.detect()

        draft = job.draft(before, earlier)
        follow(draft, judged)
        for line in record(draft, others).described() if others else ():
            notify(line)
        draft.refresh()
        # A judged thing is not new because its best frame has moved into a new clip.
        draft.events = [
            replace(event, new=False) if event.id not in before.by_id and draft.log.of(event.id) else event
            for event in draft.events
        ]
        found = job.finished(rank(draft), earlier)
        in_use = earlier.set_aside(output).union(*(event.pictures for event in found.events))
        with visit_folder(folder, "scan") as visit, found.log.lock:
            follow(found, judged)  # a page may have been open meanwhile
            if not overwrite:
                keep_leaving(visit, before, found)
            found.save(visit)
        for name in set(output.names(f"{FRAMES}/*", f"{CARDS}/*", f"{CLIPS}/*")) - in_use:
            output.remove(name)
    for line in found.summary["notes"][len(inputs.notes) :]:
        notify(line)
    return found


class _Scan:
    def __init__(
        self,
        inputs: ScanInputs,
        scanned: Sequence[RecordingEntry],
        output: OutputFolder,
        runner: Runner,
        settings: ScanSettings,
        mount: Mount | None,
        notify: Callable[[str], None],
    ) -> None:
        self._inputs, self._output, self._runner = inputs, output, runner
        self._settings, self._mount, self._notify = settings, mount, notify
        self._model = runner.start()
        self._state = ScanState(output, self._model, settings)
        # A clip may continue one that an earlier scan finished, which then costs no frame.
        beside = filter(self._state.has_finished, inputs.scanned_beside(scanned, settings.sequence_fps))
        named = {one.label for one in inputs.recordings}
        self._drives = [
            drive
            for drive in drives_of([*inputs.recordings, *beside])
            if any(part.recording.label in named for part in drive.parts)
        ]
        self.recordings = [part.recording for drive in self._drives for part in drive.parts]
        self._coverage = {one.label: Coverage(one) for one in self.recordings}
        self._starts = {one.label: start_of(one) for one in self.recordings}
        self._tracked: dict[str, Tracked] = {}
        self._places = settings.top, min(settings.clips or 0, settings.top)
        """How many events get pictures, and how many a clip."""

    def detect(self) -> None:
        """Runs the model on the pieces that are not yet done."""
        for change in self._state.begin(self.recordings):
            self._notify(change)
        pieces = [
            piece for drive in self._drives for part in drive.parts for piece in self._state.plan(drive, part)
        ]
        waiting = []
        for piece in pieces:
            if result := self._state.load(piece):
                self._coverage[piece.recording.label].add(piece, result)
            else:
                waiting.append(piece)
        if len(waiting) < len(pieces):
            self._notify(f"continuing: {len(pieces) - len(waiting)} of {counted(len(pieces), 'piece')} done")
        with progress_bar() as bar:
            bar.speed_estimate_period = _ESTIMATE_SECONDS
            total = sum(piece.expected_samples for piece in pieces)
            done = total - sum(piece.expected_samples for piece in waiting)
            task = bar.add_task("Scanning", total=total, completed=done)
            for piece, result in self._runner.run(waiting, lambda: bar.advance(task)):
                if isinstance(result, OddroadError):
                    result = piece.failed(result)  # not saved, so that the next run tries again
                else:
                    self._state.save(piece, result)
                self._coverage[piece.recording.label].add(piece, result)
                done += piece.expected_samples
                bar.update(task, completed=done)

    def draft(self, before: ScanFolder, earlier: EarlierScans) -> ScanFolder:
        """All events with their embeddings, not yet ranked. Its sightings are in a scratch file."""
        sightings, space = self._output.scratch / SIGHTINGS, self._model.weights_hash
        with sightings.open("wb") as file:
            for drive in self._drives:
                found = DriveEvents(drive, self._state, self._settings)
                file.writelines(frame.line() for frame in worth_keeping(found.frames()))
                for one in self._placed(drive, found.tracked):
                    self._tracked.setdefault(one.event.id, one)  # a copy of a photo has the same ids
            cut_off = earlier.cut_off([one.event for one in self._tracked.values()])
            file.writelines(frame.line() for frame in earlier.frames(cut_off))
        events = earlier.marked_new(
            [*earlier.events, *cut_off, *(one.event for one in self._tracked.values())]
        )
        # Where there are more events than places, the ranking must first say which get pictures or clips.
        pictured, filmed = (self._tracked if len(events) <= most else () for most in self._places)
        vectors = before.embeddings.vectors if before.embeddings.space == space else {}
        embeddings = Embeddings(space, {**vectors, **self._illustrate(Wanted(pictured, filmed))})
        summary = self._summary(events, earlier)
        return replace(before, summary=summary, events=events, embeddings=embeddings, sightings=sightings)

    def finished(self, ranked: ScanFolder, earlier: EarlierScans) -> ScanFolder:
        """The best events and the accepted get pictures and clips. Those of earlier scans keep theirs."""
        accepted = {event.id for event in ranked.events if event.verdict == ACCEPTED}
        pictured, filmed = ({event.id for event in ranked.events[:most]} | accepted for most in self._places)
        wanted, folder = Wanted(pictured, filmed if self._settings.clips else ()), self._output.path
        self._illustrate(wanted)
        events = [
            wanted.attached(event, self._tracked[event.id], folder) if event.id in self._tracked else event
            for event in ranked.events
        ]
        return replace(ranked, summary=self._summary(events, earlier), events=events)

    def _placed(self, drive: Drive, found: Sequence[Tracked]) -> Sequence[Tracked]:
        tracked: list[Tracked] = []
        for part in drive.parts:
            if own := [one for one in found if one.recording is part.recording]:
                tracked += with_contexts(part.recording, own)
        try:
            if tracked and self._mount:
                return list(with_distances(drive, tracked, self._mount, self._settings.corridor))
        except OddroadError as error:
            self._coverage[drive.parts[0].recording.label].note(f"no distances: {error}")
        return tracked

    def _illustrate(self, wanted: Wanted) -> dict[str, Vectors]:
        """Writes what is missing, and returns the embeddings. What cannot be read is left for the next scan."""
        folder = self._output.path
        self._output.reserve(CLOSE_UPS)  # by name, so that one which is damaged can be replaced
        tasks = plan_pictures(self._tracked.values(), wanted, folder, self._model.weights_hash)
        waiting = [task for task in tasks if task.missing]
        with progress_bar(hidden=not waiting) as bar:
            done = self._runner.run(waiting, lambda: None)
            for task, files in bar.track(done, len(waiting), description="Pictures"):
                for name in () if isinstance(files, OddroadError) else files:
                    self._output.write_bytes(name, files[name])
                if isinstance(files, OddroadError) or len(files) < len(task.missing):
                    cause = files if isinstance(files, OddroadError) else "the frames could not be read again"
                    self._coverage[task.recording.label].note(f"pictures are missing: {cause}")
        return dict(chain.from_iterable((task.embeddings(folder) or {}).items() for task in tasks))

    def _entry(self, drive: Drive, part: Part, earlier: EarlierScans) -> RecordingEntry:
        recording = part.recording
        return {
            "source": recording.source,
            "topic": recording.topic,
            "recording": recording.identity,
            "path": resolved(recording.source),
            "copies": self._inputs.copies.get(recording.label, []),
            "kind": "timed" if recording.is_timed else "photos",
            "duration": round(recording.duration, 3),
            "drive": drive.parts[0].recording.identity,
            "drive_start": round(part.start, 3),
            "utc": self._starts[recording.label],
            **self._coverage[recording.label].described(),
            "former_recordings": sorted(earlier.former[recording.label]),
            "model": self._model.name,
            "in_last_scan": True,
        }

    def _summary(self, events: Sequence[Event], earlier: EarlierScans) -> Summary:
        scanned = [self._entry(drive, part, earlier) for drive in self._drives for part in drive.parts]
        notes = [
            *self._inputs.notes,
            *chain.from_iterable(drive.notes for drive in self._drives),
            *earlier.notes,
        ]
        notes += filter(None, (coverage.blindness for coverage in self._coverage.values()))
        if earlier.entries:
            kept = f"{counted(len(earlier.events), 'event')} of {counted(len(earlier.entries), 'recording')}"
            others = sorted({entry["model"] for entry in earlier.entries} - {self._model.name})
            notes.append(
                f"kept from earlier scans: {kept}" + f", scored by {', '.join(others)}" * bool(others)
            )
        unreadable = earlier.unreadable | self._inputs.unreadable
        problems = self._inputs.problems + [entry["problem"] for entry in scanned if entry["problem"]]
        before = [*unreadable.values(), *filter(None, (entry["problem"] for entry in earlier.entries))]
        before = [line for line in before if line not in problems]
        return {
            "version": FORMAT_VERSION,
            "model": self._model.described(),
            "settings": asdict(self._settings),
            "events": len(events),
            "events_on_path": sum(event.on_path for event in events),
            "problems": problems + before,
            "earlier_problems": before,
            "unreadable": unreadable,
            "notes": notes,
            "recordings": earlier.entries + scanned,
        }
