"""A scan folder that is open for review: saves verdicts at once, and brings the other files up to date."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import short_digest
from oddroad.events.findings import EVENTS, PICTURES, SUMMARY, Findings, attach_opinions
from oddroad.events.judging import Scribe, adopt_accepted
from oddroad.events.kept import keep_accepted
from oddroad.events.recordings import Recordings
from oddroad.events.verdicts import Opinion, VerdictLog
from oddroad.handover.folder import write_accepted
from oddroad.review.report.page import Page, opinion_row, write_report
from oddroad.writers.output import visit_folder

# Writing the files slows the answers to the page, so the more events there are, the longer the pause must be.
_PAUSE_SECONDS, _PAUSE_SECONDS_AN_EVENT = 1.0, 1 / 2500


class Desk:
    """Safe to use from several threads. A scan may run in the folder meanwhile."""

    def __init__(self, folder: Path, notify: Callable[[str], None]) -> None:
        if not ((folder / EVENTS).is_file() and (folder / SUMMARY).is_file()):
            raise UsageError(f"{folder} has no finished scan: name a folder that `oddroad scan -o` wrote")
        self.folder, self._notify = folder, notify
        self._lock, self._changed = threading.Lock(), threading.Event()
        self._log = VerdictLog(folder)
        self._problems: list[str] = []
        self._vectors = b""
        for number in self._log.damaged_lines:
            notify(f"{self._log.path}, line {number}: not a verdict, and passed over")
        with visit_folder(folder, "scan") as output:
            findings = Findings.read(folder)
            adopt_accepted(output, self._log, findings)
        self._open(findings)
        self._handed_over = -1 if self._log.history else 0  # the last server may have been killed

    @property
    def findings(self) -> Findings:
        return self._findings

    def page(self) -> str:
        with self._lock:
            if self._scan_on_disk() not in (self._scan, ""):
                self._open(Findings.read(self.folder))
            self._log.refresh()
            attach_opinions(self._page.events, self._log)
            lessons = self._page.lessons()
            self._vectors = self._page.vectors(lessons)
            return self._page.render(lessons, server={"scan": self._scan, "revision": len(self._log.history)})

    def vectors(self) -> bytes:
        """Of the page that was last sent."""
        return self._vectors

    def picture(self, name: str) -> Path | None:
        return self._findings.file(name) if name in self._pictures else None

    def save(self, opinions: Sequence[Opinion]) -> None:
        """They are on the disk when this returns."""
        with self._lock, self._log.adding() as lines:
            scribe = Scribe(self._log, lines, self._findings.embeddings)
            for opinion in opinions:
                if opinion.id not in self._events:
                    raise UsageError("the folder has been scanned again: reload the page")
                scribe.said_on_page(self._events[opinion.id], opinion)
        self._changed.set()

    def news(self, since: int) -> dict[str, Any]:
        """What has been said after the log's first `since` lines, by any tab, server or scan."""
        with self._lock:
            log = self._log
            log.refresh()
            things = set(log.history[since:])
            return {
                "revision": len(log.history),
                "opinions": [
                    opinion_row(name, log.latest[thing]) for thing in things for name in log.ids_of(thing)
                ],
                "scan": self._scan_on_disk(),
                "problems": self._problems,
            }

    @contextmanager
    def handing_over(self) -> Iterator[None]:
        """Updates `accepted/` and the rest whenever the reviewer pauses, and when the block ends."""
        leaving = threading.Event()

        def work() -> None:
            while not leaving.is_set():
                self._changed.clear()
                pause = _PAUSE_SECONDS + _PAUSE_SECONDS_AN_EVENT * len(self._events)
                if not leaving.wait(pause) and not self._changed.is_set():
                    self.hand_over()

        worker = threading.Thread(target=work, daemon=True)
        worker.start()
        try:
            yield
        finally:
            leaving.set()
            worker.join()
            self.hand_over()

    def hand_over(self) -> None:
        """Works from the disk, so that the page is answered meanwhile."""
        with self._lock:
            self._log.refresh()
            revision = len(self._log.history)
        if revision == self._handed_over:
            return
        try:
            with visit_folder(self.folder, "scan") as output:
                log, findings = VerdictLog(self.folder), Findings.read(self.folder)
                recordings = Recordings(findings.summary)
                attach_opinions(findings.events, log)
                kept = keep_accepted(output, log, findings, recordings)
                problems = write_accepted(output, log, findings, kept, recordings)
                if findings.summary:  # else a scan is starting afresh
                    findings.write_events(output)
                    write_report(output, findings, log)
        except (OddroadError, OSError) as error:
            problems = [f"verdicts are saved, but the files made from them are not up to date: {error}"]
        for problem in problems:
            if problem not in self._problems:
                self._notify(problem)
        self._handed_over, self._problems = revision, problems

    def _open(self, findings: Findings) -> None:
        self._scan = self._scan_on_disk()
        self._findings, self._page = findings, Page(findings, self._log)
        self._events = {event["id"]: event for event in self._page.events}
        self._pictures = {event[kind] for event in self._page.events for kind in PICTURES}

    def _scan_on_disk(self) -> str:
        """A scan writes its summary last."""
        path = self.folder / SUMMARY
        return short_digest(path.stat().st_mtime_ns) if path.exists() else ""
