"""What verdicts teach: lookalikes of accepted events rise, and those of other judged events sink."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oddroad.events.embeddings import Vectors, from_text
from oddroad.events.event import Event
from oddroad.events.verdicts import ACCEPTED, DISMISSED, REJECTED, Verdict, VerdictLog
from oddroad.review.lookalikes import kinship, nearest

WEIGHTS = {ACCEPTED: 4.5, REJECTED: -4.5, DISMISSED: -4.5}
"""Added to the merit of the very same thing."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows count the events, and then the absent."""

    absent: list[Verdict]
    """Judged things that are not among the events, and still teach."""
    absent_vectors: Vectors
    nearest: dict[str, tuple[NDArray[np.intp], NDArray[np.float32]]]
    """For each verdict and event: the row of the most like thing with that verdict, and the likeness."""

    @classmethod
    def of(cls, events: Sequence[Event], vectors: Vectors, space: str, log: VerdictLog) -> "Examples":
        """The first event of a group with a verdict speaks for the rest that have it."""
        ids = {event.id for event in events}
        absent, rows = [], [vectors[:0]]
        for thing, verdict in log.latest.items():
            teaches = verdict.verdict and verdict.space == space and ids.isdisjoint(log.ids_of(thing))
            if teaches and (vector := from_text(verdict.embedding or "", vectors.shape[1])) is not None:
                absent.append(verdict)
                rows.append(vector[None])
        absent_vectors = np.concatenate(rows)
        speakers: dict[tuple[str, str], int] = {}
        for row, event in enumerate(events):
            if event.verdict and event.group:
                speakers.setdefault((event.verdict, event.group), row)
        found = {}
        for name in WEIGHTS:
            here = [row for (verdict, _), row in speakers.items() if verdict == name]
            gone = [row for row, verdict in enumerate(absent) if verdict.verdict == name]
            teachers = np.array(here + [len(events) + row for row in gone], np.intp)
            places, likeness = nearest(vectors, np.concatenate([vectors[here], absent_vectors[gone]]))
            found[name] = teachers[places] if len(teachers) else places, likeness
        return cls(absent, absent_vectors, found)

    def shifts(self) -> NDArray[np.float32]:
        return np.sum([WEIGHTS[name] * kinship(likeness) for name, (_, likeness) in self.nearest.items()], 0)
