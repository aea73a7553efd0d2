import threading
from functools import partial

import cv2
import numpy as np
import pytest
from media.synthetic import number_of, numbered

from oddroad.core.errors import OddroadError, UsageError
from oddroad.media.live import live_frames, newest_frames, public_name
from oddroad.media.recording import Frame


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("rtsp://admin:secret@camera.test:554/live", "rtsp://camera.test:554"),
        ("rtsp://admin:se@cret@camera.test/live", "rtsp://camera.test"),
        ("rtsp://admin:se/cret@camera.test/live", "rtsp://hidden"),
        ("rtsp://camera.test/user=admin&password=secret", "rtsp://camera.test"),
        ("https://camera.test?token=secret", "https://camera.test"),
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


def test_a_webcam_gives_rgb_and_is_released(monkeypatch):
    released = []

    class Capture:
        def __init__(self, number):
            self.number, self.frames = (
                number,
                [(False, None), (True, np.full((8, 8, 3), (1, 2, 3), np.uint8))],
            )

        def isOpened(self):
            return True

        def read(self):
            return self.frames.pop()

        def release(self):
            released.append(self.number)

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    frames = live_frames("webcam:2", threading.Event(), patience=0)
    assert (next(frames).image == (3, 2, 1)).all()
    with pytest.raises(OddroadError, match="webcam:2: the camera stopped"):
        next(frames)
    assert released == [2]


def test_other_schemes_are_refused():
    with pytest.raises(UsageError, match="begins with one of rtsp"):
        live_frames("file:///a.mp4", threading.Event())
