"""ROS 1 bags, format 2.0. A record is a header of name=value fields and data, each after its length."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from oddroad.core.errors import OddroadError
from oddroad.media.bags.storage import (
    CUT_OFF,
    SECOND,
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

_MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _INDEX, _CHUNK, _CHUNK_INFO, _CONNECTION = b"\x02", b"\x04", b"\x05", b"\x06", b"\x07"
_MALFORMED = (KeyError, ValueError, struct.error)

Fields = dict[bytes, bytes]


class Ros1Storage(RecordStorage):
    def contents(self, file: BinaryIO, block: Block) -> Iterator[object]:
        return (item for _, item in _contents(file, block.begin, block.end))

    def chunks(self, block: Block, channel_ids: frozenset[int]) -> list[Chunk] | None:
        """Each chunk is followed by an index for each of its channels."""
        found: list[tuple[int, int, list[tuple[int, int, int]]]] = []
        with self.path.open("rb") as file, suppress(*_MALFORMED):
            file.seek(block.begin)
            while (begin := file.tell()) < block.end:
                fields, size = _read_header(file, block.end)
                end = file.tell() + size
                if fields[b"op"] == _CHUNK and end <= block.end:
                    found.append((begin, end, []))
                elif fields[b"op"] != _INDEX or not found or _number(fields[b"conn"]) not in self.channels:
                    return None
                elif (key := _number(fields[b"conn"])) in channel_ids:
                    entries = struct.iter_unpack("<8sI", read_up_to(file, size, block.end))
                    found[-1][2].extend((offset, key, _nanoseconds(time)) for time, offset in entries)
                file.seek(end)
            return [
                Chunk(begin, end, [entry[1:] for entry in sorted(entries)]) for begin, end, entries in found
            ]
        return None


def open_ros1(path: Path) -> Storage:
    size = path.stat().st_size
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise OddroadError("not a ROS 1 bag of format 2.0")
        try:
            header, _, _ = _read_record(file, size)
        except _MALFORMED as error:
            raise OddroadError("the bag's header is corrupt or cut off") from error
        if header.get(b"encryptor"):
            raise OddroadError("the bag is encrypted: run `rosbag decrypt` first")
        data_start = file.tell()
        try:
            return _from_index(path, file, header, size)
        except _MALFORMED:
            return _from_walk(path, file, data_start, size)


def _from_index(path: Path, file: BinaryIO, header: Fields, size: int) -> Storage:
    index_start = _number(header[b"index_pos"])
    if not 0 < index_start <= size:
        raise ValueError("no index")
    file.seek(index_start)
    channels, chunks = {}, []
    for _ in range(_number(header[b"conn_count"]) + _number(header[b"chunk_count"])):
        fields, data, is_whole = _read_record(file, size)
        if not is_whole or fields[b"op"] not in (_CONNECTION, _CHUNK_INFO):
            raise ValueError("broken index")
        if fields[b"op"] == _CONNECTION:
            channels[_number(fields[b"conn"])] = _channel(fields, data)
        elif ids := frozenset(channel_id for channel_id, _ in struct.iter_unpack("<II", data)):
            times = _nanoseconds(fields[b"start_time"]), _nanoseconds(fields[b"end_time"])
            chunks.append(Block(_number(fields[b"chunk_pos"]), index_start, *times, ids))
    chunks.sort()
    ends = [chunk.begin for chunk in chunks[1:]] + [index_start]
    chunks = [chunk._replace(end=end) for chunk, end in zip(chunks, ends, strict=False)]
    if any(chunk.begin >= chunk.end for chunk in chunks):
        raise ValueError("broken index")
    return Ros1Storage(path, channels, join_blocks(chunks))


def _from_walk(path: Path, file: BinaryIO, begin: int, end: int) -> Storage:
    channels: dict[int, Channel] = {}

    def entries() -> Iterator[tuple[int, int, int, int]]:
        for place, item in _contents(file, begin, end):
            if isinstance(item, Message):
                yield *place, item.channel_id, item.log_ns
            elif isinstance(item, dict):
                channels.update(item)

    blocks, log_times = tabulate(entries())
    return Ros1Storage(path, channels, blocks, CUT_OFF, log_times)


def _contents(
    file: BinaryIO, begin: int, end: int, in_chunk: bool = False
) -> Iterator[tuple[tuple[int, int], Message | dict[int, Channel] | Damage]]:
    """Messages and channels, each with the byte range of the outermost record that holds it."""
    file.seek(begin)
    while (start := file.tell()) < end:
        try:
            fields, data, is_whole = _read_record(file, end)
        except _MALFORMED:
            yield (start, end), Damage(f"corrupt data at byte {start}")
            return
        place = start, file.tell()
        damage = Damage(f"corrupt data at byte {start}")
        try:
            if fields[b"op"] == _CHUNK and not in_chunk:
                inner = decompress(data, fields[b"compression"].decode(), _number(fields[b"size"]))
                for _, item in _contents(BytesIO(inner), 0, len(inner), in_chunk=True):
                    yield place, damage if isinstance(item, Damage) else item
                is_whole &= len(inner) == _number(fields[b"size"])
            elif fields[b"op"] == _MESSAGE and is_whole:
                yield place, Message(_number(fields[b"conn"]), _nanoseconds(fields[b"time"]), data)
            elif fields[b"op"] == _CONNECTION and is_whole:
                yield place, {_number(fields[b"conn"]): _channel(fields, data)}
        except _MALFORMED:
            is_whole = False
        if not is_whole:
            yield place, damage


def _read_record(file: BinaryIO, end: int) -> tuple[Fields, bytes, bool]:
    """The header's fields, the data, and whether all of the data was there."""
    fields, size = _read_header(file, end)
    data = read_up_to(file, size, end)
    return fields, data, len(data) == size


def _read_header(file: BinaryIO, end: int) -> tuple[Fields, int]:
    """A record's fields, and the size of its data."""
    [header_size] = struct.unpack("<I", file.read(4))
    fields = _fields(read_up_to(file, header_size, end))
    return fields, struct.unpack("<I", file.read(4))[0]


def _fields(header: bytes) -> Fields:
    fields, position = {}, 0
    while position < len(header):
        [size] = struct.unpack_from("<I", header, position)
        name, value = header[position + 4 : position + 4 + size].split(b"=", 1)
        fields[name] = value
        position += 4 + size
    if not fields:
        raise ValueError("empty header")
    return fields


def _channel(fields: Fields, data: bytes) -> Channel:
    details = _fields(data)
    schema = details.get(b"message_definition", b"")
    return Channel(fields[b"topic"].decode(), details[b"type"].decode(), "ros1", schema, "ros1msg")


def _number(value: bytes) -> int:
    return int.from_bytes(value, "little")


def _nanoseconds(value: bytes) -> int:
    seconds, nanoseconds = struct.unpack("<II", value)
    return seconds * SECOND + nanoseconds
