"""Prepares the search by words in a thread, so that the review goes on meanwhile."""

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from oddroad.core.errors import OddroadError
from oddroad.events.event import Event
from oddroad.review.search import WordIndex

_STOP_SECONDS = 10  # enough to save what is embedded; a download is not waited for


class Indexer:
    def __init__(self, index: WordIndex) -> None:
        self.index = index
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._worker = threading.Thread()
        self._progress: dict[str, Any] = {}

    @property
    def progress(self) -> dict[str, Any]:
        """`done` and `total` count close-ups, once the model is loaded. `failure` says why the work ended."""
        return {"running": self._worker.is_alive(), **self._progress}

    def start(self, events: Sequence[Event], may_download: bool) -> dict[str, Any]:
        """Returns the progress; or only the `download`'s size, if one is needed and not allowed."""
        with self._lock:
            if not self._worker.is_alive():
                if (size := self.index.download_size()) and not may_download:
                    return {"download": size}
                self._progress = {"downloading": size}
                self._worker = threading.Thread(target=self._work, args=[events], daemon=True)
                self._worker.start()
        self._worker.join(0.1)  # with nothing left to embed, the page need not ask again
        return self.progress

    def stop(self) -> None:
        self._stopping.set()
        if self._worker.is_alive():
            self._worker.join(_STOP_SECONDS)

    def _work(self, events: Sequence[Event]) -> None:
        try:
            with suppress(CancelledError):
                self.index.update(events, self._note)
        except (OddroadError, OSError) as error:
            self._progress = {"failure": str(error)}

    def _note(self, done: int, total: int) -> None:
        if self._stopping.is_set():
            raise CancelledError
        self._progress = {"done": done, "total": total}
