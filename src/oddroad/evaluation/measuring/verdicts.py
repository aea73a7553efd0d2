"""A model against a scan's verdicts, on the frames in which they were given."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oddroad.calibration.teaching import example_of
from oddroad.core.boxes import box_iou
from oddroad.core.detected_object import DetectedObject
from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.core.masks import Box
from oddroad.core.progress import progress_bar
from oddroad.core.result import Result
from oddroad.core.side_by_side import side_by_side
from oddroad.datasets.benchmarks.benchmark import set_name
from oddroad.detector import Detector
from oddroad.evaluation.measuring.report import Failure, Measurement, json_values
from oddroad.evaluation.metrics import bootstrap
from oddroad.evaluation.sources.source import Provenance
from oddroad.events.folder import ScanFolder
from oddroad.events.judged import Judged, by_frame, shared_picture
from oddroad.events.verdicts import REJECTED
from oddroad.runtimes.base import ModelScorer
from oddroad.tracking.observation import faint_weight

SHARES = ("accepted_kept", "added_found", "dismissed_kept", "rejected_dropped")
RATES = ("new_per_frame", "new_on_path_per_frame")
_LEAST_OVERLAP, _LEAST_INSIDE = 0.2, 0.5


@dataclass(frozen=True)
class Share:
    count: int
    of: int
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class VerdictReport(Measurement):
    """Of a reviewed scan."""

    threshold: float
    scan_threshold: float
    taught_events: int
    """Those of the measured verdicts that the model was taught."""
    taught_recordings: int
    """Further ones, in recordings of which it was taught other events."""
    fine_tuned: bool
    """Such a model keeps no list of its frames, which may have come back from another tool."""
    shares: dict[str, Share]
    """At the top level in JSON: `accepted_kept`, `dismissed_kept`, `added_found` and `rejected_dropped`.

    Each has a `count`, `of` how many, and Wilson's 95 % `interval`.
    """
    new_per_frame: float
    new_on_path_per_frame: float
    intervals: bootstrap.Intervals
    events: list[dict[str, Any]]
    """Each judged event, and whether the model reports it."""
    new: list[dict[str, Any]]
    """The objects that the scan did not flag, and that nobody has judged."""
    figures: dict[str, float] = field(repr=False)
    draws: bootstrap.Draws = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        values = super().as_json()
        return values.pop("shares") | values

    def less(self, baseline: "VerdictReport") -> dict[str, Any]:
        """Each figure less that of another model on the same frames, with paired intervals."""
        figures = {name: value - baseline.figures[name] for name, value in self.figures.items()}
        draws = {name: values - baseline.draws[name] for name, values in self.draws.items()}
        about = {"baseline": baseline.provenance.model, "intervals": bootstrap.intervals(draws)}
        return json_values(about | figures)


def measure_verdicts(
    scan: ScanFolder, judged: Sequence[Judged], detector: Detector, provenance: Provenance
) -> VerdictReport:
    frames = by_frame(judged)
    failed: list[Failure] = []
    measured: list[Judged] = []
    events: list[dict[str, Any]] = []
    new: list[dict[str, Any]] = []
    tallies = []

    def pictures() -> Iterator[tuple[list[Judged], Any]]:
        for things in frames:
            try:
                yield things, shared_picture(scan, things)
            except (OddroadError, OSError) as error:
                failed.append(Failure(_place(things[0]), str(error)))

    with progress_bar() as bar:
        begun = side_by_side(lambda item: detector(item[1]), pictures(), detector.at_once)
        for (things, _), outcome in bar.track(begun, len(frames), description=provenance.model):
            result = outcome()
            reported = [_is_reported(one, result) for one in things]
            known = [
                *(box for one in things for box in (one.box, one.event.model_box) if box),
                *(item.box for one in things for item in one.frame.flagged),
            ]
            unknown = [one for one in result.objects if not any(_shows(one, box) for box in set(known))]
            tallies.append(_tally(things, reported, unknown))
            measured += things
            events += (
                {"id": one.event.id, "frame": _place(one), "verdict": one.verdict, "reported": is_reported}
                for one, is_reported in zip(things, reported, strict=True)
            )
            new += (one.to_dict() | {"frame": _place(things[0])} for one in unknown)
    if not tallies:
        raise OddroadError(f"no frame of {scan.path} can be measured: {failed[0]}")

    counts = np.array(tallies, float)
    figures, draws = bootstrap.pooled(counts, _statistics), bootstrap.resampled(counts, _statistics)
    totals = counts.sum(0).astype(int)[: 2 * len(SHARES)].reshape(-1, 2).tolist()
    scorer = detector.scorer
    taught = scorer.lessons.examples if scorer.lessons else ()
    keys, recordings = {key for one in taught for key in one.keys}, {one.recording for one in taught}
    is_taught = [not keys.isdisjoint(example_of(one).keys) for one in measured]
    return VerdictReport(
        provenance,
        set_name(scan.path),
        short_digest([(one.thing, one.verdict, one.box) for one in measured]),
        len(tallies),
        failed,
        threshold=detector.threshold,
        scan_threshold=scan.summary["model"]["threshold"],
        taught_events=sum(is_taught),
        taught_recordings=sum(
            one.event.recording in recordings and not was
            for one, was in zip(measured, is_taught, strict=True)
        ),
        fine_tuned=isinstance(scorer, ModelScorer) and "fine-tuned" in scorer.info.recipe,
        shares={
            name: Share(count, of, bootstrap.wilson(count, of))
            for name, (count, of) in zip(SHARES, totals, strict=True)
        },
        new_per_frame=figures["new_per_frame"],
        new_on_path_per_frame=figures["new_on_path_per_frame"],
        intervals=bootstrap.intervals({name: draws[name] for name in RATES if draws}),
        events=events,
        new=new,
        figures=figures,
        draws=draws,
    )


def _place(one: Judged) -> str:
    event = one.event
    return (event.photo or event.source) if event.time is None else f"{event.source} at {event.time:.1f} s"


def _shows(found: DetectedObject, box: Box) -> bool:
    """Another model may flag only a part of a thing, or flag it as one with its neighbour."""
    x0, y0, x1, y1 = box
    covered = np.count_nonzero(found.mask[y0:y1, x0:x1])
    inside = covered / min(found.area, (x1 - x0) * (y1 - y0))
    return bool(inside >= _LEAST_INSIDE or box_iou(found.box, box) >= _LEAST_OVERLAP)


def _is_reported(one: Judged, result: Result) -> bool:
    """An event may have been confirmed just under the threshold, by lasting."""
    lasting = [found for found in result.faint if one.event.sightings > 1 and faint_weight(found, result)]
    return any(_shows(found, one.box) for found in (*result.objects, *lasting))


def _tally(
    things: Sequence[Judged], reported: Sequence[bool], unknown: Sequence[DetectedObject]
) -> list[int]:
    """For each of `SHARES` its two counts; then new objects, those on the path, and the frame itself."""
    rights: dict[str, list[bool]] = defaultdict(list)
    for one, is_reported in zip(things, reported, strict=True):
        if one.verdict == REJECTED:
            rights["rejected_dropped"].append(not is_reported)
        else:
            rights["added_found" if one.is_added else f"{one.verdict}_kept"].append(is_reported)
    shares = (count for name in SHARES for count in (sum(rights[name]), len(rights[name])))
    return [*shares, len(unknown), sum(one.on_path for one in unknown), 1]


def _statistics(sums: np.ndarray) -> dict[str, np.ndarray]:
    *shares, new, on_path, frames = sums.T
    figures = dict(zip(SHARES, map(bootstrap.ratio, shares[::2], shares[1::2]), strict=True))
    return figures | dict(zip(RATES, (new / frames, on_path / frames), strict=True))
