"""The `oddroad` command."""

import sys

import typer

from oddroad.cli.compare import compare
from oddroad.cli.console import err
from oddroad.cli.evaluate import evaluate
from oddroad.errors import OddroadError, UsageError

app = typer.Typer(
    help="Finds what should not be on the road.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(evaluate)
app.command()(compare)


def main() -> None:
    try:
        app()
    except (OddroadError, OSError) as error:
        err.print(f"oddroad: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
