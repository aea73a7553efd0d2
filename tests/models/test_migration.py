import hashlib
import json
import shutil

import numpy as np
import pytest

import oddroad
from oddroad import scorers
from oddroad.core.errors import UsageError
from oddroad.models import migration
from oddroad.models.folder import GRAPH, INFO, find_model
from oddroad.models.memory import NORMAL, SURFACES
from oddroad.models.tensors import serialised

DECLARED = ("supports", "eager_only", "cut_points", "prefilter")


def outdated(path, format):
    """As a release that declared nothing wrote it."""
    values = {
        key: value for key, value in json.loads((path / INFO).read_text()).items() if key not in DECLARED
    }
    (path / INFO).write_text(json.dumps(values | {"format": format}))
    if format == 1:
        (path / GRAPH).unlink()
    return find_model(path)


@pytest.mark.parametrize(
    "name", ["fast", "odin", "max-entropy-meta", "dacup", "dacup-no-inpaint", "road-inpainting", "inpainter"]
)
def test_format_2_comes_to_declare_what_training_does_today(name, tmp_path):
    today = find_model(name)
    migrated = outdated(shutil.copytree(today.path, tmp_path / name), 2).info.model_dump_json()
    assert migrated.replace("unjudged_score", "unrefined_score").replace('"doubts"', '"uncertain_peaks"') == (
        today.info.model_dump_json()
    )


def test_of_format_2_only_default_and_its_adaptations_to_roads_have_a_prefilter(tmp_path, monkeypatch):
    base, bias = find_model("default"), "head.coarse.0.bias"
    heads = {name: array for name, array in base.weights.items() if name.startswith("head")}
    monkeypatch.setattr(migration, "DEFAULT_HEADS", hashlib.sha256(serialised(heads)).hexdigest())
    changes = {NORMAL: np.ones((3, 384)), SURFACES: np.ones((2, 3, 384)), bias: base.weights[bias] + 1}
    for name, array in changes.items():
        base.write_derived(tmp_path / name, base.graph, {name: array}, {}, "mine")
    assert [outdated(tmp_path / name, 2).info.prefilter for name in changes] == [
        base.info.prefilter,
        None,
        None,
    ]


@pytest.mark.slow
def test_a_users_own_model_of_format_1_gets_its_graph_from_torch(tmp_path, monkeypatch):
    monkeypatch.setenv("ODDROAD_CACHE", str(tmp_path / "cache"))
    today = find_model("max-logit")
    old = outdated(shutil.copytree(today.path, tmp_path / "old"), 1)
    with monkeypatch.context() as base_install, pytest.raises(UsageError, match="train"):
        base_install.setattr(scorers, "installed", lambda package: False)
        scorers.graph_of(old)
    assert scorers.graph_of(old) == today.graph


@pytest.mark.slow
@pytest.mark.parametrize("release", ["released", "released/0.2"])
def test_a_released_model_gives_its_stored_score_without_torch(data, release, monkeypatch):
    monkeypatch.setattr(scorers, "installed", lambda package: False)
    score = oddroad.load(data / release / "my-camera", device="cpu")(data / "awkward/clean.png").score
    stored = np.load(data / release / "my-camera-score.npy").astype(np.float32)
    assert np.abs(score[::4, ::4] - stored).mean() < 0.05 * stored.std()
