"""How a reviewer's line changes what holds for a thing.

Each field goes by its own time, and the later holds. So lists can be merged in any order, and more than once.

- A line with `changed`, as the page exports it, sets or clears the fields that its reviewer changed.
- A line with only `judged`, as 0.2 exported it, sets the fields that are not null at that time, but never back
  to what this folder's page once said.
- A line with neither, such as `{"id": "…", "verdict": "accepted"}`, sets the fields that are not null, unless
  it repeats the last list.
- A line for no event of this scan is counted in a message. If its recording is there, the verdict is kept.
- A line from 0.1 is matched by the saved frame, or else by the bag's clock or the file's name.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from oddroad.events.event import Drawn
from oddroad.events.verdicts import OPINION, OpinionField, Verdict, now

_TICK = timedelta(milliseconds=1)


class Change(NamedTuple):
    field: OpinionField
    value: str | Drawn | None
    time: datetime
    held: str | Drawn | None
    """What the field held before."""
    holds: bool
    """False if the folder has a later word."""
    is_conflict: bool
    """Whether the two differ, and were said in ignorance of one another."""


def changes(line: Verdict, history: Sequence[Verdict]) -> Iterator[Change]:
    """`history` has the thing's lines in the log."""
    blank = Verdict(id=line.id)
    current = history[-1] if history else blank
    for field in OPINION:
        value, held, since = getattr(line, field), getattr(current, field), _time(current, field)
        said = [
            one for before, one in pairwise([blank, *history]) if _time(one, field) != _time(before, field)
        ]
        time = _time_of_change(line, field, said, since)
        if time is None or any((getattr(one, field), _time(one, field)) == (value, time) for one in said):
            continue
        holds = since is None or (time, str(value or "")) > (since, str(held or ""))
        if line.changed is None and line.by == "list" and line.judged:
            # Such a line repeats what its reviewer was shown, which the folder's own page may have said.
            holds &= not any(one.by == "page" and getattr(one, field) == value for one in said)
        is_informed = line.by == "page" if line.changed is None else line.was.get(field) == held
        is_conflict = value != held and not (holds and (is_informed or held is None))
        yield Change(field, value, time, held, holds, is_conflict)


def _time_of_change(
    line: Verdict, field: OpinionField, said: Sequence[Verdict], since: datetime | None
) -> datetime | None:
    """None if the line leaves the field alone. Only one that tells what it changed can clear a field."""
    if line.changed is not None:
        return line.changed.get(field)
    at_once = max(now(), since + _TICK) if since else now()
    if line.by == "page":
        return at_once if field in line.model_fields_set else None
    value, listed = getattr(line, field), [getattr(one, field) for one in said if one.by == "list"]
    # A script's list is passed again with every scan, and must not undo what was said after it.
    return None if value is None else line.judged or (None if listed[-1:] == [value] else at_once)


def _time(line: Verdict, field: OpinionField) -> datetime | None:
    return (line.changed or {}).get(field)
