"""What labels mean, and which regions of them count. Light enough for `--help` to import."""

from enum import StrEnum

INLIER, ANOMALY, VOID = 0, 1, 255


class ComponentTrack(StrEnum):
    """The SegmentMeIfYouCan track, which sets the smallest components that count."""

    OBSTACLE = "obstacle"
    ANOMALY = "anomaly"

    @property
    def smallest_predicted(self) -> int:
        return 50 if self is ComponentTrack.OBSTACLE else 500

    @property
    def smallest_true(self) -> int:
        return 10 if self is ComponentTrack.OBSTACLE else 100


class Coding(StrEnum):
    """What the values in a mask file mean."""

    STANDARD = "standard"
    EPFL = "epfl"
    NONZERO = "nonzero"
    LOST_AND_FOUND = "lost-and-found"
