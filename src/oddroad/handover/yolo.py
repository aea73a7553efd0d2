"""Scenes in the layout of Ultralytics."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path

import yaml

from oddroad.core.names import counted, printable
from oddroad.core.overlay import encode_jpeg
from oddroad.handover.scenes import Scene, classes_of
from oddroad.media.images.stills import read_image

_VALIDATION_SHARE = 0.2
_PADDING_GREY = 114  # which YOLO sees around every picture


def write_yolo(folder: Path, scenes: Sequence[Scene], notify: Callable[[str], object]) -> None:
    """Moves the pictures from `images/` into their splits."""
    classes, validation = classes_of(scenes), _held_out(scenes, notify)
    for name in ("images/train", "images/val", "labels/train", "labels/val"):
        (folder / name).mkdir(parents=True)
    painted = 0
    for scene in scenes:
        split = "val" if scene in validation else "train"
        picture = (folder / "images" / scene.name).rename(folder / "images" / split / scene.name)
        if not all(mark.owner for mark in scene.marks):
            _paint_out(picture, scene)
            painted += 1
        (folder / "labels" / split / f"{picture.stem}.txt").write_text(_labels(scene, classes))
    # With no `path`, Ultralytics looks beside this file, so the set may be moved.
    settings = {
        "train": "images/train",
        "val": "images/val" if validation else "images/train",  # it does not start with none
        "names": dict(enumerate(map(printable, classes))),
    }
    (folder / "data.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    if unlearned := set(classes) - set(classes_of([scene for scene in scenes if scene not in validation])):
        notify(f"only val has {', '.join(sorted(unlearned))}, which training will then not learn")
    if painted:
        notify(f"in {counted(painted, 'frame')}, things that are not reviewed or not wanted are painted grey")


def _held_out(scenes: Sequence[Scene], notify: Callable[[str], object]) -> set[Scene]:
    """Whole drives if possible, since frames of one are much alike; else whole events; else frames."""
    for key in map(attrgetter, ("drive", "first.id", "name")):  # the first two are hashes, so in random order
        groups = [list(own) for _, own in groupby(sorted(scenes, key=key), key)]
        if len(groups) > 1:
            break
    if len({scene.drive for scene in scenes}) == 1:
        notify("all frames are of one drive, so val is much like train, and its scores will flatter")
    # A class that lay in val alone would never be learned.
    holders = Counter(name for group in groups for name in classes_of(group))
    groups.sort(key=lambda group: all(holders[name] > 1 for name in classes_of(group)))
    count = max(1, round(_VALIDATION_SHARE * len(groups)))
    return set(chain(*groups[-count:])) if len(groups) > 1 else set()


def _paint_out(picture: Path, scene: Scene) -> None:
    """The format cannot ignore a region, and would teach what is in it as background."""
    original = read_image(picture)
    image = original.copy()
    for mark in sorted(scene.marks, key=lambda mark: mark.owner is not None):
        x0, y0, x1, y1 = mark.sighting.box
        image[y0:y1, x0:x1] = original[y0:y1, x0:x1] if mark.owner else _PADDING_GREY
    picture.write_bytes(encode_jpeg(image, 95))


def _labels(scene: Scene, classes: Sequence[str]) -> str:
    width, height = scene.frame.width, scene.frame.height
    lines = []
    for mark in (mark for mark in scene.marks if mark.owner):
        x0, y0, x1, y1 = mark.sighting.box
        shares = (x0 + x1) / 2 / width, (y0 + y1) / 2 / height, (x1 - x0) / width, (y1 - y0) / height
        lines.append(f"{classes.index(mark.category)} {' '.join(f'{share:.6f}' for share in shares)}\n")
    return "".join(lines)
