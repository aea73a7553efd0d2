"""Which of the odd things in a camera's footage are normal: those that stay with it as it travels.

Footage is measured in places, not in seconds, so that standing behind an obstacle counts as seeing it once.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.appearance import unit
from oddroad.core.boxes import box_iou
from oddroad.core.detected_object import DetectedObject
from oddroad.core.masks import Box, Mask, resized
from oddroad.core.result import Result
from oddroad.models.memory import ALIKE, UNLIKE
from oddroad.tracking.fixtures import FEWEST_PLACES
from oddroad.tracking.observation import observe
from oddroad.tracking.track import Track
from oddroad.tracking.tracks import Tracks

Tokens = NDArray[np.float32]
Seen = tuple[int, DetectedObject]
"""With the number of its frame."""

STRETCHES = 6
"""The way is cut into this many."""
FEWEST_STRETCHES, LEAST_SPAN = 3, 0.6
"""What is normal shows in so many stretches, and over this share of the way from first to last."""
_LONG_PASS = 0.25
"""Of the way. A thing that is followed this far may have been in view for most of it."""
_GROWTH = 1.5
_LEGS = 5
_AT_THE_BONNET, _AT_THE_EDGE = 0.85, 0.97
"""Of the frame's height."""
_LEEWAY = 0.06
"""In cosine: how much less alike than usual a thing may be when it is seen again."""
_CLEAR, _TURNS = UNLIKE - 0.02, 8
_STEP_SECONDS = 0.5
"""Samples are not evenly timed across recordings, so the tracker is given an even beat."""


class Drive:
    """The footage as the tracker sees it: each frame's result, with its image, and its suspicious unit tokens."""

    def __init__(self, results: Sequence[Result], suspicious: Sequence[Tokens]) -> None:
        tracks, moves = Tracks(), []
        sightings: dict[Track, list[Seen]] = defaultdict(list)
        for index, result in enumerate(results):
            fixtures, places = tracks.fixtures, tracks.fixtures.places
            update = tracks.update(observe(result), index * _STEP_SECONDS)
            moves.append(index > 0 and (tracks.fixtures is not fixtures or fixtures.places > places))
            for track, found in zip(update.tracks, [*result.objects, *result.faint], strict=True):
                if track:
                    sightings[track].append((index, found))
        self._results, self._places = results, sum(moves) + 1
        self._way = np.cumsum(moves) / max(sum(moves), 1)
        self.has_travelled = self._places >= FEWEST_STRETCHES
        self.stretches = np.cumsum(moves) * STRETCHES // self._places
        """Of each frame."""

        self._tokens = np.concatenate(suspicious)
        self._frames = np.repeat(np.arange(len(suspicious)), [len(tokens) for tokens in suspicious])
        self._needed = np.concatenate(list(map(self._likeness_needed, suspicious, self.stretches)))
        self.normal = [tokens[self._recurs(tokens)] for tokens in suspicious]
        """Of each frame's suspicious tokens, those that recur along the way."""
        self._passing = self._tokens[:0]
        self.obstacles: list[list[Box]] = [[] for _ in results]
        """In each frame, the strong things that passed once. They are no false alarms."""
        for track, seen in sightings.items():
            if passing := list(self._passing_tokens(track, seen)):
                self._passing = np.concatenate([self._passing, *passing])
                for index, found in seen if track.best.sighting.strong else ():
                    self.obstacles[index].append(found.box)

    def sparing_what_passed(self, prototypes: Tokens) -> Tokens:
        """Turns each away from the things that passed once, until it no longer lowers them; or else drops it."""
        if not len(self._passing):
            return prototypes
        turned = prototypes
        for _ in range(_TURNS):
            nearest = self._passing[(turned @ self._passing.T).argmax(1)]
            likeness = (turned * nearest).sum(1, keepdims=True)
            clear = _CLEAR * nearest + (1 - _CLEAR**2) ** 0.5 * unit(turned - likeness * nearest)
            turned = np.where(likeness > UNLIKE, unit(clear), turned)
        is_clear = (turned @ self._passing.T).max(1) <= UNLIKE
        return turned[is_clear & ((turned * prototypes).sum(1) >= ALIKE)]

    def _likeness_needed(self, tokens: Tokens, stretch: int) -> Tokens:
        """A mascot is the same every time, so what is only somewhat like it is another thing."""
        likeness, its_stretch = tokens @ self._tokens.T, self.stretches[self._frames]
        others = [other for other in np.unique(self.stretches) if other != stretch] or [stretch]
        usual = np.median([likeness[:, its_stretch == other].max(1, initial=0) for other in others], 0)
        return np.maximum(usual - _LEEWAY, ALIKE)

    def _recurs(self, tokens: Tokens) -> Mask:
        alike, way = tokens @ self._tokens.T >= self._needed, self._way[self._frames]
        span = np.where(alike, way, 0).max(1, initial=0) - np.where(alike, way, 1).min(1, initial=1)
        in_stretch = self.stretches[self._frames, None] == np.arange(STRETCHES)
        return np.asarray((span >= LEAST_SPAN) & ((alike @ in_stretch).sum(1) >= FEWEST_STRETCHES))

    def _passing_tokens(self, track: Track, sightings: Sequence[Seen]) -> Iterator[Tokens]:
        # One sighting from each place, or a long wait would hide the approach before it.
        by_place = {self._way[index]: (index, found) for index, found in sightings}
        things = [found for _, found in by_place.values()]
        foot = min(_ends(things)[:, 3]) / things[0].frame_shape[0]
        # A bonnet is flagged here and there. And on a short way, an obstacle too may seem to stay.
        has_crossed = _has_crossed(things)
        is_long_pass = max(by_place) - min(by_place) >= _LONG_PASS and (
            has_crossed or (foot < _AT_THE_BONNET and (self._places < FEWEST_PLACES or _has_moved(things)))
        )
        if not (track.id or track.best.sighting.strong) or (foot > _AT_THE_EDGE and not has_crossed):
            return
        for index, found in sightings if is_long_pass else by_place.values():
            tokens = _tokens_of(found, self._results[index])
            if is_long_pass or not (self._recurs(tokens).mean() >= 0.5 or self._keeps_its_place(found)):
                yield tokens

    def _keeps_its_place(self, found: DetectedObject) -> bool:
        """As a mascot does, though it looks different under a bridge."""
        way = [
            gone
            for gone, result in zip(self._way, self._results, strict=True)
            if result.objects and box_iou(found.box, [one.box for one in result.objects]).max() > 0.5
        ]
        return len(set(way)) > self._places / 2


def _ends(sightings: Sequence[DetectedObject]) -> NDArray[np.float64]:
    """Its usual box at the start, and at the end."""
    boxes, count = np.array([found.box for found in sightings]), max(len(sightings) // 5, 1)
    return np.array([np.median(boxes[:count], 0), np.median(boxes[-count:], 0)])


def _has_moved(sightings: Sequence[DetectedObject]) -> bool:
    """Whether it came nearer, fell behind or went aside, as no part of the vehicle does."""
    ends = _ends(sightings)
    sizes = (ends[:, 2:] - ends[:, :2]).max(1)
    shift = np.hypot(*np.diff(ends[:, :2] + ends[:, 2:], axis=0)[0]) / 2
    return bool(sizes.max() > _GROWTH * sizes.min() or shift > sizes.min() / 2)


def _has_crossed(sightings: Sequence[DetectedObject]) -> bool:
    """Whether it went steadily to one side by more than its width, where what is flagged on a bonnet hops about."""
    if len(sightings) < _LEGS:
        return False
    legs = np.array_split([found.box for found in sightings], _LEGS)
    left, _, right, _ = np.transpose([np.median(boxes, 0) for boxes in legs])
    steps = np.diff(left + right) / 2
    return bool(((steps > 0).all() or (steps < 0).all()) and abs(steps.sum()) > np.median(right - left))


def _tokens_of(found: DetectedObject, result: Result) -> Tokens:
    """Those that it fills the most, in each grid that covers it."""
    taken = []
    for grid in result.token_grids:
        if grid.covers(found.box):
            left, top, right, bottom = grid.window
            mask = found.mask[top:bottom, left:right].astype(np.float32)
            share = resized(mask, grid.tokens.shape[:2], cv2.INTER_AREA)
            taken.append(unit(grid.tokens[share >= share.max() / 2]))
    return np.concatenate(taken)
