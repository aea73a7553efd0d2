"""One identity by content, and one bounded store for whatever can be made again."""

import hashlib
import json
import math
import os
import time
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from filelock import FileLock
from pydantic import BaseModel

from oddroad.core.errors import UsageError
from oddroad.core.files import atomic_path, file_digest

RESULT_VERSION = 3
"""Raise it when the same model gives another result for the same frame. It outdates caches and saved scan work."""
DEFAULT_GIGABYTES = 20
_ENTRIES = f"*/{'[0-9a-f]' * 16}.entry"
_STARTED = time.time()
_room: dict[tuple[Path, int], int] = {}
"""By cache and bound, the bytes that this process may write before it counts the entries again."""


def identity(*parts: object) -> str:
    """Sixteen hex digits that change with the content of `parts`, and not with where or when it was stored.

    They are what JSON holds, bytes, arrays and schemas. A `Path` stands for a file's bytes or a folder's visible files.
    """
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_content).encode()).hexdigest()[:16]


def _content(part: object) -> Any:
    match part:
        case bytes():
            return {"bytes": hashlib.sha256(part).hexdigest()}
        case np.ndarray() | np.generic():
            return {str(part.dtype): [part.shape, part.tobytes()]}
        case Path() if part.is_dir():
            return {path.name: path for path in part.iterdir() if not path.name.startswith(".")}
        case Path():
            return {"file": part.is_file() and file_digest(part)}
        case BaseModel():
            return part.model_dump(mode="json")
    raise TypeError(f"a {type(part).__name__} has no identity")


def cache_root() -> Path:
    return Path(os.environ.get("ODDROAD_CACHE") or platformdirs.user_cache_dir("oddroad"))


def _bound() -> int:
    text = os.environ.get("ODDROAD_CACHE_GB") or DEFAULT_GIGABYTES
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return int(float(text) * 1e9)
    raise UsageError(f"ODDROAD_CACHE_GB must be a number of gigabytes, not {text!r}")


class Cache:
    """Bytes by `identity`. Every kind shares one bound. What cannot be stored, as on a read-only disk, is not."""

    def __init__(self, kind: str) -> None:
        self._root, self._bound = cache_root(), _bound()
        self.folder = self._root / kind

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.entry"

    def keep(self, key: str) -> bool:
        """Whether there is such an entry. It now counts as just used."""
        with suppress(OSError):
            os.utime(self._path(key))
        return os.access(self._path(key), os.R_OK)

    def get(self, key: str) -> bytes | None:
        """None if the entry is absent or damaged."""
        with suppress(OSError), self._path(key).open("rb") as file:
            checksum, data = file.read(4), file.read()
            if checksum == zlib.crc32(data).to_bytes(4) and self.keep(key):
                return data
        return None

    def put(self, key: str, data: bytes) -> None:
        with suppress(OSError):
            if self._make_room(len(data) + 4):
                with atomic_path(self._path(key), durable=False) as scratch, scratch.open("wb") as file:
                    file.writelines([zlib.crc32(data).to_bytes(4), data])

    def get_or_make(self, key: str, make: Callable[[], bytes]) -> bytes:
        """Processes take turns, so that only the first does the work."""
        if (data := self.get(key)) is not None:
            return data
        with ExitStack() as turn:
            with suppress(OSError):
                self.folder.mkdir(parents=True, exist_ok=True)
                turn.enter_context(FileLock(self.folder / f"{key[0]}.lock"))
            if (data := self.get(key)) is None:
                self.put(key, data := make())
            return data

    def _make_room(self, size: int) -> bool:
        place = (self._root, self._bound)
        if 0 <= _room.get(place, 0) < size <= self._bound:
            free = self._evict(size + self._bound // 20)
            # Other processes write too, so count again after a twentieth. Once full of this run's own, stop.
            _room[place] = min(free, size + self._bound // 20) if free >= size else -1
        if _room.get(place, 0) < size:
            return False
        _room[place] -= size
        return True

    def _evict(self, wanted: int) -> int:
        """Frees bytes, least recently used first. It spares what this run uses, or a large run would never hit."""
        entries = []
        for path in self._root.glob(_ENTRIES):
            with suppress(FileNotFoundError):
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
        free = self._bound - sum(size for _, size, _ in entries)
        for used, size, path in sorted(entries):
            if free >= wanted or used >= _STARTED - 1:
                break
            path.unlink(missing_ok=True)
            free += size
        return free
