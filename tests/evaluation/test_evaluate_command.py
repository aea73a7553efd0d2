import json
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
from evaluation.scenes import picture, save, square
from PIL import Image

from oddroad.core.masks import resized
from oddroad.writers.scores import write_hdf5

FIGURES = ("ap", "fpr95", "auroc", "best_f1", "threshold", "siou", "ppv", "mean_f1")


def made(folder):
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def report(command):
    def run(*arguments):
        done = command("evaluate", *arguments, "--track", "obstacle", "--json")
        assert done.status == 0, done.err
        return json.loads(done.out, parse_constant=pytest.fail)

    return run


@pytest.mark.parametrize(("protocol", "key"), [("exact", "exact"), ("smiyc", "smiyc_obstacle_track")])
def test_real_scores_give_the_reference_results(report, data, protocol, key):
    folder = data / "metric-check"
    expected = json.loads((folder / "expected.json").read_text())[key]
    found = report(folder, "--scores", folder / "scores", "--protocol", protocol)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_a_model_is_measured_at_the_oracle_threshold_and_its_own(report, road):
    found = report(road)
    assert [found[name] for name in FIGURES] == [1, 0, 1, 1, 200, 1, 1, 1]
    assert found["intervals"]["ap"] == [1, 1]
    assert (found["shipped"]["threshold"], found["shipped"]["objects"]["on_path_recall"]) == (100, 1)
    strict = report(road, "--threshold", 200)["shipped"]
    assert (strict["mean_f1"], strict["ppv"], strict["objects"]["recall"]) == (0, None, 0)


def test_every_report_names_what_it_measured(command, report, road):
    found, table = report(road), command("evaluate", road).out
    assert (found["weights_hash"], found["protocol"], found["frames"]) == ("0123456789abcdef", "exact", 3)
    assert all(found[name] in table for name in ("weights_hash", "protocol", "data_fingerprint"))


@pytest.mark.parametrize(
    ("path", "content"), [("labels_masks/0.png", square(shift=1)), ("images/0.png", picture(9))]
)
def test_the_fingerprint_follows_the_content_not_the_place(report, road, tmp_path, path, content):
    before = report(road)["data_fingerprint"]
    assert report(shutil.copytree(road, tmp_path / "moved"))["data_fingerprint"] == before
    save(road / path, content)
    assert report(road)["data_fingerprint"] != before


def test_results_are_reused_until_a_frame_or_the_model_changes(report, road, scorers):
    assert report(road) == report(road)
    save(road / "images/0.png", picture(9))
    report(road)
    assert report(road, "--inpaint-filter")["model"] == "default + inpaint filter"
    report(road, "--no-cache")
    assert [scorer.calls for scorer in scorers] == [3, 0, 1, 3, 3]


def test_model_options_reach_the_detector(report, road, scorers):
    given = {
        "model": "m",
        "device": "cpu",
        "runtime": "eager",
        "false_alarms": 0.5,
        "inpainter": road,
        "ignore_mask": road,
    }
    report(road, *(f"--{name.replace('_', '-')}={value}" for name, value in given.items()))
    assert {name: getattr(scorers[0].options, name) for name in given} == given


@pytest.mark.parametrize(
    "write",
    [
        lambda folder, score: write_hdf5(made(folder / "method/ObstacleTrack-all") / "0.hdf5", score - 100.0),
        lambda folder, score: np.save(folder / "0.png.npy", score[None] * 1e9),
        lambda folder, score: save(folder / "0.png", score),
        lambda folder, score: save(folder / "0.png", score.astype(np.uint16) + 40000),
        lambda folder, score: save(folder / "0.png", np.dstack([score] * 3)),
    ],
)
def test_score_files_of_each_format_need_no_images(report, road, write):
    shutil.rmtree(road / "images")
    for frame in 1, 2:
        (road / f"labels_masks/{frame}.png").unlink()
    (road / "scores/0.npy").unlink()
    write(road / "scores", square(200, 10))
    found = report(road, "--scores", road / "scores")
    assert (found["ap"], found["mean_f1"], found["shipped"]) == (1, 1, None)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: np.save(path, square() * np.nan), "NaN"),
        (lambda path: np.save(path, square()[::2, ::2]), "30×20 but the labels are 60×40; --resize-scores"),
        (lambda path: np.save(path, np.array([{}])), "not a readable array"),
        (lambda path: np.save(path, picture()), "not H×W numbers"),
        (lambda path: path.write_bytes(path.read_bytes()[:200]), "not a readable array"),
        (lambda path: path.rename(path.with_suffix(".hdf5")), "not a readable array"),
        (lambda path: write_hdf5(path.with_suffix(".h5"), square() * 1.0), "keep one"),
        (lambda path: save(path.rename(path.with_suffix(".png")), picture()), "colour picture"),
        (lambda path: path.unlink(), "no score file"),
    ],
)
def test_a_bad_score_file_is_named_and_the_rest_finish(command, road, spoil, message):
    spoil(road / "scores/1.npy")
    done = command("evaluate", road, "--scores", road / "scores", "--json")
    found = json.loads(done.out)
    assert (done.status, found["frames"], found["failed"][0]["frame"]) == (1, 2, "1")
    assert "frame 1: " in done.err and message in done.err and "1 frame failed" in done.err


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda root: (root / "images/1.png").unlink(), "no image"),
        (lambda root: (root / "images/1.png").write_text("cut"), "not a readable image"),
        (lambda root: (root / "labels_masks/1.png").write_text("cut"), "not a readable image"),
        (lambda root: save(root / "images/1.png", picture()[:30]), "image is 60×30 but the labels are 60×40"),
    ],
)
def test_a_bad_frame_is_named_and_the_rest_finish(command, road, spoil, message):
    spoil(road)
    done = command("evaluate", road)
    assert done.status == 1
    assert "2, without 1 that failed" in done.out
    assert "frame 1: " in done.err and message in done.err


def test_unlabelled_images_are_counted_and_never_scored_as_normal(command, road):
    (road / "labels_masks/1.png").unlink()
    done = command("evaluate", road, "--json")
    found = json.loads(done.out)
    assert (done.status, found["ap"], found["frames"], found["unlabelled"]) == (0, 1, 2, 1)
    assert "1 of 3 images have no labels" in done.err


def test_small_score_maps_are_enlarged_on_request(report, road):
    np.save(road / "scores/0.npy", square(200, 10)[::2, ::2])
    assert report(road, "--scores", road / "scores", "--resize-scores")["ap"] > 0.99


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("road/absent", 2, "not a folder"),
        ("road/scores", 2, "no known layout"),
        ("road --scores road/absent", 2, "not a folder"),
        ("road --scores road/scores --model default", 2, "runs no model"),
        ("road --resize-scores", 2, "needs --scores"),
        ("road --threshold nan", 2, "finite"),
        ("road --curves curves.txt", 2, ".png"),
        ("road --overwrite --curves road/images/0.png", 2, "oddroad did not write it"),
        ("road --scores road/images", 1, "none of the 3 frames"),
    ],
)
def test_a_wrong_request_gets_one_line(command, road, monkeypatch, scorers, arguments, status, message):
    monkeypatch.chdir(road.parent)
    done = command("evaluate", *arguments.split())
    assert (done.status, done.out, done.err.count("\n"), scorers) == (status, "", 1, [])
    assert message in done.err


def test_labels_alone_are_refused_before_a_model_loads(command, road, scorers):
    shutil.rmtree(road / "images")
    done = command("evaluate", road)
    assert (done.status, scorers) == (2, [])
    assert "3 label files and no images" in done.err


def test_names_stay_text_in_the_table_and_the_curves(command, road, tmp_path):
    done = command("evaluate", road, "--model", r"[red]$\bad$", "--curves", tmp_path / "curves.png")
    assert done.status == 0 and r"[red]$\bad$" in done.out
    with Image.open(tmp_path / "curves.png") as drawn:
        assert (np.array(drawn.convert("RGB")) == (31, 119, 180)).all(2).sum() > 500


def test_a_submission_holds_every_frame_and_measures_the_same(command, report, tmp_path):
    root, outputs = tmp_path / "dataset_ObstacleTrack", tmp_path / "outputs"
    save(root / "images/validation_1.webp", picture())
    save(root / "images/gravel_1.webp", picture(5))
    assert command("evaluate", root, "--submission", outputs).status == 0
    with h5py.File(outputs / "anomaly_p/default/ObstacleTrack-all/gravel_1.hdf5") as file:
        assert file["value"].dtype == np.float16
        assert np.array_equal(file["value"], square(200, 10, 5))
    save(root / "labels_masks/validation_1_labels_semantic.png", square(shift=2))
    fresh, saved = report(root), report(root, "--scores", outputs)
    assert [fresh[name] for name in FIGURES] == [saved[name] for name in FIGURES]


@pytest.mark.parametrize("method", ["mine", "mine-score"])
def test_saved_scores_and_a_function_make_a_submission_too(command, tmp_path, method):
    root, outputs, saved = tmp_path / "dataset_ObstacleTrack", tmp_path / "outputs", made(tmp_path / "mine")
    save(root / "labels_masks/validation_1_labels_semantic.png", square())
    for name, shift in ("validation_1", 0), ("gravel_1", 5):
        save(root / f"images/{name}.png", picture(shift))
        np.save(saved / f"{name}.npy", picture(shift)[::2, ::2, 0])
    (tmp_path / "mine.py").write_text("def score(image):\n    return image[::2, ::2, 0]\n")
    source = ("--scores", saved) if method == "mine" else ("-m", f"{tmp_path / 'mine.py'}:score")
    arguments = "evaluate", root, *source, "--submission", outputs

    unresized = command(*arguments, "--split", "test")
    assert unresized.status == 1 and "but the image is" in unresized.err and not any(outputs.rglob("*.hdf5"))
    assert command(*arguments, "--resize-scores").status == 0
    for name, shift in ("validation_1", 0), ("gravel_1", 5):
        with h5py.File(outputs / f"anomaly_p/{method}/ObstacleTrack-all/{name}.hdf5") as file:
            half = picture(shift)[::2, ::2, 0].astype(np.float32)
            assert np.array_equal(file["value"], resized(half, square().shape).astype(np.float16))


@pytest.mark.parametrize("value", [np.nan, 1e5, None])
def test_a_frame_without_scores_that_a_submission_can_hold_is_named(command, tmp_path, value):
    root, outputs, saved = tmp_path / "dataset_ObstacleTrack", tmp_path / "outputs", made(tmp_path / "mine")
    for name, score in ("gravel_1", 0.5), ("gravel_2", value):
        save(root / f"images/{name}.png", picture())
        if score is not None:
            np.save(saved / f"{name}.npy", np.full(square().shape, score))
    done = command("evaluate", root, "--scores", saved, "--submission", outputs)
    assert done.status == 1 and "gravel_2" in done.err
    assert [path.stem for path in outputs.rglob("*.hdf5")] == ["gravel_1"]


@pytest.mark.slow
def test_the_commands_import_nothing_heavy_until_they_run():
    code = "import sys, oddroad.cli.compare; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "transformers", "matplotlib", "scipy", "h5py"} & set(modules.split())
