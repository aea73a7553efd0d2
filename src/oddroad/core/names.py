"""Users' names made fit for output files and terminals."""

import json
import re
from pathlib import Path
from typing import Any

_LONGEST_NAME_BYTES = 200  # file systems allow 255, and a number and a suffix follow
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_UNFIT = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


class UniqueNames:
    """Hands out relative paths that differ even where the file system ignores case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._last_numbers: dict[str, int] = {}

    def claim(self, name: Path, topic: str | None = None) -> Path:
        name = Path(_UNFIT.sub("_", name.as_posix()))  # so that JSON can name the file
        stem = name.name if topic is None else f"{name.name}-{slug(topic)}"
        while len(stem.encode()) > _LONGEST_NAME_BYTES:
            stem = stem[:-1]
        claimed = name.parent / stem
        wanted = str(claimed).casefold()
        while str(claimed).casefold() in self._taken:
            number = self._last_numbers[wanted] = self._last_numbers.get(wanted, 1) + 1
            claimed = name.parent / f"{stem}-{number}"
        self._taken.add(str(claimed).casefold())
        return claimed


def slug(text: str) -> str:
    """At most 60 ASCII letters, digits, underscores and hyphens."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[-60:].strip("-") or "unnamed"


def printable(text: str) -> str:
    """Spells out control characters and undecodable bytes, which a terminal would obey or choke on."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def valid_unicode(text: str) -> str:
    """Spells out the bytes of a file name that are not UTF-8."""
    return _LONE_SURROGATE.sub(lambda match: ascii(match[0])[1:-1], text)


def path_named(text: str) -> Path:
    """Undoes `valid_unicode`."""
    return Path(re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda match: chr(int(match[1], 16)), text))


def resolved(path: str | Path) -> str:
    """One spelling of a path, fit for JSON."""
    return valid_unicode(str(Path(path).resolve()))


def strict_json(value: Any, indent: int | None = None) -> str:
    """JSON that any parser reads: with no NaN, and no half of a surrogate pair."""
    text = json.dumps(value, indent=indent, allow_nan=False, ensure_ascii=False)
    if text.isascii():
        return text
    # Written as ASCII, since some readers open a file in the locale's encoding.
    spelt = _LONE_SURROGATE.sub(lambda match: "\\" + valid_unicode(match[0]), text)
    return json.dumps(json.loads(spelt), indent=indent)


def no_formula(text: str) -> str:
    """A spreadsheet runs a cell that begins as a formula does, unless an apostrophe comes first."""
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('x') else 's'}"
