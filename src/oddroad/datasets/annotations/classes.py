"""What each of a set's classes teaches."""

from collections.abc import Collection

from oddroad.core.errors import UsageError
from oddroad.core.labels import CITYSCAPES_CLASSES
from oddroad.datasets.annotations.picture import FALSE_ALARM, UNWANTED
from oddroad.datasets.annotations.verdicts import FALSE_ALARM_CLASS
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER, VOID
from oddroad.handover.scenes import NOT_REVIEWED, NOT_WANTED

_RESERVED = {
    **dict.fromkeys((NOT_REVIEWED, "ignore", "void"), VOID),
    NOT_WANTED: UNWANTED,
    FALSE_ALARM_CLASS: FALSE_ALARM,
    "background": INLIER,
}
_ORDINARY = {*CITYSCAPES_CLASSES, "vehicle", "pedestrian", "lane"}


def _plain(name: str) -> str:
    return name.casefold().replace("_", " ").replace("-", " ").strip()


def meanings_of(present: Collection[str], chosen: Collection[str], *, is_reviewed: bool) -> dict[str, int]:
    """Each class's label. Without `chosen` ones, all are anomalies; that a reviewer accepted a truck says as much."""
    wanted, listing = set(map(_plain, chosen)), ", ".join(sorted(present)[:20]) or "none"
    if missing := wanted - set(map(_plain, present)):
        raise UsageError(f"no annotation has the class {min(missing)}; there are: {listing}")
    if not (chosen or is_reviewed) and (ordinary := [name for name in present if _plain(name) in _ORDINARY]):
        raise UsageError(
            f"{min(ordinary)} is seldom an anomaly: name those to teach with --class; there are: {listing}"
        )

    def meaning(name: str) -> int:
        if name in wanted:
            return ANOMALY
        if name in _RESERVED:
            return _RESERVED[name]
        return ANOMALY if not chosen else INLIER if name in _ORDINARY and not is_reviewed else UNWANTED

    return {name: meaning(_plain(name)) for name in present}
