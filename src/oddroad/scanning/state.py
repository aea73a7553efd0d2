"""Finished pieces on disk, from which a scan continues.

A piece is filed under a key made of the model, the sampling and the recording's identity. So work done with
anything else is never found, and is still there if the user changes back.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from oddroad.core.files import short_digest, write_text
from oddroad.media.recording import Recording
from oddroad.media.sequence import ImageSequence
from oddroad.scanning.pieces import Piece, PieceResult
from oddroad.scanning.settings import FORMAT_VERSION, ModelIdentity, ScanSettings
from oddroad.scanning.sightings import Look

_PIECE = TypeAdapter(PieceResult)
_PROBE_BYTES = 65536


class ScanState:
    def __init__(
        self, folder: Path, recordings: Sequence[Recording], model: ModelIdentity, settings: ScanSettings
    ) -> None:
        self._folder = folder
        self._model = model.fingerprint
        self._sampling = short_digest(FORMAT_VERSION, float(settings.rate), float(settings.piece_seconds))
        self._identities = {recording.label: _identity(recording) for recording in recordings}

    def key(self, recording: Recording) -> str:
        return short_digest(self._model, self._sampling, self._identities[recording.label])

    def begin(self) -> list[str]:
        """Records this run, and says what differs from the one before."""
        path = self._folder / "run.json"
        run = {"model": self._model, "sampling": self._sampling, "inputs": self._identities}
        try:
            before = json.loads(path.read_bytes())
            changed = [
                label for label, now in self._identities.items() if before["inputs"].get(label, now) != now
            ]
            if before["sampling"] != self._sampling:
                changed = ["the sampling"]
            if before["model"] != self._model:
                changed = ["the model or one of its settings"]
        except (FileNotFoundError, ValueError, KeyError):
            changed = []
        write_text(path, json.dumps(run))
        return [f"{what} changed since the last scan: that scan's work on it is not used" for what in changed]

    def save(self, piece: Piece, result: PieceResult) -> None:
        write_text(self._path(piece), _PIECE.dump_json(result).decode())

    def load(self, piece: Piece) -> PieceResult | None:
        """None if the piece is not done, or its file is damaged."""
        try:
            return _PIECE.validate_json(self._path(piece).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def samples(self, pieces: Iterable[Piece]) -> Iterator[Look]:
        """The samples of one recording's finished pieces, with indices that count from its start."""
        frames_before = 0
        for piece in pieces:
            if result := self.load(piece):
                yield from (replace(sample, index=frames_before + sample.index) for sample in result.samples)
                frames_before += result.frames_passed

    def _path(self, piece: Piece) -> Path:
        return self._folder / self.key(piece.recording) / f"{piece.first_slot}.json"


def _identity(recording: Recording) -> str:
    """Names, sizes, times and both ends of the data: hashing all of it would take as long as a scan."""
    fps = float(recording.fps) if isinstance(recording, ImageSequence) else None
    files = [_file_identity(file, read_ends=fps is None) for file in recording.files]
    return short_digest(recording.topic, fps, *files)


def _file_identity(path: Path, read_ends: bool) -> tuple[object, ...]:
    try:
        status, ends = path.stat(), b""
        if read_ends:
            with path.open("rb") as file:
                ends = file.read(_PROBE_BYTES)
                file.seek(max(0, status.st_size - _PROBE_BYTES))
                ends += file.read(_PROBE_BYTES)
    except OSError:  # reading it will name the cause
        return (path,)
    return path.resolve(), status.st_size, status.st_mtime_ns, short_digest(ends.hex())
