"""From a video's packets to its frames, in the order shown, decoding no more than is asked for."""

import heapq
import re
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain
from typing import Any

import av
from av.video.frame import PictureType

from oddroad.core.errors import OddroadError
from oddroad.media.arrays import MAX_PIXELS
from oddroad.media.recording import Damage, Frame, LazyFrame
from oddroad.media.video.display import as_shown

DECODER_LIMITS = {"max_pixels": str(MAX_PIXELS)}
CORRUPT = Damage("corrupt video data")

# H.264 and H.265 hold back at most this many frames.
_REORDER_DEPTH = 16
_MOST_PENDING = 1024
# The first bytes of an IDR picture, before which no later packet is shown or lost.
_CLOSED_GROUP = {"h264": rb"\x00\x00\x01[\x25\x45\x65]", "hevc": rb"\x00\x00\x01[\x26\x28]"}

Frames = Generator[LazyFrame | Damage, None, None]


@dataclass(eq=False)
class TimedPacket:
    packet: av.Packet
    time: float
    """Negative if it is decoded only for the sake of others."""
    stamp_ns: int | None = None
    log_ns: int | None = None


def decode_video(
    packets: Iterable[TimedPacket | Damage],
    decoder: Any,
    *,
    in_turn: bool,
    from_start: bool,
    pixel_aspect: Fraction | None = None,
) -> Frames:
    """`in_turn` says that the packets' times may rise in the stored order, so that frames take them as they come out.

    Unless the packets are the stream's first, frames are given only from where their times are certain.
    """

    def show(frame: av.VideoFrame, timed: TimedPacket) -> Frame:
        return Frame(as_shown(frame, pixel_aspect), stamp_ns=timed.stamp_ns, log_ns=timed.log_ns)

    decoder.options = dict(DECODER_LIMITS)
    if _has_a_frame_a_packet(decoder) and not (in_turn and decoder.has_b_frames):
        return _OnDemand(packets, decoder, show, from_start).frames()
    return _decode_all(packets, decoder, show, in_turn, from_start)


def _has_a_frame_a_packet(decoder: Any) -> bool:
    """Interlaced H.264 may store each field apart, and older codecs have packets that show nothing."""
    is_progressive = decoder.field_order <= 1 and decoder.width > 0  # a stream in a bag is not known yet
    return is_progressive and (decoder.name in ("h264", "hevc") or decoder.codec.intra_only)


def _decode_all(
    packets: Iterable[TimedPacket | Damage],
    decoder: Any,
    show: Callable[[av.VideoFrame, TimedPacket], Frame],
    in_turn: bool,
    from_start: bool,
) -> Frames:
    waiting: dict[int, TimedPacket] = {}
    newest, key_frames, is_in_step, has_failed = -1, 0, False, False
    for number, item in enumerate(chain(packets, [None])):
        if isinstance(item, Damage):
            yield item
            continue
        if item:
            item.packet.pts, item.packet.dts = number, None
            if not item.packet.is_discard:  # the decoder gives no frame for it
                waiting[number] = item
            if len(waiting) > _MOST_PENDING:
                del waiting[next(iter(waiting))]
        try:
            frames = decoder.decode(item and item.packet)
        except av.FFmpegError:
            waiting.pop(number, None)
            has_failed = True
            if key_frames > 1 or (key_frames and is_in_step):  # a recording may begin between key frames
                yield CORRUPT
            continue
        for frame in frames:
            own = -1 if frame.pts is None else frame.pts
            newest = max(newest, own)
            is_reordered = in_turn and decoder.has_b_frames
            # H.264 that refreshes the picture bit by bit may never have a key frame.
            if frame.key_frame or (decoder.name == "h264" and not key_frames):
                key_frames += 1
                is_in_step |= from_start or key_frames > 2
                is_in_step |= _is_whole(frame) and (key_frames > 1 or not is_reordered)
                is_in_step = is_in_step or _closes_group(waiting.get(own), decoder.name)
                if is_reordered and frame.key_frame:  # all stored before the newest are shown, or lost
                    for _ in [key for key in waiting if key < newest]:
                        del waiting[_earliest(waiting)]
            timed = waiting.pop(_earliest(waiting) if is_reordered else own, None)
            if timed and is_in_step and timed.time >= 0:
                if frame.is_corrupt:
                    yield CORRUPT
                yield LazyFrame(timed.time, partial(show, frame, timed))
    if not key_frames and (has_failed or waiting):
        yield CORRUPT if has_failed else Damage("no key frame to begin decoding from")


def _is_whole(key_frame: av.VideoFrame) -> bool:
    """Where a stream refreshes the picture bit by bit, it is surely whole only two key frames on."""
    return bool(key_frame.pict_type == PictureType.I)


def _earliest(waiting: dict[int, TimedPacket]) -> int:
    return min(waiting, key=lambda number: waiting[number].time, default=-1)


def _closes_group(timed: TimedPacket | None, codec: str) -> bool:
    return bool(timed and codec in _CLOSED_GROUP and re.search(_CLOSED_GROUP[codec], bytes(timed.packet)))


class _OnDemand:
    """Lists frames from their packets alone, and runs the decoder only when one of them is asked for.

    Frames that nothing refers to are skipped on the way there, and so is all that lies before a later key frame.
    """

    def __init__(
        self,
        packets: Iterable[TimedPacket | Damage],
        decoder: Any,
        show: Callable[[av.VideoFrame, TimedPacket], Frame],
        from_start: bool,
    ) -> None:
        self._packets: Iterator[tuple[int, TimedPacket | Damage]] = enumerate(packets)
        self._decoder, self._show = decoder, show
        self._unlisted: list[tuple[float, int, TimedPacket, Damage | None]] = []
        self._pending: deque[TimedPacket] = deque()
        self._inside: dict[int, TimedPacket] = {}
        self._ready: dict[TimedPacket, av.VideoFrame | None] = {}
        self._damage: Damage | None = None
        self._may_skip = decoder.name == "h264" or (
            decoder.name == "hevc" and _has_one_layer(decoder.extradata)
        )
        self._may_jump: bool | None = True if decoder.codec.intra_only else None
        """None until a key frame has shown whether it is whole."""
        self._is_whole, self._key_frames = from_start, 0
        self._first_key_time: float | None = None
        self._is_drained = False

    def frames(self) -> Frames:
        while True:
            while len(self._unlisted) <= _REORDER_DEPTH and self._read():
                pass
            if self._damage:
                yield self._damage
                self._damage = None
            if not self._unlisted:
                return
            time, _, timed, damage_before = heapq.heappop(self._unlisted)
            if damage_before:
                yield damage_before
            self._catch_up(timed)
            if time >= 0:
                yield LazyFrame(time, partial(self._decode, timed))

    def _read(self) -> bool:
        damage = None
        for number, item in self._packets:
            if isinstance(item, Damage):
                damage = item
                continue
            item.packet.pts, item.packet.dts = number, None
            heapq.heappush(self._unlisted, (item.time, number, item, damage))
            self._pending.append(item)
            return True
        self._damage = self._damage or damage
        return False

    def _catch_up(self, listed: TimedPacket) -> None:
        """Lets go of what no frame from `listed` on needs."""
        if self._may_jump and listed.packet.is_keyframe and listed in self._pending:
            if listed is not self._pending[0]:
                self._decoder.flush_buffers()
                self._inside.clear()
                self._first_key_time, self._is_whole, self._key_frames = None, False, 0
            while listed is not self._pending[0]:
                self._pending.popleft()
        while len(self._pending) > _MOST_PENDING:
            self._feed(listed)
        if self._ready:
            self._ready = {timed: frame for timed, frame in self._ready.items() if timed.time >= listed.time}

    def _decode(self, wanted: TimedPacket) -> Frame:
        overrun = 0
        while wanted not in self._ready and not self._is_drained and overrun <= 2 * _REORDER_DEPTH:
            overrun += self._feed(wanted) > wanted.time
            if any(frame and timed.time > wanted.time for timed, frame in self._ready.items()):
                break
        if (frame := self._ready.setdefault(wanted, None)) is None:
            raise OddroadError(CORRUPT.note)
        if frame.is_corrupt:
            self._damage = CORRUPT
        return self._show(frame, wanted)

    def _feed(self, wanted: TimedPacket) -> float:
        """Gives the decoder the next packet, and returns its time."""
        if not (self._pending or self._read()):
            self._is_drained = True
            self._collect(None, wanted)
            return wanted.time
        timed = self._pending.popleft()
        if self._first_key_time is None and timed.packet.is_keyframe:
            self._first_key_time = timed.time
        if self._may_skip:
            self._decoder.skip_frame = "NONREF" if timed.time < wanted.time else "DEFAULT"
        self._is_whole |= timed.packet.is_discard and timed.packet.is_keyframe  # its frame will not come out
        self._inside[timed.packet.pts or 0] = timed
        if len(self._inside) > 4 * _REORDER_DEPTH:  # skipped ones never come out
            del self._inside[next(iter(self._inside))]
        self._collect(timed, wanted)
        return timed.time

    def _collect(self, fed: TimedPacket | None, wanted: TimedPacket) -> None:
        try:
            frames = self._decoder.decode(fed and fed.packet)
        except av.FFmpegError:
            if fed and fed.time >= wanted.time:
                self._ready[fed] = None
            elif fed and self._is_decodable(fed):
                self._damage = CORRUPT
            return
        for frame in frames:
            if (timed := self._inside.pop(frame.pts, None)) is None:
                continue
            if timed.packet.is_keyframe or self._decoder.codec.intra_only:
                is_first = timed.time == self._first_key_time
                self._key_frames += 1
                self._is_whole |= _is_whole(frame) or self._key_frames > 2
                if not is_first and self._may_jump is not False:
                    self._may_jump = _is_whole(frame)
            if timed.time >= wanted.time:
                self._ready[timed] = frame if self._is_whole else None
            elif frame.is_corrupt and self._is_decodable(timed):
                self._damage = CORRUPT

    def _is_decodable(self, timed: TimedPacket) -> bool:
        """False for frames shown before the key frame that decoding began with: they refer to earlier ones."""
        return self._first_key_time is not None and timed.time >= max(0, self._first_key_time)


def _has_one_layer(header: bytes | None) -> bool:
    """With several temporal layers, H.265 calls a frame unreferenced though a higher layer refers to it."""
    if header and len(header) > 21 and header[0] == 1:  # as MP4 and Matroska store it
        return header[21] >> 3 & 7 == 1
    parameters = re.search(rb"\x00\x00\x01\x40\x01.(.)", header or b"", re.DOTALL)
    return bool(parameters and parameters[1][0] >> 1 & 7 == 0)
