"""A scan folder that is open for review."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from oddroad.core.errors import UsageError
from oddroad.events.folder import ScanFolder
from oddroad.events.judging import record
from oddroad.events.verdicts import Opinion, Verdict
from oddroad.review.report.page import Page, opinion_row


class ReviewSession:
    """Safe to use from several threads. A scan may run in the folder meanwhile."""

    def __init__(
        self, folder: Path, notify: Callable[[str], None], problems: Callable[[], list[str]] = list
    ) -> None:
        self._lock, self._problems, self._vectors = threading.Lock(), problems, b""
        self._open(ScanFolder.open(folder))
        for line in self.scan.log.damage:
            notify(line)

    def page(self) -> str:
        with self._lock:
            if self.scan.is_stale:
                self._open(ScanFolder.open(self.scan.path))
            self.scan.log.refresh()
            lessons = self._page.lessons()
            self._vectors = self._page.vectors(lessons)
            return self._page.render(
                lessons, server={"scan": self.scan.stamp, "revision": len(self.scan.log.history)}
            )

    def vectors(self) -> bytes:
        """Of the page that was last sent."""
        return self._vectors

    def picture(self, name: str) -> Path | None:
        return self.scan.file(name) if name in self._pictures else None

    def save(self, opinions: Sequence[Opinion]) -> None:
        """They are on the disk when this returns."""
        lines = [Verdict(**opinion.model_dump(exclude_unset=True), by="page") for opinion in opinions]
        with self._lock:
            if not all(line.id in self.scan.by_id or self.scan.log.of(line.id) for line in lines):
                raise UsageError("the folder has been scanned again: reload the page")
            record(self.scan, lines)

    def news(self, since: int) -> dict[str, Any]:
        """What has been said after the log's first `since` lines, by any tab, server or scan."""
        with self._lock:
            log = self.scan.log
            log.refresh()
            things = set(log.history[since:])
            return {
                "revision": len(log.history),
                "opinions": [
                    opinion_row(name, log.latest[thing]) for thing in things for name in log.ids_of(thing)
                ],
                "scan": "later" if self.scan.is_stale else self.scan.stamp,
                "problems": self._problems(),
            }

    def _open(self, scan: ScanFolder) -> None:
        self.scan, self._page = scan, Page(scan)
        self._pictures = {name for event in self._page.events for name in event.pictures}
