"""What a file is, by content: the same under any name, on any machine."""

import hashlib
import os
from pathlib import Path

_PROBE_BYTES = 16384


def content_id(path: Path, probes: int = 64) -> str:
    """16 hex digits from the size and from evenly spread probes, which cover a file of up to 1 MiB whole.

    Hashing all of a recording would take as long as scanning it. Verdicts are filed under these ids, so the
    formula must not change.
    """
    with path.open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        digest = hashlib.sha256(size.to_bytes(8, "little"))
        if size <= probes * _PROBE_BYTES:
            digest.update(file.read())
        else:
            for probe in range(probes):
                file.seek((size - _PROBE_BYTES) * probe // (probes - 1))
                digest.update(file.read(_PROBE_BYTES))
    return digest.hexdigest()[:16]


def content_id_or_name(path: Path, probes: int = 64) -> str:
    """For a file that may be unreadable: reading its frames will name the cause."""
    try:
        return content_id(path, probes)
    except OSError:
        return hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]


def changed_at(path: Path) -> int | None:
    """A large file's id goes by samples of it, so this counts too where saved work is reused."""
    try:
        return path.stat().st_mtime_ns
    except OSError:  # reading it will name the cause
        return None
