"""From recordings to ranked events, a report and files to hand over."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from oddroad.core.errors import OddroadError
from oddroad.core.files import atomic_path, write_text
from oddroad.core.names import counted
from oddroad.core.progress import progress_bar
from oddroad.media.inputs import find_inputs, open_recordings
from oddroad.media.recording import Recording, describe_damage
from oddroad.media.sequence import ImageSequence
from oddroad.scanning.events import Event, ranked
from oddroad.scanning.folder import ACCEPTED, STATE, SUBFOLDERS, claimed, remove_stale, write_bytes
from oddroad.scanning.handover import ANNOTATIONS, Handover, read_accepted
from oddroad.scanning.pictures import CARDS, FRAMES, PictureNames, plan_pictures
from oddroad.scanning.pieces import Piece, PieceResult, plan_pieces
from oddroad.scanning.report import write_report
from oddroad.scanning.runner import Runner
from oddroad.scanning.settings import FORMAT_VERSION, ScanSettings
from oddroad.scanning.sightings import Look
from oddroad.scanning.state import ScanState
from oddroad.scanning.tracking import find_tracks

# Pieces from a cluster arrive in bursts, so the time left is estimated over a long stretch.
_ESTIMATE_SECONDS = 600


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
    notify: Callable[[str], None] = lambda message: None,
) -> ScanResult:
    """Scans into `folder`, continuing from the work that is there.

    With `reviewed`, a list exported from the report, the accepted events also get a COCO set of their own.
    """
    settings = settings or ScanSettings()
    accepted = None if reviewed is None else read_accepted(reviewed)
    found = find_inputs(paths, [folder / name for name in SUBFOLDERS])
    with progress_bar() as bar:
        inputs = bar.track(found.inputs, description="Opening")
        opened = open_recordings(inputs, topics, settings.sequence_fps or settings.rate)
    problems = found.problems + list(opened.failures.values())
    if not opened.recordings:
        for problem in problems:
            notify(problem)
        raise OddroadError("nothing to scan")
    if settings.sequence_fps is None and any(isinstance(item, ImageSequence) for item in opened.recordings):
        notify(f"images are timed at {settings.rate:g} a second; give their real rate with --sequence-fps")
    with claimed(folder):
        job = _Scan(opened.recordings, folder, runner, settings, notify)
        job.detect()
        return job.publish(problems, accepted)


class _Scan:
    def __init__(
        self,
        recordings: Sequence[Recording],
        folder: Path,
        runner: Runner,
        settings: ScanSettings,
        notify: Callable[[str], None],
    ) -> None:
        self._recordings, self._folder, self._runner = recordings, folder, runner
        self._settings, self._notify = settings, notify
        self._model = runner.start()
        self._state = ScanState(folder / STATE, recordings, self._model, settings)
        self._pieces = {recording.label: plan_pieces(recording, settings) for recording in recordings}
        self._damage: dict[str, dict[int, list[str]]] = {label: {} for label in self._pieces}
        self._sample_counts = dict.fromkeys(self._pieces, 0)

    def detect(self) -> None:
        """Runs the model on the pieces that are not yet done."""
        for change in self._state.begin():
            self._notify(change)
        pieces, waiting = [piece for pieces in self._pieces.values() for piece in pieces], []
        for piece in pieces:
            if result := self._state.load(piece):
                self._count(piece, result)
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
                    note = f"not scanned from {piece.first_slot / piece.rate:.0f} s: {result}"
                    result = PieceResult([], 0, [note])  # not saved, so that the next run tries again
                else:
                    self._state.save(piece, result)
                self._count(piece, result)
                done += piece.expected_samples
                bar.update(task, completed=done)

    def publish(self, problems: list[str], accepted: set[str] | None) -> ScanResult:
        events = ranked(
            Event.of(track, recording, self._settings)
            for recording in self._recordings
            for track in find_tracks(self._samples(recording), self._settings)
        )
        pictures = self._fetch_pictures(events[: self._settings.top])
        images = {event: names.image for event, names in pictures.items()}
        handover = Handover(events, self._samples, self._settings)
        handover.write_coco(self._folder / "coco.json", images)
        annotations = handover.write_annotations(self._folder)
        if accepted is not None:
            problems = problems + self._write_accepted(handover, images, accepted)
        result = ScanResult(self._summary(events, problems), self._write_events(events, pictures))
        write_text(self._folder / "scan.json", json.dumps(result.summary, indent=1) + "\n")
        write_report(self._folder / "report.html", result.summary, result.top_events)
        wanted = {name for names in pictures.values() for name in names}.union(annotations)
        remove_stale(self._folder, (FRAMES, CARDS, ANNOTATIONS), wanted)
        return result

    def _count(self, piece: Piece, result: PieceResult) -> None:
        self._sample_counts[piece.recording.label] += len(result.samples)
        if result.damage:
            self._damage[piece.recording.label][piece.first_slot] = result.damage

    def _samples(self, recording: Recording) -> Iterator[Look]:
        return self._state.samples(self._pieces[recording.label])

    def _fetch_pictures(self, events: Sequence[Event]) -> dict[Event, PictureNames]:
        names = {event: PictureNames.of(event, self._state.key(event.recording)) for event in events}
        tasks = list(plan_pictures(names, self._folder, self._settings.rate))
        with progress_bar(hidden=not tasks) as bar:
            for task, files in bar.track(
                self._runner.run(tasks, lambda: None), len(tasks), description="Pictures"
            ):
                if isinstance(files, OddroadError):
                    self._damage[task.recording.label][-1] = [f"pictures are missing: {files}"]
                    continue
                for name, content in files.items():
                    write_bytes(self._folder / name, content)
        return {
            event: own for event, own in names.items() if all((self._folder / name).exists() for name in own)
        }

    def _write_events(
        self, events: Sequence[Event], pictures: dict[Event, PictureNames]
    ) -> list[dict[str, Any]]:
        top = []
        with atomic_path(self._folder / "events.jsonl") as scratch, scratch.open("w") as file:
            for rank, event in enumerate(events, 1):
                names = (
                    pictures[event]._asdict() if event in pictures else dict.fromkeys(PictureNames._fields)
                )
                record = {**event.record(rank), **names}
                file.write(json.dumps(record) + "\n")
                if rank <= self._settings.top:
                    top.append(record)
        return top

    def _write_accepted(self, handover: Handover, images: dict[Event, str], accepted: set[str]) -> list[str]:
        chosen = {event: name for event, name in images.items() if event.id in accepted}
        for name in chosen.values():
            write_bytes(self._folder / ACCEPTED / name, (self._folder / name).read_bytes())
        handover.write_coco(self._folder / ACCEPTED / "coco.json", chosen, only=accepted)
        remove_stale(self._folder / ACCEPTED, [FRAMES], set(chosen.values()))
        self._notify(f"{counted(len(chosen), 'accepted event')} in {self._folder / ACCEPTED}")
        unknown = len(accepted) - len(chosen)
        return (
            [f"the reviewed list has {counted(unknown, 'accepted event')} not in this scan"]
            if unknown
            else []
        )

    def _summary(self, events: Sequence[Event], problems: list[str]) -> dict[str, Any]:
        recordings = []
        for recording in self._recordings:
            notes = [note for _, notes in sorted(self._damage[recording.label].items()) for note in notes]
            if not (self._sample_counts[recording.label] or notes):
                notes = ["no frame could be decoded"]
            recordings.append(
                {
                    "source": recording.source,
                    "topic": recording.topic,
                    "duration": round(recording.duration, 3),
                    "samples": self._sample_counts[recording.label],
                    "problem": describe_damage(recording, notes),
                }
            )
        return {
            "version": FORMAT_VERSION,
            "model": asdict(self._model),
            "settings": asdict(self._settings),
            "events": len(events),
            "events_on_path": sum(event.on_path for event in events),
            "problems": problems + [item["problem"] for item in recordings if item["problem"]],
            "recordings": recordings,
        }
