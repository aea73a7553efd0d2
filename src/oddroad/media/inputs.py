"""From the paths that a user names to images, videos and bags."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Literal

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.names import counted
from oddroad.media.folders import files_below, is_hidden, natural_key
from oddroad.media.images.stills import IMAGE_SUFFIXES, count_pages, is_image, open_picture
from oddroad.media.recording import Cameras, Recording
from oddroad.media.sequence import open_pages, open_sequence

Kind = Literal["image", "pages", "video", "bag"]

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".3g2", ".asf", ".avi", ".dav", ".flv", ".ivf", ".m2t", ".m2ts", ".m2v", ".m4v", ".mkv", ".mov"}
    | {".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogv", ".qt", ".ts", ".vob", ".webm", ".wmv", ".y4m"}
    | {".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"}
)
_ROS2_ENDINGS = (".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_BAG_ENDINGS = (".bag", ".bag.active", *_ROS2_ENDINGS)
# Pictures and recordings that users may expect to be read, and are told are not.
_UNREAD_SUFFIXES = frozenset(
    {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".raw", ".rw2", ".srw", ".gpr"}
    | {".exr", ".hdr", ".j2k", ".jxl", ".pcx", ".pfm", ".psd", ".qoi", ".tga", ".insp"}
    | {".360", ".braw", ".insv", ".r3d", ".svo", ".svo2", ".yuv", ".dv", ".rm", ".rmvb"}
)
_SINGLE_PAGE_SUFFIXES = (".jpg", ".jpeg", ".bmp", ".pgm", ".ppm")


@dataclass(frozen=True)
class Input:
    path: Path
    kind: Kind
    name: Path
    """Its path below the folder that was named, without a suffix."""


@dataclass
class Found:
    inputs: list[Input] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One line for each path that gave nothing, and for each kind of picture that cannot be read."""
    notes: list[str] = field(default_factory=list)
    """One line for each thing that was passed over at no loss."""


@dataclass
class Opened:
    recordings: list[Recording] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """One line for each source, or camera of one, that could not be opened."""
    notes: list[str] = field(default_factory=list)
    """One line for each thing that was assumed, mended, or passed over at no loss."""


def find_inputs(
    paths: Iterable[Path], outputs: Collection[Path] = (), skip: Callable[[Path], bool] = lambda path: False
) -> Found:
    """Searches folders at any depth, in natural order, passing over hidden files and other kinds of file.

    `outputs` are the folders that the caller will write into: they are not searched, and may hold no input.
    Files in folders for which `skip` holds are passed over too.
    """
    found, seen = Found(), set()
    written = {folder.resolve() for folder in outputs}
    for path in paths:
        if any(path.resolve().is_relative_to(folder) for folder in written):
            raise UsageError(f"{path} is where output would be written: choose another output folder")
        if not path.exists():
            if url := re.match(r"([A-Za-z]{2,}):[/\\]", str(path)):  # the rest may hold a password
                raise UsageError(
                    f"{url[1]}:// is a URL: only `detect` reads streams, so name a file or folder"
                )
            found.problems.append(f"{path}: no such file or folder")
            continue
        if path.is_dir():
            inputs = list(_search(path, written, skip, found))
        elif path.suffix.lower() in _UNREAD_SUFFIXES:  # a raw photo would open as its small preview
            found.problems.append(f"{path}: {path.suffix} is not read; convert it to JPEG, PNG or MP4")
            continue
        else:
            inputs = [Input(path, _kind(path) or _kind_by_content(path), Path(path.stem))]
        if not inputs:
            found.problems.append(f"{path}: holds no images, videos or bags")
        for item in inputs:
            if (identity := item.path.parent.resolve() / item.path.name) not in seen:
                seen.add(identity)
                found.inputs.append(item)
    return found


def open_recordings(
    inputs: Iterable[Input],
    topics: Collection[str] = (),
    sequence_fps: float | None = None,
    rate: float = 1.0,
) -> Opened:
    """Opens videos and bags, and makes one recording of each folder's images.

    If `topics` are named, files with several cameras give only those. Without `sequence_fps` images are no
    sequence, and each gets a slot of its own at `rate`.
    """
    opened, images = Opened(), []
    wanted = {topic.lstrip("/") for topic in topics}
    present: set[str] = set()
    known: set[str] = set()
    for item in inputs:
        if item.kind == "image":
            images.append(item.path)
            continue
        try:
            cameras = _open_input(item, sequence_fps, rate)
        except OddroadError as error:
            opened.failures[str(item.path)] = str(error)
            continue
        present.update(cameras.names)
        known.update(cameras.names, (str(recording.topic) for recording in cameras.on_request))
        _add_cameras(opened, item.path, cameras, wanted)
    if missing := wanted - {name.lstrip("/") for name in known}:
        unknown = ", ".join(topic for topic in topics if topic.lstrip("/") in missing)
        if present or not opened.failures:
            raise UsageError(f"no camera topic {unknown}; there are: {', '.join(sorted(present)) or 'none'}")
    images.sort(key=lambda path: (path.parent, natural_key(path)))
    for folder, group in groupby(images, key=lambda path: path.parent):
        opened.recordings.append(open_sequence(folder, list(group), sequence_fps, rate))
    return opened


def _open_input(item: Input, sequence_fps: float | None, rate: float) -> Cameras:
    try:
        if item.kind == "pages":
            return Cameras([open_pages(item.path, sequence_fps, rate)])
        if item.kind == "video":
            from oddroad.media.video.opening import open_tracks

            return open_tracks(item.path, sequence_fps)
        from oddroad.media.bags.opening import open_bag

        return open_bag(item.path, _ros2_files(item.path) if item.path.is_dir() else [item.path])
    except OSError as error:
        raise OddroadError(f"{item.path}: {error.strerror or error}") from error


def _add_cameras(opened: Opened, path: Path, cameras: Cameras, wanted: set[str]) -> None:
    def is_wanted(topic: str | None) -> bool:
        return not wanted or topic is None or topic.lstrip("/") in wanted

    offered = [*cameras.recordings, *(cameras.on_request if wanted else ())]
    recordings = [recording for recording in offered if is_wanted(recording.topic)]
    failures = {topic: cause for topic, cause in cameras.failures.items() if is_wanted(topic)}
    if not (recordings or failures):
        cause = (
            f"its camera topics are {', '.join(cameras.names)}" if wanted else "no camera topic has messages"
        )
        opened.failures[str(path)] = f"{path}: {cause}"
    opened.recordings += recordings
    opened.failures |= {f"{path} {topic}": f"{path} {topic}: {cause}" for topic, cause in failures.items()}
    opened.notes += [f"{recording.label}: {note}" for recording in recordings for note in recording.notes]
    if not wanted:
        opened.notes += [f"{path} {topic}: {why}" for topic, why in cameras.passed_over.items()]


def _search(root: Path, written: set[Path], skip: Callable[[Path], bool], found: Found) -> Iterator[Input]:
    def is_leaf(folder: Path) -> bool:
        return folder.resolve() in written or _is_ros2_bag(folder)

    unread: dict[str, list[Path]] = defaultdict(list)
    stems, unnamed = set(), []
    for path in files_below(root, is_leaf, found.problems.append):
        if path.is_dir():
            if path.resolve() not in written:
                yield Input(
                    path, "bag", path.relative_to(root) if path != root else Path(root.resolve().name)
                )
        elif skip(path):
            continue
        elif kind := _kind(path):
            stems.add(path.with_suffix(""))
            yield Input(path, kind, path.relative_to(root).with_suffix(""))
        elif path.suffix.lower() in _UNREAD_SUFFIXES:
            unread[path.suffix.lower()].append(path)
        elif path.is_file() and is_image(path):
            unnamed.append(path)
    if unnamed:  # often thumbnails or backups
        found.notes.append(f"{_first_of(unnamed)}: passed over, for want of a picture's suffix")
    for suffix, paths in unread.items():
        if lost := [path for path in paths if path.with_suffix("") not in stems]:
            found.problems.append(f"{_first_of(lost)}: {suffix} is not read; convert it to JPEG, PNG or MP4")
        else:
            found.notes.append(
                f"{root}: {counted(len(paths), f'{suffix} file')} passed over for readable copies"
            )


def _first_of(paths: Sequence[Path]) -> str:
    return f"{paths[0]} and {counted(len(paths) - 1, 'other file')}" if len(paths) > 1 else str(paths[0])


def _is_ros2_bag(folder: Path) -> bool:
    return (folder / "metadata.yaml").is_file() and bool(_ros2_files(folder))


def _ros2_files(folder: Path) -> list[Path]:
    files = {path for path in folder.iterdir() if path.name.endswith(_ROS2_ENDINGS) and not is_hidden(path)}
    unpacked = {Path(f"{path}.zstd") for path in files}
    return sorted(files - unpacked, key=natural_key)


def _kind(path: Path) -> Kind | None:
    if path.name.lower().endswith(_BAG_ENDINGS):
        return "bag"
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        return "image" if suffix in _SINGLE_PAGE_SUFFIXES else _kind_of_picture(path)
    return "video" if suffix in VIDEO_SUFFIXES else None


def _kind_by_content(path: Path) -> Kind:
    """For a file that was named outright, but has no known suffix."""
    return _kind_of_picture(path) if is_image(path) else "video"


def _kind_of_picture(path: Path) -> Kind:
    try:
        with open_picture(path) as image:
            return "pages" if count_pages(image) > 1 else "image"
    except OddroadError:  # named when it is read
        return "image"
