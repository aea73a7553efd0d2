"""`oddroad review`."""

import logging
import signal
import webbrowser
from pathlib import Path
from typing import Annotated

from typer import Option

from oddroad.cli.console import out, say
from oddroad.cli.find import Folder
from oddroad.core.names import counted


def review(
    folder: Folder,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, help="On loopback; 0 is any free one.", show_default="the folder's own"),
    ] = None,
    browser: Annotated[bool, Option("--open", help="Open the page in a browser.")] = False,
    reviewed: Annotated[
        Path | None, Option(help="First take in a list of verdicts, exported from report.html.")
    ] = None,
) -> None:
    """Review a scan's events in a browser. Each verdict is saved in its folder at once."""
    from oddroad.events.folder import ScanFolder
    from oddroad.events.judging import record
    from oddroad.events.verdicts import read_reviewed
    from oddroad.handover.publish import Publisher
    from oddroad.review.server import serve
    from oddroad.review.session import ReviewSession

    def on_ready(address: str) -> None:
        out.print(address, soft_wrap=True)
        events = session.scan.events
        new = sum(event.new for event in events)
        amount = counted(len(events), "event") + f", {new:,} new," * bool(new)
        say(f"open that address to review {amount} in {folder}; Ctrl-C stops")
        if browser:
            webbrowser.open(address)

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a page of pictures always fills the queue
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP"):  # a closed terminal still gets accepted/ written
            signal.signal(stop, signal.default_int_handler)
    for line in record(ScanFolder.open(folder), read_reviewed(reviewed)).described() if reviewed else ():
        say(line)
    session = ReviewSession(folder, say, lambda: publisher.problems)
    with (publisher := Publisher(session.scan, say)):
        serve(session, port, on_ready)
