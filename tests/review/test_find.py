"""`oddroad find` and `Finder`, with a stand-in for SigLIP."""

import json
import os
import shutil
from datetime import date
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from detecting.command import run
from magenta import read_lines
from review.fleet import CONE, DOG, SKIP, first, judge, record, scanned, thing

from oddroad import Finder, OddroadError
from oddroad.nn import siglip
from oddroad.review import search
from oddroad.writers.output import visit_folder

WIDTHS = {"cone": CONE, "dog": DOG, "skip": SKIP}


class Shapes:
    """Embeds a thing by its proportions, and stops as if by Ctrl-C after `most` pictures."""

    def __init__(self, most=100):
        self.pictures, self._most = 0, most

    def embed_pictures(self, pictures):
        if self.pictures >= self._most:
            raise KeyboardInterrupt
        self.pictures += len(pictures)
        masks = [picture[..., 0] > 180 for picture in pictures]
        return self._unit([12 * mask.any(0).sum() / mask.any(1).sum() for mask in masks])

    def embed_phrases(self, phrases):
        return self._unit([next(WIDTHS[word] for word in WIDTHS if word in phrase) for phrase in phrases])

    def _unit(self, widths):
        angles = np.array(widths, np.float32) / 16
        return np.stack([np.cos(angles), np.sin(angles)], 1)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The logs are archived. The dog is accepted, and the skip has neither a kind nor a date."""
    folder = tmp_path_factory.mktemp("find")
    record(folder / "logs/week1/a.mp4", [thing(DOG, 1), thing(CONE, 5)])
    record(folder / "logs/week2/data.mp4", [thing(SKIP, 1)])
    events = scanned(folder / "logs", out := folder / "out")
    shutil.rmtree(folder / "logs")
    first(events, DOG).update(kind="animal", utc="2026-11-30T23:59:59Z")
    first(events, CONE).update(kind="roadworks", utc="2026-12-01T00:00:03Z")
    with visit_folder(out, "scan") as output:
        output.write_text("events.jsonl", "".join(json.dumps(event) + "\n" for event in events))
    judge(out, first(events, DOG), verdict="accepted", label="[b]dog\x1b")
    return out


@pytest.fixture
def out(original, tmp_path, monkeypatch):
    monkeypatch.setenv("ODDROAD_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(original, tmp_path / "out")


def finder_with(folder, model, notify=lambda message: None):
    with mock.patch.object(siglip, "Siglip", lambda notify: model):
        return Finder(folder, notify)


def widths(events):
    return [event.box[2] - event.box[0] for event in events]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, {DOG, CONE, SKIP}),
        ({"kinds": ["animal", "debris"]}, {DOG}),
        ({"kinds": "unnamed"}, {SKIP}),
        ({"not_kinds": ["roadworks"]}, {DOG, SKIP}),
        ({"verdicts": ["accepted"]}, {DOG}),
        ({"verdicts": ["unreviewed"], "not_kinds": ["unnamed"]}, {CONE}),
        ({"recordings": ["a.mp4"]}, {DOG, CONE}),
        ({"recordings": ["data"]}, {SKIP}),
        ({"recordings": ["logs/week2/"]}, {SKIP}),
        ({"recordings": ["week*"]}, {DOG, CONE, SKIP}),
        ({"until": date(2026, 11, 30)}, {DOG}),
        ({"since": date(2026, 12, 1)}, {CONE}),
    ],
)
def test_filters(original, filters, expected):
    assert set(widths(Finder(original).find(**filters))) == expected


def test_a_recording_is_found_by_any_path_and_may_have_no_event(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record(Path("logs/a.mp4"), [thing(DOG, 0)]), record(Path("logs/clear.mp4"), [], seconds=1)
    scanned(Path("logs"), tmp_path / "out")
    assert widths(Finder("out").find(recordings=str(tmp_path / "logs"))) == [DOG]
    assert Finder("out").find(recordings="clear") == []


def test_the_command_lists_and_counts(original, capsys):
    done = run(capsys, "find", original, "--not-kind", "unnamed")
    assert done.out.endswith("2 events: 1 animal, 1 roadworks\n") and "accepted: [b]dog\\x1b" in done.out
    done = run(capsys, "find", original, "--json")
    assert [json.loads(line) for line in done.out.splitlines()] == read_lines(original / "events.jsonl")
    assert "3 events" in done.err
    assert "left out 1 event with no date" in run(capsys, "find", original, "--since", "2026-01-01").err


@pytest.mark.parametrize(
    "options",
    [["--kind", "animals"], ["--verdict", "yes"], ["--recording", "b.mp4"], ["--recording", ""]],
)
def test_a_filter_that_means_nothing_is_refused(original, capsys, options):
    done = run(capsys, "find", original, *options)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)


def test_a_verdict_that_an_edit_has_spoilt_is_named(out, capsys):
    log = out / "verdicts.jsonl"
    log.write_bytes(log.read_bytes().replace(b"accepted", b"acepted").rstrip())
    assert "verdicts.jsonl, line 1: not a verdict" in run(capsys, "find", out).err


def test_words_order_the_events_and_each_picture_is_embedded_once(out, capsys, monkeypatch):
    finder = finder_with(out, model := Shapes())
    assert widths(finder.find("a cone", not_kinds=["unnamed"])) == [CONE, DOG] and model.pictures == 2
    assert widths(finder.find("a skip")) == [SKIP, DOG, CONE] and model.pictures == 3
    monkeypatch.setattr(siglip, "Siglip", lambda notify: Shapes(most=0))
    done = run(capsys, "find", out, "a", "dog", "--json", "--limit", 1)
    assert json.loads(done.out)["kind"] == "animal"


def test_embedding_resumes_and_a_damaged_file_is_made_again(out, monkeypatch):
    monkeypatch.setattr(search, "_BATCH", 1)
    with pytest.raises(KeyboardInterrupt):
        finder_with(out, Shapes(most=2)).find("a dog")
    [saved] = out.glob("search/*")
    assert widths(finder_with(out, model := Shapes()).find("a dog"))[0] == DOG and model.pictures == 1
    saved.write_bytes(saved.read_bytes()[:-4])
    assert widths(finder_with(out, model := Shapes()).find("a dog"))[0] == DOG and model.pictures == 2


def test_a_later_scan_is_found_with_its_events_beyond_the_top(out, tmp_path):
    finder = finder_with(out, model := Shapes())
    finder.find("a dog")
    scanned(record(tmp_path / "b.mp4", [thing(CONE, 1, left=50)]), out, top=1)
    assert widths(finder.find("a cone")) == [CONE, CONE, DOG, SKIP] and model.pictures == 4


def test_an_event_whose_close_up_is_lost_comes_last_and_is_counted(out):
    (out / first(read_lines(out / "events.jsonl"), SKIP)["crop"]).write_bytes(b"")
    said = []
    assert widths(finder_with(out, Shapes(), said.append).find("a skip")) == [DOG, CONE, SKIP]
    assert "1 event with no close-up" in said[-1]


def test_a_read_only_folder_has_its_embeddings_in_the_cache(out, monkeypatch):
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*")}
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    for most in (3, 0):
        assert widths(finder_with(out, Shapes(most)).find("a dog"))[0] == DOG
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*")} == before


def test_the_download_is_announced_and_only_words_ask_for_it(out, monkeypatch):
    def offline(*_, **__):
        assert "1.5 GB" in said[-1]
        raise ConnectionError

    said = []
    monkeypatch.setattr(siglip, "cached_folder", lambda: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    assert Finder(out, said.append).find(kinds=["animal"]) and not said
    with pytest.raises(OddroadError, match=r"cannot download google/siglip2.* \(ConnectionError\)"):
        Finder(out, said.append).find("a dog")
    monkeypatch.setattr(siglip, "installed", lambda package: False)
    with pytest.raises(OddroadError, match="the words extra"):
        Finder(out, said.append).find("a dog")
