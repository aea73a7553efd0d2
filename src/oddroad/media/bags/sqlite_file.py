"""The SQLite files of ROS 2 bags."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from oddroad.core.errors import OddroadError
from oddroad.media.bags.storage import Block, Channel, Message, Storage, join_blocks
from oddroad.media.recording import Damage

_CORRUPT = "the database is cut off or corrupt"


class SqliteStorage(Storage):
    def messages(self, block: Block, channel_ids: frozenset[int]) -> Iterator[Message | Damage]:
        query = "SELECT topic_id, timestamp, data FROM messages WHERE id >= ? AND id < ? AND topic_id IN"
        query += f" ({', '.join('?' * len(channel_ids))}) ORDER BY id"
        try:
            with closing(_connect(self.path)) as database:
                for channel_id, log_ns, data in database.execute(
                    query, (block.begin, block.end, *channel_ids)
                ):
                    is_whole = isinstance(log_ns, int) and isinstance(data, bytes)
                    yield Message(channel_id, log_ns, data) if is_whole else Damage(_CORRUPT)
        except sqlite3.DatabaseError:
            yield Damage(_CORRUPT)


def open_sqlite(path: Path) -> Storage:
    damage = None

    def one_block_a_message(database: sqlite3.Connection) -> Iterator[Block]:
        nonlocal damage
        query = "SELECT id, timestamp, topic_id FROM messages NOT INDEXED ORDER BY id"
        try:
            for row, log_ns, channel_id in database.execute(query):
                if isinstance(log_ns, int):
                    yield Block(row, row + 1, log_ns, log_ns, frozenset([channel_id]))
                else:  # what is missing from a page reads as NULL
                    damage = _CORRUPT
        except sqlite3.DatabaseError:
            damage = _CORRUPT

    try:
        with closing(_connect(path)) as database:
            topics = database.execute("SELECT id, name, type, serialization_format FROM topics")
            channels = {
                key: Channel(str(topic), str(kind), str(encoding)) for key, topic, kind, encoding in topics
            }
            blocks = join_blocks(one_block_a_message(database))
    except sqlite3.DatabaseError as error:
        raise OddroadError(f"not a readable ROS 2 bag ({error})") from error
    return SqliteStorage(path, channels, blocks, damage)


def _connect(path: Path) -> sqlite3.Connection:
    # Immutable leaves no side files by the bag, but would miss the log that a killed recorder leaves.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    database = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, check_same_thread=False)
    database.execute("PRAGMA writable_schema = ON")  # lets SQLite read a file shorter than its header says
    return database
