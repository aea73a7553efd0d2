"""One camera's frames from any source, for a program's own loop."""

import logging
import os
import threading
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.names import printable
from oddroad.media.calibration import Calibration
from oddroad.media.drives.drive import Drive
from oddroad.media.inputs import drives_of, find_inputs, open_recordings
from oddroad.media.live import PATIENCE_SECONDS, is_live, live_frames
from oddroad.media.prefetch import prefetch
from oddroad.media.recording import Frame

_log = logging.getLogger("oddroad")


def frames_of(
    source: str | os.PathLike[str] | int,
    *,
    topic: str | None = None,
    rate: float | None = None,
    patience: float = PATIENCE_SECONDS,
) -> Generator[Frame, None, None]:
    """Frames with their times, from a webcam, URL, video, bag, photo, or folder of images or of one drive.

    A live source gives its newest frame each time, and is reconnected for `patience` seconds when it drops.
    A recording gives every frame, or `rate` a second. Images are timed at `rate`, or a second apart.
    Drops and damage are logged as warnings.
    """
    if not isinstance(source, str | os.PathLike | int):
        raise UsageError(f"a source is a path, a URL or a webcam's number, not a {type(source).__name__}")
    if rate is not None and not 0 < rate < float("inf"):
        raise UsageError(f"the rate is a positive number of frames a second, not {rate}")
    address = f"webcam:{source}" if isinstance(source, int) else os.fspath(source)
    if is_live(address) and not Path(address).is_dir():
        if topic or rate:
            raise UsageError("a webcam or stream has no topic or rate: its newest frame is always taken")
        return live_frames(address, threading.Event(), _warn, patience)
    return _recorded_frames(_only_drive(Path(address), topic, rate or 1.0), rate)


def calibration_of(bag: str | os.PathLike[str], topic: str | None = None) -> Calibration:
    """From the `CameraInfo` that goes with a camera topic. A bag with one camera needs no `topic`."""
    drive = _only_drive(Path(bag), topic, 1.0)
    if (calibration := drive.calibration()) is None:
        raise OddroadError(
            f"{drive.parts[0].recording.label}: no calibrated CameraInfo goes with this camera"
        )
    return calibration


def _only_drive(path: Path, topic: str | None, rate: float) -> Drive:
    found = find_inputs([path])
    opened = open_recordings(found.inputs, [topic] if topic else (), rate=rate)
    problems = [*found.problems, *opened.failures.values()]
    if not (drives := drives_of(opened.recordings)):
        raise OddroadError(problems[0])
    if len(drives) > 1:
        firsts = [drive.parts[0].recording for drive in drives]
        if len({recording.source for recording in firsts}) > 1:
            raise UsageError(f"{path} holds {len(drives)} recordings: name one of them")
        topics = ", ".join(str(recording.topic) for recording in firsts)
        raise UsageError(f"{path} has several cameras: name one as the topic, from {topics}")
    for line in (*problems, *found.notes, *opened.notes):
        _warn(line)
    return drives[0]


def _recorded_frames(drive: Drive, rate: float | None) -> Generator[Frame, None, None]:
    damage: list[str] = []
    has_frames = False
    with closing(prefetch(drive.frames(rate, damage.append))) as frames:
        for part, frame in frames:
            has_frames = True
            yield replace(frame, time=part.start + (frame.time or 0))
    if not has_frames:
        raise OddroadError(
            damage[0] if damage else f"{drive.parts[0].recording.label}: no frame could be decoded"
        )
    for line in damage:
        _warn(line)


def _warn(line: str) -> None:
    _log.warning("%s", printable(line))
