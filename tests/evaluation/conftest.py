import sys
from types import SimpleNamespace

import pytest
from evaluation.scenes import load_red, plain_set

from oddroad.cli.app import main
from oddroad.detector import DetectorOptions


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ODDROAD_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def scorers(monkeypatch):
    """Makes every model a `RedScorer`, and lists those that were loaded."""
    loaded = []

    def load(options):
        detector = load_red(options)
        loaded.append(detector.scorer)
        return detector

    monkeypatch.setattr(DetectorOptions, "load", load)
    return loaded


@pytest.fixture
def command(monkeypatch, capsys, scorers):
    """Runs `oddroad` in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["oddroad", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        captured = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=captured.out, err=captured.err)

    return run


@pytest.fixture
def road(tmp_path):
    return plain_set(tmp_path / "road")
