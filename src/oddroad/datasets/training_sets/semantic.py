"""Readers of semantic training sets. Their samples' labels are the uint8 codes of `oddroad.core.labels`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.labels import CITYSCAPES_CLASSES, CODES, IGNORE, LABELS
from oddroad.core.sample import Sample
from oddroad.media.images.masks import read_colours, read_mask
from oddroad.media.images.stills import read_image

ClassMap = Mapping[int, str]
"""A mask's value, or its colour as COLOUR + 0xRRGGBB, to a label. Any other value is ignored."""

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"}
COLOUR = 1 << 24
FIRST_INSTANCE = 24000
KITTI_TRAINING_FRAMES = 160

CITYSCAPES_IDS = (7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33)
CITYSCAPES_COLOURS = (
    0x804080, 0xF423E8, 0x464646, 0x66669C, 0xBE9999, 0x999999, 0xFAAA1E, 0xDCDC00, 0x6B8E23, 0x98FB98,
    0x4682B4, 0xDC143C, 0xFF0000, 0x00008E, 0x000046, 0x003C64, 0x005064, 0x0000E6, 0x770B20,
)  # fmt: skip
CITYSCAPES = dict(zip(CITYSCAPES_IDS, CITYSCAPES_CLASSES, strict=True)) | {
    1: "own vehicle", 6: "normal", 9: "normal", 10: "normal", 4: "void object", 5: "void object", 14: "fence",
}  # fmt: skip
KITTI_COLOURS = dict(zip(CITYSCAPES_COLOURS, CITYSCAPES_CLASSES, strict=True)) | {
    0x6F4A00: "void object", 0xB4A5B4: "fence", 0xFAAAA0: "normal", 0xE6968C: "normal", 0x510051: "normal",
}  # fmt: skip
KITTI = {COLOUR + colour: label for colour, label in KITTI_COLOURS.items()}
CAMVID = dict(
    enumerate((
        "sky", "building", "pole", "road", "sidewalk", "greenery", "traffic sign", "fence", "vehicle",
        "person", "cyclist",
    ))
)  # fmt: skip
IDD = dict(
    enumerate(("road", "roadside ground", "living thing", "vehicle", "roadside object", "far object", "sky"))
)
# Class 0 is all but the road, vehicles and rubbish included, and 11 is a pothole.
RTK = dict.fromkeys((1, 2, 3, 4, 5, 6, 7, 9, 10, 12), "road")
# Undrivable is all that is fixed and no road, sky too. Movable is vehicles, with the few people and animals.
COMMA10K_COLOURS = {
    0x402020: "road", 0xFF0000: "road", 0x808060: "far object", 0x00FF66: "vehicle", 0xCC00FF: "own vehicle",
}  # fmt: skip
COMMA10K = {COLOUR + colour: label for colour, label in COMMA10K_COLOURS.items()}
MASTR = {0: "obstacle", 1: "water", 2: "sky"}


def pictures(folder: Path, pattern: str = "*") -> list[Path]:
    found = folder.glob(pattern)
    return sorted(p for p in found if p.suffix.lower() in PICTURE_SUFFIXES and not p.name.startswith("."))


LAYOUTS: dict[str, tuple[ClassMap, dict[str, str]]] = {
    "cityscapes": (CITYSCAPES, {"leftImg8bit/{split}/*/*": "gtFine/{split}/{city}/{frame}_gtFine_labelIds"}),
    "bdd100k": (
        dict(enumerate(CITYSCAPES_CLASSES)),
        {
            "seg/images/{split}/*": "seg/labels/{split}/{stem}_train_id",
            "images/10k/{split}/*": "labels/sem_seg/masks/{split}/{stem}",
        },
    ),
    "camvid": (CAMVID, {"{split}/*": "{split}annot/{stem}"}),
    "comma10k": (COMMA10K, {"imgs/*": "masks/{stem}"}),
    "kitti": (KITTI, {"image_2/*": "semantic_rgb/{stem}"}),
    "idd": (IDD, {"leftImg8bit/{split}/*/*": "gtFine/{split}/{city}/{frame}_label"}),
    "mastr": (
        MASTR,
        {
            "{split}/images/*": "{split}/masks/{stem}m",
            "MaSTr1325_images_512x384/*": "MaSTr1325_masks_512x384/{stem}m",
        },
    ),
    "rtk": (RTK, {"images/*": "labels/{stem}"}),
    "folder": ({}, {"images/*": "masks/{stem}"}),
}
"""Each one's class map, and by the pattern of its images, the name of their masks without `.png`."""


def _pairs(layout: str, root: Path, split: str) -> Iterator[tuple[Path, Path]]:
    """Frames that are in no split's folder are for training."""
    loose_split = "train"
    if layout == "folder" and (root / split / "images").is_dir():
        root, loose_split = root / split, split
    elif layout == "folder" and split != "train":
        raise UsageError(f"{root} has no frames held out as {split}: put them in {root / split / 'images'}")
    for images, masks in LAYOUTS[layout][1].items():
        for image in pictures(root, images.format(split=split)):
            if layout == "kitti":  # it has no public validation labels, so its last frames are held out
                loose_split = "train" if image.stem < f"{KITTI_TRAINING_FRAMES:06}" else "val"
            elif layout == "comma10k":
                loose_split = "val" if image.stem.endswith("9") else "train"
            if "{split}" in images or split == loose_split:
                frame = image.stem.removesuffix("_leftImg8bit").removesuffix("_image")
                mask = masks.format(split=split, city=image.parent.name, stem=image.stem, frame=frame)
                yield image, root / f"{mask}.png"


def parse_class_map(entries: Mapping[str, str]) -> dict[int, str]:
    """Keys are mask values ("3") or colours ("#804080")."""
    class_map = {}
    for key, label in entries.items():
        if (label := label.strip().lower()) not in CODES:
            raise UsageError(f"class map: {label!r} is no label; choose from {', '.join(LABELS)}")
        try:
            class_map[COLOUR + int(key[1:], 16) if key.startswith("#") else int(key)] = label
        except ValueError:
            raise UsageError(f"class map: {key!r} is neither a number nor a colour like #804080") from None
    if len({key >= COLOUR for key in class_map}) > 1:
        raise UsageError("class map: use either numbers or colours, not both")
    return class_map


def _read_values(path: Path, class_map: ClassMap) -> NDArray[np.int32]:
    by_colour = max(class_map) >= COLOUR
    values = (read_colours(path) if by_colour else read_mask(path)).astype(np.int32)
    if by_colour:
        values = COLOUR + values @ np.array([0x10000, 0x100, 1], np.int32)
    elif values.ndim == 3:
        if (values != values[..., :1]).any():
            raise OddroadError(f"{path} is in colour: give the class map colours, such as #804080")
        values = values[..., 0]
    return values


def _check_class_map(root: Path, masks: Sequence[Path], class_map: ClassMap) -> None:
    """Refuses a map that would teach nothing, no outlier though it names one, or one label in place of several."""
    named = set(class_map.values()) - {"ignore"}
    values: set[int] = set()
    for mask in masks:
        values.update(np.unique(_read_values(mask, class_map)).tolist())
        met = named & {class_map.get(value) for value in values}
        # One label may be all that there is, unless the masks hold values that the map lacks.
        is_whole = len(met) > 1 or met == named or values <= class_map.keys()
        if met and is_whole and "outlier" not in named - met:
            return
    raise OddroadError(
        f"{root}: the masks hold {_listed(values)}, but the class map is for {_listed(class_map)}"
    )


def _listed(values: Iterable[int]) -> str:
    return ", ".join(f"#{v - COLOUR:06x}" if v >= COLOUR else str(v) for v in sorted(values)[:12])


def read_labels(path: Path, class_map: ClassMap) -> NDArray[np.uint8]:
    values = _read_values(path, class_map)
    labels = np.full(values.shape, IGNORE, np.uint8)
    for value, label in class_map.items():
        labels[values == value] = CODES[label]
    return labels


def _read_instances(path: Path) -> NDArray[Any]:
    values = read_mask(path)
    return np.where(values >= FIRST_INSTANCE, values, 0)


def read_semantic(
    layout: str, root: Path, split: str, class_map: ClassMap | None = None, ignored: Sequence[int] = ()
) -> list[Sample]:
    class_map = class_map or LAYOUTS[layout][0]
    if not class_map:
        raise UsageError(f"{root}: your own masks need a class map")
    pairs = list(_pairs(layout, root, split))
    if not pairs:
        raise OddroadError(f"{root}: no images in the {layout} layout (split {split})")
    if missing := [mask for _, mask in pairs if not mask.is_file()]:
        raise OddroadError(f"{root}: {len(missing)} of {len(pairs)} images lack a mask, such as {missing[0]}")
    _check_class_map(root, [mask for _, mask in pairs], class_map)
    class_map = {**class_map, **dict.fromkeys(ignored, "ignore")}
    samples = []
    for image, mask in pairs:
        instances = mask.with_name(mask.name.replace("_labelIds", "_instanceIds"))
        has_instances = instances != mask and instances.is_file()
        samples.append(
            Sample(
                image.relative_to(root).as_posix(),
                partial(read_image, image),
                partial(read_labels, mask, class_map),
                partial(_read_instances, instances) if has_instances else None,
                (image, mask, instances) if has_instances else (image, mask),
            )
        )
    return samples
