"""Accepted events as points on a map, by RFC 7946."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from oddroad.core.names import counted, slug, strict_json
from oddroad.events.folder import ScanFolder
from oddroad.handover.scenes import Accepted

_PROPERTIES = (
    *("id", "kind", "verdict", "note", "utc", "score", "on_path", "source", "topic", "photo", "time"),
    *("box", "width", "height", "added"),
)


def write_geojson(
    folder: Path, scan: ScanFolder, accepted: Sequence[Accepted], notify: Callable[[str], object]
) -> None:
    """An event with no position is a feature with no geometry."""
    (folder / "crops").mkdir()
    features = []
    for thing in accepted:
        event, crop = thing.event, None
        if picture := scan.file(event.crop):
            crop = f"crops/{slug(event.id)}.jpg"
            shutil.copyfile(picture, folder / crop)
        point = {"type": "Point", "coordinates": [event.longitude, event.latitude]}
        properties = {name: getattr(event, name) for name in _PROPERTIES}
        features.append(
            {
                "type": "Feature",
                "id": event.id,
                "geometry": None if event.latitude is None else point,
                "properties": properties | {"label": thing.category, "crop": crop},
            }
        )
    collection = {"type": "FeatureCollection", "features": features}
    (folder / "events.geojson").write_text(strict_json(collection, indent=1) + "\n")
    if unplaced := sum(thing.event.latitude is None for thing in accepted):
        notify(f"no map will show {counted(unplaced, 'event')}, whose recordings tell no position")
