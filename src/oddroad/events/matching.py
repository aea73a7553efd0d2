"""Finds a judged thing among the events of a later scan, by its recording, topic, time and overlap."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import takewhile
from pathlib import PureWindowsPath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddroad.events.findings import EventRecord
from oddroad.events.sightings import SampledFrame
from oddroad.events.verdicts import Verdict

# Another model may flag only a part of the thing, and boxes between two samples are estimates.
_LEAST_OVERLAP = 0.2
_SLACK_SECONDS = 1.0

Course = NDArray[np.float64]
"""A row for each sighting, in order: time, frame number, and the box as shares of the frame."""


class Judged(NamedTuple):
    verdict: Verdict
    course: Course | None = None
    """Without it, only the verdict's own frame is compared."""


def courses(frames: Iterable[SampledFrame]) -> dict[str, Course]:
    rows = defaultdict(list)
    for frame in frames:
        for item in frame.flagged:
            if item.event:
                rows[item.event].append(_row(frame.time, frame.frame, item.box, frame.width, frame.height))
    return {event: np.array(sorted(own)) for event, own in rows.items()}


class Matcher:
    """Each thing gets at most one event, and each event one thing, so that a verdict never spreads."""

    def __init__(
        self,
        events: Iterable[EventRecord],
        courses_of: Callable[[set[str]], Mapping[str, Course]],
        shows: Callable[[Verdict, EventRecord], bool | None],
    ) -> None:
        """`shows` tells whether an event's recording has the frame of a verdict of release 0.1, if it can."""
        self._courses_of, self._shows = courses_of, shows
        self._by_camera: dict[tuple[str | None, str | None], list[EventRecord]] = defaultdict(list)
        for event in events:
            self._by_camera[event["recording"], event["topic"]].append(event)

    def match(self, things: Sequence[Judged]) -> dict[int, EventRecord]:
        """The events of those that are found, by their place in `things`."""
        near = [self._near(thing.verdict) if _has_place(thing.verdict) else [] for thing in things]
        known = self._courses_of({event["id"] for events in near for event in events})
        pairs = []
        for place, (thing, events) in enumerate(zip(things, near, strict=True)):
            for event in events:
                overlap = _overlap(thing, event, known.get(event["id"]))
                if overlap >= _LEAST_OVERLAP and self._is_same_recording(thing.verdict, event):
                    pairs.append((_shared_ending(thing.verdict, event), overlap, place, event))
        found: dict[int, EventRecord] = {}
        taken = set()
        for _, _, place, event in sorted(pairs, key=lambda pair: pair[:2], reverse=True):
            if place not in found and event["id"] not in taken:
                found[place] = event
                taken.add(event["id"])
        return found

    def _near(self, verdict: Verdict) -> list[EventRecord]:
        if verdict.recording is None:
            cameras = [events for (_, topic), events in self._by_camera.items() if topic == verdict.topic]
        else:
            cameras = [self._by_camera.get((verdict.recording, verdict.topic), [])]
        first = (verdict.start or verdict.time or 0) - _SLACK_SECONDS
        last = (verdict.end or verdict.time or 0) + _SLACK_SECONDS
        return [
            event
            for events in cameras
            for event in events
            if event["photo"] or event["start"] is None or (event["start"] <= last and event["end"] >= first)
        ]

    def _is_same_recording(self, verdict: Verdict, event: EventRecord) -> bool:
        """Release 0.1 knew a recording only by its path."""
        if verdict.recording is not None:
            return True
        if verdict.log_ns is not None and event["log_ns"] is not None:
            began = verdict.log_ns / 1e9 - (verdict.time or 0), event["log_ns"] / 1e9 - event["time"]
            return bool(abs(began[0] - began[1]) < 0.01)
        shows = self._shows(verdict, event)
        return _shared_ending(verdict, event) > 0 if shows is None else shows


def box_overlaps(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Intersection over union, of boxes along the last axis."""
    common = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    shared = common.clip(0).prod(-1)
    areas = sum((box[..., 2:] - box[..., :2]).prod(-1) for box in (first, second))
    return np.asarray(shared / np.maximum(areas - shared, 1e-12))


def _has_place(verdict: Verdict) -> bool:
    return None not in (verdict.box, verdict.width, verdict.height, verdict.source)


def _row(time: float | None, frame: int | None, box: Sequence[int], width: int, height: int) -> list[float]:
    return [time or 0.0, frame or 0, box[0] / width, box[1] / height, box[2] / width, box[3] / height]


def _one_sighting(values: Mapping) -> Course:
    return np.array([_row(*(values[name] for name in ("time", "frame", "box", "width", "height")))])


def _overlap(thing: Judged, event: EventRecord, course: Course | None) -> float:
    """The mean, over the time for which both were seen."""
    before = _one_sighting(vars(thing.verdict)) if thing.course is None else thing.course
    after = _one_sighting(event) if course is None else course
    if event["time"] is None and thing.verdict.recording is not None:  # one photo, wherever it now sorts
        return float(box_overlaps(before[0, 2:], after[0, 2:]))
    # An image's number holds whatever rate its folder is given.
    clock, slack = (1, 0.0) if event["photo"] or event["time"] is None else (0, _SLACK_SECONDS)
    first, last = max(before[0, clock], after[0, clock]), min(before[-1, clock], after[-1, clock])
    if first - last > slack:
        return 0.0
    moments = np.union1d(before[:, clock], after[:, clock])
    moments = moments[(min(first, last) <= moments) & (moments <= max(first, last))]
    boxes = (
        np.stack([np.interp(moments, own[:, clock], edge) for edge in own[:, 2:].T], axis=1)
        for own in (before, after)
    )
    return float(box_overlaps(*boxes).mean())


def _shared_ending(verdict: Verdict, event: EventRecord) -> int:
    """How many of their paths' last names are the same. Either may have been written on Windows."""
    if verdict.recording is not None:
        return 0
    paths = [PureWindowsPath(source).parts[::-1] for source in (verdict.source or "", event["source"])]
    return sum(takewhile(bool, map(str.__eq__, *paths)))
