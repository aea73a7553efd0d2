"""Webcams and network streams, of which only the newest frame matters."""

import errno
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import cv2

from oddroad.core.errors import OddroadError, UsageError
from oddroad.media.images.stills import as_rgb
from oddroad.media.recording import Frame

PATIENCE_SECONDS = 30.0
"""How long a source that has dropped is tried again."""

_WEBCAM = re.compile(r"webcam(?::(\d+))?|/dev/video(\d+)")
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+]+)://(.*)", re.DOTALL)
_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp", "rtp", "srt")
# No "file": a remote playlist must not read from this machine.
_PROTOCOLS = ",".join([*_SCHEMES, "tls", "crypto", "httpproxy"])
_CONNECT_SECONDS, _SILENCE_SECONDS = 15.0, 5.0
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 2.0

Decoder = Callable[[], Frame]
Connection = Generator[Decoder, None, None]
"""Frames as they arrive. It raises when the source drops, and ends only if the source is complete."""


def is_live(address: str) -> bool:
    return bool(_WEBCAM.fullmatch(address) or _URL.fullmatch(address))


def public_name(address: str) -> str:
    """The address without what may be secret. Cameras take passwords in the user, path and query alike."""
    if not (url := _URL.fullmatch(address)):
        return address
    authority = re.split(r"[/?#]", url[2], maxsplit=1)[0]
    # An @ further on may end a password that has a slash in it.
    host = "hidden" if "@" in url[2][len(authority) :] else authority.rpartition("@")[2]
    return f"{url[1]}://{host}"


def live_frames(
    address: str,
    stop: threading.Event,
    notify: Callable[[str], None] = lambda line: None,
    patience: float = PATIENCE_SECONDS,
) -> Generator[Frame, None, None]:
    """The newest frames of `webcam`, `webcam:N`, `/dev/videoN` or a URL, until `stop` is set.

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
        self.latest: tuple[int, float, Decoder] | None = None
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
            for decode in arrivals:
                now = time.monotonic()
                if not self._count:
                    self._first_arrival = now
                if self._dropped_at is not None:
                    self.news.append(f"{self._source}: reconnected after {now - self._last_arrival:.1f} s")
                with self.changed:
                    self.latest = self._count, now - self._first_arrival, decode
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

    options = {"protocol_whitelist": _PROTOCOLS, "rtsp_flags": "prefer_tcp", "tls_verify": "1"}
    options["analyzeduration"] = (
        "1000000"  # microseconds; FFmpeg's own 5 s would be 5 s blind after each drop
    )
    timeouts, stalled = (_CONNECT_SECONDS, _SILENCE_SECONDS), OddroadError("no answer in time")
    try:
        with av.open(url, container_options=options, timeout=timeouts, metadata_errors="replace") as source:
            if not source.streams.video:
                raise OddroadError("the stream has no video")
            stream = source.streams.video[0]
            stream.codec_context.options = dict(DECODER_LIMITS)
            is_file = url.startswith("http") and bool(source.duration or (source.size or 0) > 0)
            asked = time.monotonic()
            for packet in source.demux(stream):
                # After a time-out FFmpeg hands over what it still holds, and would then wait as long again.
                if time.monotonic() - asked >= _SILENCE_SECONDS:
                    raise stalled
                try:
                    frames = stream.decode(packet)
                except av.InvalidDataError:  # lost packets are normal on a network
                    frames = []
                for frame in frames:
                    yield partial(lambda *what: Frame(as_shown(*what)), frame, stream.sample_aspect_ratio)
                asked = time.monotonic()
            if not is_file:
                raise OddroadError("the sender hung up")
    except av.FFmpegError as error:
        # FFmpeg's own message, and so the chained error, holds the whole URL.
        cause = "the sender hung up" if error.errno == errno.EIO else error.strerror
        raise stalled if isinstance(error, av.ExitError) else OddroadError(cause) from None
