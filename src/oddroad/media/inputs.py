"""From the paths that a user names to images, videos and bags."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Literal

from oddroad.core.errors import OddroadError, UsageError
from oddroad.media.images import IMAGE_SUFFIXES, is_image
from oddroad.media.recording import Recording
from oddroad.media.sequence import ImageSequence

Kind = Literal["image", "video", "bag"]

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv"}
    | {".ts", ".webm", ".wmv", ".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"}
)
_ROS2_ENDINGS = (".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_BAG_ENDINGS = (".bag", ".bag.active", *_ROS2_ENDINGS)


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
    """One line for each path that gave nothing."""


@dataclass
class Opened:
    recordings: list[Recording] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """One line for each source that could not be opened."""


def natural_key(path: Path) -> tuple[list[str | int], str]:
    """Sorts frame2 before frame10."""
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def find_inputs(paths: Iterable[Path], outputs: Collection[Path] = ()) -> Found:
    """Searches folders at any depth, in natural order, passing over hidden files and other kinds of file.

    `outputs` are the folders that the caller will write into: they are not searched, and may hold no input.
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
            inputs = list(_search(path, path, set(written), found.problems))
        else:
            inputs = [Input(path, _kind(path) or _kind_by_content(path), Path(path.stem))]
        if not inputs:
            found.problems.append(f"{path}: holds no images, videos or bags")
        for item in inputs:
            if (identity := item.path.parent.resolve() / item.path.name) not in seen:
                seen.add(identity)
                found.inputs.append(item)
    return found


def open_input(item: Input) -> Sequence[Recording]:
    """A video's one recording, or a bag's one for each camera topic."""
    try:
        if item.kind == "video":
            from oddroad.media.video import open_video

            return [open_video(item.path)]
        from oddroad.media.bags.topic import open_bag

        return open_bag(item.path, _ros2_files(item.path) if item.path.is_dir() else [item.path])
    except OSError as error:
        raise OddroadError(f"{item.path}: {error.strerror or error}") from error


def open_recordings(inputs: Iterable[Input], topics: Collection[str], sequence_fps: float) -> Opened:
    """Opens videos and bags, and makes one sequence of each folder's images.

    If `topics` are named, bags give only those.
    """
    opened, images = Opened(), []
    wanted = {topic.lstrip("/") for topic in topics}
    present: set[str] = set()
    for item in inputs:
        if item.kind == "image":
            images.append(item.path)
            continue
        try:
            recordings = open_input(item)
        except OddroadError as error:
            opened.failures[str(item.path)] = str(error)
            continue
        if wanted and item.kind == "bag":
            names = [str(recording.topic) for recording in recordings]
            present.update(names)
            recordings = [recording for recording in recordings if str(recording.topic).lstrip("/") in wanted]
            if not recordings:
                opened.failures[str(item.path)] = f"{item.path}: its camera topics are {', '.join(names)}"
        opened.recordings += recordings
    if missing := wanted - {name.lstrip("/") for name in present}:
        unknown = ", ".join(topic for topic in topics if topic.lstrip("/") in missing)
        if present or not opened.failures:
            raise UsageError(f"no camera topic {unknown}; there are: {', '.join(sorted(present)) or 'none'}")
    images.sort(key=lambda path: (path.parent, natural_key(path)))
    for folder, group in groupby(images, key=lambda path: path.parent):
        files = [path.absolute() for path in group]
        duration = len(files) / sequence_fps
        opened.recordings.append(
            ImageSequence(source=str(folder), files=files, duration=duration, fps=sequence_fps)
        )
    return opened


def _search(folder: Path, root: Path, visited: set[Path], problems: list[str]) -> Iterator[Input]:
    if folder.resolve() in visited:  # an output folder, or a link that leads back
        return
    visited.add(folder.resolve())
    try:
        entries = sorted(
            (path for path in folder.iterdir() if not path.name.startswith(".")), key=natural_key
        )
    except OSError as error:
        problems.append(f"{folder}: {error.strerror}")
        return
    if (folder / "metadata.yaml").is_file() and _ros2_files(folder):
        name = folder.relative_to(root) if folder != root else Path(folder.resolve().name)
        yield Input(folder, "bag", name)
        return
    for path in entries:
        if path.is_dir():
            yield from _search(path, root, visited, problems)
        elif kind := _kind(path):
            yield Input(path, kind, path.relative_to(root).with_suffix(""))


def _ros2_files(folder: Path) -> list[Path]:
    files = {path for path in folder.iterdir() if path.name.endswith(_ROS2_ENDINGS) and path.name[0] != "."}
    unpacked = {Path(f"{path}.zstd") for path in files}
    return sorted(files - unpacked, key=natural_key)


def _kind(path: Path) -> Kind | None:
    if path.name.lower().endswith(_BAG_ENDINGS):
        return "bag"
    suffix = path.suffix.lower()
    return "image" if suffix in IMAGE_SUFFIXES else "video" if suffix in VIDEO_SUFFIXES else None


def _kind_by_content(path: Path) -> Kind:
    """For a file that was named outright, but has no known suffix."""
    return "image" if is_image(path) else "video"
