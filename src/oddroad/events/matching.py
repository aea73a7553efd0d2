"""Finds a thing among the events of another scan, by its recording, topic, time and overlap."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from operator import truediv

import numpy as np
from numpy.typing import NDArray

from oddroad.core.assignment import assign_greedily
from oddroad.core.boxes import box_iou
from oddroad.core.masks import Box
from oddroad.events.event import Event
from oddroad.events.folder import ScanFolder
from oddroad.events.sightings import SampledFrame

# Another model may flag only a part of the thing, and boxes between two samples are estimates.
_LEAST_OVERLAP = 0.2
# A thing that was missed often lies beside one that was not.
_LEAST_OVERLAP_IF_ADDED = 0.5
_SLACK_SECONDS = 1.0
_TIME, _FRAME = 0, 1

Course = NDArray[np.float64]
"""A row for each sighting, in order: time, frame number, and the box as shares of the frame."""
Courses = Mapping[tuple[str, str | None], Mapping[str, Course]]
"""By recording and topic, and then by event."""


def courses(frames: Iterable[SampledFrame]) -> Courses:
    rows: dict[tuple[str, str | None], dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for frame in frames:
        for item in frame.flagged:
            if item.event:
                rows[frame.recording, frame.topic][item.event].append(_row(frame, item.box))
    return {
        camera: {name: np.array(sorted(one)) for name, one in own.items()} for camera, own in rows.items()
    }


def match(
    things: Sequence[Event],
    scan: ScanFolder,
    taken: Collection[str] = (),
    known: Courses | None = None,
    recordings: Mapping[str, set[str]] | None = None,
) -> dict[str, Event]:
    """By the things' ids. Each gets at most one event, and each event one thing, so a verdict never spreads.

    Args:
        taken: The ids of events that are not to be had.
        known: The things' own courses. Without one, only a thing's best frame is compared.
        recordings: Those in which to look, by the things' own. By default, what the scan knows them as.
    """
    recordings = recordings or successors(scan)
    places = {thing.id: recordings.get(thing.recording, set()) | {thing.recording} for thing in things}
    before = clips_before(scan)
    shifts = {thing.id: before.get(thing.camera, {}) for thing in things}
    found = courses(scan.frames(set().union(*places.values(), *shifts.values())))

    def pairs() -> Iterator[tuple[float, str, str]]:
        for thing in things:
            own = (known or {}).get(thing.camera, {}).get(thing.id, np.array([_row(thing, thing.box)]))
            for recording in places[thing.id].union(shifts[thing.id]):
                for name, course in found.get((recording, thing.topic), {}).items():
                    if name in scan.by_id and name not in taken:
                        event, moved = scan.by_id[name], own.copy()
                        shift = clock_shift(thing, event) if recording != thing.recording else 0
                        moved[:, _TIME] += shifts[thing.id].get(recording, shift)
                        overlap = _overlap(thing, moved, event, course)
                        if overlap >= (_LEAST_OVERLAP_IF_ADDED if thing.added else _LEAST_OVERLAP):
                            yield overlap, thing.id, name

    near = sorted(pairs(), reverse=True)
    assigned = assign_greedily((thing, name) for _, thing, name in near)
    return {thing: scan.by_id[name] for thing, name in assigned.items()}


def successors(scan: ScanFolder) -> dict[str, set[str]]:
    """For each former identity, those under which its events are now filed. Each photo has its own."""
    former = {
        (one["source"], one["topic"]): one.get("former_recordings", ()) for one in scan.summary["recordings"]
    }
    found = defaultdict(set)
    for event in scan.events:
        for identity in former.get((event.source, event.topic), ()):
            found[identity].add(event.recording)
    return found


def clips_before(scan: ScanFolder) -> dict[tuple[str, str | None], dict[str, float]]:
    """For a clip that repeats the end of the one before: that one, in which those seconds are seen, and its lead."""
    return {
        (after["recording"], after["topic"]): {before["recording"]: lead}
        for before, after in pairwise(scan.summary["recordings"])
        if before.get("drive") == after.get("drive")
        and 0
        < (lead := after.get("drive_start", 0) - before.get("drive_start", 0))
        < before["duration"] - 0.01
    }


def clock_shift(before: Event | SampledFrame, after: Event | SampledFrame) -> float:
    """What to add to a time in one form of a bag, to have it in another that begins elsewhere."""
    if before.log_ns is None or after.log_ns is None:
        return 0.0
    return (after.time or 0) - (before.time or 0) - (after.log_ns - before.log_ns) / 1e9


def _row(seen: Event | SampledFrame, box: Box) -> list[float]:
    return [seen.time or 0, seen.frame or 0, *map(truediv, box, 2 * (seen.width, seen.height))]


def _overlap(thing: Event, before: Course, event: Event, after: Course) -> float:
    """The mean, over the time for which both were seen."""
    if event.time is None and thing.recording == event.recording:  # one photo, wherever it now sorts
        return float(box_iou(before[0, 2:], after[0, 2:]))
    # An image's number holds whatever rate its folder is given.
    clock, slack = (_FRAME, 0.0) if event.photo or event.time is None else (_TIME, _SLACK_SECONDS)
    first, last = max(before[0, clock], after[0, clock]), min(before[-1, clock], after[-1, clock])
    if first - last > slack:
        return 0.0
    moments = np.union1d(before[:, clock], after[:, clock])
    moments = moments[(min(first, last) <= moments) & (moments <= max(first, last))]
    boxes = (
        np.stack([np.interp(moments, own[:, clock], edge) for edge in own[:, 2:].T], axis=1)
        for own in (before, after)
    )
    return float(box_iou(*boxes).mean())
