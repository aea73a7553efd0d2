"""Webcams and network streams, of which only the newest frame matters."""

import errno
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import islice, takewhile
from pathlib import Path
from queue import Empty, Queue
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
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS, _POLL_SECONDS = 0.1, 2.0, 0.001

Decoder = Callable[[], Frame]


class _Arrival(NamedTuple):
    time: float | None
    decode: Decoder
    can_wait: bool = True
    """A frame of a file on a web server is never dropped."""
    number: int = 0


Connection = Generator[Decoder | _Arrival, None, None]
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
    latest: Queue[_Arrival] = Queue(maxsize=1)
    news: deque[str] = deque(maxlen=100)
    failures: list[Exception] = []
    abandoned = threading.Event()

    def receive() -> None:
        try:
            for arrival in _arrivals(connect, name, patience, news.append, abandoned):
                while arrival.can_wait and latest.full() and not abandoned.is_set():
                    time.sleep(_POLL_SECONDS)
                with suppress(Empty):
                    latest.get_nowait()
                latest.put(arrival)
        except Exception as error:
            failures.append(error)

    receiver = threading.Thread(target=receive, name="live", daemon=True)
    receiver.start()
    try:
        while not stop.is_set():
            has_ended, taken = not receiver.is_alive(), None
            with suppress(Empty):
                taken = latest.get(block=not has_ended, timeout=0.1)
            while news:
                notify(news.popleft())
            if taken:
                yield replace(taken.decode(), index=taken.number, time=taken.time)
            elif has_ended and failures:
                raise failures[0]
            elif has_ended:
                return
    finally:
        abandoned.set()
        receiver.join(timeout=1)  # a source that has stalled is not waited for


def _arrivals(
    connect: Callable[[], Connection],
    name: str,
    patience: float,
    tell: Callable[[str], None],
    abandoned: threading.Event,
) -> Iterator[_Arrival]:
    """Raises if the source never worked, which is more likely a wrong address, or has been away too long."""
    count, first, last, dropped_at = 0, 0.0, 0.0, None
    while not abandoned.is_set():
        try:
            with closing(connect()) as connection:
                for sent in takewhile(lambda _: not abandoned.is_set(), connection):
                    now = time.monotonic()
                    first = first if count else now
                    if dropped_at is not None:
                        tell(f"{name}: reconnected after {now - last:.1f} s")
                    arrival = (
                        sent if isinstance(sent, _Arrival) else _Arrival(now - first, sent, can_wait=False)
                    )
                    patience = 0 if arrival.can_wait else patience  # a file would begin again from its start
                    yield arrival._replace(number=count)
                    count, last, dropped_at = count + 1, now, None
            return
        except OddroadError as error:
            now = time.monotonic()
            if not count or not patience:
                raise OddroadError(f"{name}: {error}") from None
            if dropped_at is None:
                dropped_at = now
                tell(f"{name}: {error} at {last - first:.1f} s; reconnecting")
            if (away := now - dropped_at) >= patience:
                raise OddroadError(
                    f"{name}: gave up after {now - last:.0f} s without a frame ({error})"
                ) from None
            abandoned.wait(min(max(away / 2, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))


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
                yield _Arrival(None, lambda: picture)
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
                    yield _Arrival(shown, partial(show, frame)) if file else partial(show, frame)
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
