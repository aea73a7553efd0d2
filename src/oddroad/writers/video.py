"""An H.264 video that keeps its frames' times."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray
from PIL import Image, ImageOps

from oddroad.core.errors import OddroadError
from oddroad.core.files import atomic_path

_TICK = Fraction(1, 90_000)
_LONGEST_PAUSE_SECONDS = 600  # an MP4 cannot hold the jump of a clock that was set while recording


class VideoWriter:
    """The first frame sets the size; frames of another size are fitted into it, in proportion."""

    def __init__(self, container: OutputContainer, first: NDArray[np.uint8]) -> None:
        height, width, _ = first.shape
        self._container = container
        # No look-ahead: it would hold dozens of frames in memory.
        options = {"preset": "veryfast", "crf": "21", "tune": "zerolatency"}
        stream = container.add_stream("libx264", options=options)
        assert isinstance(stream, VideoStream)
        stream.width, stream.height = width, height
        stream.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"  # 4:2:0 needs even sides
        stream.time_base = stream.codec_context.time_base = _TICK
        self._stream = stream
        self._last_time = 0.0
        self._last_tick: int | None = None
        self._position = 0.0

    def add(self, image: NDArray[np.uint8], time: float) -> None:
        size = self._stream.width, self._stream.height
        if image.shape[1::-1] != size:
            image = np.array(ImageOps.pad(Image.fromarray(image), size))
        if self._last_tick is not None:
            self._position += min(max(time - self._last_time, 0), _LONGEST_PAUSE_SECONDS)
        frame = av.VideoFrame.from_ndarray(image, format="rgb24")
        frame.time_base = _TICK
        frame.pts = 0 if self._last_tick is None else max(self._last_tick + 1, round(self._position / _TICK))
        self._last_time, self._last_tick = time, frame.pts
        self._container.mux(self._stream.encode(frame))

    def flush(self) -> None:
        self._container.mux(self._stream.encode(None))


@contextmanager
def video_writer(path: Path, first: NDArray[np.uint8]) -> Iterator[VideoWriter]:
    """The file appears at `path` when the block ends. `first` gives the size, and is not yet added."""
    try:
        with (
            atomic_path(path) as scratch,
            av.open(f"file:{scratch.absolute()}", "w", format="mp4") as container,
        ):
            writer = VideoWriter(container, first)
            yield writer
            writer.flush()
    except av.FFmpegError as error:
        raise OddroadError(f"{path}: cannot write the video ({error.strerror})") from error
