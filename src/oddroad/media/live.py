"""Webcams and network streams, of which only the newest frame matters."""

import errno
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.names import slug
from oddroad.media.images.stills import as_rgb, decode_image
from oddroad.media.recording import Frame
from oddroad.media.timing import ASSUMED_FPS

PATIENCE_SECONDS = 30.0
"""How long a source that has dropped is tried again."""

_WEBCAM = re.compile(r"webcam(?::(\d+))?|/dev/video(\d+)")
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+]+)://(.*)", re.DOTALL)
_HOST = re.compile(r"([\w.-]*|\[[0-9A-Fa-f:]+\])(:\d+)?")
_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp", "rtp", "srt")
# No "file": a remote playlist must not read from this machine.
_PROTOCOLS = ",".join([*_SCHEMES, "tls", "crypto", "httpproxy"])
_OPTIONS = {
    "protocol_whitelist": _PROTOCOLS,
    "rtsp_flags": "prefer_tcp",
    "tls_verify": "1",
    "analyzeduration": "1000000",  # microseconds; FFmpeg's own 5 s would be 5 s blind after each drop
}
_PICTURE_BRANDS = ("heic", "heix", "mif1", "avif")
_LARGEST_PICTURE_BYTES = 2**29
_CONNECT_SECONDS, _SILENCE_SECONDS = 15.0, 5.0
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 2.0

Decoder = Callable[[], Frame]


class _Stored(NamedTuple):
    """A frame of a file on a web server. It can wait, so it is never dropped."""

    time: float | None
    decode: Decoder


Connection = Generator[Decoder | _Stored, None, None]
"""Frames as they arrive. It raises when the source drops, and ends only if the source is complete."""


def is_live(address: str) -> bool:
    return bool(_WEBCAM.fullmatch(address) or _URL.fullmatch(address.strip()))


def public_name(address: str) -> str:
    """The address without what may be secret. Cameras take passwords in the user, path and query alike."""
    if not (url := _URL.fullmatch(address.strip())):
        return address
    authority = re.split(r"[/?#]", url[2], maxsplit=1)[0]
    # An @ further on may end a password that has a slash in it.
    host = authority.rpartition("@")[2]
    is_safe = "@" not in url[2][len(authority) :] and _HOST.fullmatch(host)
    return f"{url[1]}://{host if is_safe else 'hidden'}"


def live_frames(
    address: str,
    stop: threading.Event,
    notify: Callable[[str], None] = lambda line: None,
    patience: float = PATIENCE_SECONDS,
) -> Generator[Frame, None, None]:
    """The newest frames of `webcam`, `webcam:N`, `/dev/videoN` or a URL, until `stop` is set.

    A file on a web server gives all of its frames, which have a `file`. A picture there has no time.

    A source that drops is reconnected, with a line to `notify`, until it has been away for `patience` seconds.
    Call this on the main thread: macOS asks for leave to use a camera only there.
    """
    if webcam := _WEBCAM.fullmatch(address):
        number = int(webcam[1] or webcam[2] or 0)
        try:
            unused = [_open_webcam(number)]
        except OddroadError as error:
            raise OddroadError(f"{address}: {error}") from None
        return newest_frames(
            lambda: _webcam(unused.pop() if unused else _open_webcam(number)), address, stop, notify, patience
        )
    address = address.strip()
    if address.partition(":")[0] not in _SCHEMES:
        raise UsageError(f"{public_name(address)}: a stream's URL begins with one of {', '.join(_SCHEMES)}")
    return newest_frames(partial(_stream, address), public_name(address), stop, notify, patience)


def newest_frames(
    connect: Callable[[], Connection],
    name: str,
    stop: threading.Event,
    notify: Callable[[str], None] = lambda line: None,
    patience: float = PATIENCE_SECONDS,
) -> Generator[Frame, None, None]:
    """Drains the source on a thread, and yields the latest each time. Times count from the first arrival."""
    receiver = _Receiver(connect, name, patience)
    receiver.start()
    try:
        while not stop.is_set():
            with receiver.changed:
                if not (receiver.latest or receiver.news or receiver.has_ended):
                    receiver.changed.wait(timeout=0.1)
                taken, receiver.latest, has_ended = receiver.latest, None, receiver.has_ended
                receiver.changed.notify()
            while receiver.news:
                notify(receiver.news.popleft())
            if taken:
                yield replace(taken[2](), index=taken[0], time=taken[1])
            elif has_ended and receiver.failure:
                raise receiver.failure
            elif has_ended:
                return
    finally:
        receiver.abandoned.set()
        receiver.join(timeout=1)  # a source that has stalled is not waited for


class _Receiver(threading.Thread):
    def __init__(self, connect: Callable[[], Connection], name: str, patience: float) -> None:
        super().__init__(name="live", daemon=True)
        self._connect, self._source, self._patience = connect, name, patience
        self._count, self._first_arrival, self._last_arrival = 0, 0.0, 0.0
        self._dropped_at: float | None = None
        self.changed, self.abandoned = threading.Condition(), threading.Event()
        self.latest: tuple[int, float | None, Decoder] | None = None
        self.news: deque[str] = deque(maxlen=100)
        self.has_ended = False
        self.failure: Exception | None = None

    def run(self) -> None:
        try:
            while not self.abandoned.is_set():
                try:
                    return self._receive()
                except OddroadError as error:
                    self._wait_after(error)
        except Exception as error:
            self.failure = error
        finally:
            with self.changed:
                self.has_ended = True
                self.changed.notify()

    def _receive(self) -> None:
        with closing(self._connect()) as arrivals:
            for arrival in arrivals:
                now = time.monotonic()
                if not self._count:
                    self._first_arrival = now
                if self._dropped_at is not None:
                    self.news.append(f"{self._source}: reconnected after {now - self._last_arrival:.1f} s")
                with self.changed:
                    if isinstance(arrival, _Stored):
                        self._patience = 0  # it would begin again from its start
                        while self.latest and not self.abandoned.is_set():
                            self.changed.wait(timeout=0.1)
                        self.latest = self._count, *arrival
                    else:
                        self.latest = self._count, now - self._first_arrival, arrival
                    self.changed.notify()
                self._count, self._last_arrival, self._dropped_at = self._count + 1, now, None
                if self.abandoned.is_set():
                    return

    def _wait_after(self, error: OddroadError) -> None:
        """Raises if the source never worked, which is more likely a wrong address, or has been away too long."""
        now = time.monotonic()
        if not self._count or not self._patience:
            raise OddroadError(f"{self._source}: {error}") from None
        if self._dropped_at is None:
            self._dropped_at, elapsed = now, self._last_arrival - self._first_arrival
            self.news.append(f"{self._source}: {error} at {elapsed:.1f} s; reconnecting")
        if (away := now - self._dropped_at) >= self._patience:
            silence = now - self._last_arrival
            raise OddroadError(
                f"{self._source}: gave up after {silence:.0f} s without a frame ({error})"
            ) from None
        self.abandoned.wait(min(max(away / 2, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))


def _open_webcam(number: int) -> Any:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = cv2.VideoCapture(number)
    if not capture.isOpened():
        capture.release()
        raise OddroadError("no such camera, or it is in use, or this program has no leave to use it")
    return capture


def _webcam(capture: Any) -> Connection:
    try:
        while (grabbed := capture.read())[0]:
            yield partial(lambda bgr: Frame(as_rgb(bgr[..., ::-1])), grabbed[1])
        raise OddroadError("the camera stopped giving frames")
    finally:
        capture.release()


def _stream(url: str) -> Connection:
    import av

    from oddroad.media.video.decoding import DECODER_LIMITS
    from oddroad.media.video.display import as_shown

    def show(frame: av.VideoFrame) -> Frame:
        return Frame(as_shown(frame, pixel_aspect), file=file)

    stalled = OddroadError("no answer in time")
    try:
        with _connect(url) as source:
            if not source.streams.video:
                raise OddroadError("the stream has no video")
            stream = source.streams.video[0]
            stream.codec_context.options, pixel_aspect = dict(DECODER_LIMITS), stream.sample_aspect_ratio
            # A live playlist has a length too, and some cameras declare a vast one for what never ends.
            is_sized = source.format.name not in ("hls", "dash", "mpjpeg") and 0 < (source.size or 0) < 10**9
            has_end = source.duration or is_sized
            file = Path(slug(public_name(url))) if url.startswith("http") and has_end else None
            if url.startswith("http") and _is_picture(source, url):
                source.close()
                picture = Frame(_fetched_picture(url), file=Path(slug(public_name(url))))
                yield _Stored(None, lambda: picture)
                return
            asked, origin, shown = time.monotonic(), None, -1 / ASSUMED_FPS
            for packet in source.demux(stream):
                # After a time-out FFmpeg hands over what it still holds, and would then wait as long again.
                if time.monotonic() - asked >= _SILENCE_SECONDS:
                    raise stalled
                try:
                    frames = stream.decode(packet)
                except av.InvalidDataError:  # lost packets are normal on a network
                    frames = []
                for frame in frames:
                    origin = frame.time if origin is None else origin
                    shown = shown + 1 / ASSUMED_FPS if frame.pts is None else max(shown, frame.time - origin)
                    yield _Stored(shown, partial(show, frame)) if file else partial(show, frame)
                asked = time.monotonic()
            if not file:
                raise OddroadError("the sender hung up")
    except av.FFmpegError as error:
        # FFmpeg's own message, and so the chained error, holds the whole URL.
        cause = "the sender hung up" if error.errno == errno.EIO else error.strerror
        raise stalled if isinstance(error, av.ExitError) else OddroadError(cause) from None


def _connect(url: str, format: str | None = None) -> Any:
    import av

    timeouts = _CONNECT_SECONDS, _SILENCE_SECONDS
    return av.open(url, "r", format, container_options=_OPTIONS, timeout=timeouts, metadata_errors="replace")


def _is_picture(source: Any, url: str) -> bool:
    """FFmpeg takes one JPEG and an endless run of them for the same format."""
    if source.format.name == "image2" or source.metadata.get("major_brand") in _PICTURE_BRANDS:
        return True
    if not source.format.name.endswith("_pipe") or url.lower().endswith((".mjpeg", ".mjpg")):
        return False
    return (source.size or 0) > 0 or len(list(islice(_sent(source), 2))) < 2


def _sent(source: Any) -> Iterator[bytes]:
    """A server that declares no length ends by hanging up."""
    import av

    try:
        yield from (bytes(packet) for packet in source.demux() if packet.size)
    except av.FFmpegError as error:
        if error.errno != errno.EIO:
            raise


def _fetched_picture(url: str) -> NDArray[np.uint8]:
    """Its bytes are decoded as a file's are: FFmpeg would give other colours, and only one tile of a HEIC."""
    content = BytesIO()
    with _connect(url, "data") as source:
        for data in _sent(source):
            content.write(data)
            if content.tell() > _LARGEST_PICTURE_BYTES:
                raise OddroadError("it is too large for a picture")
    return decode_image(content, "the picture")
