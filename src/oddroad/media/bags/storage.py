"""What the three storage formats have in common: channels, and blocks of messages that can be sought."""

from abc import ABC, abstractmethod
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from itertools import chain, starmap
from pathlib import Path
from typing import BinaryIO, NamedTuple

from oddroad.core.errors import OddroadError
from oddroad.media.recording import Damage

SECOND = 10**9
_BLOCK_NS = 5 * SECOND
MAX_CHUNK_BYTES = 2**31
_STEP_BYTES = 2**24
CUT_OFF = "cut off, or never closed by its recorder"


class Channel(NamedTuple):
    topic: str
    message_type: str
    encoding: str
    """ros1, cdr, protobuf or json."""
    schema: bytes = b""
    schema_encoding: str = ""
    """As MCAP names it: ros1msg, ros2msg, ros2idl, protobuf or jsonschema."""


class Message(NamedTuple):
    channel_id: int
    log_ns: int
    data: bytes


class Listed(NamedTuple):
    """A message that may not have been read yet."""

    channel_id: int
    log_ns: int
    load: Callable[[], bytes]


class Chunk(NamedTuple):
    """The least that can be read by itself, as in `Block`, and the channel and log time of messages in it."""

    begin: int
    end: int
    entries: list[tuple[int, int]]


class Block(NamedTuple):
    """Neighbouring messages. `begin` and `end` are byte offsets or row numbers; `end` is exclusive."""

    begin: int
    end: int
    first_ns: int
    last_ns: int
    channel_ids: frozenset[int]

    def holds(self, log_ns: int) -> bool:
        return self.first_ns <= log_ns <= self.last_ns


@dataclass(frozen=True)
class Storage(ABC):
    """The table of contents of one file."""

    path: Path
    channels: dict[int, Channel]
    blocks: list[Block]
    damage: str | None = None
    log_times: Mapping[int, Sequence[float]] = field(default_factory=dict, repr=False)
    """Of each channel, as written, if opening had to go through the file anyway. Not kept after that."""

    @abstractmethod
    def messages(self, block: Block, channel_ids: frozenset[int]) -> Iterator[Message | Damage]:
        """The block's messages on these channels, in the order they were written."""

    @abstractmethod
    def chunks(self, block: Block, channel_ids: frozenset[int]) -> list[Chunk] | None:
        """What the file's index says of those messages. None if it has none there, or a corrupt one."""

    def listing(self, block: Block, channel_ids: frozenset[int]) -> Iterator[Listed | Damage]:
        """Like `messages`, but a chunk is read only if a message in it is loaded: most are never sampled."""
        chunks = None if self.damage else self.chunks(block, channel_ids)
        if chunks is None or not all(block.holds(log_ns) for chunk in chunks for _, log_ns in chunk.entries):
            for item in self.messages(block, channel_ids):
                if isinstance(item, Message) and block.holds(item.log_ns):
                    yield Listed(item.channel_id, item.log_ns, partial(bytes, item.data))
                else:
                    yield item if isinstance(item, Damage) else Damage("a corrupt timestamp")
            return
        for chunk in chunks:
            unread = self.messages(block._replace(begin=chunk.begin, end=chunk.end), channel_ids)
            content: list[Message | Damage] = []
            for place, entry in enumerate(chunk.entries):
                yield Listed(*entry, partial(_load, unread, content, place, entry))
            yield from [item for item in content if isinstance(item, Damage)][:1]

    def intact(self, block: Block, channel_ids: frozenset[int]) -> Iterator[Listed]:
        return (item for item in self.listing(block, channel_ids) if isinstance(item, Listed))


class RecordStorage(Storage):
    """A file that is a run of records."""

    @abstractmethod
    def contents(self, file: BinaryIO, block: Block) -> Iterator[object]:
        """Messages and damage, among whatever else the block holds."""

    def messages(self, block: Block, channel_ids: frozenset[int]) -> Iterator[Message | Damage]:
        with self.path.open("rb") as file:
            for item in self.contents(file, block):
                if isinstance(item, Damage):
                    yield Damage(self.damage or item.note)
                elif isinstance(item, Message) and item.channel_id in channel_ids:
                    yield item


def _load(
    unread: Iterator[Message | Damage], content: list[Message | Damage], place: int, entry: tuple[int, int]
) -> bytes:
    content += unread
    for item in chain(content[place : place + 1], content):
        if isinstance(item, Message) and (item.channel_id, item.log_ns) == entry:
            return item.data
    notes = (item.note for item in content if isinstance(item, Damage))
    raise OddroadError(next(notes, "a message is missing from its chunk"))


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


def tabulate(
    messages: Iterable[tuple[int, int, int, int]],
) -> tuple[list[Block], Mapping[int, Sequence[float]]]:
    """The blocks and the log times of a file that has no index, from each message's place, channel and log time."""
    log_times: dict[int, array[float]] = defaultdict(lambda: array("d"))

    def noted(begin: int, end: int, channel_id: int, log_ns: int) -> Block:
        log_times[channel_id].append(log_ns)
        return Block(begin, end, log_ns, log_ns, frozenset([channel_id]))

    return join_blocks(starmap(noted, messages)), dict(log_times)


def read_up_to(file: BinaryIO, size: int, end: int) -> bytes:
    """Reads no further than `end`, so that a corrupt length cannot ask for more memory than there is data."""
    return file.read(max(0, min(size, end - file.tell(), MAX_CHUNK_BYTES)))


def decompress(data: bytes, compression: str, size: int) -> bytes:
    """As much of a chunk as can be had, up to `size` bytes: one that is cut off still gives its start."""
    import bz2

    import lz4.frame
    import zstandard

    read: Callable[[int], bytes]
    match compression:
        case "" | "none":
            return data
        case "bz2":
            read = bz2.BZ2File(BytesIO(data)).read1
        case "lz4":
            read = lz4.frame.LZ4FrameFile(BytesIO(data)).read1
        case "zstd":
            read = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read
        case _:
            raise ValueError(f"unknown compression {compression!r}")
    # In steps, since a corrupt size would otherwise be allocated at once.
    parts, left = [], min(size, MAX_CHUNK_BYTES)
    try:
        while left and (part := read(min(left, _STEP_BYTES))):
            parts.append(part)
            left -= len(part)
    except EOFError:
        pass
    except (OSError, RuntimeError, zstandard.ZstdError) as error:
        raise ValueError(f"{compression} data is corrupt") from error
    return b"".join(parts)
