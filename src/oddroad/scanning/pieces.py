"""The unit of work: a stretch of one recording.

A recording is cut at the same places however it is scanned, and tracking sees the pieces joined again.
So one process, a cluster and a resumed scan give the same events.
"""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from oddroad.core.names import printable
from oddroad.detector import Detector
from oddroad.media.prefetch import prefetch
from oddroad.media.recording import Reading, Recording, slot_of
from oddroad.scanning.settings import ScanSettings
from oddroad.scanning.sightings import Look, sightings_of


@dataclass(frozen=True)
class PieceResult:
    samples: list[Look]
    """Their indices count from the piece's start."""
    frames_passed: int
    damage: list[str]


@dataclass(frozen=True, eq=False)
class Piece:
    recording: Recording
    rate: float
    first_slot: int
    end_slot: float
    expected_samples: int

    def run(self, detector: Detector, on_frame: Callable[[], None]) -> PieceResult:
        reading = Reading(self.recording, self.rate, self.first_slot, self.end_slot)
        samples = []
        with closing(prefetch(reading)) as frames:
            for frame in frames:
                height, width, _ = frame.image.shape
                sightings = sightings_of(detector(frame.image).objects)
                time = frame.time or 0.0
                samples.append(
                    Look(frame.index, time, frame.stamp_ns, frame.log_ns, width, height, sightings)
                )
                on_frame()
        return PieceResult(samples, reading.frames_passed, [printable(note) for note in reading.damage])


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
    return [
        Piece(recording, settings.rate, start, math.inf if start == last else start + length, slots)
        for start, slots in slots_in_piece.items()
    ]
