"""`oddroad find`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from oddroad.cli.console import err, out, say
from oddroad.cli.options import with_options
from oddroad.core.kinds import KINDS, UNNAMED
from oddroad.core.names import counted, printable

if TYPE_CHECKING:
    from oddroad.events.event import Event
    from oddroad.review.find import Finder

_ROWS = 20
_Texts = list[str] | None
Folder = Annotated[Path, Argument(metavar="DIR", help="A folder that `oddroad scan` wrote.")]


@dataclass
class Filters:
    words: Annotated[_Texts, Argument(help="What to look for, such as: a deer.", show_default=False)] = None
    kinds: Annotated[
        _Texts, Option("--kind", metavar="K", help=f"Only this kind: {', '.join(KINDS)} or {UNNAMED}.")
    ] = None
    not_kinds: Annotated[_Texts, Option("--not-kind", metavar="K", help="Leave out this kind.")] = None
    verdicts: Annotated[
        _Texts, Option("--verdict", metavar="V", help="Only accepted, rejected, dismissed or unreviewed.")
    ] = None
    recordings: Annotated[
        _Texts, Option("--recording", metavar="NAME", help="Only this recording, folder or pattern.")
    ] = None
    since: Annotated[datetime | None, Option(formats=["%Y-%m-%d"], help="From this day, in UTC.")] = None
    until: Annotated[datetime | None, Option(formats=["%Y-%m-%d"], help="To the end of this day.")] = None
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Only the first N events.")] = None

    def passing(self, finder: "Finder") -> list["Event"]:
        """Also those beyond the limit."""
        given = {name: value for name, value in vars(self).items() if value and name != "limit"}
        return finder.find(" ".join(given.pop("words", ())), **given)


with_filters = with_options("filters", Filters, Filters.__annotations__)


@with_filters
def find(
    folder: Folder,
    as_json: Annotated[bool, Option("--json", help="Print lines as in events.jsonl.")] = False,
    *,
    filters: Filters,
) -> None:
    """List a scan's events, best match first, and count them by kind. A filter may be repeated."""
    from oddroad.review.find import Finder

    events = filters.passing(Finder(folder, say))
    if as_json:
        for event in events[: filters.limit]:
            print(event.line())
    elif shown := events[: filters.limit or _ROWS]:
        _print_rows(shown, folder)
        if len(shown) < len(events):
            out.print(f"and {len(events) - len(shown):,} more, which --limit shows")
    counts = Counter(event.kind or UNNAMED for event in events)
    by_kind = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
    (err if as_json else out).print(
        counted(len(events), "event") + (by_kind and f": {by_kind}"), soft_wrap=True
    )


def _print_rows(events: Sequence["Event"], folder: Path) -> None:
    rows = [("Kind", "Score", "Verdict", "Day", "Where", "Close-up")]
    for event in events:
        time = None if event.time is None else f"{event.time:.1f} s"
        place = (event.photo if event.time is None else None) or Path(event.source).name, event.topic, time
        rows.append(
            (
                event.kind or UNNAMED,
                "added" if event.added else f"{event.score:.1f}",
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
