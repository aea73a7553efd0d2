"""From the paths that a user names to images, videos and bags."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import Literal

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.names import counted
from oddroad.media.bags.ros2_folder import METADATA, PART_ENDINGS, is_ros2_bag
from oddroad.media.drives.drive import Drive, Part
from oddroad.media.folders import files_below, natural_key
from oddroad.media.images.stills import IMAGE_SUFFIXES, count_pages, is_image, open_picture
from oddroad.media.recording import Cameras, Recording
from oddroad.media.sequence import open_pages, open_sequence
from oddroad.media.signatures import recording_kind

Kind = Literal["image", "pages", "video", "bag"]

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".3g2", ".asf", ".avi", ".dav", ".flv", ".ivf", ".m2t", ".m2ts", ".m2v", ".m4v", ".mkv", ".mov"}
    | {".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogv", ".qt", ".ts", ".vob", ".webm", ".wmv", ".y4m"}
    | {".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg", ".sec"}
)
_BAG_ENDINGS = (".bag", *PART_ENDINGS)
# Pictures and recordings that users may expect to be read, and are told are not.
_UNREAD_SUFFIXES = frozenset(
    {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".raw", ".rw2", ".srw", ".gpr"}
    | {".exr", ".hdr", ".j2k", ".jxl", ".pcx", ".pfm", ".psd", ".qoi", ".tga", ".insp"}
    | {".360", ".braw", ".insv", ".r3d", ".svo", ".svo2", ".yuv", ".dv", ".rm", ".rmvb"}
)
# What a recorder or a download adds to a name until the file is complete.
_UNFINISHED_SUFFIXES = (".temp", ".tmp", ".part", ".partial", ".crdownload", ".active")
_BAG_PART = re.compile(r"(.*?)(?:_?\d{4}(?:-\d\d){5})?_(\d{1,4})\.(?:bag|db3|mcap)(?:\.active)?")
# Numbered bags that lie closer have nothing between them; those further apart are separate recordings.
_FRAME_SECONDS, _PART_SECONDS = 0.25, 120.0
_SOUND_SUFFIXES = (".m4a", ".m4b", ".mka", ".weba", ".wma")
# An action camera's small copy of a video.
_PROXY_SUFFIXES = (".lrv", ".lrf")
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".lz4", ".7z", ".rar")
# A scheme, a user or a port before the first slash, or a query.
_ADDRESS = re.compile(
    r"\W*[a-z][a-z0-9+]+(:\s*[/\\]|;/)|.*:.*@|[^/\\]*(@[\w.-]+[:/]|:\d+/)|.*([?&]|pass|pwd|token|key).*=",
    re.I | re.S,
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


def find_inputs(paths: Iterable[Path], skip: Callable[[Path], bool] = lambda path: False) -> Found:
    """Searches folders at any depth, in natural order, but for hidden files and those for which `skip` holds."""
    found, seen = Found(), set()
    for path in paths:
        if not path.exists():
            if _ADDRESS.match(path.as_posix()):
                raise UsageError(
                    "an input is no file, and is not repeated here since it may hold a password. "
                    "Only `detect` reads streams, by a URL that begins like rtsp://"
                )
            found.problems.append(f"{path}: no such file or folder")
            continue
        if path.is_dir():
            inputs = list(_search(path, skip, found))
        elif path.suffix.lower() in _UNREAD_SUFFIXES:  # a raw photo would open as its small preview
            found.problems.append(f"{path}: {path.suffix} is not read; convert it to JPEG, PNG or MP4")
            continue
        else:
            kind = _kind(path) or (_kind_of_picture(path) if is_image(path) else recording_kind(path))
            inputs = [Input(path, kind or "video", Path(path.stem))]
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
    opened, images, bags = Opened(), [], []
    wanted = {topic.lstrip("/") for topic in topics}
    present: set[str] = set()
    known: set[str] = set()
    for item in inputs:
        if item.kind == "image":
            images.append(item.path)
            continue
        bags += [item.path] * (item.kind == "bag")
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
    if len(bags) > 1:
        opened.recordings = list(_with_absent_parts(opened.recordings, bags))
    images.sort(key=lambda path: (path.parent, natural_key(path)))
    for folder, group in groupby(images, key=lambda path: path.parent):
        opened.recordings.append(open_sequence(folder, list(group), sequence_fps, rate))
    return opened


def drives_of(recordings: Sequence[Recording]) -> list[Drive]:
    """Each recording is a part of one drive, which it may be alone in."""
    if len(recordings) < 2:  # this spares a photo the import of FFmpeg
        return [Drive([Part(recording)]) for recording in recordings]
    from oddroad.media.drives.joining import join

    return join(recordings)


def _open_input(item: Input, sequence_fps: float | None, rate: float) -> Cameras:
    try:
        if item.kind == "pages":
            return Cameras([open_pages(item.path, sequence_fps, rate)])
        if item.kind == "video":
            from oddroad.media.video.opening import open_tracks

            return open_tracks(item.path, sequence_fps)
        from oddroad.media.bags.opening import open_bag

        return open_bag(item.path)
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


def _search(root: Path, skip: Callable[[Path], bool], found: Found) -> Iterator[Input]:
    is_bag = cache(is_ros2_bag)
    unread: dict[str, list[Path]] = defaultdict(list)
    passed_over: dict[str, list[Path]] = defaultdict(list)
    stems = set()
    for path in files_below(root, found.problems.append):
        suffix = path.suffix.lower()
        if skip(path):
            continue
        if (path.name == METADATA or path.name.endswith(PART_ENDINGS)) and is_bag(bag := path.parent):
            if path.name == METADATA:
                yield Input(bag, "bag", bag.relative_to(root) if bag != root else Path(root.resolve().name))
        elif kind := _kind(path):
            stems.add(path.with_suffix(""))
            yield Input(path, kind, path.relative_to(root).with_suffix(""))
        elif suffix in _UNREAD_SUFFIXES:
            unread[suffix].append(path)
        elif suffix in _PROXY_SUFFIXES:
            passed_over["passed over, as a camera's small copy of a video"].append(path)
        elif suffix in _ARCHIVE_SUFFIXES:
            passed_over["archives are not searched; unpack those that hold recordings"].append(path)
        elif not path.is_file() or suffix in _SOUND_SUFFIXES:
            continue
        elif is_image(path):  # often thumbnails or backups
            passed_over["passed over, for want of a picture's suffix"].append(path)
        elif kind := recording_kind(path):
            yield Input(path, kind, path.relative_to(root).with_suffix(""))
    found.notes += (f"{_first_of(paths)}: {why}" for why, paths in passed_over.items())
    for suffix, paths in unread.items():
        if lost := [path for path in paths if path.with_suffix("") not in stems]:
            found.problems.append(f"{_first_of(lost)}: {suffix} is not read; convert it to JPEG, PNG or MP4")
        else:
            found.notes.append(
                f"{root}: {counted(len(paths), f'{suffix} file')} passed over for readable copies"
            )


def _with_absent_parts(recordings: Sequence[Recording], bags: Iterable[Path]) -> Iterator[Recording]:
    """With no metadata, a gap both in their numbers and in their clocks tells."""
    from oddroad.media.bags.topic import BagTopic

    bags = sorted(bags, key=lambda path: (path.parent, natural_key(path)))
    numbered = [(str(path), match) for path in bags if (match := _BAG_PART.fullmatch(path.name))]
    gaps = {
        before: (after, int(second[2]) - int(first[2]) - 1)
        for (before, first), (after, second) in pairwise(numbered)
        if (Path(before).parent, first[1]) == (Path(after).parent, second[1])
    }
    parts = {one.source: one for one in recordings if isinstance(one, BagTopic)}
    for one in recordings:
        after, count = gaps.get(one.source, ("", 0))
        if count > 0 and after in parts:
            resumes = parts[one.source].seconds(parts[after].start_ns)
            if _FRAME_SECONDS < resumes - one.duration <= count * max(2 * one.duration, _PART_SECONDS):
                absent = f"{counted(count, 'part')} missing between it and {Path(after).name}"
                damage = "; ".join(filter(None, [one.damage, absent]))
                one = replace(one, damage=damage, unreadable=(*one.unreadable, (one.duration, resumes)))
        yield one


def _first_of(paths: Sequence[Path]) -> str:
    return f"{paths[0]} and {counted(len(paths) - 1, 'other file')}" if len(paths) > 1 else str(paths[0])


def _kind(path: Path) -> Kind | None:
    if path.suffix.lower() in _UNFINISHED_SUFFIXES:
        kind = _kind(path.with_suffix(""))
        return kind if kind in ("video", "bag") else None
    if path.name.lower().endswith(_BAG_ENDINGS):
        return "bag"
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        return "image" if suffix in _SINGLE_PAGE_SUFFIXES else _kind_of_picture(path)
    return "video" if suffix in VIDEO_SUFFIXES else None


def _kind_of_picture(path: Path) -> Kind:
    try:
        with open_picture(path) as image:
            return "pages" if count_pages(image) > 1 else "image"
    except OddroadError:  # named when it is read
        return "image"
