"""How well each event matches some words, by SigLIP 2's embedding of its close-up."""

import os
import threading
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from oddroad.core.cache import cache_root
from oddroad.core.errors import OddroadError
from oddroad.core.files import atomic_path, short_digest
from oddroad.core.names import valid_unicode
from oddroad.events.event import Event
from oddroad.events.folder import file_within
from oddroad.media.images.stills import read_image
from oddroad.nn import siglip

_SAVED = "siglip2-*.safetensors"
_BATCH, _BATCHES_A_FILE = 8, 16


class WordIndex:
    """Embeddings are kept by the close-up's name, which changes with its content, so they outlast later scans.

    One thread may `match` while another is in `update`.
    """

    def __init__(self, folder: Path, notify: Callable[[str], object]) -> None:
        self._folder, self._load = folder, cache(partial(siglip.Siglip, notify))
        # The second serves for a folder that is read-only.
        self._stores = folder / "search", cache_root() / "search" / short_digest(folder.resolve())
        self._files_read: set[Path] = set()
        self._vectors: dict[str, NDArray[np.float32]] = {}
        self._loading = threading.Lock()

    def download_size(self) -> str | None:
        """What the first search will download. None if nothing. Raises if the extra is not installed."""
        siglip.require_extra()
        return None if siglip.cached_folder() else siglip.SIZE

    def update(self, events: Iterable[Event], on_progress: Callable[[int, int], object]) -> None:
        """Embeds the close-ups that are new. What is done is saved, even if this is interrupted."""
        embedder = self.load()
        self._read_new_files()
        waiting = list(
            {event.crop: None for event in events if event.crop and event.crop not in self._vectors}
        )
        unsaved: list[str] = []
        try:
            for start in range(0, len(waiting), _BATCH):
                on_progress(start, len(waiting))
                if pictures := self._pictures(waiting[start : start + _BATCH]):
                    vectors = embedder.embed_pictures(list(pictures.values())).astype(np.float16)
                    self._vectors.update(zip(pictures, vectors.astype(np.float32), strict=True))
                    unsaved += pictures
                if len(unsaved) >= _BATCH * _BATCHES_A_FILE:
                    self._save(unsaved)
        finally:
            self._save(unsaved)
        on_progress(len(waiting), len(waiting))

    def match(self, words: str, events: Sequence[Event]) -> NDArray[np.float32]:
        """A cosine for each event; NaN for one that is not embedded."""
        [phrase] = self.load().embed_phrases([siglip.PROMPT.format(valid_unicode(words).strip(" ."))])
        self._read_new_files()
        vectors = (self._vectors.get(event.crop or "") for event in events)
        return np.fromiter((np.nan if one is None else one.dot(phrase) for one in vectors), np.float32)

    def load(self) -> siglip.Siglip:
        with self._loading:
            return self._load()

    def _pictures(self, names: Iterable[str]) -> dict[str, NDArray[np.uint8]]:
        """Those that can be read."""
        pictures = {}
        for name in names:
            with suppress(OddroadError, OSError, ValueError):
                if path := file_within(self._folder, name):
                    pictures[name] = read_image(path)
        return pictures

    def _read_new_files(self) -> None:
        for path in {path for store in self._stores for path in store.glob(_SAVED)} - self._files_read:
            with suppress(OSError, SafetensorError):  # the close-ups of a damaged file are embedded again
                saved = load(path.read_bytes())
                names = saved["names"].tobytes().decode().split("\0")
                self._vectors.update(zip(names, saved["vectors"].astype(np.float32), strict=True))
            self._files_read.add(path)

    def _save(self, unsaved: list[str]) -> None:
        """Each file is written once, so searches that run side by side lose nothing."""
        if not unsaved:
            return
        own, spare = self._stores
        store = own if os.access(own if own.exists() else self._folder, os.W_OK) else spare
        path = store / _SAVED.replace("*", uuid.uuid4().hex[:16])
        names = np.frombuffer("\0".join(unsaved).encode(), np.uint8)
        vectors = np.array([self._vectors[name] for name in unsaved], np.float16)
        self._files_read.add(path)
        with atomic_path(path) as scratch:
            scratch.write_bytes(save({"names": names, "vectors": vectors}))
        unsaved.clear()
