"""Verdicts: the log that keeps them in a scan's folder, and the lists that the report exports."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from filelock import FileLock
from pydantic import AwareDatetime, BeforeValidator, ConfigDict, Field, StringConstraints

from oddroad.core.errors import UsageError
from oddroad.core.files import short_digest
from oddroad.core.kinds import Kind
from oddroad.core.names import valid_unicode
from oddroad.core.schema import Schema
from oddroad.events.event import EVENT, Event, VerdictName
from oddroad.writers.output import PRIVATE

LOG = "verdicts.jsonl"
ACCEPTED, REJECTED = "accepted", "rejected"
OPINION = ("verdict", "label", "note")
"""What a user can say of an event."""
_LINE_START = b'{"version":1,"thing":'
_Side = Annotated[int, Field(gt=0, lt=2**16)]


def _tidied(text: Any) -> Any:
    return valid_unicode(text).strip() or None if isinstance(text, str) else text


def _lowered(text: Any) -> Any:
    return _tidied(text.lower()) if isinstance(text, str) else text


class Opinion(Schema):
    """What is said of one event. A field that is left out stays as it was."""

    id: str
    verdict: Annotated[VerdictName | None, BeforeValidator(_lowered)] = None
    label: Annotated[Annotated[str, StringConstraints(max_length=200)] | None, BeforeValidator(_tidied)] = (
        None
    )
    note: Annotated[Annotated[str, StringConstraints(max_length=5000)] | None, BeforeValidator(_tidied)] = (
        None
    )


class Verdict(Opinion):
    """An opinion with the event's place, by which it is found again when the id has changed."""

    model_config = ConfigDict(extra="ignore")

    judged: AwareDatetime | None = None
    thing: str | None = None
    """The same in every line about one real thing, whichever scan's event it was."""
    by: Literal["page", "list", "scan"] = "list"
    """A scan adds a line when it finds a judged thing under a new id."""
    recording: str | None = None
    source: Annotated[str | None, BeforeValidator(_tidied)] = None
    topic: Annotated[str | None, BeforeValidator(_tidied)] = None
    photo: Annotated[str | None, BeforeValidator(_tidied)] = None
    start: float | None = None
    end: float | None = None
    time: float | None = None
    frame: int | None = None
    stamp_ns: int | None = None
    log_ns: int | None = None
    score: float = 0.0
    on_path: bool = False
    kind: Kind | None = None
    box: tuple[int, int, int, int] | None = None
    width: _Side | None = None
    height: _Side | None = None
    embedding: str | None = None
    """Base 64 of signed bytes. One event of each group has it, and teaches even when it is no longer found."""
    space: str | None = None

    def opinion(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in OPINION}

    def event(self) -> Event | None:
        """As much of its event as it holds. None if it has no place."""
        if self.source is None or None in (self.box, self.width, self.height):
            return None
        return EVENT.validate_python(vars(self) | {"recording": self.recording or path_key(self.source)})


class VerdictLog:
    """Lines are only ever added, each with all that then holds for its thing. Processes may share it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / LOG
        self.lock = FileLock(folder / PRIVATE / "verdicts")
        """Held while lines are added, and while a scan replaces the events that they are about."""
        self.latest: dict[str, Verdict] = {}
        """By thing."""
        self.history: list[str] = []
        """The thing of each line."""
        self.damage: list[str] = []
        """Messages about the lines that were passed over."""
        self._things: dict[str, str] = {}
        self._ids: dict[str, list[str]] = {}
        self._last_listed: dict[str, dict[str, Any]] = {}
        self._read_bytes = self._read_lines = 0
        self.refresh()

    def of(self, event_id: str) -> Verdict | None:
        return self.latest.get(self._things.get(event_id, ""))

    def ids_of(self, thing: str) -> list[str]:
        return self._ids[thing]

    def last_listed(self, thing: str) -> dict[str, Any] | None:
        """The opinion that a list last gave."""
        return self._last_listed.get(thing)

    def refresh(self) -> None:
        """Reads what other processes have added."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self._read_bytes)
            for line in file:
                if not self._read_bytes and not _LINE_START.startswith(line[: len(_LINE_START)].strip()):
                    raise UsageError(f"{self.path} is in the way, and oddroad did not write it: move it")
                if not line.endswith(b"\n"):  # still being written, or cut short by a kill
                    return
                self._read_bytes += len(line)
                self._read_lines += 1
                try:
                    self._take(Verdict.model_validate_json(line))
                except ValueError:
                    if line.strip():
                        self.damage.append(
                            f"{self.path}, line {self._read_lines}: not a verdict, and passed over"
                        )

    @contextmanager
    def adding(self) -> Iterator[list[Verdict]]:
        """Yields a list to fill. The log is up to date within the block, and on the disk when it ends."""
        with self.lock:
            self.refresh()
            verdicts: list[Verdict] = []
            yield verdicts
            if verdicts:
                self._append(verdicts)
                self.refresh()

    def _append(self, verdicts: Iterable[Verdict]) -> None:
        lines = [
            b'%s"%s",%s\n'
            % (
                _LINE_START,
                (verdict.thing or thing_of(verdict.id)).encode(),
                verdict.model_dump_json(exclude={"thing"}).encode()[1:],
            )
            for verdict in verdicts
        ]
        with self.path.open("ab") as file:
            file.write(b"\n" * (file.tell() > self._read_bytes) + b"".join(lines))
            file.flush()
            os.fsync(file.fileno())

    def _take(self, verdict: Verdict) -> None:
        thing = verdict.thing
        if thing is None or not thing.isalnum():  # it names files
            raise ValueError("no thing")
        if verdict.embedding is None and (before := self.latest.get(thing)) and before.embedding:
            verdict = verdict.model_copy(update={"embedding": before.embedding, "space": before.space})
        self.latest[thing] = verdict
        self.history.append(thing)
        self._things[verdict.id] = thing
        if verdict.id not in self._ids.setdefault(thing, []):
            self._ids[thing].append(verdict.id)
        if verdict.by == "list":
            self._last_listed[thing] = verdict.opinion()


def thing_of(first_event_id: str) -> str:
    return short_digest(first_event_id)


def path_key(source: str) -> str:
    """Stands in for the identity of a recording of which only the path is known."""
    return short_digest(source)


def now() -> datetime:
    return datetime.now(UTC)


def read_reviewed(path: Path) -> list[Verdict]:
    """A list that the report exported, or another scan's `verdicts.jsonl`: the last line for each id."""
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(
            f"{path}: not UTF-8 text, so not a reviewed list as report.html exports it"
        ) from error
    listed = (_listed(line, f"{path}, line {number}") for number, line in enumerate(lines, 1) if line.strip())
    return list({line.id: line for line in listed}.values())


def _listed(line: str, origin: str) -> Verdict:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{origin}: not JSON, as report.html exports it") from error
    if not isinstance(record, dict) or "verdict" not in record:
        raise UsageError(f"{origin}: no verdict")
    return Verdict.parse({**record, "thing": None, "by": "list"}, origin, UsageError)
