import re
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from detecting.command import run
from PIL import Image
from streets import python, scene, shrunken, street

import oddroad
from oddroad.core.appearance import unit
from oddroad.core.cache import Cache
from oddroad.core.errors import OddroadError
from oddroad.core.scorer import Scores
from oddroad.datasets.annotations.picture import FALSE_ALARM, UNWANTED
from oddroad.datasets.benchmarks.benchmark import Request
from oddroad.models.folder import bundled_names, find_model
from oddroad.nn.weights import load_method
from oddroad.runtimes.compiled import CompiledScorer
from oddroad.training.finetuning import job
from oddroad.training.finetuning import tokens as tokens_module
from oddroad.training.finetuning.groups import hold_out_groups
from oddroad.training.finetuning.job import finetune
from oddroad.training.finetuning.level import Peaks
from oddroad.training.finetuning.mixture import fit_mixture
from oddroad.training.finetuning.other_roads import read_other_roads
from oddroad.training.finetuning.tuner import examples_of, fit_head, head_maps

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


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokens_module, "Cache", partial(_cache_in, folder))
        yield shrunken("default", folder / "base", 4 * SHAPE[0] * SHAPE[1])


def _cache_in(folder, kind):
    """Tokens start afresh, while compiled networks stay shared."""
    cache = Cache(kind)
    cache.folder = folder / kind
    return cache


@pytest.mark.slow
def test_an_interrupted_run_goes_on_and_teaches_a_model_that_runs_without_torch(
    base, tmp_path, monkeypatch, capsys
):
    own, new = write_set(tmp_path / "own"), tmp_path / "new"
    (own / "images/3.png").write_bytes(b"cut off")
    monkeypatch.setattr(job, "LOG_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(job, "fit_head", Mock(side_effect=KeyboardInterrupt))
        finetune(Request(own), new, base, steps=60)
    assert "step 2 of 3" in capsys.readouterr().err and not new.exists()

    with monkeypatch.context() as patch:
        patch.setattr(CompiledScorer, "batch", Mock(side_effect=AssertionError("it starts again")))
        done = run(capsys, "finetune", own, "-o", new, "--model", base, "--steps", 60)
    assert done.status == 1
    assert "left out frame 3" in done.err and "continuing" in done.err
    assert re.search("after, it finds [6-8] of 8 objects", done.out)

    old, tuned = find_model(base), find_model(new)
    assert tuned.info.decision == old.info.decision
    assert all(np.array_equal(array, tuned.weights[name]) for name, array in old.weights.items())
    Image.fromarray(stained(10)[0]).save(tmp_path / "unseen.png")
    program = (
        "import sys; sys.modules['torch'] = None; import oddroad\n"
        "print(any(found.mask[142, 156] for found in oddroad.load(sys.argv[1])(sys.argv[2]).objects))"
    )
    assert python(program, new, tmp_path / "unseen.png").communicate()[0] == "True\n"
    with pytest.raises(OddroadError, match="--overwrite"):
        finetune(Request(own), new, base)

    # What was held out is scored as the saved model scores.
    plain, taught = (oddroad.load(one, runtime="eager").scorer(stained(10)[0]) for one in (base, new))
    with torch.no_grad():
        raised, relief = head_maps(load_method(tuned).tuned_heads[0], plain)
    assert np.allclose(np.maximum(plain.score, raised) - relief, taught.score, atol=0.01)


@pytest.mark.slow
def test_a_flagged_thing_goes_quiet_only_if_it_is_called_a_false_alarm(base, tmp_path):
    (ball,) = oddroad.load(base)(picture := scene(*SHAPE)).objects
    own = tmp_path / "own"
    own.mkdir()
    (own / "classes.txt").write_text("stain\nfalse alarm")
    for number in range(3):
        Image.fromarray(stained(number)[0]).save(own / f"{number}.png")
        (own / f"{number}.txt").write_text(f"0 {(76 + 8 * number) / 224} {142 / 168} {32 / 224} {20 / 168}")
    Image.fromarray(picture).save(own / "ball.png")
    first, last = np.reshape(ball.box, (2, 2)) / SHAPE[::-1]
    model = base
    for name, line in (("kept", ""), ("quiet", " ".join(map(str, [1, *(first + last) / 2, *last - first])))):
        (own / "ball.txt").write_text(line)
        finetune(Request(own), tmp_path / name, model, steps=8)
        model = tmp_path / name  # so the second head follows the first
        score = oddroad.load(model, runtime="eager")(picture).score[ball.mask].max()
        assert (score > find_model(base).info.decision.threshold) == (name == "kept")


@pytest.mark.parametrize(
    ("frames", "model", "words"),
    [(2, "default", "2 of 2 frames have a labelled anomaly"), (3, "entropy", "cannot be fine-tuned")],
)
def test_what_cannot_work_is_refused_and_leaves_nothing(frames, model, words, tmp_path):
    with pytest.raises(OddroadError, match=words):
        finetune(Request(write_set(tmp_path / "own", frames)), tmp_path / "new", model)
    assert not (tmp_path / "new").exists()


def head_of(scores, labels):
    return fit_head([examples_of(scores, labels)], np.empty((0, 64), np.float16), 1, 0, lambda: None)


def test_a_head_is_cautious_only_in_a_strange_scene():
    rng, labels = np.random.default_rng(0), np.eye(8, 16, dtype=np.uint8)
    own, strange = (
        Scores(np.full(labels.shape, -9, np.float32), None, unit(look + rng.normal(size=(8, 16, 64))))
        for look in rng.normal(size=(2, 64))
    )
    head = head_of(own, labels)
    before = [head_maps(head, one)[0] for one in (own, strange)]
    head.familiar.fill_(0.8)
    head.caution.fill_(3)
    assert np.allclose(head_maps(head, own)[0], before[0])
    assert np.allclose(head_maps(head, strange)[0], before[1] - 3, atol=1e-4)


def test_a_mixture_draws_like_its_tokens_and_keeps_no_single_one():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(2, 500, 8)) * [0, 0, 0.1, 0.02, 0, 0, 0, 0]
    tokens = np.concatenate([*unit(np.eye(8)[:2, None] + noise), np.eye(8)[7:]]).astype(np.float16)
    drawn = fit_mixture(tokens, 12, rng).draw(200, rng).reshape(-1, 8).astype(float)
    assert np.abs(drawn[:, 7]).max() < 0.01
    assert drawn[:, :2].max(1).min() > 0.9 and set(drawn.argmax(1)) == {0, 1}
    assert drawn[:, 2].std() > 2 * drawn[:, 3].std() > 0.02


@pytest.mark.parametrize("likeness", [0.5, 0.8, 0.9, 1])
def test_what_was_dismissed_or_accepted_stays_however_much_a_false_alarm_resembles_it(likeness):
    tokens = unit(np.random.default_rng(0).normal(size=(3, 16, 64)))
    labels, alarm = np.zeros((3, 16), np.uint8), np.eye(64)[0]
    labels[1, [2, 7, 12]] = FALSE_ALARM, UNWANTED, 1
    tokens[1, [2, 7, 12]] = alarm, *(likeness * alarm + (1 - likeness**2) ** 0.5 * np.eye(64)[1:3])
    scores = Scores(np.float32(8 * (labels > 0) - 4), None, tokens.astype(np.float16))
    relief = head_maps(head_of(scores, labels), scores)[1]
    assert (relief[1, 2] > 4) == (likeness < 1)
    assert not relief[labels != FALSE_ALARM].any()


def test_the_level_parts_true_peaks_from_false_and_heeds_other_roads():
    peaks, labels = Peaks(), np.zeros((40, 60), np.uint8)
    labels[5:10, 5:10], labels[30:35, 5:10] = 1, 255
    for false in range(10):
        odds = np.full(labels.shape, -9, np.float32)
        odds[[7, 32, 20], [7, 7, 40]] = 2.5, 9, false / 5
        peaks.add(odds, labels, odds > 10)
    assert peaks.best_level() == pytest.approx(0.8, abs=0.02)
    # What gains nothing, or is clear enough without, may add no false object.
    for changes in ({"true": []}, {"true": [-3.0] * 10}, {"true": [6.0] * 10}):
        assert replace(peaks, **changes).best_level() > 1.8
    assert peaks.level_for(0.2) == pytest.approx(1.4, abs=0.02)
    assert peaks.cautious_level() > 1.8
    assert replace(peaks, of_other_roads=[5.5, 0]).cautious_level() == 5.5


def test_every_bundled_model_that_can_be_tuned_has_other_roads():
    for model in (one for one in map(find_model, bundled_names()) if "finetune" in one.info.supports):
        assert read_other_roads(model), model.name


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
