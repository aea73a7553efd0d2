"""From recordings to ranked events, with their pictures. Review turns those into the report and hand-over."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from oddroad.core.errors import OddroadError
from oddroad.core.names import counted, strict_json
from oddroad.core.progress import progress_bar
from oddroad.events.embeddings import EMBEDDINGS
from oddroad.events.findings import COCO, EVENTS, SUMMARY, EventRecord
from oddroad.events.sightings import SIGHTINGS
from oddroad.events.verdicts import read_reviewed
from oddroad.review.rescan import ScanReview
from oddroad.scanning import surroundings
from oddroad.scanning.clips import CLIPS, ClipTask
from oddroad.scanning.close_ups import embed_events
from oddroad.scanning.coverage import Coverage
from oddroad.scanning.earlier import REPLACED, EarlierScans, pictures_in_use
from oddroad.scanning.events import Event, RecordingEvents
from oddroad.scanning.inputs import ScanInputs
from oddroad.scanning.pictures import CARDS, FRAMES, PictureNames, PictureTask, plan_pictures
from oddroad.scanning.pieces import plan_pieces
from oddroad.scanning.runner import Runner
from oddroad.scanning.settings import FORMAT_VERSION, ScanSettings
from oddroad.scanning.state import ScanState
from oddroad.tracking.mount import Mount
from oddroad.writers.output import OutputFolder, claim_folder

# Pieces from a cluster arrive in bursts, so the time left is estimated over a long stretch.
_ESTIMATE_SECONDS = 600
_WRITES = (EVENTS, SUMMARY, REPLACED, COCO, SIGHTINGS, EMBEDDINGS, "report.html")
_SUBFOLDERS = (FRAMES, CARDS, CLIPS, "annotations", "state")
_PEOPLES_WORK = ("verdicts*", "reviewed*", "kept/*", "accepted/*")


@dataclass(frozen=True)
class ScanResult:
    summary: dict[str, Any]
    """The content of `scan.json`."""
    top_events: list[dict[str, Any]]
    """The first lines of `events.jsonl`."""


def scan(
    paths: Iterable[Path],
    folder: Path,
    runner: Runner,
    settings: ScanSettings | None = None,
    *,
    topics: Collection[str] = (),
    reviewed: Path | None = None,
    overwrite: bool = False,
    notify: Callable[[str], None] = lambda message: None,
) -> ScanResult:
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
        earlier = EarlierScans(output, inputs.recordings)
        job = _Scan(inputs, output, runner, settings, mount, notify)
        with ScanReview(folder, listed, notify) as review:
            output.begin()
            if overwrite and (folder / "verdicts.jsonl").exists():
                notify("starting afresh, but verdicts and accepted events are kept")
            job.detect()
            return job.publish(earlier, review)


class _Scan:
    def __init__(
        self,
        inputs: ScanInputs,
        output: OutputFolder,
        runner: Runner,
        settings: ScanSettings,
        mount: Mount | None,
        notify: Callable[[str], None],
    ) -> None:
        self._inputs, self._output, self._runner = inputs, output, runner
        self._settings, self._mount, self._notify = settings, mount, notify
        self._model = runner.start()
        self._state = ScanState(output, inputs.recordings, self._model, settings)
        self._pieces = {one.label: plan_pieces(one, settings) for one in inputs.recordings}
        self._coverage = {one.label: Coverage(one) for one in inputs.recordings}

    def detect(self) -> None:
        """Runs the model on the pieces that are not yet done."""
        for change in self._state.begin():
            self._notify(change)
        pieces, waiting = [piece for pieces in self._pieces.values() for piece in pieces], []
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

    def publish(self, earlier: EarlierScans, review: ScanReview) -> ScanResult:
        recordings = self._inputs.recordings
        found = [
            RecordingEvents(one, partial(self._state.looks, self._pieces[one.label]), self._settings)
            for one in recordings
        ]
        events: dict[str, Event] = {}
        records = {record["id"]: record for record in earlier.records}
        for event, record in chain.from_iterable(self._records(one.events) for one in found):
            if events.setdefault(event.id, event) is event:  # a copy of a photo has the same ids
                records[event.id] = record
        ranked = review.rank(
            (record | {name: record.get(name) for name in surroundings.PLACE} for record in records.values()),
            embed_events(events.values(), self._runner, self._output, self._model.weights_hash),
            self._model.weights_hash,
            {(one.identity, one.topic): one for one in recordings},
            chain.from_iterable(one.frames() for one in found),
        )
        self._illustrate(ranked, events)
        summary = self._summary(ranked, earlier)
        earlier.set_aside()
        summary["problems"] += review.publish(summary, ranked)
        self._output.write_text(SUMMARY, strict_json(summary, indent=1) + "\n")
        in_use = set(pictures_in_use(self._output, ranked))
        for name in self._output.names(f"{FRAMES}/*", f"{CARDS}/*", f"{CLIPS}/*"):
            if name not in in_use:
                self._output.remove(name)
        for line in summary["notes"][len(self._inputs.notes) :]:
            self._notify(line)
        return ScanResult(summary, ranked[: self._settings.top])

    def _records(self, events: Sequence[Event]) -> Iterable[tuple[Event, EventRecord]]:
        """Of one recording."""
        if not events:
            return ()
        recording = events[0].recording
        contexts = surroundings.contexts_of(recording, events)
        records = [event.record() | context for event, context in zip(events, contexts, strict=True)]
        if self._mount:
            try:
                places = surroundings.places_of(recording, events, self._mount, self._settings.corridor)
                records = [record | place for record, place in zip(records, places, strict=True)]
            except OddroadError as error:
                self._coverage[recording.label].note(f"no distances: {error}")
        return zip(events, records, strict=True)

    def _illustrate(self, ranked: Sequence[EventRecord], events: dict[str, Event]) -> None:
        """Gives pictures and clips to the best events and the accepted. Those of earlier scans keep theirs."""

        def best(count: int) -> list[tuple[EventRecord, Event]]:
            return [
                (record, events[record["id"]])
                for place, record in enumerate(ranked)
                if record["id"] in events and (place < count or record["verdict"] == "accepted")
            ]

        folder, settings = self._output.path, self._settings
        pictured, filmed = (
            best(settings.top),
            best(min(settings.clips, settings.top)) if settings.clips else [],
        )
        names = {event: PictureNames.of(event) for _, event in pictured}
        clips = {event: ClipTask.of(event) for _, event in filmed if event.recording.is_timed}
        missing = [clip for clip in clips.values() if not (folder / clip.name).exists()]
        missing.sort(key=lambda clip: (clip.recording.label, clip.start))
        self._fetch([*plan_pictures(names, folder, settings.rate), *missing])
        for record, event in pictured:
            if all((folder / name).exists() for name in names[event]):
                record.update(names[event]._asdict())
            if (clip := clips.get(event)) and (folder / clip.name).exists():
                record.update(clip=clip.name, clip_start=clip.start)

    def _fetch(self, tasks: Sequence[PictureTask | ClipTask]) -> None:
        with progress_bar(hidden=not tasks) as bar:
            for task, files in bar.track(
                self._runner.run(tasks, lambda: None), len(tasks), description="Pictures"
            ):
                if isinstance(files, OddroadError):
                    self._coverage[task.recording.label].note(f"pictures are missing: {files}")
                    continue
                for name, content in files.items():
                    if not (self._output.path / name).exists():
                        self._output.write_bytes(name, content)

    def _summary(self, records: Sequence[EventRecord], earlier: EarlierScans) -> dict[str, Any]:
        scanned = [
            self._inputs.described(recording)
            | self._coverage[recording.label].described()
            | {"former_sources": earlier.former_sources[recording.label]}
            | {"model": self._model.name, "in_last_scan": True}
            for recording in self._inputs.recordings
        ]
        notes = [*self._inputs.notes, *earlier.notes]
        notes += filter(None, (coverage.blindness for coverage in self._coverage.values()))
        if earlier.entries:
            kept = f"{counted(len(earlier.records), 'event')} of {counted(len(earlier.entries), 'recording')}"
            others = sorted({entry["model"] for entry in earlier.entries} - {self._model.name})
            notes.append(
                f"kept from earlier scans: {kept}" + f", scored by {', '.join(others)}" * bool(others)
            )
        return {
            "version": FORMAT_VERSION,
            "model": self._model.described(),
            "settings": asdict(self._settings),
            "events": len(records),
            "events_on_path": sum(record["on_path"] for record in records),
            "problems": self._inputs.problems + [entry["problem"] for entry in scanned if entry["problem"]],
            "notes": notes,
            "recordings": earlier.entries + scanned,
        }
