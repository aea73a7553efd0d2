"""Which sighting continues which track, by place, growth and appearance."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.assignment import assign_greedily
from oddroad.tracking.observation import Sighting
from oddroad.tracking.track import Track, centre, size

# Frames may be far apart, so a thing's boxes need not overlap from one to the next. But as the camera nears it,
# its step across the picture stays in proportion to its size, and that bounds how far it can have gone.
_REACH_IN_SIZES = 3.0
_LEAST_REACH, _MOST_REACH = 0.03, 0.35  # of the frame's diagonal
_FULL_REACH_SECONDS = 0.3
_MOST_GROWTH, _MOST_SHRINKING = 4.0, 2.0
_UNLIKE, _FOREIGN = 0.45, 0.25
"""Cosines of embeddings. Under the first, two sightings are one thing only if they are in one place; under the
second, only if they also follow at once."""
_ALIKE = 0.8
"""From this cosine on, a strong thing is followed at its own pace, however small it is."""
_UNLIKE_COST, _PLACE_CHANGE_COST, _FAINT_COST, _UNCONFIRMED_COST = 2.0, 0.1, 0.3, 0.3
_NEIGHBOURS = 6
"""A sighting is compared with this many tracks, so that the cost grows only with their number."""
_EXACT_KD_TREE = 4
"""FLANN_INDEX_KDTREE_SINGLE, the one that draws no random numbers."""


def match(
    tracks: Sequence[Track], sightings: Sequence[Sighting], time: float, shape: tuple[int, int]
) -> dict[int, Track]:
    """The track of each sighting that has one, by the sighting's place in its list."""
    if not (tracks and sightings):
        return {}
    guesses = np.array([track.guesses(time) for track in tracks])
    centres = np.array([centre(seen) for seen in sightings])
    new, old = _candidates(guesses, centres)
    costs = _costs(tracks, sightings, old, new, abs(guesses[old] - centres[new, None]).min(1), time, shape)
    order = np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]
    return assign_greedily(zip(new[order].tolist(), (tracks[track] for track in old[order]), strict=True))


def _candidates(
    guesses: NDArray[np.complex128], centres: NDArray[np.complex128]
) -> tuple[NDArray[np.intp], ...]:
    count = min(_NEIGHBOURS, len(guesses))
    if count == len(guesses):
        nearest = np.broadcast_to(np.arange(count), (len(centres), count))
    else:
        known, wanted = (
            points.astype(np.complex64).reshape(-1, 1).view(np.float32) for points in (guesses, centres)
        )
        tree = cv2.flann.Index(known, {"algorithm": _EXACT_KD_TREE})
        nearest = tree.knnSearch(wanted, count * guesses.shape[1])[0] // guesses.shape[1]
    return np.divmod(np.unique(np.arange(len(centres))[:, None] * len(guesses) + nearest), len(guesses))


def _costs(
    tracks: Sequence[Track],
    sightings: Sequence[Sighting],
    old: NDArray[np.intp],
    new: NDArray[np.intp],
    distance: NDArray[np.float64],
    time: float,
    shape: tuple[int, int],
) -> NDArray[np.float64]:
    """For each pair; infinite where the two cannot be one thing."""
    size_then, on_path_then, unseen, unconfirmed = np.array(
        [
            (size(track.last.sighting), track.last.sighting.on_path, time - track.last.time, track.id is None)
            for track in tracks
        ]
    )[old].T
    stride = np.array([track.stride(time) if track.best.sighting.strong else 0 for track in tracks])[old]
    size_now, on_path, faint = np.array([(size(seen), seen.on_path, seen.faint) for seen in sightings])[new].T
    smaller, larger = np.minimum(size_then, size_now), np.maximum(size_then, size_now)
    # Equal timestamps say nothing of how much time has passed.
    haste = np.where(unseen > 0, np.clip(unseen / _FULL_REACH_SECONDS, 0.5, 1), 1)
    diagonal = math.hypot(*shape)
    reach = np.clip(_REACH_IN_SIZES * haste * larger, _LEAST_REACH * diagonal, _MOST_REACH * diagonal)
    likeness = np.array(
        [
            tracks[track].likeness(sightings[place])
            for track, place in zip(old.tolist(), new.tolist(), strict=True)
        ]
    )
    costs = (
        distance / reach
        + np.log(larger / smaller) / math.log(_MOST_GROWTH)
        + _UNLIKE_COST * (1 - likeness)
        + _PLACE_CHANGE_COST * (on_path != on_path_then)
        + _FAINT_COST * faint
        + _UNCONFIRMED_COST * unconfirmed
    )
    # A thing flagged only in part seems to shrink and to look different, but stays where it was.
    has_changed = (larger > _MOST_GROWTH * smaller) | (likeness < _UNLIKE)
    # As one thing passes the camera, the next may just be coming into sight.
    has_changed |= (size_then > _MOST_SHRINKING * size_now) & (likeness < _ALIKE)
    is_replaced = (likeness < _FOREIGN) & (unseen > _FULL_REACH_SECONDS)
    # Frames logged in a burst give any pace at all.
    leap = np.minimum(reach + stride, _MOST_REACH * haste * diagonal) * (likeness >= _ALIKE) * (1 - faint)
    is_too_far = distance > np.maximum(reach, leap)
    return np.where(is_too_far | (has_changed & (distance > larger / 2)) | is_replaced, np.inf, costs)
