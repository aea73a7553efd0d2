"""Standard output and error, with users' text kept as text."""

from rich.console import Console

# Markup and emoji codes are off because file names may look like either.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
