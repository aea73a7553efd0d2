"""Runs a detector over images, videos, bags or a live source."""

import threading
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from operator import attrgetter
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
from oddroad.media.drives.drive import Drive
from oddroad.media.images.stills import read_image
from oddroad.media.inputs import Input, drives_of, open_recordings
from oddroad.media.live import is_live, live_frames
from oddroad.media.prefetch import prefetch
from oddroad.media.recording import Frame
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
    """What one tracker follows: a picture, a stream, or a drive with an origin for each of its parts."""

    origins: Sequence[Origin]
    drive: Drive | None = None
    camera: Camera | None = None
    is_live: bool = False

    def frame(self, frame: Frame, progress: float = 0, part: int = 0) -> "_SourceFrame":
        if self.camera:
            self.camera.check_shape(frame.image.shape)
        time = (self.drive.parts[part].start if self.drive else 0) + (frame.time or 0)
        origin = self.origins[part]
        return _SourceFrame(**vars(frame), source=self, origin=origin, drive_time=time, progress=progress)


@dataclass(frozen=True, eq=False, kw_only=True)
class _SourceFrame(Frame):
    source: _Source
    origin: Origin
    drive_time: float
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
            arriving = live_frames(live[0], stop, notify)
            frames = _live_frames(live[0], arriving, origins, mount, summary.problems)
            at_once = 1
        else:
            found = inputs_besides(output, map(Path, inputs))
            opened = open_recordings(
                (item for item in found.inputs if item.kind != "image"), topics, rate=rate or 1
            )
            summary.problems += [*found.problems, *opened.failures.values()]
            drives = drives_of(opened.recordings)
            sources = list(_file_sources(found.inputs, drives, origins, mount))
            for note in (*found.notes, *opened.notes, *(note for drive in drives for note in drive.notes)):
                notify(note)
            frames = prefetch(_file_frames(sources, rate, summary.problems))
            # With few frames, threads would stand idle while the last are done.
            at_once = min(max(int(_expected_frames(sources, rate) / 2), 1), MOST_AT_ONCE)
        with closing(frames):
            if (first := next(frames, None)) is None:
                return summary
            detector = load_detector(at_once)
            # A live source's first frame has grown old while the model loaded.
            to_run = chain([next(frames, first) if first.source.is_live else first], frames)
            with detection_writer(output, extras, detector) as writer, progress_bar() as bar:
                task = bar.add_task("", total=None if live else 1)
                for frame, result in _results(to_run, detector, tracking, rate, stop, summary.problems):
                    writer.write(frame.origin, frame, result)
                    summary.count(result)
                    name = printable(frame.origin.source)[-40:]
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
        if (problem := f"{frame.origin.source}: {error}") not in problems[-3:]:
            problems.append(problem)

    with closing(infer(detector, _until(stop, frames), detector.at_once, refused)) as inferred:
        for source, results in groupby(inferred, lambda pair: pair[0].source):
            tracker = Tracker(detector, camera=source.camera, corridor=tracking.corridor)
            tracker.tracks = tracking.tracks(rate, source.origins[0].is_timed)
            # A live frame is written at once.
            for frame, result in track(
                results, tracker, backfill=not source.is_live, time_of=attrgetter("drive_time")
            ):
                if not frame.origin.is_timed:
                    result = replace(result, objects=[replace(found, id=None) for found in result.objects])
                yield frame, result


def _until(stop: threading.Event, frames: Iterator[_SourceFrame]) -> Iterator[_SourceFrame]:
    for frame in frames:
        yield frame
        if stop.is_set():
            return


def _source(origins: Sequence[Origin], drive: Drive | None, mount: Mount | None) -> _Source:
    try:
        return _Source(origins, drive, mount.camera(drive and drive.calibration()) if mount else None)
    except OddroadError as error:
        raise UsageError(f"{origins[0].source}: {error}") from None


def _file_sources(
    inputs: Sequence[Input], drives: Sequence[Drive], origins: Origins, mount: Mount | None
) -> Iterator[_Source]:
    by_path = {str(item.path): item for item in inputs}
    beginning_at: dict[str, list[Drive]] = {}
    for drive in drives:
        beginning_at.setdefault(drive.parts[0].recording.source, []).append(drive)
    for item in inputs:
        if item.kind == "image":
            yield _source([origins.of_file(item)], None, mount)
        for drive in beginning_at.get(str(item.path), ()):
            files = [origins.of_file(by_path[part.recording.source], part.recording) for part in drive.parts]
            yield _source(files, drive, mount)


def _live_frames(
    address: str,
    frames: Generator[Frame, None, None],
    origins: Origins,
    mount: Mount | None,
    problems: list[str],
) -> Generator[_SourceFrame, None, None]:
    """Only its first frame shows whether an address is a camera's, a video file's or a picture's."""
    try:
        with closing(frames):
            for first in frames:
                origin = origins.of_stream(address, is_picture=first.time is None)
                source = replace(_source([origin], None, mount), is_live=first.file is None)
                yield from map(source.frame, chain([first], frames))
    except UsageError:
        raise
    except OddroadError as error:
        problems.append(str(error))


def _expected_frames(sources: Sequence[_Source], rate: float | None) -> float:
    seconds = sum(part.recording.duration for one in sources if one.drive for part in one.drive.parts)
    return (rate or _TYPICAL_FPS) * seconds + sum(not one.drive for one in sources)


def _file_frames(
    sources: Sequence[_Source], rate: float | None, problems: list[str]
) -> Iterator[_SourceFrame]:
    fps, done, total = rate or _TYPICAL_FPS, 0.0, _expected_frames(sources, rate) or 1
    for source in sources:
        name = source.origins[0].source
        try:
            if drive := source.drive:
                for part, frame in drive.frames(rate, problems.append):
                    progress = (done + fps * (part.start + (frame.time or 0))) / total
                    yield source.frame(frame, progress, drive.parts.index(part))
            else:
                yield source.frame(Frame(read_image(Path(name))), (done + 1) / total)
        except OddroadError as error:
            problems.append(str(error) if name in str(error) else f"{name}: {error}")
        done += _expected_frames([source], rate)
