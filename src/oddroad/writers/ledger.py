"""The record of which files in a folder oddroad wrote. It is on disk, so memory does not grow with it."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from oddroad.core.files import atomic_path, file_digest

# A file has a row for each content that it has had, so that it is recorded before it is replaced, and a
# kill in between leaves the old content known. A row with no digest is of a file that is still growing.
_SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA journal_mode = TRUNCATE;
CREATE TABLE IF NOT EXISTS files (
    name BLOB, digest TEXT, kind TEXT, size INTEGER, modified INTEGER, PRIMARY KEY (name, digest)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS patterns (pattern TEXT PRIMARY KEY, kind TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS kinds (kind TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS heirs (kind TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS last_copy (digest TEXT);
"""
_GROWING = ""
_PAGE_ROWS = 1000


class Ledger:
    """Names are relative to `folder`, with forward slashes. `kind` is the job that wrote a file."""

    def __init__(self, folder: Path, file: Path) -> None:
        self._folder = folder
        self._database = sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        self._database.close()

    def record(self, name: str, kind: str, content: Path) -> None:
        status = content.stat()
        self._insert(name, file_digest(content), kind, status.st_size, status.st_mtime_ns)

    def inherits(self, kind: str, holds_results: Callable[[], bool]) -> bool:
        """Whether the folder held results when the job first came, so that nothing is known of their files."""
        if not self._database.execute("SELECT 1 FROM kinds WHERE kind = ?", (kind,)).fetchall():
            if holds_results():
                self._database.execute("INSERT OR REPLACE INTO heirs VALUES (?)", (kind,))
            self._database.execute("INSERT OR REPLACE INTO kinds VALUES (?)", (kind,))
        return bool(self._database.execute("SELECT 1 FROM heirs WHERE kind = ?", (kind,)).fetchall())

    def has(self, name: str) -> bool:
        query = "SELECT 1 FROM files WHERE name = ? LIMIT 1"
        return bool(self._database.execute(query, (os.fsencode(name),)).fetchall())

    def copy_if_changed(self, file: Path) -> None:
        if self._database.total_changes:
            with atomic_path(file, durable=False) as scratch, closing(sqlite3.connect(scratch)) as copy:
                copy.execute("PRAGMA synchronous = OFF")
                self._database.backup(copy)
            self._note_copy(file_digest(file))

    def take_in(self, file: Path) -> None:
        """Adds what a copy knows, if that has come from another folder since this ledger last saw it."""
        digest = file_digest(file)
        if self._database.execute("SELECT 1 FROM last_copy WHERE digest = ?", (digest,)).fetchall():
            return
        # A copy that was cut short tells nothing, and is replaced.
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(file)) as copy, self._database:
            self._database.execute("BEGIN IMMEDIATE")
            for table, columns in (("files", 5), ("patterns", 2), ("kinds", 1), ("heirs", 1)):
                insert = f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * columns)})"
                self._database.executemany(insert, copy.execute(f"SELECT * FROM {table}"))
            self._note_copy(digest)

    def record_growing(self, name: str, kind: str) -> None:
        self._insert(name, _GROWING, kind, 0, 0)

    def record_grown(self, name: str, kind: str) -> None:
        if (self._folder / name).is_file():
            self.record(name, kind, self._folder / name)
        self._database.execute(
            "DELETE FROM files WHERE name = ? AND digest = ?", (os.fsencode(name), _GROWING)
        )

    def record_pattern(self, pattern: str, kind: str) -> None:
        self._database.execute("INSERT OR REPLACE INTO patterns VALUES (?, ?)", (pattern, kind))

    def forget(self, name: str) -> None:
        self._database.execute("DELETE FROM files WHERE name = ?", (os.fsencode(name),))

    def writer_of(self, name: str) -> str | None:
        """The job that wrote the file as it is now. None if it is missing, a link, unknown or edited."""
        path = self._folder / name
        if path.is_symlink() or not path.is_file():
            return None
        status = path.stat()
        rows = self._database.execute(
            "SELECT digest, kind, modified FROM files WHERE name = ? AND (size = ? OR digest = ?)",
            (os.fsencode(name), status.st_size, _GROWING),
        ).fetchall()
        for digest, kind, modified in rows:
            if digest == _GROWING or modified == status.st_mtime_ns:
                return kind
        if rows and (kind := {digest: kind for digest, kind, _ in rows}.get(file_digest(path))):
            return kind  # a copy of the folder has other times
        return next((kind for pattern, kind in self._patterns() if fnmatchcase(name, pattern)), None)

    def names(self, kind: str) -> Iterator[str]:
        """All that was recorded for a job, whatever has become of it. It may be forgotten meanwhile."""
        last = b""
        while rows := self._database.execute(
            "SELECT DISTINCT name FROM files WHERE kind = ? AND name > ? ORDER BY name LIMIT ?",
            (kind, last, _PAGE_ROWS),
        ).fetchall():
            yield from (os.fsdecode(name) for (name,) in rows)
            (last,) = rows[-1]
        for pattern, its_kind in self._patterns():
            if its_kind == kind:
                paths = list(self._folder.glob(pattern))
                yield from (path.relative_to(self._folder).as_posix() for path in paths)

    def _note_copy(self, digest: str) -> None:
        self._database.execute("INSERT OR REPLACE INTO last_copy (rowid, digest) VALUES (1, ?)", (digest,))

    def _patterns(self) -> list[tuple[str, str]]:
        return self._database.execute("SELECT pattern, kind FROM patterns").fetchall()

    def _insert(self, name: str, *values: object) -> None:
        self._database.execute(
            "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", (os.fsencode(name), *values)
        )
