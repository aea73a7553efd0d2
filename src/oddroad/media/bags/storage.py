"""What the three storage formats have in common: channels, and blocks of messages that can be sought."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from oddroad.media.recording import Damage

SECOND = 10**9
_BLOCK_NS = 5 * SECOND
MAX_CHUNK_BYTES = 2**31
CUT_OFF = "cut off, or never closed by its recorder"


class Channel(NamedTuple):
    topic: str
    message_type: str
    encoding: str
    """ros1, cdr, protobuf or json."""
    schema: bytes = b""


class Message(NamedTuple):
    channel_id: int
    log_ns: int
    data: bytes


class Block(NamedTuple):
    """Neighbouring messages. `begin` and `end` are byte offsets or row numbers; `end` is exclusive."""

    begin: int
    end: int
    first_ns: int
    last_ns: int
    channel_ids: frozenset[int]


@dataclass(frozen=True)
class Storage(ABC):
    """The table of contents of one file."""

    path: Path
    channels: dict[int, Channel]
    blocks: list[Block]
    damage: str | None = None

    @abstractmethod
    def messages(self, block: Block, channel_ids: frozenset[int]) -> Iterator[Message | Damage]:
        """The block's messages on these channels, in the order they were written."""


def join_blocks(blocks: Iterable[Block]) -> list[Block]:
    """Joins neighbours into blocks of a few seconds, so that the table stays small."""
    joined: list[Block] = []
    for block in blocks:
        if joined:
            last = joined[-1]
            first_ns, last_ns = min(last.first_ns, block.first_ns), max(last.last_ns, block.last_ns)
            if last_ns - first_ns <= _BLOCK_NS or block.begin < last.end:  # a chunk is never split
                joined[-1] = Block(
                    last.begin, block.end, first_ns, last_ns, last.channel_ids | block.channel_ids
                )
                continue
        joined.append(block)
    return joined


def read_up_to(file: BinaryIO, size: int, end: int) -> bytes:
    """Reads no further than `end`, so that a corrupt length cannot ask for more memory than there is data."""
    return file.read(max(0, min(size, end - file.tell(), MAX_CHUNK_BYTES)))


def decompress(data: bytes, compression: str, size: int) -> bytes:
    """As much of a chunk as can be had, up to `size` bytes: one that is cut off still gives its start."""
    import bz2

    import lz4.frame
    import zstandard

    size = min(size, MAX_CHUNK_BYTES)
    try:
        match compression:
            case "" | "none":
                return data
            case "bz2":
                return bz2.BZ2Decompressor().decompress(data, size)
            case "lz4":
                return bytes(lz4.frame.LZ4FrameDecompressor().decompress(data, size))
            case "zstd":
                return zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read(size)
    except (OSError, RuntimeError, zstandard.ZstdError) as error:
        raise ValueError(f"{compression} data is corrupt") from error
    raise ValueError(f"unknown compression {compression!r}")
