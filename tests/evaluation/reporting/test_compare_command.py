import csv
import json

import pytest
from evaluation.scenes import load_red, picture, plain_set, save
from PIL import Image


@pytest.mark.slow
def test_models_by_sets_with_every_file(command, road, tmp_path):
    other, output = plain_set(tmp_path / "other", frames=2), tmp_path / "out"
    save(other / "images/0.png", picture(30))
    done = command("compare", road, other, "-m", "one", "-m", "=a|<b>$x^$", "-o", output)
    assert done.status == 0 and "=a|<b>$x^$" in done.out

    rows = list(csv.DictReader((output / "table.csv").read_text().splitlines()))
    assert [(row["model"], row["dataset"]) for row in rows] == [
        (model, dataset) for model in ("one", "'=a|<b>$x^$") for dataset in ("road", "other")
    ]
    assert float(rows[1]["ap_low"]) < float(rows[1]["ap"]) < float(rows[1]["ap_high"]) == 1
    assert all(float(row["seconds_per_frame"]) > 0 for row in rows)
    assert r"| =a\|\<b\>\$x^\$ | 100.0 (100.0–100.0) |" in (output / "table.md").read_text()
    alone = json.loads(command("evaluate", other, "-m", "one", "--json").out)
    assert json.loads((output / "results.json").read_text())[1] == alone
    for name in "curves.png", "grid.png":
        with Image.open(output / name) as drawn:
            assert drawn.convert("L").getextrema()[0] < 50


def test_a_second_run_computes_only_the_new_model(command, road, scorers):
    first = json.loads(command("compare", road, "-m", "one", "--json").out)
    second = json.loads(command("compare", road, "-m", "one", "-m", "two", "--json").out)
    assert first == second[:1]
    assert [scorer.calls for scorer in scorers] == [3, 0, 3]


def test_a_model_that_does_not_load_is_named_and_the_rest_finish(command, road):
    done = command("compare", road, "-m", "absent", "-m", "one", "--inpaint-filter", "--json")
    assert done.status == 1 and "no model is named absent" in done.err
    assert [row["model"] for row in json.loads(done.out)] == ["one + inpaint filter"]
    assert command("compare", road, "-m", "absent").status == 2


def test_equal_names_are_kept_apart(command, road, tmp_path):
    twin = plain_set(tmp_path / "elsewhere" / "road")
    rows = json.loads(command("compare", road, twin, "-m", "a/m", "-m", "b/m", "--json").out)
    assert len({(row["model"], row["dataset"]) for row in rows}) == 4


def test_a_stopped_run_leaves_its_finished_rows(command, road, tmp_path, monkeypatch):
    def stop_at_two(options):
        if options.model == "two":
            raise KeyboardInterrupt
        return load_red(options)

    monkeypatch.setattr("oddroad.detector.DetectorOptions.load", stop_at_two)
    assert command("compare", road, "-m", "one", "-m", "two", "-o", tmp_path / "out").status != 0
    assert "| one |" in (tmp_path / "out" / "table.md").read_text()


def test_a_bad_set_is_found_before_any_model_loads(command, road, tmp_path, scorers):
    done = command("compare", road, tmp_path / "absent", "-m", "one")
    assert (done.status, scorers) == (2, [])
