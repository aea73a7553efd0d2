"""What every bundled model must do."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from streets import shrunken, street

import oddroad
from oddroad.core.errors import UsageError
from oddroad.models.folder import BUNDLED, WEIGHTS, bundled_names, find_model
from oddroad.nn.export import export
from oddroad.nn.weights import load_method, save_weights

DETECTORS = [name for name in bundled_names() if find_model(name).info.scope != "part"]
# Converting takes a while, so one model stands for each network.
CONVERTED = ("default", "dacup", "jsrnet", "synboost", "synboost-light", "max-softmax", "mahalanobis")


@pytest.fixture(scope="module", params=DETECTORS)
def folder(request, tmp_path_factory):
    return shrunken(request.param, tmp_path_factory.mktemp("model") / request.param)


@pytest.fixture(scope="module")
def detector(folder):
    return oddroad.load(folder, device="cpu", runtime="eager")


def disagreement(score, reference):
    return np.abs(score - reference).mean() / reference.std()


@pytest.mark.parametrize("shape", [(1, 1), (37, 211), (301, 100), (2, 900)])
def test_any_size_gives_a_whole_result(detector, shape):
    result = detector(np.array(Image.fromarray(street()[0]).resize(shape[::-1])))
    assert (result.score.shape, result.score.dtype) == (shape, np.float32)
    assert (result.drivable.shape, result.drivable.dtype) == (shape, bool)
    assert np.isfinite(result.score).all()


def test_objects_agree_with_the_maps(folder, detector):
    image = street()[0]
    level = float(np.quantile(detector(image).score, 0.3))
    result = oddroad.load(folder, device="cpu", runtime="eager", threshold=level)(image)
    scores = [found.score for found in result.objects]
    assert scores == sorted(scores, reverse=True)
    assert scores or detector.scope == "road"
    for found in result.objects:
        rows, columns = np.nonzero(found.mask)
        assert found.box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
        assert found.score == result.score[found.mask].max() > level
        assert result.drivable[found.mask].all() or not (found.on_path or detector.scope == "road")


def test_it_is_deterministic_and_ignores_its_batch(detector):
    first, second = street(1)[0], street(2)[0]
    alone = detector(first).score
    assert np.array_equal(alone, detector(Image.fromarray(first)).score)
    assert disagreement(detector.batch([second, first, first[:50]])[1].score, alone) < 1e-3


def test_it_explains_itself(detector):
    stages = detector.explain(street()[0])
    assert [next(iter(stages)), list(stages)[-1]] == ["input", "score"]
    assert len(stages) > 2
    for stage in stages.values():
        assert (stage.dtype, stage.ndim) in ((np.uint8, 3), (np.float32, 2))


def test_saving_gives_the_same_weights(folder, tmp_path):
    save_weights(load_method(find_model(folder)), tmp_path)
    assert (tmp_path / WEIGHTS).read_bytes() == (folder / WEIGHTS).read_bytes()
    assert (tmp_path / WEIGHTS).stat().st_mode == Path(
        shutil.copyfile(folder / WEIGHTS, tmp_path / "copy")
    ).stat().st_mode


@pytest.mark.parametrize("name", CONVERTED)
def test_compiled_agrees_with_eager(name, tmp_path):
    folder = shrunken(name, tmp_path / name, 168 * 252)
    eager, compiled = (
        oddroad.load(folder, device="cpu", runtime=runtime) for runtime in ("eager", "compiled")
    )
    for image in (street()[0], street(1, 200, 120)[0]):
        assert disagreement(compiled(image).score, eager(image).score) < (
            0.25 if "int8" in compiled.runtime_name else 0.1
        )


@pytest.mark.parametrize("name", ["default", "dacup", "synboost"])
def test_exported_agrees_with_eager(name, tmp_path):
    folder = shrunken(name, tmp_path / name, 168 * 252)
    export(find_model(folder), tmp_path / "model.onnx")
    eager, exported = (
        oddroad.load(folder, device="cpu", runtime="eager"),
        oddroad.load(tmp_path / "model.onnx"),
    )
    assert exported.threshold == eager.threshold
    for image in (street(0, 300, 500)[0], street(1, 200, 120)[0]):
        assert disagreement(exported(image).score, eager(image).score) < 0.1


def test_odin_says_why_it_cannot_be_exported(tmp_path):
    with pytest.raises(UsageError, match="gradient"):
        export(find_model("odin"), tmp_path / "odin.onnx")
    assert not list(tmp_path.iterdir())


def test_bundled_models_are_calibrated_and_small():
    assert all(
        find_model(name).info.decision.false_alarm_curve for name in set(DETECTORS) - {"dacup-maritime"}
    )
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*.safetensors")) < 60e6
