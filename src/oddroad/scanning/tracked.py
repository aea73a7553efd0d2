"""From a drive's saved frames to its events, by the tracker that `detect` and the Python API use."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from oddroad.core.files import short_digest
from oddroad.core.masks import Box
from oddroad.events.event import Event
from oddroad.events.sightings import Flagged, SampledFrame
from oddroad.media.drives.drive import Drive, Part
from oddroad.media.recording import Recording
from oddroad.scanning.settings import ScanSettings
from oddroad.scanning.state import ScanState
from oddroad.tracking.observation import Sighting
from oddroad.tracking.replay import Step, Track, replay
from oddroad.writers.coco import Rle

TRAIL_SECONDS = 2.0


@dataclass(frozen=True, eq=False)
class Tracked:
    """An event, with what it takes to picture and place it."""

    event: Event
    recording: Recording
    time: float
    """The best frame's address in the recording, which a photo has too."""
    sighting: Sighting
    mask: Rle
    trail: list[tuple[float, Box]] = field(default_factory=list)
    """Where it was around its best frame. `DriveEvents.frames` fills it."""


class DriveEvents:
    """Replays the saved frames each time that they are needed, rather than holding them.

    An event belongs to the file of its best frame, and all its times are on that file's clock.
    """

    def __init__(self, drive: Drive, state: ScanState, settings: ScanSettings) -> None:
        self._drive, self._state, self._settings = drive, state, settings
        self._by_number = {one.number: self._tracked(one) for one in self._replay() if isinstance(one, Track)}
        self.tracked = [tracked for _, tracked in self._by_number.values()]

    def frames(self) -> Iterator[SampledFrame]:
        """Every sample, with what was flagged in it and the event that each belongs to."""
        for (part, record), numbers in (item for item in self._replay() if isinstance(item, Step)):
            observation, flagged = record.observation(), []
            for number, sighting, mask in zip(numbers, observation.sightings, record.masks, strict=True):
                home, owner = self._by_number.get(number, (part, None))
                time = record.time + (part.start - home.start)
                if owner and abs(time - owner.time) <= TRAIL_SECONDS:
                    owner.trail.append((time, sighting.box))
                if owner or not sighting.faint:
                    event, score = owner.event.id if owner else None, round(float(sighting.score), 3)
                    flagged.append(Flagged(event, sighting.box, score, sighting.on_path, mask))
            (identity, time), (height, width) = part.recording.anchor(record.time), observation.shape
            place = identity, part.recording.topic, time, record.index, record.stamp_ns, record.log_ns
            yield SampledFrame(*place, width, height, flagged)

    def _replay(self) -> Iterator[Step | Track]:
        rate, is_timed = self._settings.rate, self._drive.parts[0].recording.is_timed
        frames = (
            (record.observation(), part.start + record.time, (part, record))
            for part, record in self._state.records(self._drive)
        )
        return replay(frames, self._settings.tracks(rate, is_timed))

    def _tracked(self, track: Track) -> tuple[Part, Tracked]:
        best = (track.is_on_path and track.best_on_path) or track.best
        (part, record), sighting = best.tag, best.sighting
        recording = part.recording
        (identity, anchor), photo = recording.anchor(record.time), recording.file_at(record.time)
        start, end, time = (
            round(seconds - part.start, 3) if recording.is_timed else None
            for seconds in (track.first.time, track.last.time, best.time)
        )
        event = Event(
            id=short_digest(identity, recording.topic, round(anchor, 3), *sighting.box, sighting.on_path),
            source=recording.source,
            topic=recording.topic,
            recording=identity,
            photo=photo.name if photo else None,
            start=start,
            end=end,
            score=round(float(sighting.score), 3),
            on_path=track.is_on_path,
            sightings=track.sightings,
            kind=track.kind,
            time=time,
            frame=record.index,
            stamp_ns=record.stamp_ns,
            log_ns=record.log_ns,
            box=sighting.box,
            width=record.shape[1],
            height=record.shape[0],
        )
        return part, Tracked(event, recording, record.time, sighting, record.masks[best.place])
