"""Verdicts: the log that keeps them in a scan's folder, and the lists that the report exports."""

import codecs
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from filelock import FileLock
from pydantic import AwareDatetime, BeforeValidator, ConfigDict, Field, StringConstraints

from oddroad.core.errors import UsageError
from oddroad.core.files import short_digest
from oddroad.core.kinds import Kind
from oddroad.core.names import valid_unicode
from oddroad.core.schema import Schema
from oddroad.events.event import EVENT, FORMAT_VERSION, LARGEST_SIDE, Drawn, Event, VerdictName
from oddroad.writers.output import PRIVATE

LOG = "verdicts.jsonl"
ACCEPTED, REJECTED, DISMISSED = get_args(VerdictName)
OpinionField = Literal["verdict", "label", "note", "drawn"]
"""What a user can say of an event."""
OPINION: tuple[OpinionField, ...] = get_args(OpinionField)
_LINE_START = b'{"version":1,"thing":'
_Label = Annotated[str, StringConstraints(max_length=200)]
_Note = Annotated[str, StringConstraints(max_length=5000)]
_Side = Annotated[int, Field(gt=0, le=LARGEST_SIDE)]


def _tidied(text: Any) -> Any:
    return valid_unicode(text).strip() or None if isinstance(text, str) else text


def _lowered(text: Any) -> Any:
    return _tidied(text.lower()) if isinstance(text, str) else text


class Verdict(Schema):
    """What is said of an event, with its place, by which it is found again when the id has changed.

    It is a line of `verdicts.jsonl`, which is only ever added to, and in which the last line for a thing holds.
    A line of `reviewed.jsonl` is one of `events.jsonl` with the model's `box`, and with `changed`, `was` and
    `judged`.
    """

    model_config = ConfigDict(extra="ignore")

    version: int = FORMAT_VERSION
    thing: str | None = None
    """The same in every line about one real thing, whichever scan's event it was."""
    id: str
    verdict: Annotated[VerdictName | None, BeforeValidator(_lowered)] = None
    label: Annotated[_Label | None, BeforeValidator(_tidied)] = None
    note: Annotated[_Note | None, BeforeValidator(_tidied)] = None
    drawn: Drawn | None = None
    judged: AwareDatetime | None = None
    """When it was last changed."""
    changed: dict[OpinionField, AwareDatetime] | None = None
    """When each field was last set. A list has only those that its reviewer changed."""
    was: dict[OpinionField, str | Drawn | None] = Field(default={}, exclude=True)
    """What a list's reviewer saw in those fields before."""
    former_id: str | None = None
    """The id that the reviewer knew it by, if that is of another scan."""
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
    utc: Annotated[str | None, BeforeValidator(_tidied)] = None
    latitude: float | None = None
    longitude: float | None = None
    score: float = 0.0
    on_path: bool = False
    kind: Kind | None = None
    added: bool = False
    """Whether it is no event of any scan, but a thing that a reviewer drew."""
    box: tuple[int, int, int, int] | None = None
    """The model's, by which another model's event is matched; of an added thing, the first that was drawn."""
    model_box: tuple[int, int, int, int] | None = Field(default=None, exclude=True)
    """A list that was made from `events.jsonl` has it here."""
    width: _Side | None = None
    height: _Side | None = None
    embedding: str | None = None
    """Base 64 of signed bytes. One event of each group has it, and teaches even when it is no longer found."""
    space: str | None = None

    @property
    def is_taken_back(self) -> bool:
        """Of an added thing. To reject it says only that, since the model raised no alarm there."""
        return self.added and self.verdict in (None, REJECTED)

    def event(self) -> Event | None:
        """As much of its event as it holds. None if it has no place."""
        if self.source is None or None in (self.box, self.width, self.height):
            return None
        place = {"recording": self.recording or path_key(self.source), "box": self.model_box or self.box}
        return EVENT.validate_python(vars(self) | place | {"model_box": None})


class VerdictLog:
    """Lines are only ever added, each with all that then holds for its thing. Processes may share it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / LOG
        self.lock = FileLock(folder / PRIVATE / "verdicts")
        """Held while lines are added, and while a scan replaces the events that they are about."""
        self._is_wide = False
        self._forget()
        self.refresh()

    def _forget(self) -> None:
        self.latest: dict[str, Verdict] = {}
        """By thing."""
        self.history: list[str] = []
        """The thing of each line."""
        self.damage: list[str] = []
        """Messages about the lines that were passed over."""
        self._things: dict[str, str] = {}
        self._lines: dict[str, list[Verdict]] = {}
        self._read_bytes = self._read_lines = 0
        self._last_line = b""

    def of(self, event_id: str) -> Verdict | None:
        return self.latest.get(self._things.get(event_id, ""))

    def lines_of(self, thing: str | None) -> list[Verdict]:
        return self._lines.get(thing or "", [])

    def ids_of(self, thing: str) -> list[str]:
        ids = (name for line in self.lines_of(thing) for name in (line.former_id, line.id) if name)
        return list(dict.fromkeys(ids))

    def refresh(self) -> None:
        """Reads what other processes have added."""
        if not self.path.exists():
            return
        with self.path.open("rb") as saved:
            self._is_wide = saved.read(2) == codecs.BOM_UTF16_LE  # as Notepad and PowerShell may save it
            file = BytesIO(saved.read().decode("utf-16-le", "replace").encode()) if self._is_wide else saved
            file.seek(self._read_bytes - len(self._last_line))
            if file.read(len(self._last_line)) != self._last_line:  # an editor has saved it
                self._forget()
                file.seek(0)
            for line in file:
                text = line.removeprefix(codecs.BOM_UTF8).strip()
                try:
                    self._take(Verdict.model_validate_json(text))
                except ValueError as error:
                    if not self._read_bytes and not _LINE_START.startswith(text[: len(_LINE_START)]):
                        raise UsageError(
                            f"{self.path} is in the way, and oddroad did not write it: move it"
                        ) from None
                    if not line.endswith(b"\n") and "json_invalid" in str(error):
                        return  # still being written, or cut short by a kill
                    if text:
                        self.damage.append(
                            f"{self.path}, line {self._read_lines + 1}: not a verdict, and passed over"
                        )
                self._read_bytes += len(line)
                self._read_lines += line.endswith(b"\n")
                self._last_line = line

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
        lines = "".join(verdict.model_dump_json() + "\n" for verdict in verdicts)
        with self.path.open("ab") as file:
            is_open = file.tell() > self._read_bytes or self._last_line[-1:] not in (b"", b"\n")
            file.write(
                ("\n" * is_open + lines).encode("utf-16-le" if self._is_wide and file.tell() else "utf-8")
            )
            file.flush()
            os.fsync(file.fileno())

    def _take(self, verdict: Verdict) -> None:
        thing = verdict.thing
        if thing is None or not thing.isalnum():  # it names files
            raise ValueError("no thing")
        before = self.latest.get(thing) or Verdict(id=verdict.id)
        if verdict.embedding is None and before.embedding:
            verdict = verdict.model_copy(update={"embedding": before.embedding, "space": before.space})
        if (
            before.drawn and "drawn" not in verdict.model_fields_set
        ):  # a release that knew no such field wrote it
            verdict = verdict.model_copy(update={"drawn": before.drawn})
        if verdict.changed is None:
            times = {
                name: verdict.judged for name in OPINION if getattr(verdict, name) != getattr(before, name)
            }
            times = {name: time for name, time in times.items() if time}
            verdict = verdict.model_copy(update={"changed": (before.changed or {}) | times})
        self.latest[thing] = verdict
        self.history.append(thing)
        self._lines.setdefault(thing, []).append(verdict)
        self._things |= {name: thing for name in (verdict.former_id, verdict.id) if name}


def thing_of(first_event_id: str) -> str:
    return short_digest(first_event_id)


def path_key(source: str) -> str:
    """Stands in for the identity of a recording of which only the path is known."""
    return short_digest(source)


def now() -> datetime:
    return datetime.now(UTC)


def read_reviewed(path: Path) -> list[Verdict]:
    """A list that the report exported, or another scan's `verdicts.jsonl`."""
    try:
        content = path.read_bytes()
        lines = content.decode(json.detect_encoding(content)).split("\n")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: not Unicode, so not a reviewed list as report.html exports it") from error
    listed = {}
    for number, line in enumerate(lines, 1):
        if line.strip():
            verdict = _listed(line, f"{path}, line {number}")
            # Exports may have been joined. In a log or a script's list, the last line for an id holds.
            is_exported = verdict.thing is None and (verdict.judged or verdict.changed)
            listed[number if is_exported else verdict.id] = verdict
    return list(listed.values())


def _listed(line: str, origin: str) -> Verdict:
    try:
        record = json.loads(line.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{origin}: not JSON, as report.html exports it") from error
    if not isinstance(record, dict) or "verdict" not in record:
        raise UsageError(f"{origin}: no verdict")
    return Verdict.parse({**record, "by": "list"}, origin, UsageError)
