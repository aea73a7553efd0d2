"""Opening video files, and reading their packets."""

import math
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from oddroad.core.errors import OddroadError
from oddroad.media.video.decoding import DECODER_LIMITS

BARE_FORMATS = ("h264", "hevc", "mjpeg", "jpeg_pipe", "mpegvideo", "m4v")
"""Streams without a container, and so without timestamps."""
STREAM_FORMATS = (*BARE_FORMATS, "mpegts", "mpeg")
"""These have no index, but can be read from any key frame on."""
DECODING_TIME_FORMATS = (*BARE_FORMATS, "avi", "asf")
"""These store when a packet is decoded, and not when its frame is shown."""
TRANSPORT_PACKET_BYTES = 188
_OTHER_FORMATS = (
    "mov",
    "matroska",
    "avi",
    "flv",
    "asf",
    "ogg",
    "mxf",
    "ivf",
    "gif",
    "nut",
    "dhav",
    "yuv4mpegpipe",
)
# FFmpeg goes by content, so a playlist named .mp4 could otherwise make it open other files or the network.
_LOCAL_ONLY = {"protocol_whitelist": "file", "format_whitelist": ",".join((*STREAM_FORMATS, *_OTHER_FORMATS))}
_FIRST_BOXES, _MOST_BOXES = (b"ftyp", b"wide", b"mdat", b"free", b"skip"), 100
_GAP_SECONDS, _SLACK_BYTES, _TAIL_BYTES = 0.5, 2048, 2048

Packets = Iterator[tuple[av.Packet | None, bool]]


@contextmanager
def open_container(
    file: Path, source: str, offset: int = 0, format: str | None = None
) -> Iterator[InputContainer]:
    """`source` is what errors call the file. One of STREAM_FORMATS can be opened at a byte `offset`."""
    # Joined clips may number their streams differently.
    options = {**_LOCAL_ONLY, "skip_initial_bytes": str(offset), "merge_pmt_versions": "1"}
    try:
        container = av.open(
            f"file:{file}",
            "r",
            format,
            dict(DECODER_LIMITS),
            container_options=options,
            metadata_errors="replace",
        )
    except av.FFmpegError as error:
        cause, kinds = (
            error.strerror,
            [] if isinstance(error, OSError) else [kind for kind, _ in _boxes(file)],
        )
        if kinds and kinds[0] in _FIRST_BOXES and b"moov" not in kinds:
            cause = "it was cut off, as by a loss of power, and has lost its index; untrunc may rebuild that"
        raise OddroadError(f"{source}: not a readable video ({cause})") from error
    with container:
        yield container


def format_of(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def packets_of(container: InputContainer, stream: VideoStream) -> Packets:
    """Each packet, and whether video is missing before it. A last None means that the rest cannot be read.

    FFmpeg passes over a ruined stretch in silence. It shows as a gap in time, with bytes that gave no packet.
    """
    is_indexed = format_of(container) == "mov"  # it finds every packet, and they may lie anywhere
    last_position, last_ticks, explained = None, None, 0
    try:
        for packet in container.demux(stream) if is_indexed else container.demux():
            if packet.size and packet.stream.index == stream.index:
                ticks = packet.dts if packet.pts is None else packet.pts
                follows_loss = False
                if not (is_indexed or packet.pos is None or ticks is None):
                    if last_position is not None and last_ticks is not None:
                        is_late = (ticks - last_ticks) * (stream.time_base or 0) > _GAP_SECONDS
                        follows_loss = is_late and packet.pos - last_position > 3 * explained + _SLACK_BYTES
                    last_position, last_ticks, explained = packet.pos, ticks, 0
                explained += packet.size
                yield packet, follows_loss
            else:
                explained += packet.size
    except av.FFmpegError:
        yield None, True
    except IndexError:  # PyAV, at the end of a file in which a new stream began
        return


def seek(container: InputContainer, stream: VideoStream, seconds: float) -> bool:
    if not stream.time_base or not math.isfinite(seconds):
        return False
    try:
        container.seek(math.floor(seconds / stream.time_base + 1e-6), stream=stream)
    except (av.FFmpegError, OverflowError):
        return False
    return True


def joined_video_bytes(file: Path) -> int:
    """The size of what follows a whole MP4 or MOV in its file, if that is another one."""
    has_index = False
    for kind, position in _boxes(file):
        if kind == b"moof":  # fragments play on
            return 0
        if kind == b"ftyp" and has_index:
            return file.stat().st_size - position
        has_index |= kind == b"moov"
    return 0


def last_transport_packet(file: Path) -> bytes:
    """What there is of its 188 bytes; nothing if the file ends otherwise. Each packet begins with a G."""
    with file.open("rb") as opened:
        opened.seek(max(0, os.fstat(opened.fileno()).st_size - _TAIL_BYTES))
        tail = opened.read()
    packets = (
        tail[range(offset, len(tail), stride)[-1] :][:TRANSPORT_PACKET_BYTES]
        for stride in (TRANSPORT_PACKET_BYTES, 192, 204)  # with a time before it, or a checksum after
        for offset in range(stride)
        if set(tail[offset::stride]) == {ord("G")}
    )
    return max(packets, key=len, default=b"")


def _boxes(file: Path) -> Iterator[tuple[bytes, int]]:
    """The kinds and positions of the first outermost boxes of an MP4 or MOV."""
    with file.open("rb") as opened:
        position, end = 0, os.fstat(opened.fileno()).st_size
        for _ in range(_MOST_BOXES):
            opened.seek(position)
            size, kind, long_size = struct.unpack(">I4sQ", opened.read(16).ljust(16, b"\0"))
            yield kind, position
            position += (size := long_size if size == 1 else size)
            if size < 8 or position + 8 > end:
                return
