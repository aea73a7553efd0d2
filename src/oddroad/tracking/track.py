"""One thing's sightings over time, summed up in constant memory."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddroad.core.appearance import unit
from oddroad.core.kinds import KINDS, Kind, name_kind
from oddroad.tracking.observation import Sighting

_EMBEDDING_MEMORY = 0.7
"""The share of a track's recent embedding that outlasts one more sighting."""
_VELOCITY_SECONDS = 0.2
"""Boxes jitter, so velocity is smoothed over about this long."""
_PACE_MEMORY, _SPURT = 0.8, 3.0
"""A ball bounces and a dog darts: a step may be so many times the longest of late."""
_SPEED_SECONDS, _MOST_DISTANCES = (0.19, 1.0), 240
"""The least and the most time over which a closing speed is measured."""
_VAGUEST = 0.5
"""A distance whose uncertainty is a greater share of it says nothing of speed."""


class Seen(NamedTuple):
    time: float
    tag: Any
    """Whatever came with the frame."""
    place: int
    """Among the frame's sightings."""
    sighting: Sighting


def centre(sighting: Sighting) -> complex:
    x0, y0, x1, y1 = sighting.box
    return complex(x0 + x1, y0 + y1) / 2


def size(sighting: Sighting) -> int:
    x0, y0, x1, y1 = sighting.box
    return max(x1 - x0, y1 - y0, 1)


@dataclass(eq=False)
class Track:
    number: int
    """Counts all tracks, flickers too."""
    min_frames: int
    first: Seen
    last: Seen
    best: Seen
    """Where it scored highest."""
    best_on_path: Seen | None = None
    id: int | None = None
    """Given when it is confirmed."""
    is_open: bool = True
    sightings: int = 0
    sightings_on_path: int = 0
    misses: int = 0
    evidence: float = 0
    """The summed weight of its recent sightings."""
    last_clear: float = -np.inf
    """When it last scored above the threshold, or nearly."""
    follows: "Track | None" = field(default=None, repr=False)
    """A strong thing of the frame before, which matched nothing in this one and so may be the same."""
    run: int = 0
    """Frames in a row in which it, or what it follows, has been strong and on the path."""
    drift: complex = 0j
    """How far the whole picture has shifted since its last sighting."""
    _velocity: complex | None = None
    """Pixels a second, as x + iy."""
    _pace: float = 0
    """Its highest speed of late."""
    _run_on_path: int = 0
    _longest_run_on_path: int = 0
    _recent_embedding: NDArray[np.float32] | None = field(default=None, repr=False)
    _kind_votes: NDArray[np.float64] = field(default_factory=lambda: np.zeros(len(KINDS)), repr=False)
    _distances: deque[tuple[float, float, float]] = field(
        default_factory=lambda: deque(maxlen=_MOST_DISTANCES), repr=False
    )

    def add(self, seen: Seen) -> None:
        sighting = seen.sighting
        if (elapsed := seen.time - self.last.time) > 0:
            # Frames logged in a burst would give any speed at all.
            velocity = (centre(sighting) - centre(self.last.sighting)) / max(elapsed, 0.01)
            self._pace = max(abs(velocity), _PACE_MEMORY * self._pace)
            share = 1 if self._velocity is None else min(elapsed / _VELOCITY_SECONDS, 1)
            self._velocity = share * velocity + (1 - share) * (self._velocity or 0)
        self.run = 1 + self.run * (self.misses <= 1) if sighting.strong and sighting.on_path else 0
        self.last, self.misses, self.drift = seen, 0, 0j
        self.sightings += 1
        self.sightings_on_path += sighting.on_path
        self._run_on_path = self._run_on_path + 1 if sighting.on_path else 0
        self._longest_run_on_path = max(self._longest_run_on_path, self._run_on_path)
        if sighting.weight:
            self.last_clear = seen.time
        if sighting.score > self.best.sighting.score:
            self.best = seen
        if sighting.on_path and not (
            self.best_on_path and self.best_on_path.sighting.score >= sighting.score
        ):
            self.best_on_path = seen
        if sighting.kind_chances:
            # A near view says more than a far one.
            self._kind_votes += np.multiply(sighting.kind_chances, size(sighting))
        if sighting.embedding is not None:
            embedding = sighting.embedding.astype(np.float32)
            before = embedding if self._recent_embedding is None else self._recent_embedding
            self._recent_embedding = unit(_EMBEDDING_MEMORY * before + (1 - _EMBEDDING_MEMORY) * embedding)

    def add_distance(self, distance: float, uncertainty: float) -> None:
        """Of the last sighting."""
        if uncertainty > _VAGUEST * distance:
            return
        self._distances.append((self.last.time, distance, uncertainty))
        while len(self._distances) > 2 and self.last.time - self._distances[1][0] >= _SPEED_SECONDS[1]:
            self._distances.popleft()

    @property
    def closing_speed(self) -> float | None:
        """The slope of its recent distances, by weighted least squares."""
        if not self._distances or self._distances[-1][0] - self._distances[0][0] < _SPEED_SECONDS[0]:
            return None
        if self.last.time - self._distances[-1][0] > _SPEED_SECONDS[1]:
            return None
        times, distances, uncertainties = np.array(self._distances).T
        weights = uncertainties**-2
        times = times - times[0]
        times -= times @ weights / weights.sum()
        return float(-(weights * times) @ distances / (weights @ times**2))

    @property
    def kind_chances(self) -> tuple[float, ...] | None:
        total = self._kind_votes.sum()
        return tuple((self._kind_votes / total).tolist()) if total else None

    @property
    def kind(self) -> Kind | None:
        return name_kind(self.kind_chances)

    @property
    def is_on_path(self) -> bool:
        """A thing by the road seems to be on it now and then while it is far, so a few sightings won't do."""
        return self.sightings_on_path >= min(self.min_frames, self.sightings) and (
            2 * self.sightings_on_path >= self.sightings
            or self._longest_run_on_path >= 2 * self.min_frames
            or self.best.sighting.on_path
        )

    def guesses(self, time: float) -> tuple[complex, complex, complex]:
        """Where it may be: where it was, where the camera's turn has put it, or where it was heading."""
        place = centre(self.last.sighting)
        return place, place + self.drift, place + (self._velocity or 0) * (time - self.last.time)

    def stride(self, time: float) -> float:
        """How far it may have gone at its own pace. Until it is seen twice, that could be any."""
        return math.inf if self.sightings == 1 else _SPURT * self._pace * (time - self.last.time)

    def likeness(self, sighting: Sighting) -> float:
        if self._recent_embedding is None or sighting.embedding is None:
            return 1.0
        return float(self._recent_embedding @ sighting.embedding)
