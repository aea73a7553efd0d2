"""How a detector's decisions fare: the objects that it reports, against the labelled ones."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from oddroad.core.detected_object import DetectedObject
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER, ComponentTrack
from oddroad.evaluation.metrics import bootstrap
from oddroad.evaluation.metrics.bootstrap import ratio
from oddroad.evaluation.metrics.regions import Regions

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
    """A model's reported objects against the labels."""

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
    """The same, in classes divided at 100, 1,000 and 10,000 pixels."""
    intervals: bootstrap.Intervals


@dataclass(frozen=True)
class FrameCounts:
    true_objects: int
    found: int
    found_on_path: int
    false: int
    false_on_path: int
    unjudged: int
    unjudged_on_path: int

    @property
    def missed(self) -> int:
        return self.true_objects - self.found


@dataclass(frozen=True, eq=False)
class MatchedFrame:
    """The arrays have an entry for each true object."""

    true_boxes: NDArray[np.int32]
    true_sizes: NDArray[np.int32]
    found: NDArray[np.bool_]
    found_on_path: NDArray[np.bool_]
    false: list[DetectedObject]
    unjudged: list[DetectedObject]

    def counts(self) -> FrameCounts:
        return FrameCounts(
            len(self.found),
            int(self.found.sum()),
            int(self.found_on_path.sum()),
            len(self.false),
            sum(bool(one.on_path) for one in self.false),
            len(self.unjudged),
            sum(bool(one.on_path) for one in self.unjudged),
        )


def match_objects(objects: Sequence[DetectedObject], labels: NDArray, track: ComponentTrack) -> MatchedFrame:
    truth = Regions(labels == ANOMALY)
    found, found_on_path = np.zeros((2, len(truth.sizes)), bool)
    false, unjudged = [], []
    for reported in objects:
        x0, y0, x1, y1 = reported.box
        beneath = labels[y0:y1, x0:x1]
        if (on_truth := (beneath == ANOMALY) & reported.box_mask).any():
            touched = truth.ids_under(on_truth, x0, y0)
            found[touched] = True
            found_on_path[touched] |= reported.on_path
        elif 2 * np.count_nonzero((beneath == INLIER) & reported.box_mask) >= reported.area:
            false.append(reported)
        else:
            unjudged.append(reported)
    counted = truth.sizes >= track.smallest_true
    boxes, sizes = truth.boxes[counted], truth.sizes[counted]
    return MatchedFrame(boxes, sizes, found[counted], found_on_path[counted], false, unjudged)


def regions_as_objects(flagged: NDArray[np.bool_], track: ComponentTrack) -> list[DetectedObject]:
    """For a method that gives only scores. Whatever is as large as a true object can be counts."""
    regions = Regions(flagged)
    return [
        DetectedObject(
            tuple(regions.boxes[index].tolist()), 0.0, False, regions.box_mask(index), flagged.shape
        )
        for index in np.flatnonzero(regions.sizes >= track.smallest_true).tolist()
    ]


class ObjectTally:
    def __init__(self, track: ComponentTrack) -> None:
        self._track = track
        self._edges = [track.smallest_true, *(edge for edge in SIZE_EDGES if edge > track.smallest_true)]
        self.frames: list[FrameCounts] = []
        self._by_size = np.zeros((3, len(self._edges)), np.int64)

    def add(self, objects: Sequence[DetectedObject], labels: NDArray) -> None:
        matched = match_objects(objects, labels, self._track)
        classes = np.digitize(matched.true_sizes, self._edges[1:])
        for row, chosen in enumerate((classes, classes[matched.found], classes[matched.found_on_path])):
            self._by_size[row] += np.bincount(chosen, minlength=len(self._edges))
        self.frames.append(matched.counts())

    def metrics(self) -> ObjectMetrics:
        tallies = np.array([(1, *astuple(counts)) for counts in self.frames], np.float64)
        true = self._by_size[0]
        recall, on_path_recall = ratio(self._by_size[1:], true).tolist()
        upper_edges = [*self._edges[1:], None]
        return ObjectMetrics(
            **bootstrap.pooled(tallies, _statistics),
            true_objects=int(true.sum()),
            by_size=list(map(SizeRecall, self._edges, upper_edges, true.tolist(), recall, on_path_recall)),
            intervals=bootstrap.intervals(bootstrap.resampled(tallies, _statistics)),
        )


def _statistics(tallies: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    frames, true, found, found_on_path, false, false_on_path, unjudged, unjudged_on_path = tallies.T
    return {
        "false_per_frame": false / frames,
        "false_on_path_per_frame": false_on_path / frames,
        "unjudged_per_frame": unjudged / frames,
        "unjudged_on_path_per_frame": unjudged_on_path / frames,
        "recall": ratio(found, true),
        "on_path_recall": ratio(found_on_path, true),
    }
