"""A scan's events by kind, date, recording and verdict, and in the order in which they match some words."""

import logging
import os
from collections.abc import Callable, Collection, Sequence
from datetime import date
from functools import cache
from pathlib import Path, PurePath
from typing import get_args

import numpy as np

from oddroad.core.errors import UsageError
from oddroad.core.kinds import KINDS, UNNAMED
from oddroad.core.names import counted, resolved
from oddroad.core.progress import progress_bar
from oddroad.events.drawn import as_listed
from oddroad.events.event import Event, VerdictName
from oddroad.events.folder import ScanFolder
from oddroad.events.kept import no_longer_found
from oddroad.review.search import WordIndex

_EMBEDDED_A_MESSAGE = 128  # where there is no terminal for a bar
_LOG = logging.getLogger("oddroad")
UNREVIEWED = "unreviewed"
VERDICTS = *get_args(VerdictName), UNREVIEWED


class Finder:
    """Searches the folder of a scan. It keeps the events and the model in memory between searches."""

    def __init__(
        self, folder: str | os.PathLike[str], notify: Callable[[str], object] = _LOG.warning
    ) -> None:
        """`notify` is told of a download, and of events that a search could not take into account."""
        self.scan = ScanFolder.open(Path(folder))
        self._notify = notify
        for line in self.scan.log.damage:
            notify(line)
        self._index = WordIndex(Path(folder), notify)

    def find(
        self,
        words: str = "",
        *,
        kinds: Collection[str] = (),
        not_kinds: Collection[str] = (),
        verdicts: Collection[str] = (),
        recordings: Collection[str] = (),
        since: date | None = None,
        until: date | None = None,
    ) -> list[Event]:
        """The events that pass every filter: the best match for `words` first, or else as the scan ranks them."""
        kinds, not_kinds = (_checked(names, (*KINDS, UNNAMED), "kind") for names in (kinds, not_kinds))
        verdicts = _checked(verdicts, VERDICTS, "verdict")
        if self.scan.is_stale:
            self.scan = ScanFolder.open(self.scan.path)
        self.scan.refresh()
        events = [as_listed(self.scan, event) for event in (*self.scan.events, *no_longer_found(self.scan))]
        if recordings:
            events = self._in_recordings(events, _as_set(recordings))
        kinds = (kinds or {*KINDS, UNNAMED}) - not_kinds
        events = [event for event in events if (event.kind or UNNAMED) in kinds]
        events = [event for event in events if not verdicts or (event.verdict or UNREVIEWED) in verdicts]
        if since or until:
            events = self._on_days(events, since or date.min, until or date.max)
        return self._by_words(events, words) if words.strip() and events else events

    def _in_recordings(self, events: Sequence[Event], patterns: Collection[str]) -> list[Event]:
        entries, is_named, found = self.scan.summary["recordings"], cache(_is_named), set()
        for pattern in patterns:
            path = resolved(pattern) if pattern else ""
            sources = {entry["source"] for entry in entries if Path(entry["path"]).is_relative_to(path)}
            sources |= {entry["source"] for entry in entries if is_named(entry["source"], None, pattern)}
            ids = {
                event.id
                for event in events
                if event.source in sources
                or event.recording == pattern
                or is_named(event.source, event.photo, pattern)
            }
            if not (ids or sources):
                raise UsageError(f"no recording of this scan is named {pattern}")
            found |= ids
        return [event for event in events if event.id in found]

    def _on_days(self, events: Sequence[Event], first: date, last: date) -> list[Event]:
        since, until = str(first)[:10], str(last)[:10]  # of a datetime, only its day
        if since > until:
            raise UsageError(f"{since} is after {until}")
        if undated := sum(event.utc is None for event in events):
            self._notify(
                f"left out {counted(undated, 'event')} with no date: their recordings do not tell it"
            )
        return [event for event in events if event.utc and since <= event.utc[:10] <= until]

    def _by_words(self, events: Sequence[Event], words: str) -> list[Event]:
        def on_progress(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total, visible=total > 0)
            if done < total and (done % _EMBEDDED_A_MESSAGE if bar.disable else done) == 0:
                self._notify(f"{counted(total - done, 'close-up')} to embed, once; what is done is kept")

        self._index.load()  # first, since a download has a bar of its own
        with progress_bar() as bar:
            task = bar.add_task("Close-ups", visible=False)
            self._index.update(events, on_progress)
        cosines = self._index.match(words, events)
        if unseen := int(np.isnan(cosines).sum()):
            self._notify(
                f"{counted(unseen, 'event')} with no close-up in {self.scan.path} could not be searched, "
                "and come last: scan their recordings again"
            )
        return [events[place] for place in np.argsort(-cosines, kind="stable").tolist()]


def _as_set(names: Collection[str]) -> set[str]:
    return {names} if isinstance(names, str) else set(names)


def _checked(names: Collection[str], known: Sequence[str], noun: str) -> set[str]:
    chosen = _as_set(names)
    if unknown := chosen - set(known):
        raise UsageError(f"{unknown.pop()!r} is no {noun}: choose from {', '.join(known)}")
    return chosen


def _is_named(source: str, photo: str | None, pattern: str) -> bool:
    """Whether the pattern fits the end of the path, with or without its suffix, or of a folder above it."""
    path = PurePath(source, photo or "")
    names = [*path.parents, path, path.parent / path.stem]
    tail = PurePath(pattern).parts
    return bool(tail) and any(name.parts[-len(tail) :] == tail or name.match(pattern) for name in names)
