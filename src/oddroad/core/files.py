"""Atomic writes and digests."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yields a scratch path with the same suffix, which replaces `path` if the block succeeds.

    Unless it is `durable`, a power cut may leave the file damaged.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}.part{path.suffix}")
    try:
        scratch.touch()
        usual_mode = scratch.stat().st_mode
        scratch.unlink()
        yield scratch
        # safetensors writes for the owner alone, which would hide a model from other users of a shared disk.
        if scratch.stat().st_mode != usual_mode:
            scratch.chmod(usual_mode)
        if durable:
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def short_digest(*parts: object) -> str:
    """A 16-digit key for the text of `parts`."""
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="surrogateescape")).hexdigest()[:16]
