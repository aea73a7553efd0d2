"""`oddroad handover`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from oddroad.cli.console import out, say
from oddroad.cli.find import Filters, Folder, with_filters
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.names import counted, printable


@with_filters
def handover(
    folder: Folder,
    output: Annotated[
        Path, Option("--output", "-o", metavar="SET", help="A new folder, which is then yours.")
    ],
    form: Annotated[Literal["coco", "yolo", "cvat", "mcap", "geojson"], Option("--format")] = "coco",
    topics: Annotated[
        list[str] | None,
        Option("--topic", metavar="TOPIC", help="For mcap: a topic or pattern to add to the camera's own."),
    ] = None,
    *,
    filters: Filters,
) -> None:
    """Write a scan's events as a set for another tool: the accepted ones, unless --verdict names others."""
    from oddroad.handover.sets import hand_over
    from oddroad.review.find import Finder

    if topics and form != "mcap":
        raise UsageError("--topic is for --format mcap")
    if filters.words and not filters.limit:
        raise UsageError("words only put the events in order: say how many to take, with --limit")
    filters.verdicts = filters.verdicts or ["accepted"]
    events = filters.passing(finder := Finder(folder, say))[: filters.limit]
    if not events:
        verdicts = " or ".join(filters.verdicts)
        raise OddroadError(f"no such event is {verdicts}, so no set was written: run oddroad review {folder}")
    count = hand_over(finder.scan, events, output, form, topics or (), say)
    out.print(printable(f"Wrote {counted(count, 'event')} to {output}, as {form}."), soft_wrap=True)
    if count < len(events):
        say(f"{counted(len(events) - count, 'event')} could not be put in the set")
        raise Exit(1)
