"""Roadworks along one stretch of road, which are one matter however many cones there are."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from oddroad.events.event import Event
from oddroad.events.summary import RecordingEntry

_LONGEST_GAP_SECONDS = 10.0  # about 140 m in town


def stretches(events: Sequence[Event], recordings: Sequence[RecordingEntry]) -> Iterator[list[int]]:
    """The rows of each run of several. A stretch goes on from file to file of a drive, and a photo is one."""
    drives = {one["recording"]: (one["drive"], one["drive_start"]) for one in recordings if "drive" in one}
    by_drive = defaultdict(list)
    for row, event in enumerate(events):
        if event.kind == "roadworks":
            drive, offset = drives.get(event.recording, (event.recording, 0.0))
            by_drive[drive].append((offset + (event.start or 0), offset + (event.end or 0), row))
    for spans in by_drive.values():
        runs: list[list[int]] = []
        reach = -float("inf")
        for start, end, row in sorted(spans):
            if start > reach + _LONGEST_GAP_SECONDS:
                runs.append([])
            runs[-1].append(row)
            reach = max(reach, end)
        yield from (run for run in runs if len(run) > 1)
