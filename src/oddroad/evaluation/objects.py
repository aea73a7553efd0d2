"""How a detector's decisions fare: the objects that it reports, against the labelled ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oddroad.core.result import DetectedObject
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER, ComponentTrack
from oddroad.evaluation import bootstrap
from oddroad.evaluation.bootstrap import ratio
from oddroad.evaluation.components import label_components

SIZE_EDGES = (100, 1_000, 10_000)


@dataclass(frozen=True)
class SizeRecall:
    """Of the true objects from `min_pixels` up to, but without, `max_pixels`."""

    min_pixels: int
    max_pixels: int | None
    true_objects: int
    recall: float
    on_path_recall: float


@dataclass(frozen=True)
class ObjectMetrics:
    false_per_frame: float
    false_on_path_per_frame: float
    unjudged_per_frame: float
    """Objects that lie mostly on ignored pixels, which the labels can call neither true nor false."""
    unjudged_on_path_per_frame: float
    recall: float
    """The share of true objects that a reported object overlaps."""
    on_path_recall: float
    true_objects: int
    by_size: list[SizeRecall]
    intervals: bootstrap.Intervals


class ObjectTally:
    def __init__(self, track: ComponentTrack) -> None:
        self._smallest = track.smallest_true
        self._edges = [self._smallest, *(edge for edge in SIZE_EDGES if edge > self._smallest)]
        self._frames: list[list[int]] = []
        self._by_size = np.zeros((3, len(self._edges)), np.int64)

    def add(self, objects: Sequence[DetectedObject], labels: NDArray) -> None:
        true_ids, sizes = label_components(labels == ANOMALY)
        found, found_on_path = np.zeros((2, len(sizes)), bool)
        false = false_on_path = unjudged = unjudged_on_path = 0
        for reported in objects:
            x0, y0, x1, y1 = reported.box
            beneath = labels[y0:y1, x0:x1][reported.box_mask]
            if (beneath == ANOMALY).any():
                touched = true_ids[y0:y1, x0:x1][reported.box_mask]
                found[touched] = True
                found_on_path[touched] |= reported.on_path
            elif 2 * np.count_nonzero(beneath == INLIER) >= len(beneath):
                false += 1
                false_on_path += reported.on_path
            else:
                unjudged += 1
                unjudged_on_path += reported.on_path
        counted = sizes >= self._smallest
        by_size = np.stack(
            [
                np.bincount(np.digitize(sizes[chosen], self._edges[1:]), minlength=len(self._edges))
                for chosen in (counted, counted & found, counted & found_on_path)
            ]
        )
        self._by_size += by_size
        self._frames.append([1, false, false_on_path, unjudged, unjudged_on_path, *by_size.sum(1)])

    def metrics(self, resamples: int = bootstrap.RESAMPLES) -> ObjectMetrics:
        tallies = np.array(self._frames, np.float64)
        true = self._by_size[0]
        recall, on_path_recall = ratio(self._by_size[1:], true).tolist()
        upper_edges = [*self._edges[1:], None]
        return ObjectMetrics(
            **bootstrap.pooled(tallies, _statistics),
            true_objects=int(true.sum()),
            by_size=list(map(SizeRecall, self._edges, upper_edges, true.tolist(), recall, on_path_recall)),
            intervals=bootstrap.intervals(bootstrap.resampled(tallies, _statistics, resamples)),
        )


def _statistics(tallies: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    frames, false, false_on_path, unjudged, unjudged_on_path, true, found, found_on_path = tallies.T
    return {
        "false_per_frame": false / frames,
        "false_on_path_per_frame": false_on_path / frames,
        "unjudged_per_frame": unjudged / frames,
        "unjudged_on_path_per_frame": unjudged_on_path / frames,
        "recall": ratio(found, true),
        "on_path_recall": ratio(found_on_path, true),
    }
