"""The unit of work: a stretch of one recording.

A recording is cut at the same places however it is scanned, and tracking sees the pieces joined again.
So one process, a cluster and a resumed scan give the same events.
"""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from oddroad.core.names import printable
from oddroad.media.prefetch import prefetch
from oddroad.media.recording import Reading, Recording, Stretch, slot_of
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
    phase: float = 0.0


@dataclass(frozen=True, eq=False)
class Piece:
    recording: Recording
    rate: float
    first_slot: int
    end_slot: float
    expected_samples: int
    skips_samples: bool
    phase: float
    cuts: tuple[bool, bool]
    """Whether the drive goes on before it, and after it."""

    @property
    def stretch(self) -> Stretch:
        return max(0, self.first_slot / self.rate - self.phase), self.end_slot / self.rate - self.phase

    def run(self, models: Models, on_frame: Callable[[], None]) -> PieceResult:
        reading = Reading(self.recording, self.rate, self.first_slot, self.end_slot, phase=self.phase)
        records = []
        with closing(prefetch(reading)) as frames:
            if self.skips_samples:
                scheduled = FrameScheduler(models.detector, models.prefilter).over(frames, *self.cuts)
            else:
                inferred = infer(models.detector, frames, models.detector.at_once)
                scheduled = (Scheduled(frame, result, True) for frame, result in inferred)
            for one in scheduled:
                records.append(FrameRecord.of(*one))
                on_frame()
        records.sort(key=lambda record: record.index)
        if not any(
            record.may_start_a_track for record in records
        ):  # then its small pictures would only fill the disk
            records = [record.without_glimpse() for record in records]
        damage = [printable(note) for note in reading.damage]
        return PieceResult(records, reading.frames_passed, damage, list(reading.unreadable), self.phase)

    def failed(self, error: Exception) -> PieceResult:
        start, end = self.stretch[0], min(self.stretch[1], self.recording.duration)
        return PieceResult([], 0, [f"not scanned from {start:.0f} s: {error}"], [(start, max(start, end))])


def plan_pieces(
    recording: Recording,
    settings: ScanSettings,
    phase: float = 0.0,
    joins: tuple[bool, bool] = (False, False),
) -> list[Piece]:
    """`joins` tells whether other files of its drive come before it, and after it."""
    length = max(1, round(settings.piece_seconds * settings.rate))
    slots_in_piece: Counter[int] = Counter()
    for first_time, last_time in recording.spans():
        first, end = slot_of(first_time + phase, settings.rate), slot_of(last_time + phase, settings.rate) + 1
        for start in range(first - first % length, end, length):
            slots_in_piece[start] += min(end, start + length) - max(first, start)
    # The last piece has no end, in case the recording is longer than it says.
    last = max(slots_in_piece, default=0)
    skips = settings.skips_samples and recording.is_timed
    pieces = []
    for start, slots in slots_in_piece.items():
        end_slot, cuts = (
            math.inf if start == last else start + length,
            (joins[0] or start > 0, joins[1] or start < last),
        )
        pieces.append(Piece(recording, settings.rate, start, end_slot, slots, skips, phase, cuts))
    return pieces
