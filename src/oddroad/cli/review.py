"""`oddroad review`."""

import logging
import signal
import webbrowser
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oddroad.cli.console import out, say


def review(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that `oddroad scan` wrote.")],
    port: Annotated[int, Option(min=0, max=65535, help="On loopback.", show_default="any free one")] = 0,
    browser: Annotated[bool, Option("--open", help="Open the page in a browser.")] = False,
) -> None:
    """Review a scan's events in a browser. Each verdict is saved in its folder at once."""
    from oddroad.handover.publish import Publisher
    from oddroad.review.server import serve

    def on_ready(address: str) -> None:
        out.print(address, soft_wrap=True)
        say(f"open that address to review {folder}; Ctrl-C stops")
        if browser:
            webbrowser.open(address)

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a page of pictures always fills the queue
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Publisher(folder, say) as publisher:
        serve(folder, port, on_ready, say, lambda: publisher.problems)
