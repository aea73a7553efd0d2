"""Events for other tools: COCO for labelling, and MCAP annotations for Foxglove."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from oddroad.core.errors import UsageError
from oddroad.core.files import short_digest
from oddroad.media.recording import Recording
from oddroad.scanning.events import Event
from oddroad.scanning.pictures import stem_of
from oddroad.scanning.settings import ScanSettings
from oddroad.scanning.sightings import Look, Sighting
from oddroad.scanning.tracking import Tracker
from oddroad.writers.coco import coco_writer
from oddroad.writers.foxglove import LabelledBox, annotation_writer

ANNOTATIONS = "annotations"


class Handover:
    """Tracks the saved samples again to find each event in every frame, rather than holding them all."""

    def __init__(
        self,
        events: Sequence[Event],
        samples_of: Callable[[Recording], Iterable[Look]],
        settings: ScanSettings,
    ) -> None:
        self._samples_of, self._settings = samples_of, settings
        self._ranks = {event: rank for rank, event in enumerate(events, 1)}
        self._recordings = {event.recording.label: event.recording for event in events}
        self._events: dict[str, dict[int, Event]] = {label: {} for label in self._recordings}
        for event in events:
            self._events[event.recording.label][event.track_number] = event

    def write_coco(
        self, path: Path, images: Mapping[Event, str], only: Collection[str] | None = None
    ) -> None:
        """Each event's best frame, with every event that is in it. `only` limits those to these ids."""
        frames = {(event.recording.label, event.sample.time): name for event, name in images.items()}
        with coco_writer(path, "oddroad scan") as coco:
            for label in sorted({label for label, _ in frames}):
                recording = self._recordings[label]
                for sample, seen in self._replay(recording):
                    if (name := frames.get((label, sample.time))) is None:
                        continue
                    origin = {
                        "source": recording.source,
                        "topic": recording.topic,
                        "time": round(sample.time, 3),
                    }
                    coco.add_image(Path(name).name, sample.width, sample.height, **origin)
                    for event, sighting in seen:
                        if only is None or event.id in only:
                            coco.add_object(
                                sighting.mask, sighting.score, on_path=event.on_path, event=event.id
                            )

    def write_annotations(self, folder: Path) -> list[str]:
        """One MCAP for each source that has events. Returns their paths within `folder`."""
        names = []
        by_source = sorted(
            self._recordings.values(), key=lambda recording: (recording.source, recording.label)
        )
        for source, recordings in groupby(by_source, lambda recording: recording.source):
            names.append(f"{ANNOTATIONS}/{stem_of(source)}-{short_digest(source)}.mcap")
            with annotation_writer(folder / names[-1]) as writer:
                for recording in recordings:
                    topic = f"{recording.topic or ''}/oddroad"
                    for log_ns, stamp_ns, boxes in self._annotations(recording):
                        writer.add(topic, log_ns, stamp_ns, boxes)
        return names

    def _annotations(self, recording: Recording) -> Iterator[tuple[int, int, list[LabelledBox]]]:
        is_showing = False
        for sample, seen in self._replay(recording):
            if seen or is_showing:
                log_ns = round(sample.time * 1e9) if sample.log_ns is None else sample.log_ns
                boxes = [
                    LabelledBox(sighting.box, f"#{self._ranks[event]} {sighting.score:.1f}", event.on_path)
                    for event, sighting in seen
                ]
                yield log_ns, log_ns if sample.stamp_ns is None else sample.stamp_ns, boxes
            is_showing = bool(seen)

    def _replay(self, recording: Recording) -> Iterator[tuple[Look, list[tuple[Event, Sighting]]]]:
        tracker, events = Tracker(self._settings), self._events[recording.label]
        for sample in self._samples_of(recording):
            numbered = zip(tracker.update(sample)[0], sample.sightings, strict=True)
            yield sample, [(events[number], sighting) for number, sighting in numbered if number in events]


def read_accepted(path: Path) -> set[str]:
    """The ids of the accepted events in a list that the report exported."""
    try:
        records = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
        return {str(record["id"]) for record in records if record["verdict"] == "accepted"}
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path}: not a reviewed list as report.html exports it") from error
