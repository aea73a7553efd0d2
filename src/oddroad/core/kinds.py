"""The kinds of thing, and when a thing is named as one."""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

Kind = Literal["animal", "debris", "roadworks", "vehicle", "person", "furniture", "surface", "artefact"]
KINDS: tuple[Kind, ...] = get_args(Kind)
UNNAMED = "unnamed"
"""What filters and counts call a thing with no kind."""
HAZARDS: tuple[Kind, ...] = ("animal", "debris")
HARMLESS: tuple[Kind, ...] = ("roadworks", "furniture", "surface", "artefact")
"""What users set aside, so nothing is called so while it may be a hazard."""
SURE, MOST_HAZARD = 0.4, 0.15
"""The least chance at which a kind is named; the most chance of a hazard at which it may be a harmless one."""


def hazard_chance(chances: Iterable[float]) -> float:
    return sum(chance for kind, chance in zip(KINDS, chances, strict=True) if kind in HAZARDS)


def name_kind(chances: Sequence[float] | None) -> Kind | None:
    """From the chance of each of `KINDS`. None when unsure."""
    if chances is None:
        return None
    chance = dict(zip(KINDS, chances, strict=True))
    best = max(KINDS, key=chance.__getitem__)
    may_be_hazard = best in HARMLESS and hazard_chance(chances) > MOST_HAZARD
    return None if chance[best] < SURE or may_be_hazard else best
