"""How scores are ranked. Light enough for `--help` to import."""

from enum import StrEnum


class Protocol(StrEnum):
    EXACT = "exact"
    SMIYC = "smiyc"
