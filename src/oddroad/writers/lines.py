"""JSON lines that grow in place, so that they can be followed live and outlast a kill."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from oddroad.core.names import strict_json


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """Nothing for a missing file. A line that a power cut tore is left out."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError):
                yield json.loads(line)


@contextmanager
def line_appender(path: Path) -> Iterator[Callable[[dict[str, Any]], None]]:
    """A line is added whole or not at all, even when the disk fills up."""
    path.touch()
    with path.open("rb") as earlier:
        length = sum(len(line) for line in earlier if line.endswith(b"\n"))
    with path.open("ab", buffering=0) as file:

        def append(record: dict[str, Any]) -> None:
            nonlocal length
            line, written = f"{strict_json(record)}\n".encode(), 0
            while written < len(line):
                written += file.write(line[written:])
            length += written

        file.truncate(length)
        try:
            yield append
        finally:
            file.truncate(length)
