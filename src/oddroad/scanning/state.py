"""Finished pieces on disk, from which a scan continues.

A piece is filed under a key made of the model, the sampling and the content of its stretch. So work done with
anything else is never found, and is still there if the user changes back.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import TypeAdapter

from oddroad.core.files import short_digest
from oddroad.core.names import strict_json
from oddroad.media.drives.drive import Drive, Part
from oddroad.media.recording import Recording
from oddroad.scanning.pieces import Piece, PieceResult, plan_pieces
from oddroad.scanning.records import FrameRecord
from oddroad.scanning.settings import WORK_VERSION, ModelIdentity, ScanSettings
from oddroad.writers.output import OutputFolder

RUN = "state/run.json"
_PIECES = f"state/{16 * '[0-9a-f]'}/[0-9]*.json"
_PIECE = TypeAdapter(PieceResult)


class ScanState:
    def __init__(self, output: OutputFolder, model: ModelIdentity, settings: ScanSettings) -> None:
        self._output, self._model, self._settings = output, model.fingerprint, settings
        self._sampling = short_digest(
            WORK_VERSION, float(settings.rate), float(settings.piece_seconds), settings.skips_samples
        )
        self._pieces: dict[Part, list[Piece]] = {}

    def plan(self, drive: Drive, part: Part) -> list[Piece]:
        """In step with its drive; but a file that was begun alone, or in another drive, keeps its samples."""
        joins = part is not drive.parts[0], part is not drive.parts[-1]
        pieces = plan_pieces(part.recording, self._settings, part.phase(self._settings.rate), joins)
        saved = next(filter(None, map(self.load, pieces)), None)
        if saved and saved.phase != pieces[0].phase:
            pieces = plan_pieces(part.recording, self._settings, saved.phase, joins)
        self._pieces[part] = pieces
        return pieces

    def has_finished(self, recording: Recording) -> bool:
        pieces = plan_pieces(recording, self._settings)
        return all((self._output.path / self._name(piece)).exists() for piece in pieces)

    def begin(self, recordings: Sequence[Recording]) -> list[str]:
        """Records this run, and says what differs from the one before."""
        versions = {one.label: self._version(one, 0, 1) for one in recordings}
        self._output.reserve(RUN, _PIECES)  # by name, so that one which is damaged can be replaced
        run = {"model": self._model, "sampling": self._sampling, "inputs": versions}
        changed = []
        with suppress(FileNotFoundError, ValueError, KeyError):
            before = json.loads((self._output.path / RUN).read_bytes())
            changed = [label for label, now in versions.items() if before["inputs"].get(label, now) != now]
            if before["model"] != self._model:
                changed = ["the model or one of its settings"]
            elif before["sampling"] != self._sampling:
                changed = ["the sampling"]
        self._output.write_text(RUN, strict_json(run))
        return [f"{what} changed since the last scan: that scan's work on it is not used" for what in changed]

    def save(self, piece: Piece, result: PieceResult) -> None:
        self._output.write_bytes(self._name(piece), _PIECE.dump_json(result))

    def load(self, piece: Piece) -> PieceResult | None:
        """None if the piece is not done, or its file is damaged."""
        try:
            return _PIECE.validate_json((self._output.path / self._name(piece)).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def records(self, drive: Drive) -> Iterator[tuple[Part, FrameRecord]]:
        """The samples of its finished pieces, with indices that count from the start of each part."""
        rate = self._settings.rate
        off_beat = {
            part for part in drive.parts for piece in self._pieces[part] if piece.phase != part.phase(rate)
        }
        return drive.run_through(self._records, rate, off_beat)

    def _records(self, part: Part) -> Iterator[FrameRecord]:
        frames_before = 0
        for piece in self._pieces[part]:
            if result := self.load(piece):
                yield from (replace(record, index=frames_before + record.index) for record in result.samples)
                frames_before += result.frames_passed

    def _name(self, piece: Piece) -> str:
        version = self._version(piece.recording, piece.first_slot, piece.end_slot)
        return f"state/{short_digest(self._model, self._sampling, version)}/{piece.first_slot}.json"

    def _version(self, recording: Recording, first_slot: int, end_slot: float) -> str:
        """With the slot before, so that it is the same at any phase."""
        start, end = (first_slot - 1) / self._settings.rate, end_slot / self._settings.rate
        return short_digest(recording.topic, recording.is_timed, recording.version(start, end))
