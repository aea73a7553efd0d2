"""The jobs that write folders, and how to tell a folder of theirs that has no ledger."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

Job = Literal["detect", "scan", "demo", "compare", "model", "submission"]

_HEAD_BYTES = 1 << 20
_INDEXES: tuple[tuple[Job, str, tuple[str, ...]], ...] = (
    ("detect", "detections.jsonl", ("source", "objects", "weights_hash")),
    ("scan", "scan.json", ("version", "weights_hash", "events_on_path")),
    ("scan", "state/run.json", ("model", "sampling", "inputs")),
    ("compare", "results.json", ("data_fingerprint", "protocol", "track")),
    ("model", "model.json", ("method", "backbones", "training_data")),
)
"""A file that each job always writes, and keys that it always has."""


def holds_results(folder: Path, job: Job) -> bool:
    for its_job, name, keys in _INDEXES:
        if its_job == job:
            with suppress(OSError), (folder / name).open("rb") as file:
                head = file.read(_HEAD_BYTES)
                if all(f'"{key}":'.encode() in head for key in keys):
                    return True
    return False
