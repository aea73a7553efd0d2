import csv
import json
import os
import shutil

import numpy as np
import pytest
from evaluation.scenes import picture, plain_set, save, square
from PIL import Image

RED = "def score(image):\n    print('scoring')\n    return image[..., 0]\n"


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(RED)


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.mark.slow
def test_a_function_and_saved_scores_stand_beside_a_model(command, road, tmp_path):
    save(road / "images/1.png", picture(30))
    done = command(
        "compare", road, "-m", "one", "-m", "mine:score", "-m", "road/scores", "-o", "out", "--json"
    )
    model, function, saved = json.loads(done.out)
    assert (done.status, saved["ap"]) == (0, 1) and model["ap"] == function["ap"] < 0.7
    rows = rows_of(tmp_path / "out/frames.csv")
    assert len(rows) == 9
    assert [
        [row[name] for name in ("model", "found", "missed", "false", "false_on_path", "threshold_kind")]
        for row in rows
        if row["frame"] == "1"
    ] == [
        ["one", "0", "1", "1", "1", "own"],
        ["mine:score", "0", "1", "1", "", "oracle"],
        ["road/scores", "1", "0", "0", "", "oracle"],
    ]
    with Image.open(tmp_path / "out/worst.png") as drawn:
        pixels = np.array(drawn.convert("RGB"))
    for colour in (255, 0, 200), (255, 200, 0):
        columns = np.nonzero((pixels[: len(pixels) // 3] == colour).all(2))[1]
        assert len(columns) > 100 and columns.max() < pixels.shape[1] / 2  # the worst frame comes first


def test_an_edit_to_a_module_that_the_function_imports_is_seen(command, road, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def score(image):\n    import sign\n    return sign.S * image[..., 0]\n"
    )
    found = []
    for sign in "+1.0", "-1.0":
        (tmp_path / "sign.py").write_text(f"S = {sign}")
        os.utime(tmp_path / "sign.py", (1, 1))
        found.append(json.loads(command("evaluate", road, "-m", "mine:score", "--json").out))
    assert [one["auroc"] for one in found] == [1, 0]
    assert found[0]["scores_hash"] != found[1]["scores_hash"]


@pytest.mark.slow
def test_a_function_runs_once_a_frame(command, road):
    assert command("compare", road, "-m", "mine:score", "-o", "out").err.count("scoring") == 3


def test_two_files_of_one_name_are_two_methods(command, road, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/mine.py").write_text(RED.replace("return", "return 255 -"))
    rows = json.loads(
        command("compare", road, "-m", "mine.py:score", "-m", "old/mine.py:score", "--json").out
    )
    assert [row["auroc"] for row in rows] == [1, 0]


@pytest.mark.parametrize(
    ("code", "name", "status", "message"),
    [
        (RED, "absent:score", 2, "No module named 'absent'"),
        (RED, "mine:other", 2, "has no function other"),
        ("import sys\nsys.exit(3)", "mine:score", 2, "mine.py, line 2"),
        ("def score(image):\n    return 1 / 0", "mine:score", 1, "ZeroDivisionError: division by zero"),
        ("def score(image):\n    return image", "mine:score", 1, "not H×W numbers"),
        ("def score(image):\n    pass", "mine:score", 1, "not H×W numbers"),
        ("def score(image):\n    return image[::2, ::2, 0]", "mine:score", 1, "--resize-scores"),
    ],
)
def test_a_faulty_function_gets_one_line(command, road, tmp_path, code, name, status, message):
    (tmp_path / "mine.py").write_text(code)
    done = command("compare", road, "-m", name)
    assert (done.status, done.err.count("\n")) == (status, 1) and message in done.err


def test_a_bundled_name_is_no_folder_of_scores(command, road, tmp_path, scorers):
    shutil.copytree(road / "scores", tmp_path / "fast")
    assert command("compare", road, "-m", "fast", "-m", "./fast").status == 0
    assert [scorer.name for scorer in scorers] == ["fast"]


@pytest.mark.slow
def test_sets_with_the_same_frame_names_do_not_share_scores(command, road, tmp_path):
    other = plain_set(tmp_path / "other")
    done = command("compare", road, other, "--scores", "road/scores")
    assert done.status == 2 and "subfolder of its name" in done.err
    for root in road, other:
        shutil.copytree(root / "scores", tmp_path / "maps" / root.name)
        shutil.rmtree(root / "images")
    np.save(tmp_path / "maps/other/0.npy", square(0))
    first, second = json.loads(command("compare", road, other, "--scores", "maps", "-o", "out", "--json").out)
    assert first["ap"] == 1 > second["ap"]


@pytest.mark.slow
def test_a_paired_interval_sees_a_steady_gain_that_separate_intervals_hide(command, tmp_path):
    root, frames = plain_set(tmp_path / "set", frames=0), {"worse": [], "better": []}
    for frame in range(12):
        save(root / f"labels_masks/{frame}.png", np.pad(np.ones((30, 30), np.uint8), 5))
        for name, pairs in frames.items():
            score = np.zeros((40, 40))
            score[5:35, 5 : 15 + frame + (name == "better")] = 1
            pairs.append((score, np.pad(np.ones((30, 30), np.uint8), 5)))
            save(tmp_path / name / f"{frame}.png", score.astype(np.uint8))
    done = command(
        "compare", root, "-m", "worse", "-m", "better", "--track", "obstacle", "-o", "out", "--json"
    )
    worse, better = json.loads(done.out)
    (gain,) = better["differences"]
    assert better["intervals"]["auroc"][0] < worse["intervals"]["auroc"][1]
    assert [gain["auroc"], *gain["intervals"]["auroc"]] == pytest.approx([1 / 60] * 3)
    (row,) = rows_of(tmp_path / "out/differences.csv")
    assert (row["model"], row["baseline"], float(row["auroc_low"])) == (
        "better",
        "worse",
        pytest.approx(1 / 60),
    )
    assert "| Less worse |" in (tmp_path / "out/table.md").read_text("utf-8")


@pytest.mark.slow
def test_models_measured_on_other_frames_are_not_paired(command, road, tmp_path):
    (road / "scores/1.npy").unlink()
    done = command("compare", road, "-m", "one", "-m", "road/scores", "-o", "out", "--json")
    assert done.status == 1 and "differences" not in json.loads(done.out)[1]
    failed = rows_of(tmp_path / "out/frames.csv")[-1]
    assert (failed["frame"], failed["missed"]) == ("1", "") and "no score file" in failed["failure"]


@pytest.mark.slow
def test_names_stay_text_in_spreadsheets_json_and_errors(command, road, tmp_path):
    for folder in "images", "labels_masks":
        for old, new in ("0", "=SUM(1,2)"), ("1", "a\x1b[2J\n\udcff"):
            try:
                (road / folder / f"{old}.png").rename(road / folder / f"{new}.png")
            except OSError:
                pytest.skip("the file system refuses such names")
    done = command("compare", road, "-m", "one", "-m", "road/scores", "-o", "out", "--json")
    assert "\x1b" not in done.err and r"a\x1b[2J\n\udcff" in done.err
    json.dumps(json.loads(done.out), ensure_ascii=False).encode()
    names = {row["frame"] for row in rows_of(tmp_path / "out/frames.csv")}
    assert names == {"2", "'=SUM(1,2)", r"a\x1b[2J\n\udcff"}
