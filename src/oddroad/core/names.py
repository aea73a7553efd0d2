"""Users' names made fit for output files and terminals."""

import re
from pathlib import Path

_LONGEST_NAME_BYTES = 200  # file systems allow 255, and a number and a suffix follow


class UniqueNames:
    """Hands out relative paths that differ even where the file system ignores case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def claim(self, name: Path, topic: str | None = None) -> Path:
        stem = name.name if topic is None else f"{name.name}-{slug(topic)}"
        while len(stem.encode(errors="surrogateescape")) > _LONGEST_NAME_BYTES:
            stem = stem[:-1]
        claimed, number = name.parent / stem, 1
        while str(claimed).casefold() in self._taken:
            number += 1
            claimed = name.parent / f"{stem}-{number}"
        self._taken.add(str(claimed).casefold())
        return claimed


def slug(text: str) -> str:
    """At most 60 ASCII letters, digits, underscores and hyphens."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[-60:].strip("-") or "unnamed"


def printable(text: str) -> str:
    """Spells out control characters and undecodable bytes, which a terminal would obey or choke on."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
