"""Runs a detector over images, videos, bags or a live source."""

import threading
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.names import UniqueNames, printable, slug
from oddroad.core.progress import progress_bar
from oddroad.detecting.writer import SUBFOLDERS, DetectionWriter, Extras, Origin, detection_writer
from oddroad.detector import Detector
from oddroad.media.images import read_image
from oddroad.media.inputs import Input, find_inputs, open_recordings
from oddroad.media.live import is_live, live_frames, public_name
from oddroad.media.prefetch import prefetch
from oddroad.media.recording import Frame, Reading, Recording, describe_damage

# For the time left only: a second of video weighs as much as this many images, if every frame is taken.
_TYPICAL_FPS = 25


@dataclass
class Summary:
    frames: int = 0
    objects: int = 0
    objects_on_path: int = 0
    problems: list[str] = field(default_factory=list)
    """One line for each input, or part of one, that could not be read."""


@dataclass(frozen=True)
class _Step:
    origin: Origin
    frame: Frame
    progress: float


def detect(
    inputs: Sequence[str | Path],
    folder: Path,
    load_detector: Callable[[], Detector],
    extras: Extras | None = None,
    *,
    rate: float | None = None,
    topics: Collection[str] = (),
    stop: threading.Event | None = None,
) -> Summary:
    """Writes into `folder`. Setting `stop` ends the job after the current frame, with its files complete.

    `rate` samples videos and bags by time. The detector is loaded only once there is a frame for it.
    """
    summary, stop = Summary(), stop or threading.Event()
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; the output is a folder")
    if live := [str(item) for item in inputs if is_live(str(item)) and not Path(item).is_dir()]:
        if len(inputs) > 1 or rate or topics:
            raise UsageError("a webcam or stream goes alone: without other inputs, --rate or --topic")
        steps = _live_steps(live[0], stop, summary.problems)
    else:
        found = find_inputs(map(Path, inputs), [folder / name for name in SUBFOLDERS])
        summary.problems += found.problems
        steps = prefetch(_file_steps(found.inputs, rate, topics, summary.problems))
    with closing(steps):
        if (first := next(steps, None)) is None:
            return summary
        detector = load_detector()
        # A live source's first frame has grown old while the model loaded.
        steps_to_run = chain([next(steps, first) if live else first], steps)
        with detection_writer(folder, extras or Extras(), detector) as writer, progress_bar() as bar:
            task = bar.add_task("", total=None if live else 1)
            for step in steps_to_run:
                _run_step(step, detector, writer, summary)
                bar.update(task, completed=step.progress, description=printable(step.origin.source)[-40:])
                if stop.is_set():
                    break
    return summary


def _run_step(step: _Step, detector: Detector, writer: DetectionWriter, summary: Summary) -> None:
    try:
        result = detector(step.frame.image)
    except OddroadError as error:  # such as an ignore mask that fits other inputs, but not this one
        if (problem := f"{step.origin.source}: {error}") not in summary.problems:
            summary.problems.append(problem)
        return
    writer.write(step.origin, step.frame, result)
    summary.frames += 1
    summary.objects += len(result.objects)
    summary.objects_on_path += sum(found.on_path for found in result.objects)


def _live_steps(address: str, stop: threading.Event, problems: list[str]) -> Generator[_Step, None, None]:
    origin = Origin(public_name(address), Path(slug(public_name(address))))
    frames = live_frames(address, stop)
    try:
        yield from (_Step(origin, frame, 0) for frame in frames)
    except OddroadError as error:
        problems.append(str(error))


def _file_steps(
    inputs: Sequence[Input], rate: float | None, topics: Collection[str], problems: list[str]
) -> Iterator[_Step]:
    opened = open_recordings((item for item in inputs if item.kind != "image"), topics, sequence_fps=1)
    problems += opened.failures.values()
    recordings: dict[str, list[Recording]] = {}
    for recording in opened.recordings:
        recordings.setdefault(recording.source, []).append(recording)
    fps = rate or _TYPICAL_FPS
    total = (
        sum(item.kind == "image" for item in inputs) + fps * sum(r.duration for r in opened.recordings) or 1
    )
    names, done = UniqueNames(), 0.0
    for item in inputs:
        if item.kind == "image":
            done += 1
            origin = Origin(str(item.path), names.claim(item.name))
            try:
                yield _Step(origin, Frame(read_image(item.path)), done / total)
            except OddroadError as error:
                problems.append(str(error))
        for recording in recordings.get(str(item.path), ()):
            origin = Origin(recording.source, names.claim(item.name, recording.topic), recording.topic)
            reading = Reading(recording, rate)
            for frame in reading:
                yield _Step(origin, frame, (done + fps * (frame.time or 0)) / total)
            done += fps * recording.duration
            if line := describe_damage(recording, reading.damage):
                problems.append(line)
