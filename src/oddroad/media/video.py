"""Video files, through FFmpeg."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from oddroad.core.errors import OddroadError
from oddroad.media.arrays import MAX_PIXELS, check_size
from oddroad.media.recording import Cameras, Damage, Frame, LazyFrame, Recording

# FFmpeg goes by content, so a playlist named .mp4 could otherwise make it open other files or the network.
_LOCAL_ONLY = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,ivf,h264,hevc,mjpeg,jpeg_pipe,gif",
}
DECODER_LIMITS = {"max_pixels": str(MAX_PIXELS)}
_FALLBACK_FPS = 25
# Containers round their length, and the last frame's own length is not always stored.
_LENGTH_TOLERANCE = 0.5


@dataclass(frozen=True, kw_only=True)
class Video(Recording):
    def lazy_frames(self, start: float, end: float) -> Generator[LazyFrame | Damage, None, None]:
        # Some containers land after the time asked for, or between key frames; then seek further back.
        margin = 0.0
        while True:
            seek_to = max(0.0, start - margin)
            has_landed = seek_to == 0
            with closing(self._decode_from(seek_to)) as items:
                for item in items:
                    if isinstance(item, LazyFrame):
                        if not has_landed and item.time > start:
                            break
                        has_landed = True
                        if item.time > end:
                            return
                    if has_landed:
                        yield item
            if has_landed:
                return
            margin = 4 * margin or 2.0

    def _decode_from(self, seek_to: float) -> Generator[LazyFrame | Damage, None, None]:
        with _opened(self.files[0], self.source) as (container, stream):
            if seek_to and not _seek(container, stream, seek_to):
                return
            time = seek_to
            awaits_key_frame = seek_to > 0
            for count, frame in enumerate(_decoded(container, stream)):
                if frame is None or frame.is_corrupt:
                    yield Damage(f"corrupt video data near {time:.0f} s")
                if frame is None or (awaits_key_frame and not frame.key_frame):
                    continue
                awaits_key_frame = False
                time = _seconds(stream, frame.pts, count)
                yield LazyFrame(time, partial(upright_frame, frame))


def open_video(path: Path) -> Video:
    source, file = str(path), path.absolute()
    with _opened(file, source) as (container, stream):
        declared = _declared_length(container, stream)
        found = 0.0
        if declared and _seek(container, stream, max(0.0, declared - 2)):
            found = _last_packet_end(container, stream)
    if not declared or found < declared - _LENGTH_TOLERANCE:
        with _opened(file, source) as (container, stream):
            found = _last_packet_end(container, stream)
    if not found:
        raise OddroadError(f"{source}: the video has no frames")
    is_cut = found < declared - _LENGTH_TOLERANCE
    damage = f"cut off at {found:.1f} s of {declared:.1f} s" if is_cut else None
    return Video(source=source, files=(file,), duration=found, damage=damage)


def upright_frame(frame: av.VideoFrame) -> Frame:
    check_size(frame.width, frame.height)
    pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
    return Frame(np.ascontiguousarray(pixels, np.uint8))


@contextmanager
def _opened(file: Path, source: str) -> Iterator[tuple[InputContainer, VideoStream]]:
    try:
        container = av.open(
            f"file:{file}", container_options=_LOCAL_ONLY, options=DECODER_LIMITS, metadata_errors="replace"
        )
    except av.FFmpegError as error:
        hint = " An MP4 that was cut off has lost its index." if file.suffix.lower() == ".mp4" else ""
        raise OddroadError(f"{source}: not a readable video ({error.strerror}).{hint}") from error
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, VideoStream) or stream.codec_context is None:
            raise OddroadError(f"{source}: holds no video that can be decoded")
        stream.codec_context.options = dict(DECODER_LIMITS)
        yield container, stream


def _decoded(container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame | None]:
    """Frames in display order, with None for each packet that is lost."""
    try:
        for packet in container.demux(stream):
            try:
                if packet.is_corrupt:
                    yield None
                yield from stream.decode(packet)
            except av.FFmpegError:
                yield None
    except av.FFmpegError:
        yield None
        with suppress(av.FFmpegError):
            yield from stream.decode(None)


def _seek(container: InputContainer, stream: VideoStream, seconds: float) -> bool:
    if stream.start_time is None or stream.time_base is None:  # a bare stream, without timestamps
        return False
    try:
        container.seek(stream.start_time + int(seconds / stream.time_base), stream=stream)
    except av.FFmpegError:
        return False
    return True


def _frame_period(stream: VideoStream) -> float:
    return 1 / float(stream.guessed_rate or _FALLBACK_FPS)


def _seconds(stream: VideoStream, ticks: int | None, count: int) -> float:
    if ticks is None or stream.start_time is None or stream.time_base is None:
        return count * _frame_period(stream)
    return max(0.0, float((ticks - stream.start_time) * stream.time_base))


def _declared_length(container: InputContainer, stream: VideoStream) -> float:
    """The length that the header gives the video stream, or 0."""
    if container.format.name == "avi" and stream.average_rate:  # its duration is guessed from the file's size
        return float(stream.frames / stream.average_rate)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    start = float((stream.start_time or 0) * (stream.time_base or 0))
    with suppress(KeyError, ValueError):
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))  # Matroska
        return 3600 * hours + 60 * minutes + seconds - start
    if container.duration and len(container.streams) == 1:  # else the sound may be the longer
        return container.duration / av.time_base - start
    return 0.0


def _last_packet_end(container: InputContainer, stream: VideoStream) -> float:
    end = 0.0
    with suppress(av.FFmpegError):  # decoding meets the same error, and reports it
        for count, packet in enumerate(container.demux(stream)):
            if packet.size:
                ticks = packet.dts if packet.pts is None else packet.pts
                length = float((packet.duration or 0) * (stream.time_base or 0)) or _frame_period(stream)
                end = max(end, _seconds(stream, ticks, count) + length)
    return end


def open_tracks(path: Path) -> Cameras:
    return Cameras([open_video(path)])
