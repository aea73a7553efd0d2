"""Tracks as ranked events."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from oddroad.core.files import short_digest
from oddroad.media.recording import Recording
from oddroad.scanning.settings import FORMAT_VERSION, ScanSettings
from oddroad.scanning.sightings import Look, Sighting
from oddroad.scanning.tracking import Track


@dataclass(frozen=True, eq=False)
class Event:
    recording: Recording
    track_number: int
    start: float
    end: float
    sightings: int
    on_path: bool
    sample: Look
    """The best frame, without its sightings."""
    sighting: Sighting

    @classmethod
    def of(cls, track: Track, recording: Recording, settings: ScanSettings) -> "Event":
        best_on_path = track.best_on_path if track.is_on_path(settings.min_frames) else None
        sample, sighting = best_on_path or track.best
        return cls(
            recording,
            track.number,
            track.first.time,
            track.last[0].time,
            track.sightings,
            best_on_path is not None,
            replace(sample, sightings=[]),
            sighting,
        )

    @property
    def id(self) -> str:
        place = self.sample.time, self.sighting.box, self.sighting.on_path
        return short_digest(self.recording.source, self.recording.topic, *place)

    def record(self, rank: int) -> dict[str, Any]:
        """Its line of `events.jsonl`, but for the pictures."""
        return {
            "version": FORMAT_VERSION,
            "id": self.id,
            "rank": rank,
            "source": self.recording.source,
            "topic": self.recording.topic,
            "start": round(self.start, 3),
            "end": round(self.end, 3),
            "score": self.sighting.score,
            "on_path": self.on_path,
            "sightings": self.sightings,
            "time": round(self.sample.time, 3),
            "frame": self.sample.index,
            "stamp_ns": self.sample.stamp_ns,
            "log_ns": self.sample.log_ns,
            "box": self.sighting.box,
            "width": self.sample.width,
            "height": self.sample.height,
        }


def ranked(events: Iterable[Event]) -> list[Event]:
    """Those on the path first, then by score."""
    return sorted(
        events,
        key=lambda event: (
            not event.on_path,
            -event.sighting.score,
            event.recording.label,
            event.track_number,
        ),
    )
