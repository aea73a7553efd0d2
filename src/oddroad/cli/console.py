"""Standard output and error, with users' text kept as text."""

from rich.console import Console

from oddroad.core.names import printable

# Markup and emoji codes are off because file names may look like either.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    """A line on standard error, which may hold users' text."""
    err.print(printable(f"oddroad: {message}"))
