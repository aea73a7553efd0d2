"""Looking after a scan's output folder."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from oddroad.core.errors import UsageError
from oddroad.core.files import atomic_path
from oddroad.scanning.handover import ANNOTATIONS
from oddroad.scanning.pictures import CARDS, FRAMES

STATE, ACCEPTED = "state", "accepted"
SUBFOLDERS = (STATE, FRAMES, CARDS, ANNOTATIONS, ACCEPTED)
_KEYED_NAME = re.compile(r".*-[0-9a-f]{16}\.(jpg|mcap)")
_SCRATCH_NAME = re.compile(r"\.[0-9a-f]{12}\.part\.\w+")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keeps other scans out, and clears away the half-written files of one that was killed."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; the output is a folder")
    (folder / STATE).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / STATE / "lock").acquire(timeout=0)
    except Timeout as error:
        raise UsageError(f"another scan is writing to {folder}") from error
    with lock:
        for path in (
            *folder.glob(".*"),
            *(path for name in SUBFOLDERS for path in (folder / name).rglob(".*")),
        ):
            if _SCRATCH_NAME.fullmatch(path.name):
                path.unlink()
        yield


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def remove_stale(folder: Path, subfolders: Collection[str], keep: Collection[str]) -> None:
    """Removes what an earlier scan wrote and this one does not want. The user's own files stay."""
    for name in subfolders:
        for path in (folder / name).glob("*"):
            if _KEYED_NAME.fullmatch(path.name) and f"{name}/{path.name}" not in keep:
                path.unlink()
