"""The one way from frames to confirmed things, for `detect`, `scan`, `stream` and `adapt`.

`infer` runs the model. Its results then go through `Tracks`, which alone confirms: by `track` frame by frame,
or by `replay` when they were saved.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

from oddroad.core.errors import OddroadError
from oddroad.core.result import Result
from oddroad.core.scorer import Rgb
from oddroad.core.side_by_side import side_by_side
from oddroad.media.recording import Frame
from oddroad.tracking.track import Track
from oddroad.tracking.tracker import Tracker

AnyFrame = TypeVar("AnyFrame", bound=Frame)
Output = TypeVar("Output")
_MOST_HELD = 8


def infer(
    model: Callable[[Rgb], Output],
    frames: Iterable[AnyFrame],
    at_once: int = 1,
    on_error: Callable[[AnyFrame, OddroadError], None] | None = None,
) -> Generator[tuple[AnyFrame, Output], None, None]:
    """Each frame with the model's output, in order. With `on_error`, a frame that it refuses is left out."""
    with closing(side_by_side(lambda frame: model(frame.image), frames, at_once)) as begun:
        for frame, output in begun:
            try:
                yield frame, output()
            except OddroadError as error:
                if on_error is None:
                    raise
                on_error(frame, error)


def track(
    results: Iterable[tuple[AnyFrame, Result]],
    tracker: Tracker,
    *,
    backfill: bool = False,
    time_of: Callable[[AnyFrame], float] = lambda frame: frame.time or 0,
) -> Iterator[tuple[AnyFrame, Result]]:
    """One camera's results, with ids and metres.

    With `backfill` they are held back a little, so that a confirmed thing is reported from its first sighting.
    """

    def is_undecided(one: Track) -> bool:
        return one.id is None and (one.is_open or tracker.tracks.is_too_short(count))

    held: deque[tuple[AnyFrame, Result, Sequence[Track]]] = deque()
    most_held = _MOST_HELD if backfill else 0
    count, failure = 0, None
    try:
        for frame, result in results:
            count += 1
            held.append((frame, tracker.follow(result, time_of(frame)), tracker.pending_tracks))
            while held and (len(held) > most_held or not any(map(is_undecided, held[0][2]))):
                yield _backfilled(*held.popleft())
    except Exception as error:
        failure = error
    yield from (_backfilled(*item, takes_all=tracker.tracks.is_too_short(count)) for item in held)
    if failure:
        raise failure


def _backfilled(
    frame: AnyFrame, result: Result, tracks: Sequence[Track], takes_all: bool = False
) -> tuple[AnyFrame, Result]:
    objects, pending = list(result.objects), []
    for found, its_track in zip(result.pending, tracks, strict=True):
        if its_track.id is not None or takes_all:
            objects.append(replace(found, id=its_track.id))
        else:
            pending.append(found)
    return frame, replace(result, objects=sorted(objects, key=lambda found: -found.score), pending=pending)
