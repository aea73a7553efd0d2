"""The one tracker: observations and their times in, tracks out. The same input always gives the same tracks.

- Sightings are matched by place, allowing for the thing's speed and the camera's turn, and by growth and
  embedding.
- More than `min_frames` sightings are needed if they span under 0.09 s, or have gaps between them.
- A strong thing scores half of the model's usual spread above the threshold. It may miss three frames before it
  is confirmed, where others may miss one, and may move many times its size in a frame. If strong things on the
  path fill more than `min_frames` frames in a row and no track lasts, each is reported with an id of its own.
- A small region on the path that scores up to 1 under the threshold is confirmed by five sightings over at
  least 0.3 s. A confirmed thing that fades further is listed for another `max_gap`.
- Time may come at any rate, unevenly or twice over. A jump back by more than `max_gap`, or a new frame size,
  ends all tracks.
"""

import math
from collections import deque
from collections.abc import Callable
from fractions import Fraction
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
_GAP_COST = 0.5
"""The evidence that it loses by going unseen, so that a thing in every other frame needs more sightings."""
_MISSES, _STRONG_MISSES = 1, 3
"""Frames in a row that it may miss."""
_MOST_MISSES = 100
"""Frames at one timestamp. A clock that stands still must not keep tracks for ever."""
_JITTER = 1.5
"""A step of up to this many usual ones has left no frame out."""
_LONGEST_STEP = 4
"""In `max_gap`s. Two frames that are further apart are not in a row."""
_NUMBER = (float, int, np.number, Fraction)

Status = Literal["reported", "pending", "fixture"]


class Update(NamedTuple):
    tracks: list[Track | None]
    """Of each sighting. Fixtures have none."""
    statuses: list[Status]
    ended: list[Track]
    """Before this frame."""


class Tracks:
    """Holds only the tracks that are still open.

    Args:
        interval: The least time between frames, if known.
        is_timed: False for separate photos, in which every object is a thing of its own.
    """

    def __init__(
        self,
        min_frames: int = MIN_FRAMES,
        max_gap: float = MAX_GAP,
        interval: float | None = None,
        is_timed: bool = True,
    ) -> None:
        if not (isinstance(min_frames, int | np.integer) and min_frames >= 1):
            raise UsageError(f"min_frames must be a whole number from 1, not {min_frames!r:.40}")
        if not (isinstance(max_gap, _NUMBER) and 0 <= max_gap < math.inf):
            raise UsageError(f"max_gap must be a number of seconds from 0, not {max_gap!r:.40}")
        self.min_frames, self.interval = min_frames if is_timed else 1, interval
        self._max_gap, self._is_timed = max_gap, is_timed
        self.open: list[Track] = []
        self.fixtures = Fixtures()
        self._view: View | None = None
        self._shape: tuple[int, int] | None = None
        self._time: float | None = None
        self._step = 0.0
        self._steps: deque[float] = deque(maxlen=5)
        self._started = self._confirmed = self._frames_at_this_time = 0

    def update(self, observation: Observation, time: float, tag: Any = None) -> Update:
        if not (isinstance(time, _NUMBER) and math.isfinite(time)):
            raise UsageError(f"a frame's time must be a number of seconds, not {time!r:.40}")
        time, ended = self._advance(observation.shape, float(time))
        sightings, shape = observation.sightings, observation.shape
        view = View(observation.glimpse) if observation.glimpse and self._is_timed else None
        if view and self._view and self.open:
            shift = view.shift_from(self._view) * shape[1] / view.grey.shape[1]
            for track in self.open:
                track.drift += shift
        self._view = view

        fixed = {
            place for place, seen in enumerate(sightings) if view and self.fixtures.explain(seen, shape, view)
        }
        if fixed:
            for place in fixed:
                self.fixtures.remember(sightings[place].box, shape)
        loose = [Seen(time, tag, place, seen) for place, seen in enumerate(sightings) if place not in fixed]
        matches = match(self.open, [seen.sighting for seen in loose], time, shape)
        matched = set(matches.values())
        if fixed:
            ended += self._end(
                lambda track: track not in matched and self.fixtures.cover(track.last.sighting.box, shape)
            )
        lost = [track for track in self.open if track not in matched and self._may_have_leapt(track)]
        for track in self.open:
            track.misses += 1
        update = Update([None] * len(sightings), ["fixture"] * len(sightings), ended)
        for number, seen in enumerate(loose):
            update.tracks[seen.place] = track = matches.get(number) or self._start(seen)
            if track.misses > 1 and time - track.last.time > _FLICKER_SECONDS + self._step:
                track.evidence -= min(_GAP_COST, track.evidence)
            track.add(seen)
            if lost and track.sightings == track.run == 1:
                track.follows = lost.pop()
                track.run += track.follows.run
            update.statuses[seen.place] = self._status(track)
        if view:
            covered = np.zeros(view.road.shape, bool)
            for sighting in sightings:
                covered[cells_under(sighting.box, shape, covered.shape)] = True
            self.fixtures.learn(view, covered)
        return update

    @property
    def view(self) -> View | None:
        """Of the last frame. None for a blind one, and for separate photos."""
        return self._view

    def is_too_short(self, frames: int) -> bool:
        """Whether a whole recording of so many frames may confirm nothing. Then every object in it counts."""
        return frames <= self.min_frames

    def _advance(self, shape: tuple[int, int], time: float) -> tuple[float, list[Track]]:
        """The time to go by, which never runs backwards within a track, and the tracks that are over by then."""
        if (
            self._time is None
            or not self._is_timed
            or shape != self._shape
            or time < self._time - self._max_gap
        ):
            if shape != self._shape:
                self.fixtures = Fixtures()
            self._shape, self._time, self._view = shape, time, None
            return time, self._end(lambda _: True)
        step = max(time - self._time, 0)
        usual = max(*self._steps, self.interval or 0) if self._steps else self.interval or step
        if step:
            self._steps.append(step)
        self._time, self._step = max(time, self._time), step
        self._frames_at_this_time = 0 if step else self._frames_at_this_time + 1
        now = self._time
        return now, self._end(lambda track: self._is_over(track, now - track.last.time, usual))

    def _end(self, is_over: Callable[[Track], bool]) -> list[Track]:
        tracks = self.open
        for track in tracks:
            track.is_open = not is_over(track)
        self.open = [track for track in tracks if track.is_open]
        return [track for track in tracks if not track.is_open]

    def _is_over(self, track: Track, elapsed: float, usual_step: float) -> bool:
        if not track.misses and elapsed <= _JITTER * usual_step:
            return False
        unseen = elapsed - usual_step
        if track.id is None and not track.misses:
            return unseen > _LONGEST_STEP * self._max_gap
        if track.id is None:
            is_blink = track.misses <= 2 and unseen <= _FLICKER_SECONDS
            allowed = (
                _STRONG_MISSES if track.best.sighting.strong else _MISSES * (not track.best.sighting.faint)
            )
            if not elapsed or not (is_blink or track.misses <= allowed):
                return True
        return unseen > self._max_gap + 1e-6 or min(track.misses, self._frames_at_this_time) > _MOST_MISSES

    def _start(self, seen: Seen) -> Track:
        self.open.append(Track(self._started, self.min_frames, seen, seen, seen))
        self._started += 1
        return self.open[-1]

    def _status(self, track: Track) -> Status:
        seen = track.last
        if track.id is None:
            track.evidence = track.evidence * (1 if seen.sighting.weight else _FADING) + seen.sighting.weight
            lasted = seen.time - track.first.time
            needed = self.min_frames + (self.min_frames > 1 and 0 < lasted < _FLICKER_SECONDS)
            if track.evidence >= needed - 1e-6 and not (seen.sighting.faint and lasted < _FAINT_SECONDS):
                self._confirm(track)
            elif track.follows and track.run > self.min_frames:
                self._confirm_run(track)
            else:
                return "pending"
        has_faded = seen.time - track.last_clear > self._max_gap
        return "pending" if has_faded else "reported"

    def _confirm(self, track: Track) -> None:
        self._confirmed += 1
        track.id, track.follows = self._confirmed, None

    def _confirm_run(self, track: Track) -> None:
        """Something is strong in frame after frame, and no track lasts. Each is reported by itself."""
        if track.follows and track.follows.id is None:
            self._confirm_run(track.follows)
        self._confirm(track)

    def _may_have_leapt(self, track: Track) -> bool:
        """Whether it is a short track that was strong and on the path in the latest frame."""
        return track.run > 0 and not track.misses and track.sightings <= self.min_frames
