"""The frames in which accepted things were seen, each with all that a labelled set should say of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from oddroad.core.boxes import box_iou
from oddroad.core.files import short_digest
from oddroad.events.event import stem_of
from oddroad.events.kept import Kept
from oddroad.events.sightings import Flagged, SampledFrame
from oddroad.events.verdicts import Verdict, VerdictLog
from oddroad.writers.coco import ANOMALY

NOT_REVIEWED = "not reviewed"
_SAME_REGION = 0.5


@dataclass(frozen=True, eq=False)
class Accepted:
    kept: Kept
    verdict: Verdict
    number: int
    """Of its track, from 1, in the order of acceptance."""

    @property
    def category(self) -> str:
        return self.verdict.label or ANOMALY

    @property
    def camera(self) -> tuple[str, str | None]:
        return self.kept.event.camera

    @property
    def stem(self) -> str:
        event = self.kept.event
        return stem_of(event.photo if event.time is None and event.photo else event.source, event.topic)


class Mark(NamedTuple):
    sighting: Flagged
    owner: Accepted | None
    """None for what was flagged and has not been reviewed."""

    @property
    def category(self) -> str:
        return self.owner.category if self.owner else NOT_REVIEWED


@dataclass(eq=False)
class Scene:
    frame: SampledFrame
    first: Accepted
    """The first accepted thing in it."""
    marks: list[Mark] = field(default_factory=list)
    best_of: list[Accepted] = field(default_factory=list)

    @property
    def name(self) -> str:
        """Of its picture. Names sort by camera, and then by time."""
        camera = short_digest(*self.first.camera)[:8]
        return f"{self.first.stem}-{camera}-{round(self.frame.time * 1000):013d}.jpg"


def scenes_of(accepted: Iterable[Accepted], log: VerdictLog) -> list[Scene]:
    scenes: dict[object, Scene] = {}
    others: dict[Scene, list[Flagged]] = {}
    for thing in accepted:
        best = thing.kept.best
        for frame in thing.kept.frames:
            scene = scenes.setdefault((thing.camera, round(frame.time, 3)), Scene(frame, thing))
            scene.marks.append(Mark(thing.kept.sighting(frame), thing))
            scene.best_of += [thing] if frame is best else []
            others.setdefault(scene, []).extend(frame.flagged)
    for scene, flagged in others.items():
        for item in flagged:
            verdict = log.of(item.event or "")
            is_rejected = verdict is not None and verdict.verdict == "rejected"
            if not is_rejected and not _is_marked(item, scene.marks):
                scene.marks.append(Mark(item, None))
    return sorted(scenes.values(), key=lambda scene: scene.name)


def categories_of(scenes: Sequence[Scene]) -> list[str]:
    names = {mark.category for scene in scenes for mark in scene.marks} or {ANOMALY}
    return sorted(names, key=lambda name: (name == NOT_REVIEWED, name != ANOMALY, name))


def _is_marked(item: Flagged, marks: Sequence[Mark]) -> bool:
    boxes = np.array([mark.sighting.box for mark in marks], float)
    return bool(box_iou(np.array(item.box, float), boxes).max() >= _SAME_REGION)
