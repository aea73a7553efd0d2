"""Sorting a user's frames into groups to hold out in turn."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

GROUPS = 3


def hold_out_groups(has_anomaly: Sequence[bool], thumbnails: Sequence[NDArray]) -> list[list[int]]:
    """The frames' places, in groups that each take one stretch of the anomalous frames and one of the others.

    Neighbouring frames are near copies, and one on each side of a cut would flatter the figures.
    """
    pictures, anomalous = np.array(thumbnails, np.float32), np.flatnonzero(has_anomaly)
    groups = [anomalous[part].tolist() for part in _stretches(pictures[anomalous])]
    others = []
    for place in np.flatnonzero(np.logical_not(has_anomaly)).tolist():
        beside = [other for other in (place - 1, place + 1) if other in anomalous]
        if beside:
            likest = min(beside, key=lambda other: np.abs(pictures[other] - pictures[place]).mean())
            next(group for group in groups if likest in group).append(place)
        else:
            others.append(place)
    for group, part in zip(groups, _stretches(pictures[others]), strict=True):
        group += others[part]
    return [sorted(group) for group in groups]


def _stretches(pictures: NDArray[np.float32]) -> list[slice]:
    """Of about equal length, and cut where the picture changes most."""
    count, cuts = len(pictures), [0]
    change = np.abs(np.diff(pictures, axis=0)).mean(tuple(range(1, pictures.ndim)))
    reach = count // (3 * GROUPS)
    for number in range(1, GROUPS):
        even = round(number * count / GROUPS)
        cuts.append(even - reach + int(change[even - reach - 1 : even + reach].argmax()) if reach else even)
    return list(map(slice, cuts, [*cuts[1:], count]))
