"""From a recording's looks to its events, by the tracker that `detect` and the Python API use."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from oddroad.core.files import short_digest
from oddroad.core.masks import Box
from oddroad.events.sightings import Flagged, SampledFrame
from oddroad.media.recording import Recording
from oddroad.scanning.looks import Look
from oddroad.scanning.settings import FORMAT_VERSION, ScanSettings
from oddroad.tracking.observation import Sighting
from oddroad.tracking.replay import Step, Track, replay
from oddroad.writers.coco import Rle

TRAIL_SECONDS = 2.0


@dataclass(frozen=True, eq=False)
class Event:
    recording: Recording
    id: str
    identity: str
    """Its recording's, or a photo's own."""
    time: float
    """Of its best frame; the next fields are that frame's too."""
    frame: int
    stamp_ns: int | None
    log_ns: int | None
    shape: tuple[int, int]
    sighting: Sighting
    mask: Rle
    start: float
    end: float
    sightings: int
    on_path: bool
    trail: list[tuple[float, Box]] = field(default_factory=list)
    """Where it was around its best frame. `RecordingEvents.frames` fills it."""

    def record(self) -> dict[str, Any]:
        """Its line of `events.jsonl`, as far as the tracker knows it."""
        recording, photo = self.recording, self.recording.file_at(self.time)
        start, end, time = (
            round(seconds, 3) if recording.is_timed else None for seconds in (self.start, self.end, self.time)
        )
        return {
            "version": FORMAT_VERSION,
            "id": self.id,
            "source": recording.source,
            "topic": recording.topic,
            "recording": self.identity,
            "photo": photo and photo.name,
            "start": start,
            "end": end,
            "score": round(float(self.sighting.score), 3),
            "on_path": self.on_path,
            "sightings": self.sightings,
            "time": time,
            "frame": self.frame,
            "stamp_ns": self.stamp_ns,
            "log_ns": self.log_ns,
            "box": [int(side) for side in self.sighting.box],
            "width": self.shape[1],
            "height": self.shape[0],
        }


class RecordingEvents:
    """Replays the saved looks each time that they are needed, rather than holding them."""

    def __init__(
        self, recording: Recording, looks: Callable[[], Iterable[Look]], settings: ScanSettings
    ) -> None:
        self._recording, self._looks, self._settings = recording, looks, settings
        self._by_number = dict(self._tracked())
        self.events = list(self._by_number.values())

    def frames(self) -> Iterator[SampledFrame]:
        """Every sample, with what was flagged in it and the event that each belongs to."""
        for look, numbers in (item for item in self._replay() if isinstance(item, Step)):
            observation, flagged = look.observation(), []
            for number, sighting, mask in zip(numbers, observation.sightings, look.masks, strict=True):
                event = self._by_number.get(number)
                if event and abs(look.time - event.time) <= TRAIL_SECONDS:
                    event.trail.append((look.time, sighting.box))
                if event or not sighting.faint:
                    score = round(float(sighting.score), 3)
                    flagged.append(
                        Flagged(event.id if event else None, sighting.box, score, sighting.on_path, mask)
                    )
            (identity, time), (height, width) = self._recording.anchor(look.time), observation.shape
            place = identity, self._recording.topic, time, look.index, look.stamp_ns, look.log_ns
            yield SampledFrame(*place, width, height, flagged)

    def _replay(self) -> Iterator[Step | Track]:
        tracks = self._settings.tracks(self._settings.rate, self._recording.is_timed)
        return replay(((look.observation(), look.time, look) for look in self._looks()), tracks)

    def _tracked(self) -> Iterator[tuple[int, Event]]:
        for track in self._replay():
            if isinstance(track, Track):
                best = (track.is_on_path and track.best_on_path) or track.best
                whole = track.first.time, track.last.time, track.sightings, track.is_on_path
                yield track.number, self._event(best.tag, best.sighting, best.place, *whole)

    def _event(self, look: Look, sighting: Sighting, place: int, *whole: Any) -> Event:
        recording = self._recording
        identity, time = recording.anchor(look.time)
        name = short_digest(identity, recording.topic, round(time, 3), *sighting.box, sighting.on_path)
        frame = look.time, look.index, look.stamp_ns, look.log_ns, look.shape
        return Event(recording, name, identity, *frame, sighting, look.masks[place], *whole)
