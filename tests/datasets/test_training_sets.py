import json

import numpy as np
import pytest
from PIL import Image

from oddroad.core.errors import OddroadError
from oddroad.core.labels import LABELS, OUTLIER, ROAD_CLASSES, allowed_classes
from oddroad.datasets.training_sets.coco import Coco
from oddroad.datasets.training_sets.semantic import parse_class_map, read_semantic


def save(path, array, dtype=np.uint8):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.array(array, dtype)).save(path)


@pytest.mark.parametrize(
    ("layout", "image", "mask", "values", "labels"),
    [
        (
            "cityscapes",
            "leftImg8bit/train/ulm/a_leftImg8bit.png",
            "gtFine/train/ulm/a_gtFine_labelIds.png",
            [7, 26, 5, 3],
            ["road", "car", "void object", "ignore"],
        ),
        (
            "bdd100k",
            "seg/images/train/a.jpg",
            "seg/labels/train/a_train_id.png",
            [0, 13, 10, 255],
            ["road", "car", "sky", "ignore"],
        ),
        (
            "bdd100k",
            "images/10k/train/a.jpg",
            "labels/sem_seg/masks/train/a.png",
            [1, 18],
            ["sidewalk", "bicycle"],
        ),
        ("camvid", "train/a.png", "trainannot/a.png", [3, 8, 11], ["road", "vehicle", "ignore"]),
        (
            "kitti",
            "image_2/000159_10.png",
            "semantic_rgb/000159_10.png",
            [[128, 64, 128], [128, 64, 129], [70, 130, 180]],
            ["road", "ignore", "sky"],
        ),
        (
            "idd",
            "leftImg8bit/train/0/a_image.jpg",
            "gtFine/train/0/a_label.png",
            [0, 2, 255],
            ["road", "living thing", "ignore"],
        ),
        (
            "mastr",
            "train/images/1.jpg",
            "train/masks/1m.png",
            [0, 1, 2, 4],
            ["obstacle", "water", "sky", "ignore"],
        ),
        ("mastr", "MaSTr1325_images_512x384/1.jpg", "MaSTr1325_masks_512x384/1m.png", [1], ["water"]),
    ],
)
def test_layouts(tmp_path, layout, image, mask, values, labels):
    save(tmp_path / image, np.zeros((1, len(values), 3)))
    with pytest.raises(OddroadError, match="1 of 1 images lack a mask"):
        read_semantic(layout, tmp_path, "train")
    save(tmp_path / mask, [values])
    (sample,) = read_semantic(layout, tmp_path, "train")
    assert [LABELS[code] for code in sample.labels()[0]] == labels
    with pytest.raises(OddroadError, match="no images"):
        read_semantic(layout, tmp_path, "val")


def test_cityscapes_instances_exceed_eight_bits(tmp_path):
    save(tmp_path / "leftImg8bit/train/ulm/a_leftImg8bit.png", np.zeros((1, 3, 3)))
    save(tmp_path / "gtFine/train/ulm/a_gtFine_labelIds.png", [[7, 26, 26]])
    save(tmp_path / "gtFine/train/ulm/a_gtFine_instanceIds.png", [[7, 26000, 26001]], np.uint16)
    assert read_semantic("cityscapes", tmp_path, "train")[0].instances().tolist() == [[0, 26000, 26001]]


@pytest.mark.parametrize(
    ("class_map", "mask", "palette"),
    [
        ({"1": "road"}, [[1, 0]], None),
        ({"1": "road"}, [[[1, 1, 1], [0, 0, 0]]], None),
        ({"1": "road"}, [[1, 0]], [0, 0, 0, 255, 0, 0]),
        ({"#ff0000": "road"}, [[[255, 0, 0], [0, 0, 0]]], None),
        ({"#ff0000": "road"}, [[1, 0]], [0, 0, 0, 255, 0, 0]),
        ({"#ffffff": "road"}, [[255, 0]], None),
    ],
)
def test_own_masks_by_value_or_colour(tmp_path, class_map, mask, palette):
    save(tmp_path / "images/a.JPG", np.zeros((1, 2, 3)))
    picture = Image.fromarray(np.uint8(mask))
    if palette:
        picture.putpalette(palette)
    (tmp_path / "masks").mkdir()
    picture.save(tmp_path / "masks/a.png")
    (sample,) = read_semantic("folder", tmp_path, "train", parse_class_map(class_map))
    assert [LABELS[code] for code in sample.labels()[0]] == ["road", "ignore"]


def own_set(root, *masks):
    for number, mask in enumerate(masks):
        save(root / f"images/{number}.png", np.zeros((1, len(mask), 3)))
        save(root / f"masks/{number}.png", [mask])


@pytest.mark.parametrize(
    "class_map",
    [
        {1: "road", 2: "outlier"},
        {0: "road", 1: "outlier"},
        {0: "scenery", 1: "road"},
        {0: "ignore", 1: "road"},
        {0: "road", 255: "sky", 2: "outlier"},
    ],
)
def test_masks_that_the_class_map_misses_are_refused(tmp_path, class_map):
    own_set(tmp_path, [0, 255], [255, 255])
    with pytest.raises(OddroadError, match="the masks hold 0, 255, but the class map is for"):
        read_semantic("folder", tmp_path, "train", class_map)


@pytest.mark.parametrize(
    ("class_map", "masks"),
    [
        ({1: "road", 2: "outlier"}, ([0, 0], [0, 1], [1, 2])),
        ({1: "road", 2: "sky", 3: "car"}, ([1, 2, 255],)),
        ({1: "road", 2: "sky"}, ([1, 1],)),
    ],
)
def test_a_label_may_be_rare_or_absent(tmp_path, class_map, masks):
    own_set(tmp_path, *masks)
    assert len(read_semantic("folder", tmp_path, "train", class_map)) == len(masks)


def test_a_split_of_own_frames_is_never_the_training_frames(tmp_path):
    own_set(tmp_path, [1], [1])
    with pytest.raises(OddroadError, match="no frames held out as val"):
        read_semantic("folder", tmp_path, "val", {1: "road"})
    own_set(tmp_path / "val", [1])
    for split, names in (("train", ["images/0.png", "images/1.png"]), ("val", ["val/images/0.png"])):
        assert [sample.name for sample in read_semantic("folder", tmp_path, split, {1: "road"})] == names


def test_labels_may_be_in_any_case():
    assert parse_class_map({"1": "ROAD", "2": " Traffic Sign"}) == {1: "road", 2: "traffic sign"}


def test_every_road_label_admits_a_class():
    admitted = dict(zip(LABELS, allowed_classes(ROAD_CLASSES).any(1), strict=True))
    classless = {name for name, some in admitted.items() if not some}
    assert classless == {"ignore", "outlier", "void object", "normal", "water", "obstacle", "own vehicle"}


def test_coco_keeps_animals_apart(tmp_path):
    square = {"segmentation": [[5, 5, 45, 5, 45, 45, 5, 45]], "bbox": [5, 5, 40, 40], "area": 1600}
    index = {
        "categories": [{"id": 1, "name": "cow"}, {"id": 2, "name": "suitcase"}],
        "images": [{"id": n, "file_name": f"{n}.jpg", "height": 50, "width": 60} for n in (1, 2)],
        "annotations": [square | {"image_id": i, "category_id": c} for i, c in ((1, 1), (1, 2), (2, 2))],
    }
    (tmp_path / "instances.json").write_text(json.dumps(index))
    coco = Coco(tmp_path)
    assert [[item.category for item in group] for group in coco.cutouts("animals")] == [["cow"]]
    (scene,) = coco.scenes(["things"])
    assert (scene.name, (scene.labels() == OUTLIER).sum()) == ("images/2.jpg", 1600)
