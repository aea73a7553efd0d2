"""One camera topic of a bag as a recording."""

import math
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from oddroad.core.errors import OddroadError
from oddroad.media.bags.messages import is_camera, parse
from oddroad.media.bags.storage import SECOND, Block, Channel, Message, Storage
from oddroad.media.recording import Damage, Frame, LazyFrame, Recording

_SPARSE_BLOCK_NS = 600 * SECOND
# Packets this far past the end are read too, because a decoder holds some frames back.
_REORDER_SECONDS = 2.0


@dataclass(frozen=True, kw_only=True)
class BagTopic(Recording):
    storages: Sequence[Storage] = field(repr=False)
    start_ns: int
    """The log time of the bag's first message, on any topic."""
    video_codec: str | None = None

    def spans(self) -> list[tuple[float, float]]:
        spans: list[tuple[float, float]] = []
        for first, last in sorted(self._occupied_times()):
            if spans and first <= spans[-1][1] + 5:
                spans[-1] = spans[-1][0], max(spans[-1][1], last)
            else:
                spans.append((first, last))
        return spans

    def lazy_frames(self, start: float, end: float) -> Generator[LazyFrame | Damage, None, None]:
        if self.video_codec:
            yield from self._video_frames(start, end)
            return
        for item in self.messages(start, end):
            yield item if isinstance(item, Damage) else LazyFrame(self._time(item[1]), partial(_still, *item))

    def messages(self, start: float, end: float) -> Generator[tuple[Channel, Message] | Damage, None, None]:
        for storage, block, channel_ids in self._blocks():
            if self._seconds(block.last_ns) < start or self._seconds(block.first_ns) > end:
                continue
            for item in storage.messages(block, channel_ids):
                if isinstance(item, Damage):
                    yield item
                elif not block.first_ns <= item.log_ns <= block.last_ns:
                    yield Damage(f"a corrupt timestamp near {self._seconds(block.first_ns):.0f} s")
                elif start <= self._time(item) <= end:
                    yield storage.channels[item.channel_id], item

    def _blocks(self) -> Iterator[tuple[Storage, Block, frozenset[int]]]:
        for storage in self.storages:
            ids = {
                key
                for key, value in storage.channels.items()
                if value.topic == self.topic and is_camera(value)
            }
            for block in storage.blocks:
                if present := block.channel_ids & ids:
                    yield storage, block, present

    def _occupied_times(self) -> Iterator[tuple[float, float]]:
        for storage, block, channel_ids in self._blocks():
            if block.last_ns - block.first_ns < _SPARSE_BLOCK_NS:
                yield self._seconds(block.first_ns), self._seconds(block.last_ns)
                continue
            # The clock jumped, as when it is set after boot: the decades between hold nothing.
            for item in storage.messages(block, channel_ids):
                if isinstance(item, Message):
                    yield self._time(item), self._time(item)

    def _seconds(self, log_ns: int) -> float:
        return (log_ns - self.start_ns) / SECOND

    def _time(self, message: Message) -> float:
        return self._seconds(message.log_ns)

    def _video_frames(self, start: float, end: float) -> Iterator[LazyFrame | Damage]:
        """Decodes from ever earlier until that includes a key frame before `start`."""
        margin = 2.0
        while True:
            has_landed = margin >= start
            with closing(self._decode_from(start - margin, end + _REORDER_SECONDS)) as items:
                for item in items:
                    if isinstance(item, LazyFrame):
                        if not has_landed and item.time > start:
                            break
                        has_landed = True
                    if has_landed:
                        yield item
            if has_landed:
                return
            margin *= 4

    def _decode_from(self, start: float, end: float) -> Generator[LazyFrame | Damage, None, None]:
        import av

        from oddroad.media.video import DECODER_LIMITS, upright_frame

        decoder: Any = av.CodecContext.create(str(self.video_codec), "r")
        decoder.options = dict(DECODER_LIMITS)
        waiting: deque[tuple[int, int, int]] = deque(maxlen=64)  # packet number, log time, stamp
        has_key_frame = False

        def stamped(frame: av.VideoFrame, stamp_ns: int, log_ns: int) -> Frame:
            return Frame(upright_frame(frame).image, stamp_ns=stamp_ns, log_ns=log_ns)

        def decode(packet: av.Packet | None) -> Iterator[LazyFrame]:
            nonlocal has_key_frame
            for frame in decoder.decode(packet):
                # Reordered frames take the messages' times in turn; otherwise each takes its own packet's.
                while waiting and waiting[0][0] < frame.pts and not (has_key_frame and decoder.has_b_frames):
                    waiting.popleft()
                has_key_frame |= bool(frame.key_frame)
                if has_key_frame and waiting:
                    _, log_ns, stamp_ns = waiting.popleft()
                    yield LazyFrame(self._seconds(log_ns), partial(stamped, frame, stamp_ns, log_ns))

        for number, item in enumerate(self.messages(start, end)):
            if isinstance(item, Damage):
                yield item
                continue
            channel, message = item
            try:
                parsed = parse(channel, message.data)
                if len(parsed.data):  # an empty packet would end the stream
                    packet = av.Packet(bytes(parsed.data))
                    packet.pts = number
                    waiting.append((number, message.log_ns, parsed.stamp_ns))
                    yield from decode(packet)
            except (OddroadError, av.FFmpegError):
                if waiting and waiting[-1][0] == number:
                    waiting.pop()
                if has_key_frame:  # recording usually begins between key frames
                    yield Damage(f"corrupt video data near {self._time(message):.0f} s")
        with suppress(av.FFmpegError):
            yield from decode(None)


def open_bag(path: Path, files: Sequence[Path]) -> list[BagTopic]:
    """Every camera topic that has messages, by name. `files` are the bag's storage files, in order."""
    storages, notes = [], []
    for file in files:
        prefix = "" if file == path else f"{file.name}: "
        try:
            storages.append(_open_storage(file.absolute()))
            notes += [f"{prefix}{storages[-1].damage}"] if storages[-1].damage else []
        except OddroadError as error:
            notes.append(f"{prefix}{error}")
    damage = "; ".join(notes) or None
    blocks = [block for storage in storages for block in storage.blocks]
    if not blocks:
        raise OddroadError(f"{path}: {damage or 'the bag has no messages'}")
    start_ns, end_ns = min(block.first_ns for block in blocks), max(block.last_ns for block in blocks)
    bag = BagTopic(
        source=str(path),
        files=[file.absolute() for file in files],
        duration=(end_ns - start_ns) / SECOND,
        damage=damage,
        storages=storages,
        start_ns=start_ns,
    )
    names = {value.topic for storage in storages for value in storage.channels.values() if is_camera(value)}
    topics = [topic for name in sorted(names) if (topic := _as_camera(replace(bag, topic=name)))]
    if not topics:
        raise OddroadError(f"{path}: no camera topic has messages" + (f" ({damage})" if damage else ""))
    return topics


def _open_storage(file: Path) -> Storage:
    name = file.name.lower()
    if name.endswith(".zstd"):
        raise OddroadError("compressed as a whole file: unpack it with `zstd -d` first")
    if name.endswith(".mcap"):
        from oddroad.media.bags.mcap_file import open_mcap

        return open_mcap(file)
    if name.endswith(".db3"):
        from oddroad.media.bags.sqlite_file import open_sqlite

        return open_sqlite(file)
    from oddroad.media.bags.ros1 import open_ros1

    return open_ros1(file)


def _as_camera(topic: BagTopic) -> BagTopic | None:
    """Looks at the first message. None for a topic that is empty or holds depth maps."""
    unreadable = 0
    with closing(topic.messages(0, math.inf)) as items:
        for item in items:
            if not isinstance(item, Damage):
                with suppress(OddroadError):
                    first = parse(item[0], item[1].data)
                    return None if first.is_depth else replace(topic, video_codec=first.video_codec)
            if (unreadable := unreadable + 1) == 10:
                break
    return topic if unreadable else None  # reading it will say what is wrong


def _still(channel: Channel, message: Message) -> Frame:
    parsed = parse(channel, message.data)
    return Frame(parsed.pixels(), stamp_ns=parsed.stamp_ns, log_ns=message.log_ns)
