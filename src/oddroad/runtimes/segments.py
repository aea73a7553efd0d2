"""Maximized Entropy's meta classifier, in NumPy, since a graph cannot label connected segments."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.runtimes.quantisation import Floats

AROUND = np.ones((3, 3), np.uint8)


def describe_segments(logits: Floats, level: float) -> tuple[NDArray[np.int32], Floats]:
    """The segments of K×h×w logits whose entropy reaches `level`, numbered from 1, and 37 + 2K features of each."""
    chances = np.exp(logits - logits.max(0))
    chances /= chances.sum(0)
    entropy = -(chances * np.log(chances.clip(min=1e-30))).sum(0) / math.log(len(chances))
    second, first = np.partition(chances, -2, axis=0)[-2:]
    flagged = (entropy >= level).view(np.uint8)
    count, parts, _, centres = cv2.connectedComponentsWithStats(flagged)
    ids = np.asarray(parts, np.int32)
    interior = cv2.erode(flagged, AROUND, borderValue=(0,))
    regions = ids, ids * interior, ids * (1 - interior)

    def total(region: NDArray, values: NDArray | None = None) -> NDArray[np.float64]:
        weights = None if values is None else values.ravel()
        return np.bincount(region.ravel(), weights, count)[1:].astype(float)

    def mean(region: NDArray, values: NDArray) -> NDArray[np.float64]:
        return total(region, values) / total(region).clip(min=1)

    whole, inner, rim = map(total, regions)
    features = [whole, inner, rim, whole / rim, inner / rim, *(centres[1:] / ids.shape[::-1]).T]
    for doubt in (entropy, 1 - first + second, 1 - first):
        moments = [(mean(r, doubt), mean(r, doubt**2) - mean(r, doubt) ** 2) for r in regions]
        features += [moment for pair in moments for moment in pair]
        features += [
            moment * size / rim
            for pair, size in zip(moments, (whole, inner), strict=False)
            for moment in pair
        ]
    beside, classes = cv2.dilate(ids.astype(np.float32), AROUND).astype(int) * (ids == 0), logits.argmax(0)
    features += [mean(ids, chance) for chance in chances]
    features += [mean(beside, classes == index) for index in range(len(logits))]
    return ids, np.stack(features, 1).astype(np.float32)


def false_segments(logits: Floats, level: float, standard: Floats, regression: Floats) -> Floats:
    """For N×K×h×w logits, N×h×w: `level` in the segments that are taken to touch no anomaly, and 0 elsewhere.

    Args:
        standard: The features' means, then their deviations.
        regression: A weight for each, then the bias.
    """
    drops = []
    for ids, features in (describe_segments(one, level) for one in logits):
        odds_of_true = (features - standard[0]) / standard[1] @ regression[:-1] + regression[-1]
        drops.append(np.pad(odds_of_true < 0, (1, 0))[ids] * np.float32(level))
    return np.stack(drops)
