"""Errors that users can act on. Each message is one line that names the cause and, if known, the fix."""

from importlib.util import find_spec


class OddroadError(Exception):
    """An input, model or output could not be used. The command exits with status 1."""


class UsageError(OddroadError):
    """The request itself is wrong. The command exits with status 2."""


def needs_extra(what: str, extra: str) -> UsageError:
    return UsageError(f"{what} needs the {extra} extra: in oddroad's folder, run pip install '.[{extra}]'")


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def installed(package: str) -> bool:
    """Without importing it."""
    try:
        return find_spec(package) is not None
    except ImportError:
        return False
