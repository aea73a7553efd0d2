"""The one place that writes what follows from a scan's events and verdicts."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from oddroad.core.errors import OddroadError
from oddroad.events.drawn import as_listed
from oddroad.events.folder import ScanFolder, has_scan
from oddroad.events.judged import keep_accepted
from oddroad.events.kept import no_longer_found
from oddroad.events.verdicts import ACCEPTED, LOG
from oddroad.handover.accepted import write_accepted
from oddroad.handover.annotations import write_annotations, write_best_frames
from oddroad.review.report.page import write_report
from oddroad.writers.output import visit_folder

# Writing the files slows the answers to the page, so the more events there are, the longer the pause must be.
_PAUSE_SECONDS, _PAUSE_SECONDS_AN_EVENT = 1.0, 1 / 2500
_RETRY_PAUSES = 4


def publish(folder: Path, after_scan: bool = False) -> list[str]:
    """Returns what could not be written. What no verdict changes is written only `after_scan`."""
    try:
        with visit_folder(folder, "scan") as output:
            scan = ScanFolder.open_or_empty(folder)
            kept = keep_accepted(output, scan)
            if after_scan:
                write_best_frames(output, scan)
                write_annotations(output, scan)
            if has_scan(folder):  # else a scan is starting afresh
                scan.write_events(
                    output, [as_listed(scan, one) for one in no_longer_found(scan) if one.added]
                )
                write_report(output, scan)
            return write_accepted(output, scan, kept)
    except (OddroadError, OSError) as error:
        return [f"events and verdicts are saved, but the files made from them are not up to date: {error}"]


class Publisher:
    """Within its block, publishes whenever the verdicts have changed and then paused; and when the block ends.

    What fails, as on a full disk or with a file open in Excel, is tried again.
    """

    def __init__(self, scan: ScanFolder, notify: Callable[[str], None]) -> None:
        self.problems: list[str] = []
        self._folder, self._notify = scan.path, notify
        self._pause = _PAUSE_SECONDS + _PAUSE_SECONDS_AN_EVENT * len(scan.events)
        self._is_read_only = scan.is_read_only
        self._published = 0  # of the log's bytes. The last server may have been killed
        self._leaving = threading.Event()
        self._worker = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        again = f"{self._folder / ACCEPTED} is not up to date: `oddroad review` on this folder completes it"
        self._leaving.set()
        try:
            if self._is_behind():
                self._say(f"writing {self._folder / ACCEPTED} and the report")
            self._worker.join()
            self.catch_up()
        finally:
            if self._is_behind():
                self._say(again)

    def catch_up(self) -> None:
        if not self._is_behind():
            return
        size, problems = self._log_size(), publish(self._folder)
        for problem in problems:
            if problem not in self.problems:
                self._say(problem)
        if not problems and (self.problems or not self._published):
            self._say(f"{self._folder / ACCEPTED} is up to date, and follows your verdicts")
        self._published, self.problems = size, problems

    def _is_behind(self) -> bool:
        return not self._is_read_only and (bool(self.problems) or self._log_size() != self._published)

    def _watch(self) -> None:
        size, pause = self._log_size(), self._pause
        while not self._leaving.wait(pause):
            if size == (size := self._log_size()):
                self.catch_up()
            pause = self._pause * (_RETRY_PAUSES if self.problems else 1)

    def _log_size(self) -> int:
        path = self._folder / LOG
        return path.stat().st_size if path.exists() else 0

    def _say(self, message: str) -> None:
        with suppress(OSError):  # the terminal has been closed
            self._notify(message)
