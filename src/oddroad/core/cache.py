"""One identity by content, and one bounded store for whatever can be made again."""

import dataclasses
import hashlib
import inspect
import math
import os
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from filelock import FileLock
from pydantic import BaseModel

from oddroad.core.errors import UsageError
from oddroad.core.files import atomic_path, file_digest

DEFAULT_GIGABYTES = 20
_ENTRIES = f"*/{'[0-9a-f]' * 16}.entry"
_STARTED = time.time()
_room: dict[tuple[Path, int], int] = {}
"""By cache and bound, the bytes that this process may write before it counts the entries again."""


def identity(*parts: object) -> str:
    """Sixteen hex digits that change with the content of `parts`, and not with where or when it was stored.

    A `Path` stands for a file's bytes or a folder's visible files; a function, class or module for its source file.
    """
    digest = hashlib.sha256()
    for piece in _content(parts, ()):
        digest.update(len(piece).to_bytes(8) + piece)
    return digest.hexdigest()[:16]


def _content(part: Any, within: tuple[int, ...]) -> Iterator[bytes]:
    yield type(part).__name__.encode() if not isinstance(part, Path) else b"path"
    if id(part) in within:
        return
    inner = partial(_content, within=(*within, id(part)))
    if isinstance(part, bytes):
        yield part
    elif part is None or isinstance(part, str | int | float | np.generic):
        yield ascii(part).encode()
    elif isinstance(part, np.ndarray):
        yield from (f"{part.dtype} {part.shape}".encode(), part.tobytes())
    elif isinstance(part, Path) and part.is_dir():
        yield from inner({path.name: path for path in part.iterdir() if not path.name.startswith(".")})
    elif isinstance(part, Path):
        yield file_digest(part).encode() if part.is_file() else b""
    elif isinstance(part, Mapping):
        yield from inner(sorted(part.items(), key=lambda item: str(item[0])))
    elif isinstance(part, set | frozenset):
        yield from inner(sorted(map(identity, part)))
    elif isinstance(part, list | tuple):
        yield len(part).to_bytes(8)
        for item in part:
            yield from inner(item)
    elif isinstance(part, BaseModel):
        yield part.model_dump_json().encode()
    elif inspect.isroutine(part) or inspect.isclass(part) or inspect.ismodule(part):
        source = getattr(inspect.getmodule(part), "__file__", None)
        yield from inner((getattr(part, "__qualname__", part.__name__), source and Path(source)))
    elif dataclasses.is_dataclass(part):
        yield from inner({field.name: getattr(part, field.name) for field in dataclasses.fields(part)})
    elif hasattr(part, "state_dict"):  # torch is told by its methods, since it may not be installed
        yield from inner((type(part), repr(part), part.state_dict()))
    elif hasattr(part, "detach"):
        yield from inner((part.float() if part.is_floating_point() else part).numpy(force=True))
    else:
        yield from inner(type(part))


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
