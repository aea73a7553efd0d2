"""The one owner of output folders and files. It replaces or deletes only what oddroad provably wrote.

Results that come without their ledger are inherited: any file among them may be the user's, so one that has to
make way is first copied to `earlier/`.
"""

import errno
import filecmp
import logging
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import AcquireReturnProxy, FileLock, Timeout

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import atomic_path, file_digest, short_digest
from oddroad.core.names import printable
from oddroad.writers.jobs import Job, holds_results
from oddroad.writers.ledger import Ledger

PRIVATE = ".oddroad"
"""The folder within an output folder for its ledger, locks and half-written files."""
EARLIER = "earlier"
_TRAVELLING_LEDGER = "state/ledger.sqlite"
"""A copy in a scan's own working folder, since `cp -r found/* copy/` leaves hidden folders behind."""
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class OutputFolder:
    """From `claim_folder` or `visit_folder`. Names are relative, with forward slashes."""

    def __init__(
        self,
        path: Path,
        job: Job,
        ledger: Ledger,
        scratch: Path,
        overwrite: bool = False,
        keep: Collection[str] = (),
        writes: Collection[str] = (),
    ) -> None:
        self.path, self.has_begun = path, False
        self._job, self._ledger, self._overwrite, self._keep = job, ledger, overwrite, keep
        self._writes, self._inherits = writes, ledger.inherits(job, lambda: holds_results(path, job))
        self.scratch = scratch
        """A folder on the same disk for temporary files. The next run clears it, if this one is killed."""

    @property
    def has_earlier(self) -> bool:
        """Whether there are results of this job, which will stay."""
        return not self._overwrite and (
            any(self.names()) or (self._inherits and holds_results(self.path, self._job))
        )

    def owns(self, name: str) -> bool:
        """Whether the file is there, and may be replaced."""
        return self._ledger.writer_of(name) is not None or self._is_inherited(name)

    def wrote(self, path: Path) -> bool:
        """Whether a file, spelt in any way, is one of oddroad's in this folder."""
        folder, path = self.path.resolve(), path.parent.resolve() / path.name
        return path.is_relative_to(folder) and bool(
            self._ledger.writer_of(path.relative_to(folder).as_posix())
        )

    def names(self, *patterns: str) -> Iterator[str]:
        """This job's files that are as it wrote them, or those that match. `*` spans slashes."""
        for name in self._ledger.names(self._job):
            is_wanted = not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)
            if is_wanted and self._ledger.writer_of(name) == self._job:
                yield name

    def check(self, names: Iterable[str]) -> None:
        """Refuses if any of these could not be written without loss."""
        for name in names:
            path = self.path / name
            if not os.path.lexists(path):
                blocking = (self.path / parent for parent in Path(name).parents)
                if file := next((one for one in blocking if os.path.lexists(one) and not one.is_dir()), None):
                    raise _not_ours(file)
            elif not self.owns(name):
                raise _not_ours(path)
            elif self._ledger.writer_of(name) not in (None, self._job) and not self._overwrite:
                raise _earlier_results(self.path)

    def begin(self) -> None:
        """Call it once the run is sure to start: only now does `overwrite` delete anything."""
        if self._overwrite and not self.has_begun:
            for name in chain(self.names(), filter(self._is_inherited, self._writes)):
                if not any(fnmatchcase(name, pattern) for pattern in self._keep):
                    self._delete(name)
        self.has_begun = True

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yields a scratch path with the same suffix, which becomes `name` if the block succeeds."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            scratch = Path(folder) / f"file{Path(name).suffix}"
            yield scratch
            self._move_in(scratch, name)

    @contextmanager
    def writing_folder(self) -> Iterator[Path]:
        """Yields an empty folder whose files move in. JSON goes last, since it describes the rest."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as temporary:
            folder = Path(temporary)
            yield folder
            files = sorted(filter(Path.is_file, folder.rglob("*")), key=lambda path: path.suffix == ".json")
            names = [path.relative_to(folder).as_posix() for path in files]
            self.check(names)
            for path, name in zip(files, names, strict=True):
                self._move_in(path, name)

    def write_bytes(self, name: str, content: bytes) -> None:
        with self.writing(name) as scratch:
            scratch.write_bytes(content)

    def write_text(self, name: str, text: str) -> None:
        self.write_bytes(name, text.encode())

    @contextmanager
    def growing(self, name: str) -> Iterator[Path]:
        """Yields the file's own path, for one that is written in place so that it outlasts a kill."""
        self._prepare(name)
        self._keep_inherited(name)
        self._ledger.record_growing(name, self._job)
        try:
            yield self.path / name
        finally:
            self._ledger.record_grown(name, self._job)

    def reserve(self, *patterns: str) -> None:
        """Takes working files by their names alone: the caller, or a library, writes them in place."""
        for pattern in patterns:
            self.check(path.relative_to(self.path).as_posix() for path in self.path.glob(pattern))
        self.begin()
        for pattern in patterns:
            self._ledger.record_pattern(pattern, self._job)

    def remove(self, name: str) -> bool:
        """False if the file is not oddroad's, and so stays."""
        self.begin()
        if is_ours := self.owns(name):
            self._delete(name)
        return is_ours

    def _prepare(self, name: str) -> None:
        self.begin()
        self.check([name])
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)

    def _move_in(self, scratch: Path, name: str) -> None:
        self._prepare(name)
        self._keep_inherited(name, scratch)
        # Some libraries write for the owner alone, which would hide results from others on a shared disk.
        with suppress(OSError):
            scratch.chmod(self.scratch.stat().st_mode & 0o666)
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        self._ledger.record(name, self._job, scratch)
        try:
            scratch.replace(self.path / name)
        except OSError as error:
            if error.errno != errno.EXDEV:  # a subfolder that is linked to another disk
                raise
            with atomic_path(self.path / name) as beside:
                shutil.copyfile(scratch, beside)

    def _is_inherited(self, name: str) -> bool:
        path = self.path / name
        if not (self._inherits and path.is_file()) or path.is_symlink():
            return False
        return not (self._ledger.has(name) or self._ledger.writer_of(name))

    def _keep_inherited(self, name: str, successor: Path | None = None) -> None:
        path = self.path / name
        if not self._is_inherited(name) or (successor and filecmp.cmp(path, successor, shallow=False)):
            return
        if not (self.path / EARLIER).exists():
            note = (
                f"{self.path} came without its {PRIVATE}/, so files that are replaced are kept in {EARLIER}/"
            )
            logging.getLogger("oddroad").warning("%s", printable(note))
        kept = Path(EARLIER, name).with_stem(f"{path.stem}-{file_digest(path)[:8]}")
        with atomic_path(self.path / kept) as scratch:
            shutil.copyfile(path, scratch)
        self._ledger.record(kept.as_posix(), EARLIER, self.path / kept)

    def _delete(self, name: str) -> None:
        self._keep_inherited(name)
        (self.path / name).unlink(missing_ok=True)
        self._ledger.forget(name)
        _remove_empty(self.path / parent for parent in Path(name).parents[:-1])


@contextmanager
def claim_folder(
    path: Path,
    job: Job,
    *,
    writes: Collection[str] = (),
    overwrite: bool = False,
    adds: bool = False,
    keep: Collection[str] = (),
) -> Iterator[OutputFolder]:
    """Holds a folder for one run, or refuses. A run that writes nothing leaves nothing.

    Args:
        writes: Names that the run will write.
        overwrite: Deletes earlier results of this job, but for those that match a pattern in `keep`.
        adds: The caller adds to earlier results. Otherwise they are a reason to refuse.
    """
    if os.path.lexists(path) and not path.is_dir():
        raise UsageError(f"{path} is a file; the output is a folder")
    private = path / PRIVATE
    made = [folder for folder in (private, *private.parents) if not folder.exists()]
    output = None
    with _naming_a_full_disk(path):
        private.mkdir(parents=True, exist_ok=True)
        lock = _lock(private / "lock", path)
        try:
            with lock, _opened(path, job, "run", overwrite=overwrite, keep=keep, writes=writes) as output:
                output.check(writes)
                if not adds and output.has_earlier:
                    raise _earlier_results(path)
                yield output
        finally:
            if made and not (output and output.has_begun):
                shutil.rmtree(private, ignore_errors=True)
                _remove_empty(made[1:])


@contextmanager
def visit_folder(path: Path, job: Job) -> Iterator[OutputFolder]:
    """A short turn in a folder that a run may hold. It waits for other visitors, and may be nested."""
    with _naming_a_full_disk(path), ExitStack() as turn:
        (path / PRIVATE).mkdir(exist_ok=True)
        lock = turn.enter_context(FileLock((path / PRIVATE / "visit").resolve(), is_singleton=True))
        yield turn.enter_context(_opened(path, job, f"visit-{lock.lock_counter}"))


@contextmanager
def claim_file(path: Path, is_ours: Callable[[Path], bool], overwrite: bool = False) -> Iterator[Path]:
    """Holds a single file for one run, or refuses. No ledger is put beside it: `is_ours` goes by content.

    Yields a scratch path with the same suffix, which becomes the file if the block succeeds.
    """

    def check() -> None:
        if os.path.lexists(path) and (path.is_symlink() or not path.is_file() or not is_ours(path)):
            raise _not_ours(path)

    check()
    if path.exists() and not overwrite:
        raise UsageError(f"{path} is an earlier result: name another file, or pass --overwrite")
    made = [folder for folder in path.parents if not folder.exists()]
    lock_file = path.with_name(f"{PRIVATE}-{short_digest(path.name)}.lock")
    with _naming_a_full_disk(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = _lock(lock_file, path)
        try:
            with lock, atomic_path(path) as scratch:
                yield scratch
                check()
        finally:
            with suppress(OSError):
                lock_file.unlink()
            _remove_empty(made)


@contextmanager
def _opened(path: Path, job: Job, role: str, **options: Any) -> Iterator[OutputFolder]:
    scratch = path / PRIVATE / f"scratch-{role}"
    file, travelling = path / PRIVATE / "ledger.sqlite", path / _TRAVELLING_LEDGER
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        with closing(Ledger(path, file)) as ledger:
            if travelling.is_file():
                ledger.take_in(travelling)
            output = OutputFolder(path, job, ledger, scratch, **options)
            try:
                yield output
            finally:
                if job == "scan" and output.has_begun and travelling.parent.is_dir():
                    ledger.copy_if_changed(travelling)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _lock(file: Path, output: Path) -> AcquireReturnProxy:
    try:
        return FileLock(file).acquire(timeout=0)
    except Timeout:
        raise UsageError(f"another run of oddroad is writing to {output}") from None


@contextmanager
def _naming_a_full_disk(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise OddroadError(
            f"cannot write to {path}: {error.strerror}; make room, and run it again"
        ) from error
    except sqlite3.OperationalError as error:
        raise OddroadError(f"cannot write to {path}: {error}; make room if the disk is full") from error
    except sqlite3.DatabaseError as error:
        raise OddroadError(f"{path / PRIVATE} is damaged ({error}): delete it, and run it again") from error


def _remove_empty(folders: Iterable[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


def _not_ours(path: Path) -> UsageError:
    return UsageError(
        f"{path} is in the way, and oddroad did not write it as it is: move it, or name another output"
    )


def _earlier_results(path: Path) -> UsageError:
    return UsageError(f"{path} holds earlier results: name another folder, or pass --overwrite")
