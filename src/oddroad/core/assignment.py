"""Pairing things one to one."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

Left = TypeVar("Left", bound=Hashable)
Right = TypeVar("Right", bound=Hashable)


def assign_greedily(best_first: Iterable[tuple[Left, Right]]) -> dict[Left, Right]:
    """Takes each pair in turn, unless one of its two is taken."""
    assigned: dict[Left, Right] = {}
    taken: set[Right] = set()
    for left, right in best_first:
        if left not in assigned and right not in taken:
            assigned[left] = right
            taken.add(right)
    return assigned
