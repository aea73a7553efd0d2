"""What labels mean, which regions of them count, and how scores are ranked. Light enough for `--help` to import."""

from enum import StrEnum

INLIER, ANOMALY, VOID = 0, 1, 255


class ComponentTrack(StrEnum):
    """Sets the smallest components that count. The first two are SegmentMeIfYouCan's."""

    OBSTACLE = "obstacle"
    ANOMALY = "anomaly"
    MARITIME = "maritime"
    """One size for both, since a far buoy is a few pixels: so a perfect mask scores 100."""

    @property
    def smallest_predicted(self) -> int:
        return {"obstacle": 50, "anomaly": 500, "maritime": 10}[self]

    @property
    def smallest_true(self) -> int:
        return 100 if self is ComponentTrack.ANOMALY else 10


class Protocol(StrEnum):
    EXACT = "exact"
    SMIYC = "smiyc"


class Coding(StrEnum):
    """What the values in a mask file mean."""

    STANDARD = "standard"
    EPFL = "epfl"
    NONZERO = "nonzero"
    LOST_AND_FOUND = "lost-and-found"
