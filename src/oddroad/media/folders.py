"""Walking users' folders."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from oddroad.core.errors import OddroadError

# What network drives, archivers and desktops leave beside users' files: thumbnails, and deleted files.
_SYSTEM_FOLDERS = frozenset(
    {"@eadir", "@__thumb", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "__macosx"}
    | {"$recycle.bin", "system volume information", "lost+found"}
)


def natural_key(path: Path) -> tuple[list[str | int], str]:
    """Sorts frame2 before frame10."""
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name.casefold() in _SYSTEM_FOLDERS


def files_below(folder: Path, on_problem: Callable[[str], None] | None = None) -> Iterator[Path]:
    """Files at any depth, in natural order, but for hidden ones. Links are followed, to each folder once.

    A folder that cannot be listed raises, unless there is `on_problem` to tell.
    """
    visited: set[Path] = set()

    def walk(folder: Path) -> Iterator[Path]:
        if (real := folder.resolve()) in visited:
            return
        visited.add(real)
        try:
            entries = sorted((path for path in folder.iterdir() if not is_hidden(path)), key=natural_key)
            are_folders = [path.is_dir() for path in entries]
        except OSError as error:
            if on_problem is None:
                raise OddroadError(f"{folder}: {error.strerror}") from error
            on_problem(f"{folder}: {error.strerror}")
            return
        for path, is_folder in zip(entries, are_folders, strict=True):
            yield from walk(path) if is_folder else [path]

    return walk(folder)
