"""The content of `scan.json`."""

from typing import Any, Literal, NotRequired, TypedDict

from oddroad.media.recording import Stretch


class CoverageEntry(TypedDict):
    samples: int
    samples_seen: int
    problem: str | None
    blind: list[Stretch]
    unread: list[Stretch]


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
    earlier_problems: list[str]
    """Those of them that an earlier scan met."""
    unreadable: dict[str, str]
    """Those of files that gave no recording, by their paths."""
    notes: list[str]
    recordings: list[RecordingEntry]
