"""Groups of events that look alike, and a ranking whose top is varied."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddroad.core.kinds import HAZARDS
from oddroad.events.embeddings import Vectors
from oddroad.events.event import Event

FIRST_KINDS = (*HAZARDS, None)
"""The unnamed are among them: a thing is never taken for harmless for lack of a name."""

SAME = 0.75
"""The likeness, as a cosine, from which an event joins a group."""
RELATED = 0.55
"""Up to this likeness, two events say nothing about each other."""
_REPEAT_COST = 2.0
_CROWD_COST = 0.5
_ON_PATH = 0.25
_LATER_KIND_COST = 1 + _ON_PATH + _REPEAT_COST  # the whole range of merits
# A kind can be wrong, and a fallen motorcycle is a vehicle. So however many events the first kinds have, each
# other kind's best few groups on the path wait behind only so many of them.
_BEST_OF_A_KIND, _LONGEST_WAIT = 5, 200
_HALVING_REPEATS = 4  # a rare thing is often seen twice or three times: by two cameras, or hidden for a while
_BLOCK = 1024
# Bounds the time: an event that is like none of the first so many groups is compared with no later one.
_MOST_GROUPS = 20_000


class Arrangement(NamedTuple):
    leaders: NDArray[np.intp]
    """For each event, the row of the best event of its group."""
    merits: NDArray[np.float32]


def kinship(likeness: NDArray[np.float32]) -> NDArray[np.float32]:
    """From 0 for unrelated things to 1 for the same thing."""
    return np.asarray(np.clip((likeness - RELATED) / (SAME - RELATED), 0, 1) ** 2, np.float32)


def arrange(events: Sequence[Event], vectors: Vectors, stretches: Iterable[list[int]]) -> Arrangement:
    """Of events in their order by place and score. The rows of each of `stretches` are a group, whatever their looks.

    A group's best event has a merit from 0 to 1, and more on the path. It is lower the more often the thing
    recurs and the more it is like a better group. The other events have less than any of these. Events of the
    first kinds have more than those of another kind, but for that kind's best few on the path.
    """
    count = len(events)
    leaders, crowding = _groups_within_kinds(events, vectors, stretches)
    sizes = np.bincount(leaders, minlength=count)[leaders]
    by_score = 1 - np.arange(count) / max(count, 1)
    variety = (1 - _CROWD_COST * kinship(crowding)) / (1 + (sizes - 1) / _HALVING_REPEATS)
    merits = np.where(leaders == np.arange(count), (1 + by_score) / 2 * variety, by_score - _REPEAT_COST)
    merits += _ON_PATH * np.array([event.on_path for event in events])
    return Arrangement(leaders, _by_kind(events, leaders, merits).astype(np.float32))


def _by_kind(
    events: Sequence[Event], leaders: NDArray[np.intp], merits: NDArray[np.float64]
) -> NDArray[np.float64]:
    is_later = np.array([event.kind not in FIRST_KINDS for event in events], bool)
    lowered, firsts = merits - _LATER_KIND_COST * is_later, np.sort(merits[~is_later])
    if len(firsts) > _LONGEST_WAIT:
        leading = [row for row in np.unique(leaders[is_later]) if events[row].on_path]
        for kind in {events[row].kind for row in leading}:
            best = [row for row in leading if events[row].kind == kind][:_BEST_OF_A_KIND]
            lowered[best] = firsts[-_LONGEST_WAIT - 1 : -_LONGEST_WAIT + 1].mean()
    return lowered


def nearest(vectors: Vectors, others: Vectors) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """For each vector, the row of the most like among `others`, and that likeness; -1 and 0 if none."""
    rows, likeness = np.full(len(vectors), -1), np.zeros(len(vectors), np.float32)
    for start in range(0, len(vectors) if len(others) else 0, _BLOCK):
        block = slice(start, start + _BLOCK)
        products = vectors[block] @ others.T
        rows[block] = products.argmax(axis=1)
        likeness[block] = products[np.arange(len(products)), rows[block]]
    return rows, likeness


def _groups_within_kinds(
    events: Sequence[Event], vectors: Vectors, stretches: Iterable[list[int]]
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """As `_groups`. Kinds never mix, so that an animal cannot hide among cones."""
    leaders, crowding = np.arange(len(events)), np.zeros(len(events), np.float32)
    is_free = np.ones(len(events), bool)
    for stretch in stretches:
        leaders[stretch], is_free[stretch] = min(stretch), False
    for kind in {event.kind for event in events}:
        rows = np.flatnonzero(is_free & [event.kind == kind for event in events])
        places, crowding[rows] = _groups(vectors[rows])
        leaders[rows] = rows[places]
    return leaders, crowding


def _groups(vectors: Vectors) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Each event's leader, and its likeness to the nearest leader before it.

    Every member is like the leader itself, so a chain of small differences cannot join unlike things.
    """
    leaders, crowding = np.arange(len(vectors)), np.zeros(len(vectors), np.float32)
    known = np.zeros(0, np.intp)
    for start in range(0, len(vectors), _BLOCK):
        block = vectors[start : start + _BLOCK]
        rows, likeness = nearest(block, vectors[known])
        best = known[rows] if len(known) else rows
        for row in range(len(block)):
            if likeness[row] >= SAME:
                leaders[start + row] = best[row]
                continue
            later = slice(row + 1, None)
            products = block[later] @ block[row]
            best[later] = np.where(products > likeness[later], start + row, best[later])
            likeness[later] = np.maximum(products, likeness[later])
        places = np.arange(start, start + len(block))
        crowding[places] = likeness
        known = np.concatenate([known, places[leaders[places] == places]])[:_MOST_GROUPS]
    return leaders, crowding
