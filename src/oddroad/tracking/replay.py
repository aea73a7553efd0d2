"""A whole recording's observations as finished tracks."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from oddroad.tracking.fixtures import FEWEST_PLACES, Fixtures
from oddroad.tracking.motion import View
from oddroad.tracking.observation import Glimpse, Observation
from oddroad.tracking.track import Track
from oddroad.tracking.tracks import Tracks

_MOST_HELD = 256


class Step(NamedTuple):
    tag: Any
    numbers: list[int]
    """The track number of each sighting; -1 for a fixture."""


class _Ended(NamedTuple):
    track: Track
    shape: tuple[int, int]
    glimpse: Glimpse | None
    """Of its best frame."""
    fixtures: Fixtures
    due: int
    """How many places `fixtures` should have seen before it is checked against them."""

    def is_real(self) -> bool:
        best = self.track.best.sighting
        return not (self.glimpse and self.fixtures.explain(best, self.shape, View(self.glimpse)))


def replay(
    frames: Iterable[tuple[Observation, float, Any]],
    tracks: Tracks,
) -> Iterator[Step | Track]:
    """From (observation, time, tag): a `Step` for each frame, and each confirmed track some time after its end.

    A track waits until the camera has travelled on, since it may yet turn out to be of a fixture.
    """
    frames = iter(frames)
    opening = list(islice(frames, tracks.min_frames + 1))
    if tracks.is_too_short(len(opening)):
        tracks.min_frames = 1
    best_frames: dict[Track, tuple[tuple[int, int], Glimpse | None, Fixtures]] = {}
    held: deque[_Ended] = deque()

    def hold(ended: list[Track]) -> None:
        for track in ended:
            shape, glimpse, fixtures = best_frames.pop(track)
            waiting = _Ended(track, shape, glimpse, fixtures, fixtures.places + 2 * FEWEST_PLACES)
            if track.id is not None and waiting.is_real():
                held.append(waiting)

    for observation, time, tag in chain(opening, frames):
        update = tracks.update(observation, time, tag)
        hold(update.ended)
        for track in update.tracks:
            if track and track.best is track.last:
                best_frames[track] = observation.shape, observation.glimpse, tracks.fixtures
        yield Step(tag, [track.number if track else -1 for track in update.tracks])
        while held and (len(held) > _MOST_HELD or held[0].fixtures.places >= held[0].due):
            if (oldest := held.popleft()).is_real():
                yield oldest.track
    hold(tracks.open)
    yield from (ended.track for ended in held if ended.is_real())
