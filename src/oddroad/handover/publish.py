"""The one place that writes what follows from a scan's events and verdicts."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

from oddroad.core.errors import OddroadError
from oddroad.events.folder import ScanFolder, has_scan
from oddroad.events.kept import keep_accepted
from oddroad.events.verdicts import LOG
from oddroad.handover.annotations import write_annotations, write_best_frames
from oddroad.handover.folder import write_accepted
from oddroad.review.report.page import write_report
from oddroad.writers.output import visit_folder

# Writing the files slows the answers to the page, so the more events there are, the longer the pause must be.
_PAUSE_SECONDS, _PAUSE_SECONDS_AN_EVENT = 1.0, 1 / 2500


def publish(folder: Path, after_scan: bool = False) -> list[str]:
    """Returns what could not be written. What no verdict changes is written only `after_scan`."""
    with visit_folder(folder, "scan") as output:
        scan = ScanFolder.open_or_empty(folder)
        kept = keep_accepted(output, scan)
        if after_scan:
            write_best_frames(output, scan)
            write_annotations(output, scan)
        if has_scan(folder):  # else a scan is starting afresh
            scan.write_events(output)
            write_report(output, scan)
        return write_accepted(output, scan, kept)


class Publisher:
    """Within its block, publishes whenever the verdicts have changed and then paused; and when the block ends."""

    def __init__(self, folder: Path, notify: Callable[[str], None]) -> None:
        self.problems: list[str] = []
        scan = ScanFolder.open(folder)
        self._folder, self._notify = folder, notify
        self._pause = _PAUSE_SECONDS + _PAUSE_SECONDS_AN_EVENT * len(scan.events)
        self._is_read_only = scan.is_read_only
        self._published = 0  # of the log's bytes. The last server may have been killed
        self._leaving = threading.Event()
        self._worker = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._worker.join()
        self.catch_up()

    def catch_up(self) -> None:
        if self._is_read_only or (size := self._log_size()) == self._published:
            return
        try:
            problems = publish(self._folder)
        except (OddroadError, OSError) as error:
            problems = [f"verdicts are saved, but the files made from them are not up to date: {error}"]
        for problem in problems:
            if problem not in self.problems:
                self._notify(problem)
        self._published, self.problems = size, problems

    def _watch(self) -> None:
        size = self._log_size()
        while not self._leaving.wait(self._pause):
            if size == (size := self._log_size()):
                self.catch_up()

    def _log_size(self) -> int:
        path = self._folder / LOG
        return path.stat().st_size if path.exists() else 0
