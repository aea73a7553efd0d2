import numpy as np
import onnx
import pytest
from streets import exported, scene, shrunken, street

import oddroad
from oddroad.cli.export import Precision, export
from oddroad.core.errors import OddroadError, UsageError
from oddroad.runtimes.binding import as_model
from oddroad.runtimes.export import fitting_graph
from oddroad.runtimes.fitting import fit_frame
from oddroad.runtimes.onnx_file import open_session


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shrunken("default", tmp_path_factory.mktemp("model") / "small", 168 * 252)


@pytest.mark.parametrize("shape", [(1, 1), (37, 211), (720, 1280), (2, 900), (1001, 333), (215, 430)])
@pytest.mark.parametrize("resizing", ["smooth", "quick"])
def test_an_export_scales_frames_as_the_library_does(shape, resizing, tmp_path):
    frames = np.random.default_rng(0).integers(256, size=(2, *shape, 3), dtype=np.uint8)
    onnx.save(as_model(fitting_graph(30_000, resizing)), tmp_path / "fit.onnx")
    session = open_session(tmp_path / "fit.onnx")
    for frame, fitted in zip(frames, session.run(["fitted"], {"image": frames})[0], strict=True):
        assert np.abs(fitted.astype(int) - fit_frame(frame, 30_000, resizing)).max() <= 2


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "megabytes", "error"), [("half", 52, 0.005), ("int8", 35, 0.15)])
def test_smaller_files_of_a_fixed_size(folder, precision, megabytes, error, tmp_path):
    path = tmp_path / "model.onnx"
    export(str(folder), path, Precision(precision), "252x168")
    assert path.stat().st_size < megabytes * 1e6
    onnx.checker.check_model(path, full_check=True)
    detector, image = oddroad.load(path), scene()
    expected = oddroad.load(folder, runtime="eager")(image).score
    assert np.abs(detector(image).score - expected).mean() < error * expected.std()
    assert [r.score.shape for r in detector.batch([street(0, 336, 504)[0]] * 2)] == [(336, 504)] * 2
    with pytest.raises(OddroadError, match="exported for 252×168"):
        detector(street(0, 200, 200)[0])


@pytest.mark.slow
def test_old_runtimes_can_read_it_and_it_takes_batches(folder, tmp_path):
    model = onnx.load(exported(folder, tmp_path / "model.onnx"))
    assert (model.ir_version, model.opset_import[0].version) == (8, 18)
    casts = [node for node in model.graph.node if node.op_type == "Cast"]
    assert [node.output for node in casts if node.attribute[0].i == onnx.TensorProto.UINT8] == [["layout"]]
    assert [node.op_type for node in model.graph.node if "image" in node.input] == ["Cast"]
    session, frames = open_session(tmp_path / "model.onnx"), np.stack([street(n)[0] for n in range(3)])
    score, layout = session.run(None, {"image": frames})[:2]
    assert (score.shape, layout.dtype) == ((3, 112, 168), np.uint8)
    assert np.allclose(score[2], session.run(["score"], {"image": frames[2:]})[0], atol=1e-3)


@pytest.mark.slow
def test_only_an_export_is_replaced_and_only_when_told(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_text("mine")
    with pytest.raises(UsageError, match="did not write"):
        export("max-logit", path, overwrite=True)
    assert path.read_text() == "mine"
    onnx.save(as_model(fitting_graph(30_000, "smooth")), path)
    with pytest.raises(UsageError, match="--overwrite"):
        export("max-logit", path)
    export("max-logit", path, Precision.half, overwrite=True)
    assert oddroad.load(path).scope == "scene"


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("odin", {}, "gradient"),
        ("fast", {"size": "0x5"}, "such as"),
        ("jsrnet", {"precision": Precision.int8}, "half"),
    ],
)
def test_a_refused_export_leaves_nothing(model, options, words, tmp_path):
    with pytest.raises(UsageError, match=words):
        export(model, tmp_path / "model.onnx", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_without_onnx_runtime_openvino_runs_it(folder, tmp_path, monkeypatch):
    path, image = exported(folder, tmp_path / "model.onnx"), scene()
    expected = oddroad.load(path)(image).score
    monkeypatch.setattr("oddroad.runtimes.onnx_file.installed", lambda package: False)
    detector = oddroad.load(path)
    assert detector.runtime_name == "openvino f32"
    assert np.abs(detector(image).score - expected).mean() < 0.02 * expected.std()
