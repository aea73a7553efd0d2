"""Finding a video file's tracks, each a camera, and what is amiss with them."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from oddroad.core.errors import OddroadError
from oddroad.media.recording import Cameras, Recording
from oddroad.media.timing import ASSUMED_FPS, has_bursts, unpacked
from oddroad.media.video.containers import (
    BARE_FORMATS,
    DECODING_TIME_FORMATS,
    STREAM_FORMATS,
    TRANSPORT_PACKET_BYTES,
    Packets,
    format_of,
    joined_video_bytes,
    last_transport_packet,
    open_container,
    packets_of,
    seek,
)
from oddroad.media.video.decoding import DECODER_LIMITS
from oddroad.media.video.timetable import Survey
from oddroad.media.video.track import Video

# These are sought by their own timestamps, if those look regular. Others are gone through once, on opening.
_INDEXED_FORMATS = ("mov", "matroska", "avi", "asf", "mxf")
_NO_CAMERA = Disposition.attached_pic | Disposition.timed_thumbnails
_HEAD_PACKETS, _MOST_DECODED = 64, 300
# Containers round their length, and the last frame's own length is not always stored.
_LENGTH_TOLERANCE = 0.5
_FASTEST_FPS = 480
# H.264 and H.265 never have three zero bytes in a row; a memory card that failed does.
_BLANK = bytes(512)


def open_video(path: Path) -> Recording:
    """The first camera."""
    return open_tracks(path).recordings[0]


def open_tracks(path: Path, fps: float | None = None) -> Cameras:
    """`fps` is the rate of a bare stream that states none."""
    source, file = str(path), path.absolute()
    if not file.stat().st_size:
        raise OddroadError(f"{source}: the file is empty")
    videos, failures, passed_over = [], {}, {}
    with open_container(file, source) as container:
        streams = container.streams.video
        cameras = [stream for stream in streams if not stream.disposition & _NO_CAMERA]
        for track, stream in enumerate(streams):
            topic = f"track-{track + 1}"
            if stream not in cameras:
                passed_over[topic] = "a cover picture or thumbnails, passed over"
            elif stream.codec_context is None:
                failures[topic] = "its codec cannot be decoded"
            else:
                video = Video(
                    source=source,
                    files=(file,),
                    duration=_declared_length(container, stream),
                    topic=topic if len(cameras) > 1 else None,
                    format=format_of(container),
                    track=track,
                    stream_id=stream.id,
                    header=stream.codec_context.extradata,
                    pixel_aspect=stream.sample_aspect_ratio,
                    tags=stream.metadata | container.metadata,
                )
                if measured := _by_its_ends(video) or _gone_through(video, fps):
                    videos.append(measured)
                else:
                    failures[topic] = "the video has no frames"
    if not videos:
        raise OddroadError(f"{source}: {next(iter(failures.values()), 'holds no video')}")
    if videos[0].format == "mov" and (size := joined_video_bytes(file)):
        failures["after its end"] = (
            f"another video of {size / 1e6:.1f} MB is joined on, and is not read: split the file"
        )
    return Cameras(videos, failures, passed_over)


def _by_its_ends(video: Video) -> Video | None:
    """Without going through the file, if its index, start and end show nothing amiss."""
    if video.format not in _INDEXED_FORMATS or not video.duration:
        return None
    with video.opened() as (container, stream):
        if video.format == "mov":
            ticks = np.fromiter((entry.timestamp for entry in stream.index_entries), np.float64)
            if has_bursts(ticks * float(stream.time_base or 0)):
                return None
        # The index of Matroska and ASF has only key frames, so it would not show a burst between them.
        count = None if video.format in ("matroska", "asf") else _HEAD_PACKETS
        head = _survey(video, islice(packets_of(container, stream), count))
        if not head.is_regular or head.first_key > head.shown[0]:
            return None
        origin = float(head.shown[0])
        if not seek(container, stream, origin + max(0.0, video.duration - 2)):
            return None
        tail = _survey(video, packets_of(container, stream))
    if not tail.is_regular or abs(tail.end - origin - video.duration) > _LENGTH_TOLERANCE:
        return None
    return replace(
        video,
        duration=round(tail.end - origin, 6),
        origin=origin,
        last_time=float(tail.shown[-1] - origin),
        in_turn=head.in_turn and tail.in_turn,
    )


def _gone_through(video: Video, fps: float | None) -> Video | None:
    is_bare, notes, blank_bytes = video.format in BARE_FORMATS, [], 0

    def counting_blanks(packets: Packets) -> Packets:
        nonlocal blank_bytes
        for packet, follows_loss in packets:
            blank_bytes += len(_BLANK) * bytes(packet).count(_BLANK) if packet else 0
            yield packet, follows_loss

    with video.opened() as (container, stream):
        packets = packets_of(container, stream)
        survey = _survey(video, counting_blanks(packets) if video.format in ("h264", "hevc") else packets)
    if not len(survey.shown):
        return None
    if is_bare and not (fps := _stated_rate(video) or fps):
        fps = ASSUMED_FPS
        notes.append(
            f"it states no rate, so {fps:g} frames a second are assumed; --sequence-fps gives another"
        )
    timetable = survey.timetable(fps if is_bare else None, is_stream=video.format in STREAM_FORMATS)
    declared, found = video.duration, round(timetable.duration, 6)
    video = replace(
        video,
        duration=found,
        last_time=timetable.last_time,
        in_turn=survey.in_turn,
        sections=timetable.sections,
        notes=(*notes, *timetable.notes),
    )
    if video.format not in STREAM_FORMATS and found < declared - _LENGTH_TOLERANCE:
        return replace(
            video, damage=f"cut off at {found:.1f} s of {declared:.1f} s", unreadable=((found, declared),)
        )
    # These declare no length, so what is lost can be told only in bytes.
    if video.format in ("mpegts", "mpeg", "flv"):
        blank_bytes = _bytes_after_last_packet(video, int(survey.positions.max()))
    if share := round(100 * blank_bytes / video.files[0].stat().st_size):
        return replace(video, damage=f"{share} % of the file holds nothing that can be read")
    return _with_abrupt_end(video) if video.format in STREAM_FORMATS else video


def _with_abrupt_end(video: Video) -> Video:
    """A stream declares no length, but one that was cut off ends within a packet or a frame."""
    packet = last_transport_packet(video.files[0]) if video.format == "mpegts" else b""
    if 0 < len(packet) < TRANSPORT_PACKET_BYTES or _ends_within_a_frame(video):
        return replace(video, damage=f"cut off at {video.duration:.1f} s")
    # H.265's decoder does not notice. A frame's last packet is padded, unless the frame happens to fill it.
    is_video = packet and int.from_bytes(packet[1:3]) & 0x1FFF == video.stream_id
    if is_video and not packet[3] & 0x20 and packet[-2:] not in (b"\0\0", b"\xff\xff"):
        return replace(video, notes=(*video.notes, f"it seems to be cut off at {video.duration:.1f} s"))
    return video


def _ends_within_a_frame(video: Video) -> bool:
    last = video.sections[-1]
    with video.entered(last) as (stream, packets):
        decoder: Any = stream.codec_context
        if decoder is None or len(unpacked(last.times)) > _MOST_DECODED:
            return False
        decoder.extradata = decoder.extradata or video.header
        decoder.options = {**DECODER_LIMITS, "err_detect": "explode"}
        is_broken = False
        for packet, _ in packets:
            try:
                decoder.decode(packet)
                is_broken = False
            except av.FFmpegError:
                is_broken = True
        return is_broken


def _bytes_after_last_packet(video: Video, last: int) -> int:
    """Of any stream; `last` is the position of the video's last. 0 if they are few enough to be padding."""
    size = video.files[0].stat().st_size
    if last < 0.9 * size:
        offset = last if video.format in STREAM_FORMATS else 0
        with suppress(OddroadError, av.FFmpegError, IndexError), video.opened(offset) as (container, _):
            for packet in container.demux():
                last = max(last, (packet.pos or 0) + round(1.1 * packet.size))
    return size - last if last < 0.9 * size - 4096 else 0


def _survey(video: Video, packets: Packets) -> Survey:
    return Survey(packets, has_display_times=video.format not in DECODING_TIME_FORMATS)


def _stated_rate(video: Video) -> float | None:
    """From the codec's own header, by a new decoder: the one that FFmpeg probed with has a default filled in."""
    with video.opened() as (container, stream):
        decoder: Any = av.CodecContext.create(stream.codec_context.name, "r")
        decoder.options, decoder.extradata = dict(DECODER_LIMITS), video.header
        for packet in islice((packet for packet in container.demux(stream) if packet.is_keyframe), 1):
            with suppress(av.FFmpegError):
                decoder.decode(packet)
        return float(decoder.framerate) if decoder.framerate and decoder.framerate <= _FASTEST_FPS else None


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
