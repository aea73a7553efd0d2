"""A recording's results, held back a little so that a confirmed thing is reported from its first sighting."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from oddroad.core.result import Result
from oddroad.tracking.track import Track

Tag = TypeVar("Tag")
_MOST_HELD = 8


def with_hindsight(
    results: Iterable[tuple[Tag, Result, Sequence[Track]]], min_frames: int
) -> Iterator[tuple[Tag, Result]]:
    """Each result comes with the tracks of its `pending`. In a recording too short to confirm any, all count."""
    held: deque[tuple[Tag, Result, Sequence[Track]]] = deque()
    count, failure = 0, None
    try:
        for item in results:
            held.append(item)
            count += 1
            while held and (
                len(held) > min(min_frames, _MOST_HELD) or all(one.id is not None for one in held[0][2])
            ):
                yield _settled(*held.popleft())
    except Exception as error:
        failure = error
    yield from (_settled(*item, takes_all=count <= min_frames) for item in held)
    if failure:
        raise failure


def _settled(
    tag: Tag, result: Result, tracks: Sequence[Track], takes_all: bool = False
) -> tuple[Tag, Result]:
    objects, pending = list(result.objects), []
    for found, track in zip(result.pending, tracks, strict=True):
        if track.id is not None or takes_all:
            objects.append(replace(found, id=track.id))
        else:
            pending.append(found)
    return tag, replace(result, objects=sorted(objects, key=lambda found: -found.score), pending=pending)
