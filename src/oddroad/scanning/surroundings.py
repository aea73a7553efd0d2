"""When and where events were, and how far from the camera."""

from collections.abc import Sequence
from typing import Any

from oddroad.media.recording import Recording
from oddroad.scanning.events import Event
from oddroad.tracking.mount import Mount

PLACE = ("distance", "bearing", "in_corridor")


def contexts_of(recording: Recording, events: Sequence[Event]) -> list[dict[str, Any]]:
    return [
        {
            "utc": utc and utc.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "latitude": context.latitude,
            "longitude": context.longitude,
        }
        for context in (recording.contexts([event.time for event in events]) if events else ())
        for utc in [context.utc]
    ]


def places_of(
    recording: Recording, events: Sequence[Event], mount: Mount, corridor: float
) -> list[dict[str, Any]]:
    """Raises if the recording has no calibration that it needs, or one that does not fit."""
    camera = mount.camera(recording.calibration())
    places = (camera.locate(event.sighting.foot, event.shape, corridor) for event in events)
    return [
        {
            "distance": distance and round(distance, 3),
            "bearing": bearing and round(bearing, 2),
            "in_corridor": in_corridor,
        }
        for distance, bearing, in_corridor in places
    ]
