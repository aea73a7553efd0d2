"""One video track as a recording."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import chain, islice, takewhile

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from oddroad.core.errors import OddroadError
from oddroad.media.context import Context, contexts_in_video
from oddroad.media.recording import Damage, Recording
from oddroad.media.timing import unpacked
from oddroad.media.video.containers import (
    DECODING_TIME_FORMATS,
    STREAM_FORMATS,
    Packets,
    open_container,
    packets_of,
    seek,
)
from oddroad.media.video.decoding import CORRUPT, Frames, TimedPacket, decode_video
from oddroad.media.video.seeking import frames_between
from oddroad.media.video.timetable import Section


@dataclass(frozen=True, kw_only=True)
class Video(Recording):
    format: str
    track: int
    """Its place among the file's video streams."""
    stream_id: int
    header: bytes | None = field(repr=False)
    """The codec's parameters, which some cameras write only once."""
    pixel_aspect: Fraction | None
    tags: Mapping[str, str] = field(repr=False)
    in_turn: bool = False
    origin: float = 0.0
    """The first frame's timestamp, in seconds."""
    last_time: float = 0.0
    sections: Sequence[Section] = field(default=(), repr=False)
    """Empty if the container's own timestamps and index serve."""

    def contexts(self, times: Sequence[float]) -> list[Context]:
        return contexts_in_video(self.files[0], self.tags, self.duration, times)

    def lazy_frames(self, start: float, end: float) -> Frames:
        copy = replace(self)
        decode_from = copy._by_timetable if self.sections else copy._by_timestamps
        return frames_between(self, start, end, decode_from, self.last_time)

    def _by_timestamps(self, start: float) -> Frames:
        with self.opened() as (container, stream):
            if start and not seek(container, stream, self.origin + start):
                return
            tick, time = float(stream.time_base or 0), start

            def time_of(packet: av.Packet) -> float:
                nonlocal time
                ticks = (
                    packet.dts
                    if packet.pts is None or (self.format in DECODING_TIME_FORMATS and packet.dts is not None)
                    else packet.pts
                )
                time = time if ticks is None else round(ticks * tick - self.origin, 6)
                return -1.0 if packet.is_discard else time

            timed = (
                (packet, is_lost, time_of(packet) if packet else 0)
                for packet, is_lost in packets_of(container, stream)
            )
            yield from self._decode(timed, stream, from_start=not start)

    def _by_timetable(self, start: float) -> Frames:
        first = (
            max(0, bisect_right(self.sections, start, key=lambda section: section.time) - 1) if start else 0
        )
        # Each clip of a stream is opened afresh, since its codec may be another.
        reopens = self.format in STREAM_FORMATS
        while first < len(self.sections):
            later = islice(self.sections, first + 1, None)
            sections = [
                self.sections[first],
                *takewhile(lambda item: not (reopens and item.begins_clip), later),
            ]
            with self.entered(sections[0]) as (stream, packets):
                times = chain.from_iterable(unpacked(section.times) for section in sections)
                timed = (
                    (packet, is_lost, time) for time, (packet, is_lost) in zip(times, packets, strict=False)
                )
                yield from self._decode(timed, stream, from_start=sections[0].begins_clip)
            first += len(sections)

    def _decode(
        self, packets: Iterable[tuple[av.Packet | None, bool, float]], stream: VideoStream, from_start: bool
    ) -> Frames:
        decoder = stream.codec_context
        if decoder is None:
            yield CORRUPT
            return
        decoder.extradata = decoder.extradata or self.header
        yield from decode_video(
            _with_damage(packets),
            decoder,
            in_turn=self.in_turn,
            from_start=from_start,
            pixel_aspect=stream.sample_aspect_ratio or self.pixel_aspect,
        )

    @contextmanager
    def entered(self, section: Section) -> Iterator[tuple[VideoStream, Packets]]:
        """The packets from the section's first on: by a short cut, or failing that by counting from the start."""
        if section.number and section.position:
            is_stream = self.format in STREAM_FORMATS
            with ExitStack() as stack:
                packets = None
                with suppress(OddroadError):
                    container, stream = stack.enter_context(self.opened(section.position if is_stream else 0))
                    if is_stream or seek(container, stream, section.seconds):
                        packets = _from_section(packets_of(container, stream), section)
                if packets:
                    yield stream, packets
                    return
        with self.opened() as (container, stream):
            yield stream, islice(packets_of(container, stream), section.number, None)

    @contextmanager
    def opened(self, offset: int = 0) -> Iterator[tuple[InputContainer, VideoStream]]:
        with open_container(self.files[0], self.source, offset, self.format if offset else None) as container:
            streams = container.streams.video
            same = [stream for stream in streams if offset and stream.id == self.stream_id]
            if not same and self.track >= len(streams):
                raise OddroadError(f"{self.source}: its video track is gone")
            yield container, same[0] if same else streams[self.track]


def _with_damage(packets: Iterable[tuple[av.Packet | None, bool, float]]) -> Iterator[TimedPacket | Damage]:
    """Where clips are joined, a transport stream's counter skips, and one of the last packets is flagged as
    corrupt though nothing is lost. So the flag counts only if neither a key frame nor the end comes next."""
    since_flag = -math.inf
    for packet, follows_loss, time in packets:
        since_flag = -math.inf if packet and packet.is_keyframe else since_flag + 1
        if follows_loss or since_flag == 3:
            yield CORRUPT
        if packet:
            since_flag = 0 if packet.is_corrupt and not 0 <= since_flag < 3 else since_flag
            yield TimedPacket(packet, time)


def _from_section(packets: Packets, section: Section) -> Packets | None:
    for packet, _ in packets:
        if packet is None or (packet.pos or 0) > section.position:
            break
        if packet.size == section.size and packet.pos in (None, section.position):
            return chain([(packet, False)], packets)
    return None
