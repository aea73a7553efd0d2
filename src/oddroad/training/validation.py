"""A threshold and figures from labelled frames that a model was not trained on. Objects count as in `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oddroad.core.decision import Decision
from oddroad.core.masks import Mask
from oddroad.core.objects import build_result
from oddroad.core.result import Result
from oddroad.core.sample import Sample
from oddroad.core.scorer import Scores
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER, ComponentTrack
from oddroad.evaluation.metrics.objects import match_objects
from oddroad.evaluation.pixels import pixel_metrics

LEVELS = 48
LEAST_RECALL = 0.5
FLOOD = 0.03
"""With this share of normal pixels flagged, a region touches true objects by its size alone."""
TRACK = ComponentTrack.OBSTACLE


@dataclass(frozen=True)
class Figures:
    frames: int
    threshold: float
    true_objects: int
    found: int
    false: int
    ap: float | None
    """None unless the frames have both anomalous and normal pixels."""

    def __str__(self) -> str:
        finds = f"finds {self.found} of {self.true_objects} objects and " if self.true_objects else ""
        ap = "" if self.ap is None else f"; AP {100 * self.ap:.1f}"
        return f"{finds}flags {self.false / self.frames:.2f} false a frame, at threshold {self.threshold:.2f}{ap}"


@dataclass(frozen=True)
class Validation:
    samples: Sequence[Sample]
    """Their labels are 0 normal, 1 anomaly and 255 ignore."""
    maps: Sequence[Scores]
    road_only: bool = False
    ignored: Mask | None = None
    track: ComponentTrack = TRACK

    def _result(self, scores: Scores, labels: NDArray, decision: Decision) -> Result:
        shape = labels.shape[0], labels.shape[1]
        return build_result(
            scores.score, scores.layout, shape, decision, road_only=self.road_only, ignored=self.ignored
        )

    def _tally(self, decisions: Sequence[Decision]) -> NDArray[np.float64]:
        """For each decision: true, found, false and false on-path objects; flagged, and all, normal pixels."""
        totals = np.zeros((len(decisions), 6))
        for sample, scores in zip(self.samples, self.maps, strict=True):
            labels = sample.labels()
            normal = labels == INLIER
            for row, decision in zip(totals, decisions, strict=True):
                objects = self._result(scores, labels, decision).objects
                counts = match_objects(objects, labels, self.track).counts()
                flagged = sum(
                    np.count_nonzero(normal[one.box[1] : one.box[3], one.box[0] : one.box[2]] & one.box_mask)
                    for one in objects
                )
                row[:4] += counts.true_objects, counts.found, counts.false, counts.false_on_path
                row[4:] += int(flagged), int(np.count_nonzero(normal))
        return totals.T

    def figures(self, decision: Decision) -> Figures:
        true, found, false, _, _, normal = self._tally([decision])[:, 0].astype(int).tolist()
        scored = (
            (self._result(scores, labels := sample.labels(), decision).score, labels)
            for sample, scores in zip(self.samples, self.maps, strict=True)
        )
        ap = pixel_metrics(scored, resamples=0).ap if true and normal else None
        return Figures(len(self.samples), decision.threshold, true, found, false, ap)

    def best_decision(self, outline: float | None, ceiling: float = np.inf) -> Decision:
        """The threshold with the best F1 over objects, among those that find half of them. At most `ceiling`."""
        scores = np.concatenate([one.score[::4, ::4].ravel() for one in self.maps])
        top, spread = max(float(one.score.max()) for one in self.maps), float(scores.std()) or 1
        levels = np.linspace(top + spread / LEVELS, float(np.median(scores)), LEVELS, endpoint=False)
        true, found, false, on_path, flagged, normal = self._tally(
            [Decision(threshold=level, outline=outline) for level in levels.tolist()]
        )
        # Objects merge as the threshold falls, and a lower count for that reason is no improvement.
        false, on_path = np.maximum.accumulate([false, on_path], 1)
        merit = 2 * found / (true + found + false).clip(min=1) + (found >= LEAST_RECALL * true)
        merit[flagged > FLOOD * normal] = 0
        best = levels[merit == merit.max()] if merit.any() else levels[:1]
        if outline is not None and best[0] > outline:
            best = best[best > outline]
        # Where several thresholds do as well, the middle one leaves room on both sides.
        return Decision(
            threshold=min(float(best[len(best) // 2]), ceiling),
            outline=outline,
            false_alarm_curve=tuple(
                zip(levels.tolist(), (on_path / len(self.samples)).tolist(), strict=True)
            ),
            spread=spread,
        )


def has_anomaly(labels: NDArray) -> bool:
    return int(np.count_nonzero(labels == ANOMALY)) >= TRACK.smallest_true
