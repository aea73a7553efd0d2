import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from streets import CLASS_MAP, exported, shrunken, street, write_streets

import oddroad
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.labels import IGNORE, OUTLIER
from oddroad.models.folder import bundled_names, find_model
from oddroad.nn.methods import build_method
from oddroad.nn.methods.baselines import Baseline
from oddroad.nn.methods.outlier_head.method import OutlierHead
from oddroad.training import loop
from oddroad.training.data.batches import TrainingSet
from oddroad.training.data.crops import CropMaker, CropSet
from oddroad.training.data.hold_out import HoldOut
from oddroad.training.data.unlabelled import Labeller
from oddroad.training.recipe import read_recipe
from oddroad.training.run import assemble, train

pytestmark = pytest.mark.slow

RECIPES = Path(__file__).parents[2] / "recipes"
RUNNABLE = sorted(
    p
    for p in RECIPES.rglob("*.toml")
    if "crops" not in p.parts[len(RECIPES.parts) :] and p.name != "common.toml"
)
RETRAINED = ("max-entropy", "nflowjs", "bayesian-deeplab", "dirichlet")
OWN = {"layout": "folder", "path": "streets", "class_map": CLASS_MAP}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A data folder with drawn streets, in the layouts of own masks, Cityscapes and COCO."""
    root = tmp_path_factory.mktemp("data")
    write_streets(root / "streets")
    image, mask = street()
    ids = np.uint8([23, 7, 22, 26])[mask]
    for name, array in {
        "cityscapes/leftImg8bit/train/ulm/a_leftImg8bit.png": image,
        "cityscapes/gtFine/train/ulm/a_gtFine_labelIds.png": ids,
        "cityscapes/gtFine/train/ulm/a_gtFine_instanceIds.png": np.where(ids == 26, np.uint16(26000), ids),
        "coco/images/1.png": street(9)[0],
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(array).save(root / name)
    square = {
        "segmentation": [[5, 5, 65, 5, 65, 65, 5, 65]],
        "bbox": [5, 5, 60, 60],
        "area": 3600,
        "image_id": 1,
    }
    index = {
        "categories": [{"id": n, "name": name} for n, name in enumerate(["cow", "suitcase", "car"])],
        "images": [{"id": 1, "file_name": "1.png", "height": 112, "width": 168}],
        "annotations": [square | {"category_id": n} for n in range(3)],
    }
    (root / "coco/instances.json").write_text(json.dumps(index))
    return root


@pytest.fixture(autouse=True)
def own_cache(root, monkeypatch):
    monkeypatch.setenv("ODDROAD_CACHE", str(root / "cache"))


def small(name, root, steps=3, source=OWN, **changes):
    """A recipe of the repository, cut down to a few steps on drawn streets."""
    recipe = read_recipe(RECIPES / f"{name}.toml")
    crops = {"sources": [source], "count": 4, "size": [112, 168], "polygon_sides": [8, 24]}
    schedule = {
        "steps": steps if recipe.train.steps else 0,
        "batch": 2,
        "window": None,
        "validate_every": 2,
        "workers": 0,
    }
    validation = [crops] if recipe.validation else []
    common = {
        "data": root,
        "pixels": 112 * 168,
        "clean": [],
        "hold_out": 0,
        "int8": 0,
        "validation": validation,
        "fitting": [],
    }
    return read_recipe(RECIPES / f"{name}.toml", common | {"crops": [crops], "train": schedule} | changes)


@pytest.mark.parametrize("path", RUNNABLE, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_recipe_is_valid_and_keeps_off_held_out_data(path):
    recipe = read_recipe(path)
    with torch.device("meta"):
        assert build_method(recipe.method, recipe.settings, path).scope
    for source in (source for crops in recipe.crops for source in crops.sources):
        assert "val" not in source.splits
        assert "val" not in source.path.parts
        assert "dev" not in source.path.parts
        assert source.layout != "mastr" or source.splits == ("train",)


@pytest.mark.parametrize("name", bundled_names())
def test_bundled_models_come_from_their_recipes(name):
    recipe = read_recipe(RECIPES / ("default-distilled.toml" if name == "default" else f"{name}.toml"))
    described = recipe.model_dump(mode="json", exclude={"data", "parts"}, exclude_defaults=True)
    parts = {part: find_model(model).weights_hash for part, model in recipe.parts.items()}
    assert find_model(name).info.recipe == described | {"parts": parts}


@pytest.mark.parametrize(
    "name",
    [
        "segmenter",
        "default",
        "inpainter",
        "jsrnet",
        "dacup",
        "synthesiser",
        "synthesiser-light",
        "synboost",
        "ablations/synboost-learned",
        "mahalanobis",
        *RETRAINED,
        "road-inpainting",
    ],
)
def test_every_method_trains_and_leaves_its_parts_frozen(name, root, tmp_path):
    recipe = small(name, root)
    train(recipe, tmp_path / "model", "cpu")
    weights = find_model(tmp_path / "model").weights
    assert all(np.isfinite(tensor).all() for tensor in weights.values())
    for part, model in recipe.parts.items():
        original = find_model(model).weights
        kept = all(
            np.array_equal(tensor, weights[key]) for key, tensor in original.items() if key.startswith(part)
        )
        assert kept == (name not in RETRAINED)
    if find_model(tmp_path / "model").info.scope != "part":
        assert oddroad.load(tmp_path / "model", runtime="eager")(street()[0]).score.std() > 0
        assert (tmp_path / "model/graph.zip").is_file()


def test_training_learns_and_calibrates(root, tmp_path):
    recipe = small("default", root, steps=60, clean=[OWN], false_alarms=0.01, settings={"second_look": False})
    train(recipe, tmp_path / "model", "cpu")
    detector = oddroad.load(tmp_path / "model", device="cpu")
    crops = [CropMaker(recipe.crops[0], root)(number) for number in range(4)]
    scores = np.stack([detector(crop["image"].transpose(1, 2, 0)).score for crop in crops])
    pasted = np.stack([crop["labels"] == OUTLIER for crop in crops])
    assert np.median(scores[pasted]) > np.quantile(scores[~pasted], 0.95)
    assert not any(found.on_path for found in detector(street(0)[0]).objects)
    assert detector.scorer.decision.threshold_for(0.01) < detector.threshold == recipe.lowest_threshold
    assert list((tmp_path / "model/training/logs").glob("events.*"))


def test_a_student_learns_what_its_teacher_scores_and_no_label_says(root, tmp_path, monkeypatch):
    crops = {"sources": [OWN], "count": 4, "size": [112, 168], "distilled": 4}
    recipe = small("default", root, steps=12, crops=[crops], weights="default", teacher="medium")
    recipe = recipe.model_copy(update={"train": recipe.train.model_copy(update={"small_view": (42, 56)})})
    monkeypatch.setattr(OutlierHead, "crop_score", lambda _, batch: torch.full_like(batch["image"][:, :1], 9))
    monkeypatch.setattr("oddroad.nn.methods.outlier_head.distillation.TEACHER_SHARE", 1.0)
    train(recipe, tmp_path / "student", "cpu")
    before, after = (
        np.median(oddroad.load(shrunken(model, tmp_path / name), runtime="eager")(street()[0]).score)
        for model, name in (("default", "before"), (tmp_path / "student", "after"))
    )
    assert after > before + 2


def write_blotched(root, count=15):
    """Streets, two in three with a blotch on the road that is labelled 4."""
    write_streets(root, count)
    for number in (number for number in range(count) if number % 3):
        image, mask = street(number)
        place = np.s_[84:102, 40 + 5 * number : 62 + 5 * number]
        image[place], mask[place] = (230, 40, 200), 4
        Image.fromarray(image).save(root / f"images/{number}.png")
        Image.fromarray(mask).save(root / f"masks/{number}.png")
    return {"layout": "folder", "path": root, "class_map": CLASS_MAP | {"4": "outlier"}}


def test_without_clean_frames_held_out_ones_set_a_threshold_that_finds_what_was_taught(root, tmp_path):
    crops = {"sources": [write_blotched(tmp_path / "own")], "count": 24, "size": [112, 168], "zoom": [1, 1.2]}
    recipe = small("default", root, steps=40, crops=[crops], hold_out=0.2, settings={"second_look": False})
    assert "On 3 held-out pictures, it finds 2 of 2 objects and flags 0.00" in train(
        recipe, tmp_path / "m", "cpu"
    )
    detector = oddroad.load(tmp_path / "m", device="cpu")
    assert detector.threshold != 0
    assert [len(detector(tmp_path / f"own/images/{number}.png").objects) for number in (0, 1)] == [0, 1]


def test_held_out_frames_are_the_last_of_each_kind_and_stay_out_of_training(root, tmp_path):
    spec = CropSet(sources=[write_blotched(tmp_path / "own")], count=4, size=(112, 168))
    hold_out, maker = HoldOut([spec], root, 0.2), CropMaker(spec, root)
    key = maker.key
    hold_out.withhold(maker)
    held, kept = (
        {Path(one.name).stem for one in each} for each in (hold_out.samples(road_only=False), *maker.samples)
    )
    assert (held, len(kept), held & kept) == ({"7", "8", "9"}, 12, set())
    assert maker.key != key


def test_a_recipe_that_pastes_its_outliers_is_judged_on_pastes_in_held_out_frames(root):
    spec = CropSet(sources=[OWN], count=4, size=(112, 168), polygon_sides=(8, 24))
    samples = HoldOut([spec], root, 0.2).samples(road_only=False)
    assert [sample.name for sample in samples[:3]] == ["images/4.png", "images/5.png", "crop 0"]
    assert any((sample.labels() == 1).any() for sample in samples[2:])
    one_frame = CropSet(sources=[{"layout": "cityscapes", "path": "cityscapes"}], count=1)
    with pytest.raises(UsageError, match="too few frames"):
        HoldOut([one_frame], root, 0.2)


def test_clean_frames_need_no_labels_and_run_no_labeller(root, tmp_path, monkeypatch):
    monkeypatch.delattr(Labeller, "_segment")
    recipe = small("max-logit", root, clean=[{"layout": "unlabelled", "path": "streets/images"}])
    assert "on 6 clean frames" in train(recipe, tmp_path / "model", "cpu")
    assert find_model(tmp_path / "model").info.decision.false_alarm_curve


def test_sets_of_linked_folders_do_not_share_crops(root, tmp_path):
    for name in ("first", "second"):
        write_streets(tmp_path / name, 1)
    Image.new("RGB", (168, 112), "red").save(tmp_path / "second/images/0.png")
    (tmp_path / "data/streets").mkdir(parents=True)
    recipe, images = small("inpainter", tmp_path / "data"), []
    for name in ("first", "second"):
        for folder in ("images", "masks"):
            (link := tmp_path / "data/streets" / folder).unlink(missing_ok=True)
            link.symlink_to(tmp_path / name / folder)
        crops = TrainingSet(
            recipe.crops, recipe.data, assemble(recipe, {}), torch.device("cpu"), recipe.train
        )
        images.append(next(crops.in_order())["image"])
    assert not torch.equal(*images)


def test_stray_files_among_the_data_do_not_disown_a_run(root, tmp_path):
    data = shutil.copytree(root / "streets", tmp_path / "data/streets")
    recipe = small("max-logit", data.parent)
    train(recipe, tmp_path / "model", "cpu")
    for name in (".DS_Store", "images/.DS_Store", "images/._0.png", "masks/Thumbs.db"):
        (data / name).write_bytes(b"stray")
    train(recipe, tmp_path / "model", "cpu")
    Image.new("RGB", (168, 112), "red").save(data / "images/0.png")
    with pytest.raises(UsageError, match="another model or run"):
        train(recipe, tmp_path / "model", "cpu")


def test_the_papers_sizes_train_for_a_few_steps(root, tmp_path):
    """With ResNet-50 and VGG-16, which are quicker to fetch, and small crops; every width is the paper's."""
    cityscapes = {"layout": "cityscapes", "path": "cityscapes"}
    resnet = {"segmenter": {"backbone": {"name": "microsoft/resnet-50"}, "depths": [3, 4, 6, 3]}}
    vgg = {"depth": 16, "weights": find_model("synboost").info.settings["vgg"]["weights"]}
    segmenter, synthesiser, inpainter = (
        str(tmp_path / name) for name in ("segmenter", "synthesiser", "inpainter")
    )
    for name, changes in {
        "segmenter": {"settings": resnet},
        "synthesiser": {"settings": {"vgg": vgg}},
        "inpainter": {},
        "dacup": {"parts": {"segmenter": segmenter, "inpainter": inpainter}},
        "synboost": {
            "parts": {"segmenter": segmenter, "synthesiser": synthesiser},
            "settings": {"perceptual_vgg": vgg},
        },
    }.items():
        steps = 1 if name == "synthesiser" else 2  # by far the slowest
        train(small(f"paper/{name}", root, steps, cityscapes, **changes), tmp_path / name, "cpu")
    for name in ("dacup", "synboost"):
        assert oddroad.load(tmp_path / name, runtime="eager")(street()[0]).score.std() > 0
        assert (tmp_path / name / "graph.zip").is_file()


def test_a_tuned_and_shortened_backbone_keeps_8_bits_and_export(root, tmp_path):
    settings = {"segmenter": {"taps": [2], "tuning_rank": 2, "antialias": True}}
    train(small("segmenter", root, settings=settings), tmp_path / "tuned", "cpu")
    stored = find_model(tmp_path / "tuned").weights
    assert stored["segmenter.backbone.blocks.1.fc1.up"].any()
    assert "segmenter.backbone.blocks.1.fc1.weight" not in stored
    recipe = small("max-logit", root, parts={"segmenter": str(tmp_path / "tuned")}, int8=1)
    train(recipe, tmp_path / "model", "cpu")
    image = street()[0]
    expected = oddroad.load(tmp_path / "model", runtime="eager")(image).score
    for precision, share in (("single", 1e-3), ("int8", 0.3)):
        path = exported(tmp_path / "model", tmp_path / f"{precision}.onnx", precision=precision)
        assert np.abs(oddroad.load(path)(image).score - expected).mean() < share * expected.std()
    assert (tmp_path / "int8.onnx").stat().st_size < (tmp_path / "single.onnx").stat().st_size / 3


def test_training_replaces_only_its_own_files_and_only_when_told(root, tmp_path):
    recipe, folder = small("max-logit", root), tmp_path / "model"
    with pytest.raises(UsageError, match="device must be"):
        train(recipe, folder, "mps")
    folder.mkdir()
    (folder / "weights.safetensors").write_text("mine")
    with pytest.raises(UsageError, match="did not write"):
        train(recipe, folder, "cpu", overwrite=True)
    (folder / "weights.safetensors").rename(folder / "notes.txt")
    train(recipe, folder, "cpu")
    with pytest.raises(UsageError, match="--overwrite"):
        train(small("entropy", root), folder, "cpu")
    train(small("entropy", root), folder, "cpu", overwrite=True)
    assert (find_model(folder).info.method, (folder / "notes.txt").read_text()) == ("entropy", "mine")


def test_a_killed_run_ends_as_an_unbroken_one(root, tmp_path, monkeypatch):
    recipe = small("jsrnet", root, steps=6)
    train(recipe, tmp_path / "unbroken", "cpu")
    step, taken = loop.Trainer._step, []

    def die_once(self, objective, batch, number):
        taken.append(number)
        if taken == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return step(self, objective, batch, number)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop.Trainer, "_step", die_once)
    with pytest.raises(KeyboardInterrupt):
        train(recipe, tmp_path / "killed", "cpu")
    assert not (tmp_path / "killed/model.json").exists()
    train(recipe, tmp_path / "killed", "cpu")
    assert taken == [0, 1, 2, 3, 3, 4, 5]
    assert find_model(tmp_path / "killed").weights_hash == find_model(tmp_path / "unbroken").weights_hash
    with pytest.raises(UsageError, match="another model or run"):
        train(small("jsrnet", root, steps=7), tmp_path / "killed", "cpu")


def test_worker_processes_give_the_same_batches_and_one_line_for_a_bad_file(root, tmp_path):
    shutil.copytree(root / "streets", tmp_path / "streets")
    recipe, changes = small("inpainter", tmp_path), {"window": (32, 32), "cache": False}

    def batches(workers):
        schedule = recipe.train.model_copy(update=changes | {"workers": workers})
        crops = TrainingSet(recipe.crops, tmp_path, assemble(recipe, {}), torch.device("cpu"), schedule)
        return torch.cat([batch["image"] for batch in crops.batches(range(1, 4), 0)])

    assert torch.equal(batches(0), batches(1))
    for path in tmp_path.glob("streets/images/*"):
        path.write_bytes(b"cut")
    with pytest.raises(OddroadError, match=r"^[^\n]*\.png[^\n]*$"):
        batches(1)


def test_in_turn_takes_every_frame_and_a_small_scale_is_padded(root):
    spec = CropSet(sources=[OWN], count=12, size=(112, 168), scale=(0.5, 0.5), in_turn=True, develop=False)
    crops = list(map(CropMaker(spec, root), range(12)))
    totals = [int(crop["image"].sum()) for crop in crops]
    assert len(set(totals)) == 6
    assert sorted(totals[:6]) == sorted(totals[6:])
    assert (crops[0]["labels"] != IGNORE).sum() == crops[0]["image"].any(0).sum() == 56 * 84


def test_two_processes_train_one_model(root, tmp_path):
    class_map = ", ".join(f'{value} = "{label}"' for value, label in CLASS_MAP.items())
    (tmp_path / "own.toml").write_text(
        'method = "segmenter"\ntrain = { steps = 3, batch = 2 }\n[[crops]]\ncount = 6\nsize = [56, 84]\n'
        f'sources = [{{ layout = "folder", path = "streets", class_map = {{ {class_map} }} }}]'
    )
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [
        "-m",
        "oddroad",
        "train",
        tmp_path / "own.toml",
        "--data",
        root,
        "-o",
        tmp_path / "two",
        "--device",
        "cpu",
    ]
    subprocess.run(
        [*launch, *command], check=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, timeout=300
    )
    train(read_recipe(tmp_path / "own.toml", {"data": root}), tmp_path / "one", "cpu")
    assert find_model(tmp_path / "two").weights_hash != find_model(tmp_path / "one").weights_hash


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"train": {"step": 5}}, "train.step"),
        ({"train": {"rate": -1}}, "train.rate"),
        ({"method": "magic"}, "no method is called"),
        ({"settings": {"widht": 3}}, "widht"),
        ({"parts": {"segmenter": "inpainter"}}, "no such part"),
    ],
)
def test_a_wrong_recipe_is_named_before_any_work(changes, words, tmp_path):
    with pytest.raises(UsageError, match=words):
        train(read_recipe(RECIPES / "default.toml", changes), tmp_path / "model", "cpu")
    assert not (tmp_path / "model").exists()


def test_a_recipe_may_take_fewer_heads_than_a_model_has_but_not_more():
    def with_heads(count):
        recipe = read_recipe(RECIPES / "medium.toml", {"settings": {"heads": count}})
        return assemble(recipe, {"segmenter": find_model("segmenter")}).state_dict()

    one, name = with_heads(1), "head.project.1.weight"
    assert np.array_equal(one[name], find_model("default").weights[name])
    assert "head2.project.1.weight" not in one
    with pytest.raises(OddroadError, match="default"):
        with_heads(4)


def test_a_frozen_part_must_be_trained(root, tmp_path):
    with pytest.raises(UsageError, match="name a trained one"):
        train(small("default", root).model_copy(update={"parts": {}}), tmp_path / "model", "cpu")


def test_crops_depend_only_on_their_number(root):
    everything = {
        "outliers": ["things", "animals", "shapes"],
        "known_objects": True,
        "marks": True,
        "conditions": True,
    }
    spec = CropSet(sources=[OWN], count=40, size=(112, 168), **everything)
    crops = [CropMaker(spec, root)(number) for number in range(40)]
    assert np.array_equal(crops[7]["image"], CropMaker(spec, root)(7)["image"])
    assert np.mean([(crop["labels"] == OUTLIER).any() for crop in crops]) > 0.8
    assert not any((crop["under"] == OUTLIER).any() for crop in crops)


def test_mahalanobis_is_fitted_to_a_users_segmenter(root, tmp_path):
    from transformers import SegformerConfig, SegformerForSemanticSegmentation

    config = SegformerConfig(depths=[1] * 4, decoder_hidden_size=16, id2label={0: "road", 1: "sky"})
    SegformerForSemanticSegmentation(config).save_pretrained(tmp_path / "own")
    settings = {"segmenter": {"kind": "external", "backbone": {"name": str(tmp_path / "own")}}}
    recipe = small("mahalanobis", root, settings=settings).model_copy(update={"parts": {}})
    train(recipe, tmp_path / "model", "cpu")
    detector = oddroad.load(tmp_path / "model")
    noise = np.random.default_rng(0).integers(256, size=(112, 168, 3), dtype=np.uint8)
    assert detector(noise).score.mean() > detector(street()[0]).score.mean()


class Fixed(Baseline):
    def score(self, segmentation, image):
        return segmentation.logits[:, :1] * int(image.shape[3])


class Branching(Baseline):
    def score(self, segmentation, image):
        return segmentation.logits[:, :1] * (1 if image.shape[3] > image.shape[2] else -1)


class Unknown(Baseline):
    def score(self, segmentation, image):
        return segmentation.logits[:, :1].erfc()


@pytest.mark.parametrize(("method", "words"), [(Fixed, "differs"), (Branching, "differs"), (Unknown, "erfc")])
def test_a_method_whose_graph_would_be_wrong_gets_none_and_is_told(
    method, words, root, tmp_path, monkeypatch
):
    monkeypatch.setattr("oddroad.nn.methods.baselines.MaxLogit", method)
    assert words in train(small("max-logit", root), tmp_path / "model", "cpu")
    assert not (tmp_path / "model/graph.zip").exists()
    assert oddroad.load(tmp_path / "model", device="cpu").runtime_name == "eager cpu"
    with pytest.raises(UsageError, match=words):
        oddroad.load(tmp_path / "model", device="cpu", runtime="compiled")
