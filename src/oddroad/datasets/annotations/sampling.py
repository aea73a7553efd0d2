"""The limit on a set's size."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np

MOST_FRAMES = 150
Item = TypeVar("Item")


def evenly(items: Sequence[Item], kind_of: Callable[[Item], Hashable]) -> list[Item]:
    """At most MOST_FRAMES of each kind, spread over them all and in their order."""
    kinds = defaultdict(list)
    for place, item in enumerate(items):
        kinds[kind_of(item)].append(place)
    chosen = (
        places[index]
        for places in kinds.values()
        for index in np.linspace(0, len(places) - 1, min(len(places), MOST_FRAMES)).round().astype(int)
    )
    return [items[place] for place in sorted(chosen)]
