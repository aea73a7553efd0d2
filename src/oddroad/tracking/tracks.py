"""The one tracker: observations and their times in, tracks out. The same input always gives the same tracks."""

import math
from collections import deque
from numbers import Integral, Real
from statistics import median
from typing import Any, Literal, NamedTuple

import numpy as np

from oddroad.core.errors import UsageError
from oddroad.core.masks import cells_under
from oddroad.tracking.fixtures import Fixtures
from oddroad.tracking.matching import match
from oddroad.tracking.motion import View
from oddroad.tracking.observation import Observation
from oddroad.tracking.track import Seen, Track

MIN_FRAMES, MAX_GAP = 2, 1.5
_FLICKER_SECONDS = 0.09
"""What has not lasted this long needs one more sighting."""
_FAINT_SECONDS = 0.29
"""And what is under the threshold must last this long."""
_FADING = 0.5
"""The share of its evidence that an unconfirmed track keeps through a frame that adds none."""
_MOST_MISSES = 100
"""Frames at one timestamp. A clock that stands still must not keep tracks for ever."""
_JITTER = 1.5
"""A step of up to this many usual ones has left no frame out."""

Status = Literal["reported", "pending", "fixture"]


class Update(NamedTuple):
    tracks: list[Track]
    """Of each sighting."""
    statuses: list[Status]
    ended: list[Track]
    """Before this frame."""


class Tracks:
    """Holds only the tracks that are still open. `interval` is the least time between frames, if known."""

    def __init__(
        self, min_frames: int = MIN_FRAMES, max_gap: float = MAX_GAP, interval: float | None = None
    ) -> None:
        if not (isinstance(min_frames, Integral) and min_frames >= 1):
            raise UsageError(f"min_frames must be a whole number from 1, not {min_frames!r:.40}")
        if not (isinstance(max_gap, Real) and 0 <= max_gap < math.inf):
            raise UsageError(f"max_gap must be a number of seconds from 0, not {max_gap!r:.40}")
        self._min_frames, self._max_gap, self._least_interval = min_frames, max_gap, interval
        self.open: list[Track] = []
        self.fixtures = Fixtures()
        self.view: View | None = None
        self._shape: tuple[int, int] | None = None
        self._time: float | None = None
        self._steps: deque[float] = deque(maxlen=5)
        self._started = self._confirmed = self._frames_at_this_time = 0

    def update(self, observation: Observation, time: float, tag: Any = None) -> Update:
        if not (isinstance(time, Real) and math.isfinite(time)):
            raise UsageError(f"a frame's time must be a number of seconds, not {time!r:.40}")
        time, ended = self._advance(observation.shape, float(time))
        sightings, shape = observation.sightings, observation.shape
        view = observation.glimpse and View(observation.glimpse)
        if view and self.view and self.open:
            shift = view.shift_from(self.view) * shape[1] / view.grey.shape[1]
            for track in self.open:
                track.drift += shift
        self.view = view

        matches = match(self.open, sightings, time, shape)
        for track in self.open:
            track.misses += 1
        update = Update([], [], ended)
        for place, sighting in enumerate(sightings):
            seen = Seen(time, tag, place, sighting)
            track = matches.get(place) or self._start(seen)
            track.add(seen)
            update.tracks.append(track)
            update.statuses.append(
                self._judge(track, bool(view and self.fixtures.explain(sighting, shape, view)))
            )
        if view:
            covered = np.zeros(view.road.shape, bool)
            for sighting in sightings:
                covered[cells_under(sighting.box, shape, covered.shape)] = True
            self.fixtures.learn(view, covered)
        return update

    def _advance(self, shape: tuple[int, int], time: float) -> tuple[float, list[Track]]:
        """The time to go by, which never runs backwards within a track, and the tracks that are over by then."""
        if self._time is None or shape != self._shape or time < self._time - self._max_gap:
            if shape != self._shape:
                self.fixtures = Fixtures()
            ended, self.open = self.open, []
            self._shape, self._time, self.view = shape, time, None
            return time, ended
        step = max(time - self._time, 0)
        usual = median(self._steps) if self._steps else self._least_interval or step
        usual = max(usual, self._least_interval or 0)
        if step:
            self._steps.append(step)
        self._time = max(time, self._time)
        self._frames_at_this_time = 0 if step else self._frames_at_this_time + 1
        still_open: list[Track] = []
        ended = []
        for track in self.open:
            (ended if self._is_over(track, self._time - track.last.time, usual) else still_open).append(track)
        self.open = still_open
        return self._time, ended

    def _is_over(self, track: Track, elapsed: float, usual_step: float) -> bool:
        if not track.misses and elapsed <= _JITTER * usual_step:
            return False
        unseen = elapsed - usual_step
        if track.misses and track.id is None and not track.fixture_sightings:
            return track.misses > 2 or unseen > min(_FLICKER_SECONDS, self._max_gap) or not elapsed
        return unseen > self._max_gap + 1e-6 or min(track.misses, self._frames_at_this_time) > _MOST_MISSES

    def _start(self, seen: Seen) -> Track:
        self.open.append(Track(self._started, self._min_frames, seen, seen, seen))
        self._started += 1
        return self.open[-1]

    def _judge(self, track: Track, is_fixture: bool) -> Status:
        seen = track.last
        if is_fixture:
            track.fixture_sightings += 1
            track.evidence, track.is_confirmed = 0, False
            return "fixture"
        if not track.is_confirmed:
            track.evidence = track.evidence * (1 if seen.sighting.weight else _FADING) + seen.sighting.weight
            lasted = seen.time - track.first.time
            needed = self._min_frames + (self._min_frames > 1 and 0 < lasted < _FLICKER_SECONDS)
            track.is_confirmed = track.evidence >= needed - 1e-6 and (
                not seen.sighting.faint or lasted >= _FAINT_SECONDS
            )
        if track.is_confirmed and track.id is None:
            self._confirmed += 1
            track.id = self._confirmed
        has_faded = seen.time - track.last_clear > self._max_gap
        return "reported" if track.is_confirmed and not has_faded else "pending"
