"""When and where events were, and how far from the camera."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from oddroad.core.errors import OddroadError
from oddroad.media.context import Context
from oddroad.media.drives.drive import Drive
from oddroad.media.recording import Recording
from oddroad.scanning.tracked import Tracked
from oddroad.tracking.mount import Mount


def with_contexts(recording: Recording, tracked: Sequence[Tracked]) -> Iterator[Tracked]:
    for one, context in zip(tracked, recording.contexts([one.time for one in tracked]), strict=True):
        place = replace(one.event, latitude=context.latitude, longitude=context.longitude, utc=_utc(context))
        yield replace(one, event=place)


def start_of(recording: Recording) -> str | None:
    """In UTC, if it tells."""
    with suppress(OddroadError, OSError):
        return _utc(recording.contexts([0.0])[0])
    return None


def _utc(context: Context) -> str | None:
    return context.utc.isoformat(timespec="milliseconds").replace("+00:00", "Z") if context.utc else None


def with_distances(
    drive: Drive, tracked: Sequence[Tracked], mount: Mount, corridor: float
) -> Iterator[Tracked]:
    """Raises if the drive has no calibration that it needs, or one that does not fit."""
    camera = mount.camera(drive.calibration())
    for one in tracked:
        shape = one.event.height, one.event.width
        distance, bearing, in_corridor = camera.locate(one.sighting.foot, shape, corridor)
        distance, bearing = distance and round(distance, 3), bearing and round(bearing, 2)
        yield replace(
            one, event=replace(one.event, distance=distance, bearing=bearing, in_corridor=in_corridor)
        )
