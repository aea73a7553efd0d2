"""The `oddroad` command."""

import io
import re
import sys
from typing import Annotated

import typer

from oddroad import __version__
from oddroad.cli.adapt import adapt
from oddroad.cli.compare import compare
from oddroad.cli.console import err
from oddroad.cli.demo import demo
from oddroad.cli.detect import detect
from oddroad.cli.evaluate import evaluate
from oddroad.cli.export import export
from oddroad.cli.find import find
from oddroad.cli.finetune import finetune
from oddroad.cli.handover import handover
from oddroad.cli.models import models
from oddroad.cli.review import review
from oddroad.cli.scan import ScanCommand, scan
from oddroad.cli.train import train
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.names import printable

app = typer.Typer(
    help="Finds what should not be on the road.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo)
app.command()(detect)
app.command(cls=ScanCommand)(scan)
app.command()(review)
app.command()(find)
app.command()(handover)
app.command()(evaluate)
app.command()(compare)
app.command()(finetune)
app.command()(train)
app.command()(adapt)
app.command()(export)
app.command()(models)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"oddroad {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


def _with_patterns_attached(words: list[str]) -> list[str]:
    """On Windows, Click expands each word against the working directory, also a pattern for topics."""
    attached: list[str] = []
    for word in words:
        if attached and attached[-1] in ("--topic", "--recording"):
            attached[-1] += f"={word}"
        else:
            attached.append(word)
    return attached


def main() -> None:
    sys.argv[1:] = _with_patterns_attached(sys.argv[1:])
    # Redirected output has the locale's encoding, which on Windows cannot spell most of the world's names.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (OddroadError, OSError) as error:
        # An address that was given in place of a folder may hold a password.
        err.print(printable("oddroad: " + re.sub(r"(?<=\w\w:)\S*@", "***@", str(error))))
        sys.exit(2 if isinstance(error, UsageError) else 1)
