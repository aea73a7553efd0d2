"""The metrics of the MODS maritime benchmark (Bovcon et al., 2021): water edge and obstacles.

For a model, water is what is drivable and scores at most the threshold. `--scores DIR` takes the benchmark's
colour masks, `DIR/SEQUENCE/STEM.png`, in which red is water and green is sky. Pixels within 10 px of a negative
box or under the ignore mask are cleared, as are blobs under 25 px. Results are not cached, and have no
intervals.

- `edge_robustness` is the share of water-edge points within 20 px of a predicted obstacle's lower boundary.
- `edge_error` is the mean over frames of the mean distance, rounded up. A miss costs its row index.
- `tp` and `fn` count boxes of at least 25 px that are at least half covered, or not. For a box over 250 px that
  is not mostly above the water edge, half of its expected coverage is enough.
- `fp` counts blobs on the water that match no box, in exhaustively annotated frames. One far wider than its
  boxes counts several times.
- `precision`, `recall` and `f1` are pooled. `danger_zone` has the same for what reaches within 15 m of the
  boat.

This departs from the benchmark's program in three ways. Models here have no sky class, so their false positives
leave out all above the horizon and what hangs from it by up to 50 px, and their sky counts towards covering a
box. The program's exemption for blobs at the horizon, which confuses rows and columns, is left out. Counts per
100 frames, which it divides by a fixed number, are not reported.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.masks import Mask
from oddroad.datasets.benchmarks.mods_truth import ModsBox, ModsTruth

SMALLEST_BLOB = 25
NEGATIVE_BOX_MARGIN = 10
EDGE_TOLERANCE = 20
HORIZON_MARGIN = 50


@dataclass
class Detections:
    tp: int = 0
    fp: int = 0
    fn: int = 0

    def figures(self) -> dict[str, float]:
        return {
            **vars(self),
            "precision": _share(self.tp, self.tp + self.fp),
            "recall": _share(self.tp, self.tp + self.fn),
            "f1": _share(2 * self.tp, 2 * self.tp + self.fp + self.fn),
        }


class ModsTally:
    def __init__(self) -> None:
        self.frames = 0
        self.overall = Detections()
        self.danger_zone = Detections()
        self._edge_points = self._edge_hits = 0
        self._edge_error_sum = 0.0

    @property
    def edge_error(self) -> int:
        """μ_A in pixels. As in the benchmark, a frame with no water edge counts as no error."""
        return math.ceil(self._edge_error_sum / self.frames)

    @property
    def edge_robustness(self) -> float:
        """μ_R."""
        return _share(self._edge_hits, self._edge_points)

    def add(self, obstacle: Mask, truth: ModsTruth, *, includes_sky: bool = False) -> None:
        """`includes_sky` is for a method with no sky class, whose mask is all that is not free water."""
        self.frames += 1
        obstacle = _cleaned(obstacle, truth)
        edge_rows = _edge_rows(truth)
        errors, hits = _edge_errors(obstacle, edge_rows, truth.obstacles)
        self._edge_points += len(errors)
        self._edge_hits += hits
        self._edge_error_sum += float(errors.mean()) if len(errors) else 0.0

        for box in truth.obstacles:
            if box.area >= SMALLEST_BLOB:
                found = _is_found(box, obstacle)
                for detections in self._zones_of(box, truth):
                    detections.tp += found
                    detections.fn += not found
        if truth.exhaustive:
            afloat = obstacle & ~_land(obstacle, edge_rows) & ~_overhead(obstacle, truth, includes_sky)
            for bounds, count in _false_positives(afloat, truth.obstacles):
                for detections in self._zones_of(bounds, truth):
                    detections.fp += count

    def _zones_of(self, box: ModsBox, truth: ModsTruth) -> list[Detections]:
        return [self.overall, self.danger_zone] if truth.danger_zone[box.window()].any() else [self.overall]


def _share(part: int, whole: int) -> float:
    return part / whole if whole else math.nan


def _blobs(mask: Mask) -> tuple[NDArray, list[tuple[int, ModsBox, int]]]:
    """H×W ids, and each blob's id, bounds and size."""
    _, ids, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=8)
    return ids, [(blob, ModsBox(*row[:4]), row[4]) for blob, row in enumerate(stats.tolist()) if blob]


def _cleaned(obstacle: Mask, truth: ModsTruth) -> Mask:
    obstacle = obstacle.copy() if truth.ignored is None else obstacle & ~truth.ignored
    for box in truth.negatives:
        obstacle[box.window(NEGATIVE_BOX_MARGIN)] = False
    for _, bounds, size in _blobs(obstacle)[1]:
        if size < SMALLEST_BLOB:
            obstacle[bounds.window()] = False  # the whole box, as the benchmark's program does
    return obstacle


def _lowest_rows(mask: Mask) -> NDArray[np.int64]:
    """For each column, the row of its lowest set pixel, or -1."""
    return np.where(mask.any(0), len(mask) - 1 - mask[::-1].argmax(0), -1)


def _edge_rows(truth: ModsTruth) -> NDArray[np.int64]:
    drawn = np.zeros(truth.below_horizon.shape, np.uint8)
    lines = [np.rint(line).astype(np.int32) for line in truth.water_edges if len(line) > 1]
    cv2.polylines(drawn, lines, isClosed=False, color=1)
    return _lowest_rows(drawn.view(bool))


def _edge_errors(
    obstacle: Mask, edge_rows: NDArray[np.int64], boxes: Sequence[ModsBox]
) -> tuple[NDArray, int]:
    """The error at each edge point, and the number of hits. A miss costs the point's row."""
    counted = edge_rows >= 0
    for box in boxes:
        span = box.window()[1]
        counted[span] &= (edge_rows[span] < box.y) | (edge_rows[span] >= box.y + box.height)
    lower_boundary = np.zeros_like(obstacle)
    lower_boundary[:-1] = obstacle[:-1] & ~obstacle[1:]
    distances = cv2.distanceTransform((~lower_boundary).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    at_edge = distances[edge_rows[counted], np.flatnonzero(counted)].astype(np.float64)
    hit = at_edge <= EDGE_TOLERANCE
    return np.where(hit, at_edge, edge_rows[counted]), int(hit.sum())


def _is_found(box: ModsBox, obstacle: Mask) -> bool:
    shaped = box.area > 250 and box.above_water_edge < 0.8
    covered = int(obstacle[box.window()].sum())
    return covered > 0 and covered >= 0.5 * box.area * (box.expected_coverage if shaped else 1)


def _with_hanging(above: Mask, obstacle: Mask) -> Mask:
    """`above`, extended down each of its columns for as long as the obstacle goes on."""
    return np.logical_and.accumulate(above | obstacle, axis=0) & above.any(0)


def _land(obstacle: Mask, edge_rows: NDArray[np.int64]) -> Mask:
    land = _with_hanging(np.arange(len(obstacle))[:, None] <= edge_rows, obstacle)
    side = 2 * round(obstacle.shape[1] / 100) + 1
    return cv2.dilate(land.astype(np.uint8), np.ones((side, side), np.uint8)).astype(bool)


def _overhead(obstacle: Mask, truth: ModsTruth, includes_sky: bool) -> Mask:
    """The sky, and what rises out of a box that reaches over the horizon."""
    rows = np.arange(len(obstacle))[:, None]
    horizon = _lowest_rows(~truth.below_horizon) + 1
    if includes_sky:
        # The margin allows for the measured horizon's error, which here shows as sky below it.
        overhead = _with_hanging(rows < horizon, obstacle) & (rows < horizon + HORIZON_MARGIN)
    else:
        overhead = rows < horizon - HORIZON_MARGIN
    for box in truth.obstacles:
        box_rows, span = box.window()
        if (box.y < horizon[span]).any():
            overhead[: box_rows.start, span] = True
    return overhead


def _false_positives(afloat: Mask, boxes: Sequence[ModsBox]) -> list[tuple[ModsBox, int]]:
    """The bounds of each blob that is, or holds, false positives, with their number."""
    ids, blobs = _blobs(afloat)
    in_boxes = [np.bincount(ids[box.window()].ravel(), minlength=len(blobs) + 1) for box in boxes]
    false = []
    for blob, bounds, size in blobs:
        if size <= SMALLEST_BLOB:
            continue
        overlaps = [int(counts[blob]) for counts in in_boxes]
        widths = [box.width for box, overlap in zip(boxes, overlaps, strict=True) if 2 * overlap > box.area]
        if widths:
            count = 10 * (bounds.width - sum(widths)) // (11 * max(widths)) - 1
        else:
            count = 0 if 2 * max(overlaps, default=0) > size else 1
        if count > 0:
            false.append((bounds, count))
    return false
