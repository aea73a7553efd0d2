import json
import re
import sys

import numpy as np
import pytest
from PIL import Image
from streets import python, shrunken, street

from oddroad.cli.app import main
from oddroad.core.decision import Decision
from oddroad.core.errors import OddroadError
from oddroad.core.scorer import Scores
from oddroad.datasets.benchmarks.benchmark import Request
from oddroad.models.folder import find_model
from oddroad.training.finetuning.frames import hold_out_groups, open_frames
from oddroad.training.finetuning.job import _without_flagged, finetune
from oddroad.writers.coco import coco_writer, encode_mask

SHAPE = (168, 224)


def stained(seed):
    """A street with a faint stain, and its mask."""
    image, mask = street(seed, *SHAPE)[0], np.zeros(SHAPE, np.uint8)
    mask[132:152, 60 + 8 * seed : 92 + 8 * seed] = 1
    return np.where(mask[..., None], image - np.uint8([4, 12, 18]), image), mask


def write_set(root, count=9):
    for folder in ("images", "labels_masks"):
        (root / folder).mkdir(parents=True)
    for number in range(count):
        for folder, array in zip(("images", "labels_masks"), stained(number), strict=True):
            Image.fromarray(array).save(root / folder / f"{number}.png")
    return root


@pytest.mark.slow
def test_one_command_teaches_a_model_that_runs_without_torch(tmp_path, monkeypatch, capsys):
    base, own = shrunken("default", tmp_path / "base", 4 * SHAPE[0] * SHAPE[1]), write_set(tmp_path / "own")
    (own / "images/3.png").write_bytes(b"cut off")
    command = ["oddroad", "finetune", own, "-o", tmp_path / "new", "--model", base, "--steps", 21]
    monkeypatch.setattr(sys, "argv", list(map(str, command)))
    with pytest.raises(SystemExit, match="1"):
        main()
    out, err = capsys.readouterr()
    assert re.search("after, it finds [4-8] of 8 objects", out)
    before, after = map(float, re.findall(r"AP ([\d.]+)", out))
    assert after > before
    assert "left out frame 3" in err

    old, new = find_model(base).weights, find_model(tmp_path / "new").weights
    assert {name.split(".")[0] for name in old if not np.array_equal(old[name], new[name])} == {
        "head",
        "head2",
        "head3",
        "judge",
    }
    Image.fromarray(stained(10)[0]).save(tmp_path / "unseen.png")
    program = (
        "import sys; sys.modules['torch'] = None; import oddroad\n"
        "score = oddroad.load(sys.argv[1])(sys.argv[2]).score\n"
        "print(score[142, 156] > score[142, 80] + 3)"
    )
    assert python(program, tmp_path / "new", tmp_path / "unseen.png").communicate()[0] == "True\n"
    with pytest.raises(OddroadError, match="--overwrite"):
        finetune(Request(own), tmp_path / "new", base)


@pytest.mark.parametrize(
    ("frames", "model", "words"),
    [(2, "default", "2 of 2 frames have a labelled anomaly"), (3, "entropy", "cannot be fine-tuned")],
)
def test_what_cannot_work_is_refused_and_leaves_nothing(frames, model, words, tmp_path):
    with pytest.raises(OddroadError, match=words):
        finetune(Request(write_set(tmp_path / "own", frames)), tmp_path / "new", model)
    assert not (tmp_path / "new").exists()


def test_in_a_scans_accepted_folder_what_was_not_reviewed_is_ignored(tmp_path):
    (tmp_path / "scan.json").write_text("{}")
    with pytest.raises(OddroadError, match="no accepted events"):
        open_frames(Request(tmp_path))
    (tmp_path / "accepted/frames").mkdir(parents=True)
    with coco_writer(path := tmp_path / "accepted/coco.json", "scan", ["tyre", "not reviewed"]) as coco:
        coco.add_image("a.jpg", 4, 1)
        coco.add_object(encode_mask(np.bool_([[1, 1, 0, 0]])), 3, "tyre", event="e", reviewed=True)
        coco.add_object(encode_mask(np.bool_([[0, 1, 1, 0]])), 2, "not reviewed", True, reviewed=False)
    for root in (tmp_path, tmp_path / "accepted"):
        own = open_frames(Request(root))
        assert (own.samples[0].labels().tolist(), own.marks_unreviewed) == ([[1, 1, 255, 0]], True)

    index = json.loads(path.read_text())
    del index["annotations"][0]["attributes"]["reviewed"], index["annotations"][1]
    path.write_text(json.dumps(index))
    assert not open_frames(Request(tmp_path)).marks_unreviewed


def test_in_the_first_releases_accepted_folder_other_flagged_things_are_ignored():
    labels, score = np.uint8([[1, 0, 0, 0, 0, 0]]), np.float32([[5, 5, -5, -5, -5, 5]])
    assert _without_flagged(labels.copy, Scores(score), Decision()).tolist() == [[1, 0, 0, 0, 0, 255]]


@pytest.mark.parametrize("seed", range(30))
def test_every_frame_is_held_out_once_and_every_group_has_an_anomaly(seed):
    rng = np.random.default_rng(seed)
    anomalous = rng.permutation([True] * rng.integers(3, 25) + [False] * rng.integers(0, 25))
    groups = hold_out_groups(anomalous.tolist(), list(rng.random((len(anomalous), 2, 2, 3))))
    assert sorted(place for group in groups for place in group) == list(range(len(anomalous)))
    assert all(anomalous[group].any() for group in groups)


def test_near_copies_are_held_out_together():
    scenes = np.repeat([0, 50, 100], [5, 7, 6])
    groups = hold_out_groups([True] * 17 + [False], [np.full((2, 2, 3), scene) for scene in scenes])
    assert [set(scenes[group]) for group in groups] == [{0}, {50}, {100}]
