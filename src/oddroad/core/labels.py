"""One vocabulary for every training set's labels, and its meaning for a model's own classes.

Data sets cut the world differently: IDD has one label for poles, signs and fences. A label therefore
stands for a set of classes, and training only asks that the right class be in that set.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

CITYSCAPES_CLASSES = (
    "road", "sidewalk", "building", "wall", "fence", "pole", "traffic light", "traffic sign", "vegetation",
    "terrain", "sky", "person", "rider", "car", "truck", "bus", "train", "motorcycle", "bicycle",
)  # fmt: skip
ROAD_CLASSES = (
    "road", "sidewalk", "building", "fence", "pole", "traffic sign", "vegetation", "terrain", "sky",
    "person", "rider", "car",
)  # fmt: skip

# What a class becomes in a model that lacks it.
PARENTS = {
    "wall": "building", "traffic light": "traffic sign", "truck": "car", "bus": "car", "train": "car",
    "motorcycle": "rider", "bicycle": "rider",
}  # fmt: skip
VEHICLES = ("car", "truck", "bus", "train", "motorcycle", "bicycle")
GROUPS = {
    "roadside ground": ("sidewalk", "terrain"),
    "greenery": ("vegetation", "terrain"),
    "living thing": ("person", "rider"),
    "cyclist": ("rider", "bicycle"),
    "vehicle": VEHICLES,
    "roadside object": ("wall", "fence", "pole", "traffic light", "traffic sign", "sidewalk"),
    "far object": ("building", "vegetation"),
    "scenery": CITYSCAPES_CLASSES[:11],
}
# "normal" is of no class but is no anomaly either, like a car park. "void object" is a real thing of no class.
CLASSLESS = ("ignore", "outlier", "void object", "normal")
LABELS = (*CLASSLESS, *CITYSCAPES_CLASSES, *GROUPS, "water", "obstacle", "own vehicle")
CODES = {name: code for code, name in enumerate(LABELS)}
IGNORE, OUTLIER, VOID_OBJECT, NORMAL = (CODES[name] for name in CLASSLESS)
EGO_VEHICLE = CODES["own vehicle"]

DRIVABLE = ("road", "water")
GROUND = (*DRIVABLE, "sidewalk", "roadside ground", "terrain")
THINGS = ("person", "rider", "living thing", "cyclist", "vehicle", *VEHICLES)

# The coarse map that every model gives beside its score, from which `drivable` and `on_path` follow.
# EGO is the camera's own vehicle, which only some models tell from the rest.
OTHER, ROAD, VERGE, TRAFFIC, EGO = range(5)


def layout_of(name: str) -> int:
    if name == "own vehicle":
        return EGO
    if name in DRIVABLE:
        return ROAD
    if name in GROUND:
        return VERGE
    return TRAFFIC if name in THINGS else OTHER


def codes(names: Sequence[str]) -> list[int]:
    return [CODES[name] for name in names]


def allowed_classes(classes: Sequence[str]) -> NDArray[np.bool_]:
    """labels × classes: which of a model's `classes` each label admits."""
    allowed = np.zeros((len(LABELS), len(classes)), bool)
    for code, label in enumerate(LABELS):
        for member in GROUPS.get(label, (label,)):
            name = member if member in classes else PARENTS.get(member)
            if name in classes:
                allowed[code, classes.index(name)] = True
    return allowed
