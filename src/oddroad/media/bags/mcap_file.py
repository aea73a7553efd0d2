"""MCAP files. A record is an opcode, a length and its content."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader, BytesIO, FileIO
from pathlib import Path
from typing import BinaryIO

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader

from oddroad.core.errors import OddroadError
from oddroad.media.bags.storage import (
    CUT_OFF,
    Block,
    Channel,
    Chunk,
    Message,
    RecordStorage,
    Storage,
    decompress,
    join_blocks,
    read_up_to,
    tabulate,
)
from oddroad.media.recording import Damage

_MAGIC = b"\x89MCAP0\r\n"
_MALFORMED = (KeyError, ValueError, OverflowError, struct.error, McapError)


class McapStorage(RecordStorage):
    def contents(self, file: BinaryIO, block: Block) -> Iterator[object]:
        return (item for _, item in _contents(file, block.begin, block.end))

    def chunks(self, block: Block, channel_ids: frozenset[int]) -> list[Chunk] | None:
        """Each chunk is followed by an index for each of its channels."""
        chunks: list[Chunk] = []
        with self.path.open("rb") as file, suppress(struct.error, ValueError):
            position, file_end = block.begin, self.path.stat().st_size
            while position < block.end:
                file.seek(position)
                opcode, size = struct.unpack("<BQ", file.read(9))
                begin, position = position, position + 9 + size
                if position > block.end or opcode not in (Opcode.CHUNK, Opcode.ATTACHMENT, Opcode.METADATA):
                    return None
                if opcode == Opcode.CHUNK:
                    end = position
                    entries, position = _read_indexes(file, end, file_end)
                    chunks.append(Chunk(begin, end, [entry for entry in entries if entry[0] in channel_ids]))
            return chunks
        return None


def _read_indexes(file: BinaryIO, position: int, end: int) -> tuple[list[tuple[int, int]], int]:
    """Channels and log times in the order written, and where the indexes end. Raises if there are none."""
    entries: list[tuple[int, int, int]] = []
    while True:
        file.seek(position)
        opcode, size, channel_id, length = struct.unpack("<BQHI", file.read(15))
        if opcode != Opcode.MESSAGE_INDEX:
            break
        position += 9 + size
        if length + 6 > size or position > end:
            raise ValueError("corrupt index")
        entries += (
            (offset, channel_id, log_ns) for log_ns, offset in struct.iter_unpack("<QQ", file.read(length))
        )
    if not entries:
        raise ValueError("no index")
    return [(channel_id, log_ns) for _, channel_id, log_ns in sorted(entries)], position


class _BoundedReader(BufferedReader):
    """The library reads whatever length a field claims, and Python allocates that before it reads."""

    def __init__(self, path: Path, size: int) -> None:
        super().__init__(FileIO(path))
        self._size = size

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size and min(size, max(0, self._size - self.tell())))


def open_mcap(path: Path) -> Storage:
    size = path.stat().st_size
    with _BoundedReader(path, size) as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise OddroadError("not an MCAP file")
        file.seek(size - len(_MAGIC))
        if size == len(_MAGIC) or file.read() != _MAGIC:
            return _from_walk(path, file, size, CUT_OFF)
        try:
            return _from_index(path, file, size) or _from_walk(path, file, size, None)
        except (*_MALFORMED, OSError):  # a corrupt offset makes the library seek outside the file
            return _from_walk(path, file, size, "its index is corrupt")


def _from_index(path: Path, file: BinaryIO, size: int) -> Storage | None:
    """None if the writer left out the index or a part of it, which the format allows."""
    file.seek(0)
    summary = SeekingReader(file, record_size_limit=size).get_summary()
    if summary is None or not (summary.chunk_indexes and summary.channels and summary.schemas):
        return None
    chunks = sorted(summary.chunk_indexes, key=lambda chunk: chunk.chunk_start_offset)
    if any(chunk.message_end_time and not chunk.message_index_offsets for chunk in chunks):
        return None
    if any(chunk.chunk_start_offset + chunk.chunk_length > size for chunk in chunks):
        raise ValueError("a chunk lies outside the file")
    channels = {key: _channel(value, summary.schemas) for key, value in summary.channels.items()}
    blocks = join_blocks(
        Block(
            chunk.chunk_start_offset,
            chunk.chunk_start_offset + chunk.chunk_length,
            chunk.message_start_time,
            chunk.message_end_time,
            frozenset(chunk.message_index_offsets),
        )
        for chunk in chunks
        if chunk.message_index_offsets  # else it holds no message
    )
    return McapStorage(path, channels, blocks)


def _from_walk(path: Path, file: BinaryIO, size: int, damage: str | None) -> Storage:
    schemas: dict[int, records.Schema] = {}
    channels: dict[int, Channel] = {}

    def entries() -> Iterator[tuple[int, int, int, int]]:
        nonlocal damage
        for place, item in _contents(file, len(_MAGIC), size):
            if isinstance(item, Message):
                yield *place, item.channel_id, item.log_ns
            elif isinstance(item, records.Schema):
                schemas[item.id] = item
            elif isinstance(item, records.Channel):
                channels[item.id] = _channel(item, schemas)
            else:
                damage = damage or item.note

    blocks, log_times = tabulate(entries())
    return McapStorage(path, channels, blocks, damage, log_times)


def _channel(channel: records.Channel, schemas: dict[int, records.Schema]) -> Channel:
    schema = schemas.get(channel.schema_id)
    if schema is None:
        return Channel(channel.topic, "", channel.message_encoding)
    return Channel(channel.topic, schema.name, channel.message_encoding, schema.data, schema.encoding)


def _contents(
    file: BinaryIO, begin: int, end: int, in_chunk: bool = False
) -> Iterator[tuple[tuple[int, int], Message | records.Schema | records.Channel | Damage]]:
    """Messages, schemas and channels, each with the byte range of the outermost record that holds it."""
    file.seek(begin)
    while (start := file.tell()) < end:
        damage = Damage(f"corrupt data at byte {start}")
        head = file.read(9)
        if len(head) < 9 or head[0] == 0:
            yield (start, end), damage
            return
        opcode, size = struct.unpack("<BQ", head)
        if opcode == Opcode.DATA_END:
            return
        content = read_up_to(file, size, end)
        place, is_whole = (start, file.tell()), len(content) == size
        try:
            if opcode == Opcode.CHUNK and not in_chunk:
                inner, is_whole = _open_chunk(content)
                for _, item in _contents(BytesIO(inner), 0, len(inner), in_chunk=True):
                    yield place, damage if isinstance(item, Damage) else item
            elif opcode == Opcode.MESSAGE and is_whole:
                channel_id, _, log_ns, _ = struct.unpack_from("<HIQQ", content)
                yield place, Message(channel_id, log_ns, content[22:])
            elif opcode == Opcode.SCHEMA and is_whole:
                yield place, records.Schema.read(ReadDataStream(BytesIO(content)))
            elif opcode == Opcode.CHANNEL and is_whole:
                yield place, records.Channel.read(ReadDataStream(BytesIO(content)))
        except _MALFORMED:
            is_whole = False
        if not is_whole:
            yield place, damage


def _open_chunk(content: bytes) -> tuple[bytes, bool]:
    """The chunk's records, and whether they are intact."""
    chunk = records.Chunk.read(ReadDataStream(BytesIO(content)))
    inner = decompress(chunk.data, chunk.compression, chunk.uncompressed_size)
    return inner, len(inner) == chunk.uncompressed_size and chunk.uncompressed_crc in (0, zlib.crc32(inner))
