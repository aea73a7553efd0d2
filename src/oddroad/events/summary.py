"""The content of `scan.json`."""

from typing import Any, Literal, NotRequired, TypedDict

from oddroad.media.recording import Stretch


class CoverageEntry(TypedDict):
    samples: int
    samples_seen: int
    """How many of the samples the model saw."""
    problem: str | None
    blind: list[Stretch]
    """Stretches in which the camera saw nothing, as [from, to] in seconds."""
    unread: list[Stretch]
    """Those that could not be read."""


class RecordingEntry(CoverageEntry):
    """One camera of a recording, or a folder's photos."""

    source: str
    topic: str | None
    recording: str
    path: str
    copies: list[str]
    kind: Literal["timed", "photos"]
    duration: float
    drive: NotRequired[str]
    """The identity of its drive's first file. Scans by 0.2 have none."""
    drive_start: NotRequired[float]
    """Seconds from the drive's start to its own."""
    utc: str | None
    """Its start, where it tells."""
    former_recordings: list[str]
    """The identities under which earlier scans knew it."""
    model: str
    in_last_scan: bool


class Summary(TypedDict):
    version: int
    model: dict[str, Any]
    settings: dict[str, Any]
    events: int
    events_on_path: int
    problems: list[str]
    """Each file, camera or part that could not be read. A problem stays through later scans until that file is
    read.
    """
    earlier_problems: list[str]
    """Those of them that only an earlier scan met. They leave the exit status 0."""
    unreadable: dict[str, str]
    """Those of files that gave no recording, by their paths."""
    notes: list[str]
    """Blind stretches in words, and what was assumed or passed over at no loss."""
    recordings: list[RecordingEntry]
