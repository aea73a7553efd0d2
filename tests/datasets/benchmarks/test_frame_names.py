import json

import numpy as np
import pytest
from evaluation.scenes import picture, save, square


def write_set(root, images, masks, scores):
    """Each frame has its anomaly in a place of its own, so that only the right pairs give an AP of 1."""
    for place, names in enumerate(zip(images, masks, scores, strict=True)):
        save(root / "images" / names[0], picture(7 * place))
        save(root / names[1], square(shift=7 * place))
        (root / "scores" / names[2]).parent.mkdir(parents=True, exist_ok=True)
        np.save(root / "scores" / names[2], square(shift=7 * place))
    return root


def measured(command, *arguments):
    done = command("evaluate", *arguments, "--json")
    assert done.status == 0, done.err
    return [json.loads(done.out)[name] for name in ("frames", "unlabelled", "ap")]


NESTED = ["0", "day/0", "night/0", "night/far/0", "night/1"]


@pytest.mark.parametrize(
    ("images", "masks", "scores"),
    [
        (NESTED, [f"labels_masks/{name}" for name in NESTED], [f"method/{name}" for name in NESTED]),
        (["day/a", "night/b"], ["labels_masks/a", "labels_masks/b"], ["a", "b"]),
        (["a", "b"], ["labels_masks/day/a", "labels_masks/night/b"], ["a.png", "b.png"]),
        (["a", "b"], ["labels_masks/a_mask", "labels_masks/b.png"], ["a_mask", "b"]),
        (["a", "a_mask"], ["labels_masks/a", "labels_masks/a_mask"], ["a", "a_mask"]),
        (["a_cam", "b"], ["masks/a_cam", "masks/b"], ["a_cam", "b"]),
        (["10m", "20m"], ["masks/10m", "masks/20m"], ["10m", "20m"]),
        (["a", "b"], ["labels/a-label", "labels/b_gt"], ["a", "b"]),
    ],
)
def test_every_frame_finds_its_own_mask_and_scores(command, tmp_path, images, masks, scores):
    pictures = ([f"{name}.png" for name in names] for names in (images, masks))
    root = write_set(tmp_path / "set", *pictures, [f"{name}.npy" for name in scores])
    assert (
        measured(command, root) == measured(command, root, "--scores", root / "scores") == [len(images), 0, 1]
    )


def test_a_frame_never_takes_the_scores_of_its_namesake(command, tmp_path):
    names = ["0.png", "day/0.png"]
    root = write_set(tmp_path, names, [f"labels_masks/{name}" for name in names], ["0.npy", "day/0.npy"])
    (root / "scores/0.npy").unlink()
    done = command("evaluate", root, "--scores", root / "scores", "--json")
    assert [failure["frame"] for failure in json.loads(done.out)["failed"]] == ["0"]


@pytest.mark.posix
def test_linked_subfolders_are_followed_but_not_in_circles(command, road, tmp_path):
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps/method").symlink_to(road / "scores")
    (road / "scores/back").symlink_to(tmp_path / "maps")
    for folder in "images", "labels_masks":
        save(tmp_path / folder / "3.png", picture() if folder == "images" else square())
        (road / folder / "more").symlink_to(tmp_path / folder)
    np.save(road / "scores/3.npy", square(200, 10))
    assert measured(command, road, "--scores", tmp_path / "maps") == [4, 0, 1]


def test_masks_that_fit_no_image_are_refused_with_an_example(command, tmp_path, scorers):
    done = command("evaluate", write_set(tmp_path, ["a.png"], ["labels_masks/truth-1.png"], ["a.npy"]))
    assert (done.status, scorers) == (2, []) and "truth-1.png and a" in done.err


def test_a_perfect_mask_scores_100_on_mastr(command, tmp_path):
    mask = np.ones((40, 60), np.uint8)
    mask[:5], mask[5:8], mask[20:24, 10:14], mask[20:22, 30:32], mask[25:35, 40:50] = 2, 0, 0, 0, 0
    save(tmp_path / "masks/0001m.png", mask)
    save(tmp_path / "scores/0001.png", mask == 0)
    found = json.loads(command("evaluate", tmp_path, "--scores", tmp_path / "scores", "--json").out)
    assert [found[name] for name in ("true_components", "siou", "ppv", "mean_f1")] == [2, 1, 1, 1]
