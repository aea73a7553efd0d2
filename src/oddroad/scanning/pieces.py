"""The unit of work: a stretch of one recording.

A recording is cut at the same places however it is scanned, and tracking sees the pieces joined again.
So one process, a cluster and a resumed scan give the same events.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

from oddroad.core.names import printable
from oddroad.detector import Detector
from oddroad.media.prefetch import prefetch
from oddroad.media.recording import Frame, Reading, Recording, Stretch, slot_of
from oddroad.scanning.records import FrameRecord
from oddroad.scanning.runner import Models
from oddroad.scanning.scheduler import FrameScheduler, Scheduled
from oddroad.scanning.settings import ScanSettings
from oddroad.tracking.pipeline import infer


@dataclass(frozen=True)
class PieceResult:
    samples: list[FrameRecord]
    """Their indices count from the piece's start."""
    frames_passed: int
    damage: list[str]
    unread: list[Stretch]


@dataclass(frozen=True, eq=False)
class Piece:
    recording: Recording
    rate: float
    first_slot: int
    end_slot: float
    expected_samples: int
    skips_samples: bool

    def run(self, models: Models, on_frame: Callable[[], None]) -> PieceResult:
        reading = Reading(self.recording, self.rate, self.first_slot, self.end_slot)
        records = []
        with closing(prefetch(reading)) as frames:
            if self.skips_samples:
                cuts = self.first_slot > 0, self.end_slot < math.inf
                scheduled = FrameScheduler(models.detector, models.prefilter).over(frames, *cuts)
            else:
                scheduled = _see_all(models.detector, frames)
            for one in scheduled:
                records.append(FrameRecord.of(*one))
                on_frame()
        records.sort(key=lambda record: record.index)
        if not any(
            record.may_start_a_track for record in records
        ):  # then its small pictures would only fill the disk
            records = [record.without_glimpse() for record in records]
        damage = [printable(note) for note in reading.damage]
        return PieceResult(records, reading.frames_passed, damage, list(reading.unreadable))

    def failed(self, error: Exception) -> PieceResult:
        start, end = self.first_slot / self.rate, min(self.end_slot / self.rate, self.recording.duration)
        return PieceResult([], 0, [f"not scanned from {start:.0f} s: {error}"], [(start, max(start, end))])


def _see_all(detector: Detector, frames: Iterable[Frame]) -> Iterator[Scheduled]:
    return (Scheduled(frame, result, True) for frame, result in infer(detector, frames, detector.at_once))


def plan_pieces(recording: Recording, settings: ScanSettings) -> list[Piece]:
    length = max(1, round(settings.piece_seconds * settings.rate))
    slots_in_piece: dict[int, int] = {}
    for first_time, last_time in recording.spans():
        first, end = slot_of(first_time, settings.rate), slot_of(last_time, settings.rate) + 1
        for start in range(first - first % length, end, length):
            slots_in_piece[start] = (
                slots_in_piece.get(start, 0) + min(end, start + length) - max(first, start)
            )
    # The last piece has no end, in case the recording is longer than it says.
    last = max(slots_in_piece, default=0)
    skips = settings.skips_samples and recording.is_timed
    return [
        Piece(recording, settings.rate, start, math.inf if start == last else start + length, slots, skips)
        for start, slots in slots_in_piece.items()
    ]
