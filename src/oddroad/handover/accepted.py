"""Brings `accepted/` in line with the verdicts: each thing's best frame, `coco.json` and `events.csv`."""

import csv
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from shutil import copyfile

from oddroad.core.errors import OddroadError
from oddroad.core.names import no_formula, valid_unicode
from oddroad.events.folder import ScanFolder
from oddroad.events.kept import Kept
from oddroad.events.verdicts import ACCEPTED
from oddroad.handover.coco import write_coco
from oddroad.handover.scenes import Accepted, Scene, as_accepted, kept_picture, scenes_of
from oddroad.writers.output import OutputFolder

_EDGES = "x0", "y0", "x1", "y1"
_COLUMNS = (
    *("id", "track", "label", "note", "judged", "source", "topic", "photo", "start", "end", "time", "frame"),
    *("utc", "latitude", "longitude", "score", "on_path", "sightings", *_EDGES, "image", "kind"),
    *("drawn", "added"),
)


def write_accepted(output: OutputFolder, scan: ScanFolder, kept: Sequence[Kept]) -> list[str]:
    """Returns what could not be written. A file that the user has edited stays, and the rest are still written."""
    folder = output.path / ACCEPTED
    if not kept and not folder.exists():
        return []
    accepted = list(as_accepted(scan, kept))
    pictured: dict[str, Scene] = {}
    writers: dict[str, Callable[[Path], object]] = {}
    for scene in scenes_of(scan, accepted):
        if picture := kept_picture(scan, scene):
            name = Path(scene.best_of[0].kept.file_name or scene.name).name
            pictured[name] = scene
            if not (folder / "frames" / name).is_file():
                writers[f"frames/{name}"] = partial(copyfile, picture)
    writers["coco.json"] = lambda path: write_coco(path, pictured)
    writers["events.csv"] = lambda path: _write_table(path, scan, accepted, pictured)
    problems = []
    for name, write in writers.items():
        try:
            with output.writing(f"{ACCEPTED}/{name}") as scratch:
                write(scratch)
        except OddroadError as error:
            problems.append(str(error))
    for name in list(output.names(f"{ACCEPTED}/frames/*")):
        if Path(name).name not in pictured:
            output.remove(name)
    return problems


def _write_table(
    path: Path, scan: ScanFolder, accepted: Sequence[Accepted], pictured: Mapping[str, Scene]
) -> None:
    """With a byte order mark, without which Excel does not take it for UTF-8."""
    images = {thing: f"frames/{name}" for name, scene in pictured.items() for thing in scene.best_of}
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(_COLUMNS)
        for thing in accepted:
            row = vars(thing.event) | dict(zip(_EDGES, thing.event.box, strict=True))
            row |= scan.log.latest[thing.kept.thing].model_dump(mode="json", include={"judged"})
            row |= {"track": thing.number, "image": images.get(thing), "drawn": bool(thing.event.drawn)}
            writer.writerow(_as_text(row[name]) for name in _COLUMNS)


def _as_text(value: object) -> object:
    return no_formula(valid_unicode(value)) if isinstance(value, str) else value
