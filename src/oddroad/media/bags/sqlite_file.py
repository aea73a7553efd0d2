"""The SQLite files of ROS 2 bags."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from oddroad.core.errors import OddroadError
from oddroad.media.bags.storage import Block, Channel, Chunk, Message, Storage, tabulate
from oddroad.media.recording import Damage

_CORRUPT = "the database is cut off or corrupt"
# SQLite quotes a corrupt file in its errors, which Python then fails to decode.
_UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError)


class SqliteStorage(Storage):
    def messages(self, block: Block, channel_ids: frozenset[int]) -> Iterator[Message | Damage]:
        try:
            for channel_id, log_ns, data in self._rows("data", block, channel_ids):
                is_whole = isinstance(log_ns, int) and isinstance(data, bytes)
                yield Message(channel_id, log_ns, data) if is_whole else Damage(_CORRUPT)
        except _UNREADABLE:
            yield Damage(_CORRUPT)

    def chunks(self, block: Block, channel_ids: frozenset[int]) -> list[Chunk] | None:
        try:
            rows = list(self._rows("id", block, channel_ids))
        except _UNREADABLE:
            return None
        is_whole = all(isinstance(value, int) for row in rows for value in row)
        return (
            [Chunk(row, row + 1, [(channel_id, log_ns)]) for channel_id, log_ns, row in rows]
            if is_whole
            else None
        )

    def _rows(self, column: str, block: Block, channel_ids: frozenset[int]) -> Iterator[tuple[int, Any, Any]]:
        query = f"SELECT topic_id, timestamp, {column} FROM messages WHERE id >= ? AND id < ? AND topic_id IN"
        query += f" ({', '.join('?' * len(channel_ids))}) ORDER BY id"
        with closing(_connect(self.path)) as database:
            yield from database.execute(query, (block.begin, block.end, *channel_ids))


def open_sqlite(path: Path) -> Storage:
    damage = None

    def entries(database: sqlite3.Connection) -> Iterator[tuple[int, int, int, int]]:
        nonlocal damage
        query = "SELECT id, timestamp, topic_id FROM messages NOT INDEXED ORDER BY id"
        try:
            for row, log_ns, channel_id in database.execute(query):
                if isinstance(log_ns, int):
                    yield row, row + 1, channel_id, log_ns
                else:  # what is missing from a page reads as NULL
                    damage = _CORRUPT
        except _UNREADABLE:
            damage = _CORRUPT

    try:
        with closing(_connect(path)) as database:
            topics = database.execute("SELECT id, name, type, serialization_format FROM topics")
            schemas = _schemas(database)
            channels = {
                key: Channel(str(topic), str(kind), str(encoding), *schemas.get(kind, ()))
                for key, topic, kind, encoding in topics
            }
            blocks, log_times = tabulate(entries(database))
    except _UNREADABLE as error:
        raise OddroadError(f"not a readable ROS 2 bag ({error})") from error
    return SqliteStorage(path, channels, blocks, damage, log_times)


def sqlite_uri(path: PurePath) -> str:
    """`Path.as_uri` makes a host of a Windows share's server, and SQLite refuses any host."""
    text = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file://{text}" if text.startswith("/") else f"file:///{text}"


def _schemas(database: sqlite3.Connection) -> dict[str, tuple[bytes, str]]:
    """Definitions and their encodings by message type. Bags from before ROS 2 Iron have none."""
    try:
        rows = database.execute(
            "SELECT topic_type, encoded_message_definition, encoding FROM message_definitions"
        )
        return {
            kind: (str(definition).encode(), str(encoding))
            for kind, definition, encoding in rows
            if definition
        }
    except _UNREADABLE:
        return {}


def _connect(path: Path) -> sqlite3.Connection:
    # Immutable leaves no side files by the bag, but would miss the log that a killed recorder leaves.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    database = sqlite3.connect(f"{sqlite_uri(path)}?{mode}", uri=True, check_same_thread=False)
    database.execute("PRAGMA writable_schema = ON")  # lets SQLite read a file shorter than its header says
    return database
