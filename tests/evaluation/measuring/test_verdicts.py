import json

import pytest
from coloured import ColourScorer, reviewed_scan
from magenta import read_lines
from review.fleet import add, drawn, judge

from oddroad import Detector
from oddroad.calibration import teaching
from oddroad.cli.adapt import adapt
from oddroad.cli.app import app
from oddroad.detector import DetectorOptions
from oddroad.evaluation.measuring import verdicts
from oddroad.evaluation.metrics.bootstrap import wilson
from oddroad.models.folder import find_model

PHOTOS = [("puddle", "cone", "dog"), ("puddle", "faint dog"), ("dog", "faint dog")]
VERDICTS = {"puddle": "rejected", "cone": "dismissed", "dog": "accepted"}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Commands, in a folder with two reviewed weeks and a model that was taught on the first."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(teaching, "open_folder", lambda *_: ColourScorer())

    def load(options):
        scorer = ColourScorer(options.model)
        scorer.name = options.model
        return Detector(scorer)

    def command(*words):
        capsys.readouterr()
        status = app(list(words), standalone_mode=False)
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in words else (status, " ".join(printed.split()))

    monkeypatch.setattr(DetectorOptions, "load", load)
    adapt([tmp_path / "one"], tmp_path / "mine", reviewed=reviewed_scan(tmp_path / "one", PHOTOS, VERDICTS))
    reviewed_scan(tmp_path / "two", PHOTOS, VERDICTS, first_seed=5)
    return command


def counts(report):
    names = "accepted_kept", "added_found", "dismissed_kept", "rejected_dropped"
    return [(report[name]["count"], report[name]["of"]) for name in names]


def test_two_models_on_another_week(run, tmp_path):
    fast, mine = run("compare", "two", "-m", "fast", "-m", "mine", "--reviewed", "two.jsonl", "--json")
    assert counts(fast) == [(2, 2), (0, 0), (1, 1), (0, 2)] and counts(mine)[3] == (2, 2)
    assert not fast["new"] and [one["frame"] for one in mine["new"]] in (
        ["1.png", "2.png"],
        ["2.png", "1.png"],
    )
    assert mine["taught_events"] == mine["taught_recordings"] == 0
    (less,) = mine["differences"]
    assert (less["rejected_dropped"], less["accepted_kept"], less["new_per_frame"]) == (1, 0, 2 / 3)

    events = {event["photo"]: event for event in read_lines(tmp_path / "two/events.jsonl")}
    add(tmp_path / "two", events["1.png"], (56, 72, 80, 96))
    judge(tmp_path / "two", events["2.png"], drawn=drawn(events["2.png"], (120, 72, 150, 96)))
    report = run("evaluate", "two", "-m", "mine", "--json")
    assert counts(report)[:2] == [(1, 2), (1, 1)] and len(report["new"]) == 1


def test_it_says_when_a_model_was_taught_on_those_events(run):
    assert "mine was taught on 5 of these 5 events" in run("evaluate", "one", "-m", "mine")[1]
    assert "taught" not in run("evaluate", "one", "-m", "fast")[1]


def test_it_warns_of_a_fine_tuned_model(run, monkeypatch):
    info = find_model("fast").info
    monkeypatch.setattr(verdicts, "ModelScorer", ColourScorer)
    for recipe in (info.recipe, {"fine-tuned": "0123"}):
        monkeypatch.setattr(ColourScorer, "info", info.model_copy(update={"recipe": recipe}), raising=False)
        assert ("was fine-tuned" in run("evaluate", "one", "-m", "fast")[1]) == (recipe is not info.recipe)


def test_a_frame_that_is_gone_is_left_out(run, tmp_path):
    next((tmp_path / "one/frames").glob("1-*")).unlink()
    status, printed = run("evaluate", "one", "-m", "fast")
    assert status == 1 and "2, without 1 that failed" in printed


def test_wilson_intervals():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    assert wilson(0, 0) is None
