"""`oddroad find`."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oddroad.cli.console import err, out, say
from oddroad.core.kinds import KINDS
from oddroad.core.names import counted, printable, strict_json
from oddroad.events.event import Event
from oddroad.review.find import UNNAMED, VERDICTS, Finder

_ROWS = 20

Folder = Annotated[Path, Argument(metavar="DIR", help="A folder that `oddroad scan` wrote.")]
Words = Annotated[list[str] | None, Argument(help="What to look for, such as: a deer.", show_default=False)]
Kinds = Annotated[
    list[str] | None,
    Option("--kind", metavar="K", help=f"Only this kind; repeat for more: {', '.join(KINDS)} or {UNNAMED}."),
]
NotKinds = Annotated[list[str] | None, Option("--not-kind", metavar="K", help="Leave out this kind.")]
Recordings = Annotated[
    list[str] | None,
    Option("--recording", metavar="NAME", help="Only this recording, folder or pattern; repeat for more."),
]
Since = Annotated[datetime | None, Option(formats=["%Y-%m-%d"], help="From this day, in UTC.")]
Until = Annotated[datetime | None, Option(formats=["%Y-%m-%d"], help="Up to and including this day.")]
Limit = Annotated[int | None, Option(min=1, metavar="N", help="Only the first N events.")]


def find(
    folder: Folder,
    words: Words = None,
    kinds: Kinds = None,
    not_kinds: NotKinds = None,
    verdicts: Annotated[
        list[str] | None, Option("--verdict", metavar="V", help=f"Only with this one: {', '.join(VERDICTS)}.")
    ] = None,
    recordings: Recordings = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = None,
    as_json: Annotated[bool, Option("--json", help="Print lines as in events.jsonl.")] = False,
) -> None:
    """List a scan's events, best match first, and count them by kind."""
    events = Finder(folder, say).find(
        " ".join(words or ()),
        kinds=kinds or (),
        not_kinds=not_kinds or (),
        verdicts=verdicts or (),
        recordings=recordings or (),
        since=since,
        until=until,
    )
    if as_json:
        for event in events[:limit]:
            print(strict_json(vars(event)))
    elif shown := events[: limit or _ROWS]:
        _print_rows(shown, folder)
        if len(shown) < len(events):
            out.print(f"and {len(events) - len(shown):,} more, which --limit shows")
    counts = Counter(event.kind or UNNAMED for event in events)
    by_kind = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
    (err if as_json else out).print(
        counted(len(events), "event") + (by_kind and f": {by_kind}"), soft_wrap=True
    )


def _print_rows(events: Sequence[Event], folder: Path) -> None:
    rows = [("Kind", "Score", "Verdict", "Day", "Where", "Close-up")]
    for event in events:
        time = None if event.time is None else f"{event.time:.1f} s"
        place = (event.photo if event.time is None else None) or Path(event.source).name, event.topic, time
        rows.append(
            (
                event.kind or UNNAMED,
                f"{event.score:.1f}",
                printable(": ".join(filter(None, (event.verdict, event.label)))),
                (event.utc or "")[:10],
                printable(" ".join(filter(None, place))),
                printable(str(folder / event.crop)) if event.crop else "",
            )
        )
    # Not a table of rich, which would cut or fold the paths in a narrow terminal.
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        out.print("  ".join(map(str.ljust, row, widths)).rstrip(), soft_wrap=True)
