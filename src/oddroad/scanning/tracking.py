"""Follows sightings from sample to sample, so that one thing makes one track."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from oddroad.scanning.settings import ScanSettings
from oddroad.scanning.sightings import Look, Sighting

# Samples are far apart, so a thing's boxes seldom overlap from one to the next. But as the camera nears it,
# its step across the picture stays in proportion to its size, and that bounds how far it can have gone.
_REACH_IN_SIZES = 3.0
_LEAST_REACH, _MOST_REACH = 0.03, 0.35  # of the frame's diagonal
_MOST_GROWTH = 4.0
_PLACE_CHANGE_COST = 0.3
_LONGEST_HOLE_SECONDS = 10.0
_NO_MATCH = 1e6

Seen = tuple[Look, Sighting]


@dataclass(eq=False)
class Track:
    number: int
    first: Look
    last: Seen
    best: Seen
    """Where it scored highest."""
    best_on_path: Seen | None
    sightings: int = 1
    sightings_on_path: int = 0
    run_on_path: int = 0
    longest_run_on_path: int = 0
    misses: int = 0
    velocity: complex = 0j
    """Pixels a second, as x + iy."""

    def extend(self, sample: Look, sighting: Sighting) -> None:
        self.velocity = (_centre(sighting) - _centre(self.last[1])) / (sample.time - self.last[0].time)
        self.last = sample, sighting
        self.sightings += 1
        self.sightings_on_path += sighting.on_path
        self.run_on_path = self.run_on_path + 1 if sighting.on_path else 0
        self.longest_run_on_path = max(self.longest_run_on_path, self.run_on_path)
        self.misses = 0
        if sighting.score > self.best[1].score:
            self.best = self.last
        if sighting.on_path and (self.best_on_path is None or sighting.score > self.best_on_path[1].score):
            self.best_on_path = self.last

    def is_on_path(self, min_frames: int) -> bool:
        """A thing by the road seems to be on it now and then while it is far, so a few sightings won't do."""
        return self.sightings_on_path >= min_frames and (
            2 * self.sightings_on_path >= self.sightings
            or self.longest_run_on_path >= 2 * min_frames
            or self.best[1].on_path
        )


class Tracker:
    """Holds only the tracks that are still open. The same samples always give the same track numbers."""

    def __init__(self, settings: ScanSettings) -> None:
        self._settings = settings
        self._open: list[Track] = []
        self._started = 0

    def update(self, sample: Look) -> tuple[list[int], list[Track]]:
        """The track number of each of the sample's sightings, and the tracks that ended before it."""
        ended = [track for track in self._open if self._is_over(track, sample)]
        self._open = [track for track in self._open if track not in ended]
        matches = self._match(sample)
        for track in self._open:
            track.misses += 1
        numbers = []
        for index, sighting in enumerate(sample.sightings):
            if index in matches:
                matches[index].extend(sample, sighting)
            numbers.append((matches.get(index) or self._start(sample, sighting)).number)
        return numbers, self._lasting(ended)

    def finish(self) -> list[Track]:
        return self._lasting(self._open)

    def _lasting(self, tracks: list[Track]) -> list[Track]:
        return [track for track in tracks if track.sightings >= self._settings.min_frames]

    def _start(self, sample: Look, sighting: Sighting) -> Track:
        seen = sample, sighting
        track = Track(self._started, sample, seen, seen, seen if sighting.on_path else None)
        track.sightings_on_path = track.run_on_path = int(sighting.on_path)
        self._started += 1
        self._open.append(track)
        return track

    def _is_over(self, track: Track, sample: Look) -> bool:
        settings, previous = self._settings, track.last[0]
        unseen = sample.time - previous.time - 1 / settings.rate
        if (previous.width, previous.height) != (sample.width, sample.height):
            return True
        if track.misses == 0:
            return unseen > max(_LONGEST_HOLE_SECONDS, settings.max_gap, 1 / settings.rate)
        return track.sightings < settings.min_frames or unseen > settings.max_gap

    def _match(self, sample: Look) -> dict[int, Track]:
        if not (self._open and sample.sightings):
            return {}
        costs = np.array([[_cost(track, sample, seen) for track in self._open] for seen in sample.sightings])
        pairs = zip(*linear_sum_assignment(costs), strict=True)
        return {int(row): self._open[column] for row, column in pairs if costs[row, column] < _NO_MATCH}


def find_tracks(samples: Iterable[Look], settings: ScanSettings) -> Iterator[Track]:
    """The tracks that outlast a flicker."""
    tracker = Tracker(settings)
    for sample in samples:
        yield from tracker.update(sample)[1]
    yield from tracker.finish()


def _cost(track: Track, sample: Look, sighting: Sighting) -> float:
    before, previous = track.last
    smaller, larger = sorted((_size(previous), _size(sighting)))
    expected = _centre(previous) + track.velocity * (sample.time - before.time)
    distance = min(abs(_centre(sighting) - place) for place in (_centre(previous), expected))
    diagonal = math.hypot(sample.width, sample.height)
    reach = min(max(_REACH_IN_SIZES * larger, _LEAST_REACH * diagonal), _MOST_REACH * diagonal)
    # A thing flagged only in part seems to shrink, but stays where it was.
    if distance > reach or (larger > _MOST_GROWTH * smaller and distance > larger / 2):
        return _NO_MATCH
    growth = math.log(larger / smaller, _MOST_GROWTH)
    return distance / reach + growth + _PLACE_CHANGE_COST * (previous.on_path != sighting.on_path)


def _centre(sighting: Sighting) -> complex:
    x0, y0, x1, y1 = sighting.box
    return complex(x0 + x1, y0 + y1) / 2


def _size(sighting: Sighting) -> int:
    x0, y0, x1, y1 = sighting.box
    return max(x1 - x0, y1 - y0)
