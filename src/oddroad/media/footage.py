"""Plain RGB frames from any mix of inputs, for callers that need neither names nor times."""

import math
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.media.inputs import find_inputs, open_recordings
from oddroad.media.prefetch import prefetch
from oddroad.media.recording import Reading
from oddroad.media.sequence import ImageSequence


class Footage:
    """Images, folders, videos and bags, opened but not yet decoded. Raises if any cannot be opened."""

    def __init__(self, paths: Iterable[Path], topics: Collection[str] = ()) -> None:
        found = find_inputs(paths)
        opened = open_recordings(found.inputs, topics, sequence_fps=1)
        if problems := found.problems + list(opened.failures.values()):
            raise OddroadError(problems[0])
        self._recordings = opened.recordings
        self.damage = [f"{item.label}: {item.damage}" for item in opened.recordings if item.damage]
        """One line for each part that was passed over. Reading frames may add to it."""
        self.notes = found.notes + opened.notes
        """One line for each thing that was assumed, mended, or passed over at no loss."""

    @property
    def duration(self) -> float:
        """Seconds of footage, summed over cameras. An image counts as one second."""
        return sum(last - first for recording in self._recordings for first, last in recording.spans())

    def count(self, rate: float) -> int:
        """About how many frames `frames(rate)` gives; fewer come if a camera ran slower than `rate`."""
        return sum(
            max(
                1,
                math.ceil((last - first) * (min(rate, 1) if isinstance(recording, ImageSequence) else rate)),
            )
            for recording in self._recordings
            for first, last in recording.spans()
        )

    def frames(self, rate: float) -> Iterator[NDArray[np.uint8]]:
        """Upright H×W×3 RGB, `rate` to a second of footage. Use `n / duration` for about n, evenly spread."""
        for recording in self._recordings:
            reading = Reading(recording, rate)
            yield from (frame.image for frame in prefetch(reading))
            notes = (f"{recording.label}: {note}" for note in reading.damage)
            self.damage += [note for note in notes if note not in self.damage]
