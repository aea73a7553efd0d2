"""Room for what a measurement holds only while it runs."""

import os
from contextlib import suppress

from oddroad.core.cache import cache_root


def scratch_parent() -> str | None:
    """None, for the system's temporary folder, only if the cache is read-only: that is often held in memory."""
    folder = cache_root() / "scratch"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return str(folder) if os.access(folder, os.W_OK) else None
