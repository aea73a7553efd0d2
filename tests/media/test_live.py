import socket
import threading
import time
from contextlib import nullcontext
from functools import partial
from itertools import pairwise

import cv2
import numpy as np
import pytest
from media.rtsp import FPS, rtsp_camera
from media.synthetic import number_of, numbered, write_video

from oddroad.core.errors import OddroadError, UsageError
from oddroad.media import live
from oddroad.media.live import live_frames, newest_frames, public_name
from oddroad.media.recording import Frame
from oddroad.media.source import frames_of


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("rtsp://admin:secret@camera.test:554/live", "rtsp://camera.test:554"),
        ("rtsp://admin:se@cret@camera.test/live", "rtsp://camera.test"),
        ("rtsp://admin:se/cret@camera.test/live", "rtsp://hidden"),
        ("rtsp://camera.test/user=admin&password=secret", "rtsp://camera.test"),
        ("https://camera.test?token=secret", "https://camera.test"),
        (" rtsp://admin:secret@camera.test/live\n", "rtsp://camera.test"),
        ("rtsp://admin:secret/live", "rtsp://hidden"),
        ("webcam:1", "webcam:1"),
    ],
)
def test_public_names_hold_no_secrets(address, name):
    assert public_name(address) == name


def test_frames_that_arrive_meanwhile_are_dropped_for_the_newest():
    first_taken, all_sent = threading.Event(), threading.Event()

    def camera():
        for _, image in numbered(9):
            yield partial(Frame, image)
            first_taken.wait(60)
        all_sent.set()

    frames = newest_frames(camera, "camera", threading.Event())
    assert next(frames).index == 0
    first_taken.set()
    all_sent.wait(60)
    assert [(frame.index, number_of(frame.image)) for frame in frames] == [(8, 8)]


@pytest.mark.slow
def test_a_webcam_is_opened_on_the_callers_thread_and_again_when_it_drops(monkeypatch):
    threads, released, news = [], [], []

    class Capture:
        def __init__(self, number):
            threads.append(threading.current_thread())
            self.number = number
            self.frames = [(False, None), (True, np.full((8, 8, 3), (1, 2, 3), np.uint8))]

        def isOpened(self):
            return len(threads) in (1, 3)

        def read(self):
            return self.frames.pop()

        def release(self):
            released.append(self.number)

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    frames, taken = live_frames("webcam:2", threading.Event(), news.append, patience=1), []
    assert threads == [threading.current_thread()]
    with pytest.raises(OddroadError, match="webcam:2: gave up"):
        taken.extend(frames)
    assert taken[-1].index == 1
    assert (taken[-1].image == (3, 2, 1)).all()
    assert ["reconnected" in line for line in news] == [False, True, False]
    assert released == [2] * len(threads)


def at_once():
    event = threading.Event()
    event.set()
    return event


@pytest.mark.slow
def test_an_rtsp_camera_that_hangs_up_is_reconnected_and_keeps_its_clock(caplog):
    images, frames = [image for _, image in numbered(140)], []
    with (
        rtsp_camera((images[:70], at_once()), (images[70:], at_once())) as url,
        pytest.raises(OddroadError, match=r"rtsp://127.0.0.1:\d+: gave up after") as failure,
    ):
        frames.extend(frames_of(url, patience=1))
    numbers = [number_of(frame.image) for frame in frames]
    assert numbers == sorted(set(numbers)) and numbers[0] < 70 and numbers[-1] > 130
    assert all(a.time < b.time and a.index < b.index for a, b in pairwise(frames))
    assert frames[-1].time > 70 / FPS
    assert [line.split()[-1] for line in caplog.messages] == ["reconnecting", "s", "reconnecting"]
    assert "secret" not in caplog.text + str(failure.value)


@pytest.mark.slow
def test_a_stall_is_noticed_after_one_time_out(monkeypatch):
    monkeypatch.setattr(live, "_SILENCE_SECONDS", 2.0)
    with rtsp_camera(([image for _, image in numbered(80)], threading.Event())) as url:
        with pytest.raises(OddroadError, match="no answer in time"):
            for _ in frames_of(url, patience=0):
                last_frame = time.monotonic()
        assert time.monotonic() - last_frame < 3.8


@pytest.mark.posix
def test_an_address_that_never_worked_is_not_tried_again():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(OddroadError, match=r"^rtsp://127.0.0.1:\d+: Connection refused$"):
            next(frames_of(f"rtsp://127.0.0.1:{unused.getsockname()[1]}/live"))


@pytest.mark.parametrize("has_length", [True, False])
def test_only_a_file_of_known_length_ends_without_an_error(tmp_path, has_length):
    content = write_video(tmp_path / "a.ts", numbered(30)).read_bytes()
    length = f"Content-Length: {len(content)}\r\n" if has_length else ""

    def answer(server):
        with server.accept()[0] as client:
            client.recv(4096)
            client.sendall(f"HTTP/1.0 200 OK\r\n{length}\r\n".encode() + content)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, args=[server], daemon=True).start()
        frames = []
        with nullcontext() if has_length else pytest.raises(OddroadError, match="hung up"):
            frames.extend(frames_of(f"http://127.0.0.1:{server.getsockname()[1]}/a.ts", patience=0))
    assert len(frames) == 30 if has_length else number_of(frames[-1].image) >= 25


def test_other_schemes_are_refused():
    with pytest.raises(UsageError, match="begins with one of rtsp"):
        live_frames("file:///a.mp4", threading.Event())
