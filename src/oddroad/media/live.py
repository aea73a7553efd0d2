"""Webcams and network streams, of which only the newest frame matters."""

import re
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

from oddroad.core.errors import OddroadError, UsageError
from oddroad.media.images import as_rgb
from oddroad.media.recording import Frame

_WEBCAM = re.compile(r"webcam(?::(\d+))?|/dev/video(\d+)")
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+]+)://(.*)", re.DOTALL)
_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp", "rtp", "srt")
# No "file": a remote playlist must not read from this machine.
_PROTOCOLS = ",".join([*_SCHEMES, "tls", "crypto", "httpproxy"])
_TIMEOUT_SECONDS = 15.0

Decoder = Callable[[], Frame]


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


def live_frames(address: str, stop: threading.Event) -> Iterator[Frame]:
    """Frames from `webcam`, `webcam:N`, `/dev/videoN` or a URL, until it ends or `stop` is set."""
    if webcam := _WEBCAM.fullmatch(address):
        return newest_frames(_webcam(int(webcam[1] or webcam[2] or 0), address), stop)
    if address.partition(":")[0] not in _SCHEMES:
        raise UsageError(f"{public_name(address)}: a stream's URL begins with one of {', '.join(_SCHEMES)}")
    return newest_frames(_stream(address), stop)


def newest_frames(arrivals: Generator[Decoder, None, None], stop: threading.Event) -> Iterator[Frame]:
    """Drains `arrivals` on a thread, and yields the latest each time. Times count from the first arrival."""
    changed, abandoned = threading.Condition(), threading.Event()
    latest: tuple[int, float, Decoder] | None = None
    has_ended = False
    failure: Exception | None = None

    def drain() -> None:
        nonlocal latest, has_ended, failure
        started = 0.0
        try:
            with closing(arrivals):
                for index, decode in enumerate(arrivals):
                    now = time.monotonic()
                    started = started or now
                    with changed:
                        latest = index, now - started, decode
                        changed.notify()
                    if abandoned.is_set():
                        break
        except Exception as error:
            failure = error
        with changed:
            has_ended = True
            changed.notify()

    thread = threading.Thread(target=drain, name="live", daemon=True)
    thread.start()
    try:
        while not stop.is_set():
            with changed:
                if not (latest or has_ended):
                    changed.wait(timeout=0.1)
                taken, latest, is_over = latest, None, has_ended
            if taken:
                yield replace(taken[2](), index=taken[0], time=taken[1])
            elif failure:
                raise failure
            elif is_over:
                return
    finally:
        abandoned.set()
        thread.join(timeout=1)  # a source that has stalled is not waited for


def _webcam(number: int, name: str) -> Generator[Decoder, None, None]:
    import cv2

    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = cv2.VideoCapture(number)
    try:
        if not capture.isOpened():
            raise OddroadError(f"{name}: no such camera, or it is in use")
        while (grabbed := capture.read())[0]:
            yield partial(lambda bgr: Frame(as_rgb(bgr[..., ::-1])), grabbed[1])
        raise OddroadError(f"{name}: the camera stopped giving frames")
    finally:
        capture.release()


def _stream(url: str) -> Generator[Decoder, None, None]:
    import av

    from oddroad.media.video import DECODER_LIMITS, upright_frame

    options = {"protocol_whitelist": _PROTOCOLS, "rtsp_flags": "prefer_tcp", "tls_verify": "1"}
    try:
        with av.open(
            url, container_options=options, timeout=_TIMEOUT_SECONDS, metadata_errors="replace"
        ) as source:
            if not source.streams.video:
                raise OddroadError(f"{public_name(url)}: the stream has no video")
            stream = source.streams.video[0]
            stream.codec_context.options = dict(DECODER_LIMITS)
            for packet in source.demux(stream):
                try:
                    frames = stream.decode(packet)
                except av.InvalidDataError:  # lost packets are normal on a network
                    continue
                yield from (partial(upright_frame, frame) for frame in frames)
    except av.FFmpegError as error:
        # FFmpeg's own message, and so the chained error, holds the whole URL.
        reason = "no answer in time" if isinstance(error, av.ExitError) else error.strerror
        raise OddroadError(f"{public_name(url)}: {reason}") from None
