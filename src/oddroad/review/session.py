"""A scan folder that is open for review."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from oddroad.core.errors import UsageError
from oddroad.core.files import short_digest
from oddroad.events.drawn import DRAWN_PICTURE
from oddroad.events.event import Event
from oddroad.events.folder import ScanFolder
from oddroad.events.judging import record
from oddroad.events.verdicts import Verdict
from oddroad.review.indexing import Indexer
from oddroad.review.report.page import Page, opinion_row
from oddroad.review.search import WordIndex

_READ_ONLY = "The folder is read-only: your changes stay in this browser, and Export has them."


class ReviewSession:
    """Safe to use from several threads. A scan may run in the folder meanwhile."""

    def __init__(
        self, folder: Path, notify: Callable[[str], None], problems: Callable[[], list[str]] = list
    ) -> None:
        self.key = short_digest(folder.resolve())
        """The same in every run of the server on this folder."""
        self._lock, self._problems, self._vectors = threading.Lock(), problems, b""
        self._open(ScanFolder.open(folder))
        self.indexer = Indexer(WordIndex(self.scan.path, notify))
        for line in self.scan.log.damage:
            notify(line)

    def page(self) -> str:
        with self._lock:
            if self.scan.is_stale:
                self._open(ScanFolder.open(self.scan.path))
            self.scan.log.refresh()
            examples = self._page.examples()
            self._vectors = self._page.vectors(examples)
            server = {"folder": self.key, "scan": self.scan.stamp, "revision": len(self.scan.log.history)}
            return self._page.render(examples, server=server)

    def vectors(self) -> bytes:
        """Of the page that was last sent."""
        return self._vectors

    @property
    def events(self) -> list[Event]:
        """In the page's rows."""
        return self._page.events

    def matches(self, words: str, stamp: str) -> list[float | None]:
        """A cosine for each row of the page of that scan; None where the close-up is not embedded."""
        if stamp != self.scan.stamp:
            raise UsageError("the folder has been scanned again: reload the page")
        cosines = self.indexer.index.match(words, self.events).tolist()
        return [None if math.isnan(cosine) else round(cosine, 4) for cosine in cosines]

    def picture(self, name: str) -> Path | None:
        return self.scan.file(name) if name in self._pictures or DRAWN_PICTURE.fullmatch(name) else None

    def save(self, lines: Sequence[Mapping[str, Any]]) -> dict[int, str]:
        """Returns why some were refused, by their place. The others are on the disk when this returns."""
        verdicts, refused = {}, {}
        for place, line in enumerate(lines):
            try:
                verdicts[place] = Verdict.parse({**line, "by": "page", "thing": None}, "a change", UsageError)
            except UsageError as error:
                refused[place] = str(error)
        with self._lock:
            unplaced = {verdict.id for verdict in record(self.scan, list(verdicts.values())).unplaced}
        reason = "this scan has no such event or recording"
        return refused | {place: reason for place, verdict in verdicts.items() if verdict.id in unplaced}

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
                "problems": [_READ_ONLY] if self.scan.is_read_only else self._problems(),
            }

    def _open(self, scan: ScanFolder) -> None:
        self.scan, self._page = scan, Page(scan)
        self._pictures = {name for event in self._page.events for name in event.pictures}
