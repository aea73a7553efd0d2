"""How much of a recording a scan really saw."""

import math
from collections.abc import Iterator

from oddroad.core.names import counted
from oddroad.events.summary import CoverageEntry
from oddroad.media.recording import Recording, Stretch, describe_damage, joined_stretches
from oddroad.scanning.pieces import Piece, PieceResult

_MOST_LISTED = 5
_SLOWEST_SECONDS = 10  # between frames; a longer pause is a hole in the recording


class Coverage:
    """Takes the results of a recording's pieces in any order."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._samples = self._seen = 0
        self._damage: list[tuple[float, str]] = []
        self._unread: list[Stretch] = list(recording.unreadable)
        self._blind: list[Stretch] = []

    def add(self, piece: Piece, result: PieceResult) -> None:
        self._samples += len(result.samples)
        self._seen += sum(record.was_seen for record in result.samples)
        self._damage += ((piece.first_slot, note) for note in result.damage)
        self._unread += result.unread
        blind = self._blind_in(piece, result)
        self._blind += joined_stretches(blind) if self._recording.is_timed else blind

    def note(self, damage: str) -> None:
        self._damage.append((math.inf, damage))

    @property
    def problem(self) -> str | None:
        notes = [note for _, note in sorted(self._damage, key=lambda item: item[0])]
        if not (self._samples or notes):
            notes = ["no frame could be decoded"]
        return describe_damage(self._recording, notes, self._unread)

    @property
    def blindness(self) -> str | None:
        if not self._blind:
            return None
        if self._recording.is_timed:
            stretches = self._stretches(self._blind)
            amount = f"for {sum(end - start for start, end in stretches):.1f} s"
            names = [f"{start:.1f}–{end:.1f} s" for start, end in stretches]
        else:
            amount = f"in {counted(len(self._blind), 'photo')}"
            names = [getattr(self._recording.file_at(time), "name", "") for time, _ in sorted(self._blind)]
        listed = ", ".join(names[:_MOST_LISTED]) + " and more" * (len(names) > _MOST_LISTED)
        return (
            f"{self._recording.label}: the camera is blind (covered, dazzled or all noise) {amount}: {listed}"
        )

    def described(self) -> CoverageEntry:
        """For `scan.json`."""
        return {
            "samples": self._samples,
            "samples_seen": self._seen,
            "problem": self.problem,
            "blind": self._stretches(self._blind),
            "unread": self._stretches(self._unread),
        }

    def _blind_in(self, piece: Piece, result: PieceResult) -> Iterator[Stretch]:
        """A sample stands for the time up to the next, so that stretches join across pieces."""
        records, duration = result.samples, self._recording.duration
        for place, record in enumerate(records):
            if record.is_blind:
                start = record.time if place else max(piece.stretch[0], record.time - _SLOWEST_SECONDS)
                end = records[place + 1].time if place + 1 < len(records) else piece.stretch[1]
                end = max(record.time, min(end, duration, record.time + _SLOWEST_SECONDS))
                yield (start, end) if self._recording.is_timed else (record.time, record.time)

    def _stretches(self, stretches: list[Stretch]) -> list[Stretch]:
        joined = joined_stretches(stretches) if self._recording.is_timed else []
        return [(round(start, 3), round(end, 3)) for start, end in joined]
