"""The recipes that use no research-only data, on small trees in the sets' layouts."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from streets import street

import oddroad
from oddroad.core.errors import OddroadError
from oddroad.core.labels import LABELS
from oddroad.training.data.crops import Source
from oddroad.training.recipe import read_recipe
from oddroad.training.run import train

RECIPES = Path(__file__).parents[2] / "recipes/clean"
UNDRIVABLE, ROAD, MOVABLE = (128, 128, 96), (64, 32, 32), (0, 255, 102)
FREE, NOT_FREE = "Attribution License", "Attribution-NonCommercial License"


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.uint8(array)).save(path)


@pytest.fixture
def root(tmp_path):
    """Of COCO's pictures only the free one exists, so reading another fails."""
    for number in (0, 1, 9):
        image, mask = street(number)
        save(tmp_path / f"comma10k/imgs/000{number}_drive_{number}.png", image)
        colours = np.array([UNDRIVABLE, ROAD, UNDRIVABLE, MOVABLE])[mask]
        colours[-1, :2] = (255, 0, 0), (204, 0, 255)
        save(tmp_path / f"comma10k/masks/000{number}_drive_{number}.png", colours)
    for name in ("own/train/a.png", "own/val/b.png", "coco/images/0.png"):
        save(tmp_path / name, street(len(name))[0])
    square = {"segmentation": [[5, 5, 65, 5, 65, 65, 5, 65]], "bbox": [5, 5, 60, 60], "area": 3600}
    index = {
        "licenses": [{"id": 4, "name": FREE}, {"id": 2, "name": NOT_FREE}],
        "categories": [{"id": n, "name": name} for n, name in enumerate(["cow", "suitcase", "car"])],
        "images": [
            {"id": n, "file_name": f"{n}.png", "height": 112, "width": 168} | licence
            for n, licence in enumerate([{"license": 4}, {"license": 2}, {}])
        ],
        "annotations": [square | {"image_id": i, "category_id": c} for i in range(3) for c in range(3)],
    }
    (tmp_path / "coco/instances.json").write_text(json.dumps(index))
    return tmp_path


def test_comma10k_is_read_by_colour_and_holds_out_the_names_that_end_in_nine(root):
    training, held_out = (
        Source(layout="comma10k", path="comma10k", splits=[split]).read(root) for split in ("train", "val")
    )
    assert (len(training), [sample.name for sample in held_out]) == (2, ["imgs/0009_drive_9.png"])
    labels = np.array(LABELS)[training[0].labels()]
    assert (labels[0, 0], *labels[-1, :2]) == ("far object", "road", "own vehicle")
    assert set(labels.flat) == {"far object", "road", "vehicle", "own vehicle"}


def test_only_cocos_pictures_under_the_named_licences_are_taken(root):
    def names(licences):
        source = Source(layout="coco", path="coco", splits=["animals"], licences=licences)
        return [sample.name for sample in source.read(root)]

    assert (len(names(None)), names([FREE])) == (3, ["images/0.png"])
    with pytest.raises(OddroadError, match=f"it lists {FREE}, {NOT_FREE}"):
        names(["CC BY"])


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_they_inherit_no_data_or_weights_from_the_recipes_that_they_extend(path):
    recipe = read_recipe(path)
    sets = (*recipe.crops, *recipe.validation, *recipe.fitting)
    sources = [*recipe.clean, *(source for crops in sets for source in crops.sources)]
    assert {source.path.parts[0] for source in sources} <= {"comma10k", "own"}
    labellers = {source.labeller for source in sources if source.layout == "unlabelled"}
    assert {*labellers, *recipe.parts.values(), recipe.weights} <= {"runs/clean-segmenter", None}
    for crops in sets:
        assert crops.cutouts is None
        assert crops.licences and not any("NonCommercial" in name for name in crops.licences)


@pytest.mark.slow
def test_they_train_a_model_that_detects(root, monkeypatch):
    monkeypatch.chdir(root)
    monkeypatch.setenv("ODDROAD_CACHE", str(root / "cache"))
    for name in ("segmenter", "default"):
        crops = read_recipe(RECIPES / f"{name}.toml").crops
        small = [one.model_dump() | {"count": 3, "size": [112, 168]} for one in crops]
        changes = {"data": root, "pixels": 112 * 168, "int8": 0, "train": {"steps": 2, "batch": 3}}
        train(read_recipe(RECIPES / f"{name}.toml", changes | {"crops": small}), Path(f"runs/clean-{name}"))
    detector = oddroad.load("runs/clean-default")
    assert detector.scorer.info.training_data == ("coco", "comma10k", "unlabelled")
    assert "Research" not in detector.scorer.info.terms
    assert detector(street()[0]).score.std() > 0
