"""One camera topic of a bag as a recording."""

import math
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple

from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.media.bags.companions import calibration_in, calibration_topic, is_fix, place_of
from oddroad.media.bags.fields import unpacked_message, with_schema
from oddroad.media.bags.messages import CameraMessage, is_camera, parse
from oddroad.media.bags.storage import SECOND, Block, Channel, Message, Storage
from oddroad.media.calibration import Calibration
from oddroad.media.context import Context
from oddroad.media.identity import changed_at, content_id_or_name
from oddroad.media.recording import Damage, Frame, LazyFrame, Recording, Stretch, joined_stretches
from oddroad.media.timing import unpacked

_SPARSE_BLOCK_SECONDS, _SPAN_GAP_SECONDS = 600, 5
# A position that is older or newer than this is not the frame's.
_FIX_SECONDS = 2.0
_CONTEXT_WINDOW_SECONDS = 10.0
# Cameras usually send a key frame this often.
_KEY_SEARCH_SECONDS = 1.0
_LEAD_IN_SECONDS = 10.0


class Timed(NamedTuple):
    time: float
    channel: Channel
    log_ns: int
    load: Callable[[], bytes]

    def parse(self) -> CameraMessage:
        return parse(self.channel, self.load())


class BlockTimes(NamedTuple):
    """Mended times of the topic's messages in one block."""

    first: float
    last: float
    times: bytes


@dataclass(frozen=True, kw_only=True)
class BagTopic(Recording):
    storages: Sequence[Storage] = field(repr=False)
    start_ns: int
    """The log time of the bag's first message, on any topic."""
    video_codec: str | None = None
    least_bits: int = 8
    """The most that any of a few 16-bit frames used, so that a dark frame is not taken for a shallower one."""
    timetable: Sequence[BlockTimes] = field(default=(), repr=False)
    """One for each of `blocks()`. Empty if the log times serve as they are."""
    before: "BagTopic | None" = field(default=None, repr=False)
    """The part before, which has the key frame of this one's first video packets."""

    def version(self, start: float, end: float) -> str:
        """So a bag that gains a part is the same up to there."""
        start -= _LEAD_IN_SECONDS if self.video_codec else 0
        parts = {}
        mended: list[BlockTimes] = []
        for number, (storage, block, _) in enumerate(self.blocks()):
            first, last = self._block_span(number, block)
            if first < end and last >= start:
                parts[storage.path] = self._file_versions[storage.path]
                mended += self.timetable[number : number + 1]
        return short_digest(self.start_ns, self.least_bits, *parts.values(), *mended)

    @cached_property
    def _file_versions(self) -> dict[Path, tuple[str, int | None]]:
        return {file: (content_id_or_name(file), changed_at(file)) for file in self.files}

    def spans(self) -> list[Stretch]:
        return joined_stretches(self._occupied_times(), _SPAN_GAP_SECONDS)

    def lazy_frames(self, start: float, end: float) -> Generator[LazyFrame | Damage, None, None]:
        if self.video_codec:
            from oddroad.media.video.seeking import frames_between

            yield from frames_between(self, start, end, replace(self)._decode_from)
            return
        for item in self.messages(start, end):
            yield item if isinstance(item, Damage) else LazyFrame(item.time, partial(self._still, item))

    def contexts(self, times: Sequence[float]) -> list[Context]:
        found: dict[float, Context] = {}
        for _, group in groupby(sorted(set(times)), lambda time: time // _CONTEXT_WINDOW_SECONDS):
            with suppress(OSError):
                found.update(self._contexts_near(list(group)))
        return [found.get(time, Context()) for time in times]

    def calibration(self) -> Calibration | None:
        topic = self._calibration_topic()
        with closing(self._logged(lambda channel: channel.topic == topic)) as messages:
            found = (calibration_in(channel, message.data, str(self.topic)) for channel, message in messages)
            return next(filter(None, islice(found, 10)), None)

    def channels(self) -> list[Channel]:
        return [channel for storage in self.storages for channel in storage.channels.values()]

    def raw_messages(
        self, start: float, end: float, more: Collection[str] = ()
    ) -> Iterator[tuple[Channel, Message]]:
        """Those of the camera, its calibration and `more` topics between two of its times, as they were written.

        A video's packets begin at the key frame before. A calibration or static transform that was sent only
        before comes first, with the time of the start.
        """
        first_ns, last_ns = self._log_range(start, end)
        key_ns = self._log_range(self._key_frame_time(start), start)[0] if self.video_codec else first_ns
        calibration, static = self._calibration_topic(), {name for name in more if name.endswith("tf_static")}
        latched = list(self._logged(lambda channel: channel.topic in static, last_ns=first_ns - 1))
        if not any(self._logged(lambda channel: channel.topic == calibration, first_ns, last_ns)):
            latched += islice(self._logged(lambda channel: channel.topic == calibration, last_ns=first_ns), 1)
        for channel, message in chain(
            ((channel, message._replace(log_ns=key_ns)) for channel, message in latched),
            self._logged(lambda channel: channel.topic == self.topic, key_ns, first_ns - 1),
            self._logged(
                lambda channel: channel.topic in {self.topic, calibration, *more}, first_ns, last_ns
            ),
        ):
            with suppress(ValueError):  # the message is corrupt
                yield with_schema(channel), message._replace(data=unpacked_message(channel, message.data))

    def blocks(self) -> Iterator[tuple[Storage, Block, frozenset[int]]]:
        """Those that hold the topic, each with the topic's channels in it."""
        return self._blocks_of(lambda channel: channel.topic == self.topic and is_camera(channel))

    def messages(self, start: float, end: float) -> Generator[Timed | Damage, None, None]:
        """The camera's messages from `start` to `end` seconds, and the damage among them."""
        for number, (storage, block, channel_ids) in enumerate(self.blocks()):
            first, last = self._block_span(number, block)
            if last < start or first > end:
                continue
            times = iter(unpacked(self.timetable[number].times)) if self.timetable else None
            damage: list[Damage] = []
            for item in storage.listing(block, channel_ids):
                if isinstance(item, Damage):
                    damage = [item]
                    continue
                time = next(times, last) if times else self.seconds(item.log_ns)
                if time >= start:
                    yield from damage
                if time > end + 1:  # small disorder is not mended
                    damage = []
                    break
                if start <= time <= end:
                    yield Timed(time, storage.channels[item.channel_id], item.log_ns, item.load)
                damage = []
            yield from damage

    def seconds(self, log_ns: int) -> float:
        return (log_ns - self.start_ns) / SECOND

    def _calibration_topic(self) -> str | None:
        cameras = [channel.topic for channel in self.channels() if is_camera(channel)]
        return calibration_topic(str(self.topic), cameras, self.channels())

    def _blocks_of(
        self, is_wanted: Callable[[Channel], bool]
    ) -> Iterator[tuple[Storage, Block, frozenset[int]]]:
        for storage in self.storages:
            ids = {key for key, channel in storage.channels.items() if is_wanted(channel)}
            for block in storage.blocks if ids else ():
                if present := block.channel_ids & ids:
                    yield storage, block, present

    def _block_span(self, number: int, block: Block) -> Stretch:
        if self.timetable:
            return self.timetable[number].first, self.timetable[number].last
        return self.seconds(block.first_ns), self.seconds(block.last_ns)

    def _logged(
        self, is_wanted: Callable[[Channel], bool], first_ns: float = -math.inf, last_ns: float = math.inf
    ) -> Generator[tuple[Channel, Message], None, None]:
        for storage, block, channel_ids in self._blocks_of(is_wanted):
            if block.first_ns <= last_ns and block.last_ns >= first_ns and first_ns <= last_ns:
                for item in storage.messages(block, channel_ids):
                    if isinstance(item, Message) and first_ns <= item.log_ns <= last_ns:
                        yield storage.channels[item.channel_id], item

    def _log_range(self, start: float, end: float) -> tuple[int, int]:
        if self.timetable:
            logged = [item.log_ns for item in self.messages(start, end) if isinstance(item, Timed)]
            return min(logged, default=0), max(logged, default=-1)
        return self.start_ns + round(start * SECOND), self.start_ns + round(min(end, self.duration) * SECOND)

    def _occupied_times(self) -> Iterator[Stretch]:
        for number, (storage, block, channel_ids) in enumerate(self.blocks()):
            first, last = self._block_span(number, block)
            if last - first < _SPARSE_BLOCK_SECONDS:
                yield from [(first, last)] if first <= last else []
            # The clock jumped, as when it is set after boot: the decades between hold nothing.
            elif self.timetable:
                yield from ((time, time) for time in unpacked(self.timetable[number].times))
            else:
                times = (self.seconds(item.log_ns) for item in storage.intact(block, channel_ids))
                yield from ((time, time) for time in times)

    def _contexts_near(self, times: Sequence[float]) -> Iterator[tuple[float, Context]]:
        """For rising times that lie close together."""
        listed = self.messages(times[0] - _FIX_SECONDS, times[-1] + _FIX_SECONDS)
        if not (frames := [item for item in listed if isinstance(item, Timed)]):
            return
        nearest = {time: min(frames, key=lambda item: abs(item.time - time)) for time in times}
        logged, reach = [frame.log_ns for frame in nearest.values()], round(_FIX_SECONDS * SECOND)
        messages = self._logged(is_fix, min(logged) - reach, max(logged) + reach)
        fixes = [(one.log_ns, place) for channel, one in messages if (place := place_of(channel, one.data))]
        for time, frame in nearest.items():
            off, place = min(
                ((abs(fix_ns - frame.log_ns), place) for fix_ns, place in fixes), default=(0, None)
            )
            stamp = None
            with suppress(OddroadError):
                stamp = _date(frame.parse().stamp_ns)  # None where the camera's clock counts from its start
            yield time, Context.of(stamp or _date(frame.log_ns), place if off <= reach else None)

    def _still(self, item: Timed) -> Frame:
        parsed = item.parse()
        return Frame(parsed.pixels(self.least_bits), stamp_ns=parsed.stamp_ns, log_ns=item.log_ns)

    def _decode_from(self, start: float) -> Generator[LazyFrame | Damage, None, None]:
        import av

        from oddroad.media.video.decoding import CORRUPT, TimedPacket, decode_video

        def packets() -> Iterator[TimedPacket | Damage]:
            lead_in = self._lead_in() if start <= _KEY_SEARCH_SECONDS else ()
            for item in chain(lead_in, self.messages(start - _KEY_SEARCH_SECONDS, math.inf)):
                if isinstance(item, Damage):
                    yield item
                    continue
                try:
                    parsed = item.parse()
                except OddroadError:
                    yield CORRUPT
                    continue
                if len(parsed.data):  # an empty packet would end the stream
                    packet = av.Packet(parsed.data.tobytes())
                    yield TimedPacket(packet, item.time, parsed.stamp_ns, item.log_ns)

        decoder = av.CodecContext.create(str(self.video_codec), "r")
        return decode_video(packets(), decoder, in_turn=True, from_start=start <= _KEY_SEARCH_SECONDS)

    def _lead_in(self) -> Iterator[Timed]:
        """With negative times, so that they are decoded but not shown."""
        if before := self.before:
            for item in before.messages(before.duration - _LEAD_IN_SECONDS, math.inf):
                if isinstance(item, Timed):
                    yield item._replace(time=item.time - before.duration - 1)

    def _key_frame_time(self, time: float) -> float:
        """A time from which the frame at `time` can be decoded."""
        margin = 0.0
        while time - margin > _KEY_SEARCH_SECONDS:
            with closing(self._decode_from(time - margin)) as items:
                first = next((item.time for item in items if isinstance(item, LazyFrame)), math.inf)
            if first <= time:
                return time - margin - _KEY_SEARCH_SECONDS
            margin = 4 * margin or 2.0
        return 0.0


def _date(nanoseconds: int) -> datetime | None:
    with suppress(OverflowError, ValueError, OSError):
        return Context.of(datetime.fromtimestamp(nanoseconds / SECOND, UTC), None).utc
    return None
