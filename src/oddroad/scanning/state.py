"""Finished pieces on disk, from which a scan continues.

A piece is filed under a key made of the model, the sampling and the recording's content. So work done with
anything else is never found, and is still there if the user changes back.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import TypeAdapter

from oddroad.core.files import short_digest
from oddroad.core.names import strict_json
from oddroad.media.recording import Recording
from oddroad.scanning.pieces import Piece, PieceResult
from oddroad.scanning.records import FrameRecord
from oddroad.scanning.settings import WORK_VERSION, ModelIdentity, ScanSettings
from oddroad.writers.output import OutputFolder

RUN = "state/run.json"
_PIECES = f"state/{16 * '[0-9a-f]'}/[0-9]*.json"
_PIECE = TypeAdapter(PieceResult)


class ScanState:
    def __init__(
        self,
        output: OutputFolder,
        recordings: Sequence[Recording],
        model: ModelIdentity,
        settings: ScanSettings,
    ) -> None:
        self._output, self._model = output, model.fingerprint
        self._sampling = short_digest(
            WORK_VERSION, float(settings.rate), float(settings.piece_seconds), settings.skips_samples
        )
        self._versions = {recording.label: _version_of(recording) for recording in recordings}

    def key(self, recording: Recording) -> str:
        return short_digest(self._model, self._sampling, self._versions[recording.label])

    def begin(self) -> list[str]:
        """Records this run, and says what differs from the one before."""
        self._output.reserve(RUN, _PIECES)  # by name, so that one which is damaged can be replaced
        run = {"model": self._model, "sampling": self._sampling, "inputs": self._versions}
        changed = []
        with suppress(FileNotFoundError, ValueError, KeyError):
            before = json.loads((self._output.path / RUN).read_bytes())
            changed = [
                label for label, now in self._versions.items() if before["inputs"].get(label, now) != now
            ]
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

    def records(self, pieces: Iterable[Piece]) -> Iterator[FrameRecord]:
        """The samples of one recording's finished pieces, with indices that count from its start."""
        frames_before = 0
        for piece in pieces:
            if result := self.load(piece):
                yield from (replace(record, index=frames_before + record.index) for record in result.samples)
                frames_before += result.frames_passed

    def _name(self, piece: Piece) -> str:
        return f"state/{self.key(piece.recording)}/{piece.first_slot}.json"


def _version_of(recording: Recording) -> str:
    """A large file's identity goes by samples of it, so its time of change counts too."""
    changed: list[int] = []
    with suppress(OSError):  # reading it will name the cause
        changed += (file.stat().st_mtime_ns for file in recording.files)
    return short_digest(recording.identity, recording.topic, recording.is_timed, recording.duration, changed)
