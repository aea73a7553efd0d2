import pytest

import oddroad
from oddroad import scorers
from oddroad.core.errors import UsageError


@pytest.fixture
def without_torch(monkeypatch):
    monkeypatch.setattr(scorers, "installed", lambda package: False)


@pytest.mark.parametrize(
    "options", [{"model": "odin"}, {"runtime": "eager"}, {"device": "cuda"}, {"segmenter": "own.onnx"}]
)
def test_what_needs_torch_names_the_extra(without_torch, options):
    with pytest.raises(UsageError, match=r"pip install '\.\[train\]'"):
        oddroad.load(**options)


def test_a_gpu_without_torch_is_mentioned_once(without_torch, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("ODDROAD_CACHE", str(tmp_path))
    monkeypatch.setattr(scorers, "has_nvidia_driver", lambda: True)
    assert [scorers._best_device() for _ in range(2)] == ["cpu", "cpu"]
    assert capsys.readouterr().err.count("[train]") == 1
