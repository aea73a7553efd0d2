"""An H.264 video that keeps its frames' times."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import IO

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange
from av.video.stream import VideoStream
from numpy.typing import NDArray
from PIL import Image, ImageOps

from oddroad.core.errors import OddroadError

_TICK = Fraction(1, 90_000)
_LONGEST_PAUSE_SECONDS = 600  # an MP4 cannot hold the jump of a clock that was set while recording
_MANY_PIXELS = 2_500_000  # beyond this, careful encoding would take longer than a quick model
_BT601 = 6  # FFmpeg's AVCOL_SPC_SMPTE170M. Untagged, a player takes a large video for BT.709
# Each frame is a fragment that plays as soon as it is written. Closing makes an ordinary MP4 of them.
_GROWING = {"movflags": "hybrid_fragmented+frag_every_frame", "flush_packets": "1"}


class VideoWriter:
    """Frames of another size are fitted into the video's, in proportion."""

    def __init__(self, container: OutputContainer, shape: tuple[int, ...], quality: int) -> None:
        height, width = shape[:2]
        self._container = container
        preset = "ultrafast" if height * width > _MANY_PIXELS else "veryfast"
        # No look-ahead: it would hold dozens of frames in memory.
        options = {"preset": preset, "crf": str(quality), "tune": "zerolatency"}
        stream = container.add_stream("libx264", options=options)
        assert isinstance(stream, VideoStream)
        stream.width, stream.height = width, height
        stream.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"  # 4:2:0 needs even sides
        stream.time_base = stream.codec_context.time_base = _TICK
        stream.codec_context.colorspace, stream.codec_context.color_range = _BT601, ColorRange.MPEG
        self._stream = stream
        self._last_time = 0.0
        self._last_tick: int | None = None
        self._position = 0.0
        self._first_packets: list[av.Packet] = []

    def add(self, image: NDArray[np.uint8], time: float) -> None:
        size = self._stream.width, self._stream.height
        if image.shape[1::-1] != size:
            image = np.array(ImageOps.pad(Image.fromarray(image), size))
        if self._last_tick is not None:
            self._position += min(max(time - self._last_time, 0), _LONGEST_PAUSE_SECONDS)
        if self._stream.pix_fmt == "yuv420p":
            planes = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420), np.uint8)
            frame = av.VideoFrame.from_numpy_buffer(planes, format="yuv420p")
        else:
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
        frame.time_base = _TICK
        frame.pts = 0 if self._last_tick is None else max(self._last_tick + 1, round(self._position / _TICK))
        is_first, self._last_time, self._last_tick = self._last_tick is None, time, frame.pts
        packets = self._first_packets + self._stream.encode(frame)
        # The file is not opened until it can be made to play, which takes a second frame.
        self._first_packets = packets if is_first else []
        if not is_first:
            self._container.mux(packets)

    def flush(self) -> None:
        self._container.mux(self._first_packets + self._stream.encode(None))


@contextmanager
def video_writer(
    target: Path | IO[bytes], first: NDArray[np.uint8], quality: int = 21
) -> Iterator[VideoWriter]:
    """A path is written in place, and plays up to the frame before the last if the process is killed.

    `first` gives the size, and is not yet added. `quality` is x264's rate factor: higher is coarser.
    """
    shape = first.shape
    file, options = (f"file:{target.absolute()}", _GROWING) if isinstance(target, Path) else (target, {})
    try:
        with av.open(file, "w", format="mp4", container_options=options) as container:
            writer = VideoWriter(container, shape, quality)
            yield writer
            writer.flush()
    except av.FFmpegError as error:
        if isinstance(error, OSError):  # such as a full disk, which the output folder words
            raise
        raise OddroadError(f"cannot encode a video of {shape[1]}×{shape[0]}: {error.strerror}") from error
