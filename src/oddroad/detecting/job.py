"""Runs a detector over images, videos, bags or a live source."""

import threading
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from pathlib import Path

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.names import printable
from oddroad.core.progress import progress_bar
from oddroad.core.result import Result
from oddroad.core.side_by_side import MOST_AT_ONCE
from oddroad.detecting.inputs import inputs_besides
from oddroad.detecting.naming import COCO, DETECTIONS, Extras, Origin, Origins
from oddroad.detecting.writer import detection_writer
from oddroad.detector import Detector
from oddroad.media.images.stills import read_image
from oddroad.media.inputs import Input, open_recordings
from oddroad.media.live import is_live, live_frames
from oddroad.media.prefetch import prefetch
from oddroad.media.recording import Frame, Reading, Recording, describe_damage
from oddroad.tracking.camera import Camera
from oddroad.tracking.mount import Mount
from oddroad.tracking.options import TrackingOptions
from oddroad.tracking.pipeline import infer, track
from oddroad.tracking.tracker import Tracker
from oddroad.writers.output import claim_folder

# For estimates only: a second of video weighs as much as this many images, if every frame is taken.
_TYPICAL_FPS = 25


@dataclass
class Summary:
    frames: int = 0
    objects: int = 0
    objects_on_path: int = 0
    blind_frames: int = 0
    problems: list[str] = field(default_factory=list)
    """One line for each input, or part of one, that could not be read."""

    def count(self, result: Result) -> None:
        self.frames += 1
        self.objects += len(result.objects)
        self.objects_on_path += sum(found.on_path for found in result.objects)
        self.blind_frames += result.blind


@dataclass(frozen=True, eq=False)
class _Source:
    origin: Origin
    recording: Recording | None = None
    camera: Camera | None = None

    def frame(self, frame: Frame, progress: float = 0) -> "_SourceFrame":
        if self.camera:
            self.camera.check_shape(frame.image.shape)
        return _SourceFrame(**vars(frame), source=self, progress=progress)


@dataclass(frozen=True, eq=False, kw_only=True)
class _SourceFrame(Frame):
    source: _Source
    progress: float


def detect(
    inputs: Sequence[str | Path],
    folder: Path,
    load_detector: Callable[[int], Detector],
    extras: Extras | None = None,
    tracking: TrackingOptions | None = None,
    *,
    rate: float | None = None,
    topics: Collection[str] = (),
    overwrite: bool = False,
    stop: threading.Event | None = None,
    notify: Callable[[str], None] = lambda line: None,
) -> Summary:
    """Adds to `folder`. Setting `stop` ends the job after the current frame, with its files complete.

    `rate` samples videos and bags by time. The detector is loaded only once there is a frame for it, and is
    told how many it may take at once.
    """
    summary, stop = Summary(), stop or threading.Event()
    extras, tracking = extras or Extras(), tracking or TrackingOptions()
    mount = tracking.mount()
    live = [str(item) for item in inputs if is_live(str(item)) and not Path(item).is_dir()]
    if live and (len(inputs) > 1 or rate or topics):
        raise UsageError("a webcam or stream goes alone: without other inputs, --rate or --topic")
    writes = [DETECTIONS, COCO] if extras.coco else [DETECTIONS]
    with claim_folder(folder, "detect", writes=writes, overwrite=overwrite, adds=True) as output:
        origins = Origins(output, extras)
        if live:
            source = _source(origins.of_stream(live[0]), None, mount)
            frames = _live_frames(source, live_frames(live[0], stop, notify), summary.problems)
            at_once = 1
        else:
            found = inputs_besides(output, map(Path, inputs))
            opened = open_recordings(
                (item for item in found.inputs if item.kind != "image"), topics, rate=rate or 1
            )
            summary.problems += [*found.problems, *opened.failures.values()]
            sources = list(_file_sources(found.inputs, opened.recordings, origins, mount))
            for note in (*found.notes, *opened.notes):
                notify(note)
            frames = prefetch(_file_frames(sources, rate, summary.problems))
            # With few frames, threads would stand idle while the last are done.
            at_once = min(max(int(_expected_frames(sources, rate) / 2), 1), MOST_AT_ONCE)
        with closing(frames):
            if (first := next(frames, None)) is None:
                return summary
            detector = load_detector(at_once)
            # A live source's first frame has grown old while the model loaded.
            to_run = chain([next(frames, first) if live else first], frames)
            with detection_writer(output, extras, detector) as writer, progress_bar() as bar:
                task = bar.add_task("", total=None if live else 1)
                for frame, result in _results(to_run, detector, tracking, rate, stop, summary.problems):
                    writer.write(frame.source.origin, frame, result)
                    summary.count(result)
                    name = printable(frame.source.origin.source)[-40:]
                    bar.update(task, completed=frame.progress, description=name)
    return summary


def _results(
    frames: Iterator[_SourceFrame],
    detector: Detector,
    tracking: TrackingOptions,
    rate: float | None,
    stop: threading.Event,
    problems: list[str],
) -> Iterator[tuple[_SourceFrame, Result]]:
    def refused(frame: _SourceFrame, error: OddroadError) -> None:
        """Such as by an ignore mask that fits other inputs, but not this one."""
        if (problem := f"{frame.source.origin.source}: {error}") not in problems[-3:]:
            problems.append(problem)

    with closing(infer(detector, _until(stop, frames), detector.at_once, refused)) as inferred:
        for source, results in groupby(inferred, lambda pair: pair[0].source):
            tracker = Tracker(detector, camera=source.camera, corridor=tracking.corridor)
            tracker.tracks = tracking.tracks(rate, source.origin.is_timed)
            # A live frame is written at once.
            for frame, result in track(results, tracker, backfill=source.recording is not None):
                if not source.origin.is_timed:
                    result = replace(result, objects=[replace(found, id=None) for found in result.objects])
                yield frame, result


def _until(stop: threading.Event, frames: Iterator[_SourceFrame]) -> Iterator[_SourceFrame]:
    for frame in frames:
        yield frame
        if stop.is_set():
            return


def _source(origin: Origin, recording: Recording | None, mount: Mount | None) -> _Source:
    try:
        camera = mount.camera(recording and recording.calibration()) if mount else None
        return _Source(origin, recording, camera)
    except OddroadError as error:
        raise UsageError(f"{origin.source}: {error}") from None


def _file_sources(
    inputs: Sequence[Input], recordings: Sequence[Recording], origins: Origins, mount: Mount | None
) -> Iterator[_Source]:
    by_path: dict[str, list[Recording]] = {}
    for recording in recordings:
        by_path.setdefault(recording.source, []).append(recording)
    for item in inputs:
        if item.kind == "image":
            yield _source(origins.of_file(item), None, mount)
        for recording in by_path.get(str(item.path), ()):
            yield _source(origins.of_file(item, recording), recording, mount)


def _live_frames(
    source: _Source, frames: Generator[Frame, None, None], problems: list[str]
) -> Generator[_SourceFrame, None, None]:
    try:
        with closing(frames):
            yield from map(source.frame, frames)
    except OddroadError as error:
        problems.append(str(error))


def _expected_frames(sources: Sequence[_Source], rate: float | None) -> float:
    return sum((rate or _TYPICAL_FPS) * one.recording.duration if one.recording else 1 for one in sources)


def _file_frames(
    sources: Sequence[_Source], rate: float | None, problems: list[str]
) -> Iterator[_SourceFrame]:
    fps, done = rate or _TYPICAL_FPS, 0.0
    total = _expected_frames(sources, rate) or 1
    for source in sources:
        if (recording := source.recording) is None:
            done += 1
            try:
                yield source.frame(Frame(read_image(Path(source.origin.source))), done / total)
            except OddroadError as error:
                name = source.origin.source
                problems.append(str(error) if name in str(error) else f"{name}: {error}")
            continue
        reading = Reading(recording, rate)
        try:
            for frame in reading:
                yield source.frame(frame, (done + fps * (frame.time or 0)) / total)
        except (OddroadError, OSError) as error:  # such as a file that has vanished
            reading.damage.append(str(error))
        done += fps * recording.duration
        if line := describe_damage(recording, reading.damage, reading.unreadable):
            problems.append(line)
