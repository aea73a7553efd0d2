"""What every bundled model must do. `large` takes seconds for any frame, so it has shorter tests of its own."""

import numpy as np
import pytest
from PIL import Image
from stored_outputs import DETECTORS
from streets import exported, scene, shrunken, street

import oddroad
from oddroad.cli.export import export
from oddroad.core.errors import UsageError
from oddroad.core.masks import resized
from oddroad.media.scene import draw_scene
from oddroad.models.folder import BUNDLED, GRAPH, WEIGHTS, bundled_names, find_model
from oddroad.models.tensors import packed_weights, read_tensors, serialised
from oddroad.nn.graphs import make_graph
from oddroad.nn.weights import as_arrays, load_method, own_state
from oddroad.runtimes.engine import Engine
from oddroad.training.bundle import parts_of

pytestmark = pytest.mark.slow
# Compiling takes a while, so one model stands for each network.
COMPILED = (
    "default",
    "dacup",
    "jsrnet",
    "synboost",
    "synboost-light",
    "max-softmax",
    "mahalanobis",
    "max-entropy-meta",
    "dirichlet",
)


@pytest.fixture(scope="module", params=[name for name in DETECTORS if name != "large"])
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


def keen(detector, image):
    """The same scorer, with a threshold that a fifth of the road passes."""
    result = detector(image)
    assert result.drivable.mean() > 0.1
    return oddroad.Detector(detector.scorer, threshold=float(np.quantile(result.score[result.drivable], 0.8)))


def test_objects_agree_with_the_maps(detector):
    image = scene()
    detector = keen(detector, image)
    result, level = detector(image), detector.threshold
    scores = [found.score for found in result.objects]
    assert scores and scores == sorted(scores, reverse=True)
    for found in result.objects:
        rows, columns = np.nonzero(found.mask)
        assert found.box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
        assert found.score == result.score[found.mask].max() > level
        assert np.linalg.norm(found.embedding) == pytest.approx(1, abs=1e-3)
        assert (result.drivable | result.own)[found.mask].all() or not (
            found.on_path or detector.scope == "road"
        )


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


def test_its_method_gives_the_same_weights_and_declares_the_same(folder):
    stored = find_model(folder)
    info, method = stored.info, load_method(stored)
    assert packed_weights(as_arrays(own_state(method))) == serialised(stored.weights)
    assert (info.eager_only, info.cut_points) == (method.eager_only(), method.cut_points())
    assert info.supports == (() if info.eager_only else method.supports)


def test_its_graph_gives_what_its_code_gives(folder, detector, tmp_path):
    """Both in single precision, at sizes that the graph was not made at."""
    if "export" not in find_model(folder).info.supports:
        with pytest.raises(UsageError, match="cannot be exported"):
            export(str(folder), tmp_path / "model.onnx")
        return
    onnx = oddroad.load(exported(folder, tmp_path / "model.onnx"), threads=1)
    assert onnx.threshold == detector.threshold
    # These need no resizing, whose rounding has a test of its own.
    for image in (scene(112, 168), scene(168, 112)):
        (ours,), (theirs,) = detector.scores([image]), onnx.scores([image])
        assert disagreement(resized(ours.score, image.shape[:2]), theirs.score) < 1e-3
        assert (ours.layout == theirs.layout).mean() > 0.999
        assert np.abs(ours.tokens - theirs.tokens).max() < 0.01
        assert ours.far_box == theirs.far_box
    eager = keen(detector, scene(112, 168))
    expected, found = (
        one(scene(112, 168)).objects
        for one in (eager, oddroad.Detector(onnx.scorer, threshold=eager.threshold))
    )
    assert [(one.box, one.on_path) for one in found] == [(one.box, one.on_path) for one in expected] != []


@pytest.mark.parametrize("name", COMPILED)
def test_compiled_agrees_with_eager(name, tmp_path):
    folder = shrunken(name, tmp_path / name, 168 * 252)
    eager, compiled = (
        oddroad.load(folder, device="cpu", runtime=runtime) for runtime in ("eager", "compiled")
    )
    assert eager.portable_fingerprint == compiled.portable_fingerprint
    formats = compiled.runtime_name
    error, same = (0.15, 0.95) if "int" in formats else (0.05, 0.98) if "bf16" in formats else (1e-3, 0.999)
    for image in (scene(), scene(200, 120)):
        (ours,), (theirs,) = eager.scores([image]), compiled.scores([image])
        assert disagreement(theirs.score, ours.score) < error
        assert (ours.layout == theirs.layout).mean() > same
    if name == "default":
        (ball,), (same_ball,) = ([o for o in one(scene()).objects if o.on_path] for one in (eager, compiled))
        assert same_ball.box == pytest.approx(ball.box, abs=3.5)  # one cell of the score
        assert same_ball.embedding @ ball.embedding > 0.95
        stages, expected = compiled.explain(scene()), eager.explain(scene())
        assert [(t, s.shape, s.dtype) for t, s in stages.items()] == [
            (t, s.shape, s.dtype) for t, s in expected.items()
        ]


def test_close_ups_run_only_where_something_is_in_doubt(tmp_path, monkeypatch):
    detector = oddroad.load(shrunken("default", tmp_path / "default", 252 * 378), device="cpu")
    cut = detector.scorer.info.cut_points.refiner
    given, run = [], Engine.__call__
    monkeypatch.setattr(Engine, "__call__", lambda *call: given.append(run(*call)) or dict(given[-1]))
    empty, with_ball = (Image.fromarray(draw_scene(ball)[0]).resize((378, 252)) for ball in (False, True))
    seen = set()
    for opacity in np.linspace(0, 1, 9) ** 2:
        given.clear()
        (scores,) = detector.scores([np.array(Image.blend(empty, with_ball, opacity))])
        in_doubt = bool(given[0][cut.count])
        assert len(given) == 1 + in_doubt
        changed = (scores.score != given[0][cut.score][0, 0]).mean()
        assert 0 < changed < 0.5 if in_doubt else changed == 0
        seen.add(in_doubt)
    assert seen == {False, True}


@pytest.mark.parametrize("name", [name for name in bundled_names() if not find_model(name).info.eager_only])
def test_bundled_graphs_are_what_the_code_makes(name):
    stored = find_model(name)
    graph = stored.graph if (stored.path / GRAPH).exists() else None
    assert graph == make_graph(stored.info.method, stored.info.settings), (
        "run python -m oddroad.training.bundle"
    )


def test_bundled_models_are_calibrated_and_small_and_store_each_part_once():
    assert all(find_model(name).info.decision.false_alarm_curve for name in DETECTORS)
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*.safetensors")) < 60e6
    parts = [part for path in BUNDLED.rglob(WEIGHTS) for part in parts_of(read_tensors(path, "")).values()]
    assert len(set(parts)) == len(parts)
