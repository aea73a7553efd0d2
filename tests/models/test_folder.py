import numpy as np
import pytest
from streets import shrunken

import oddroad
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.schema import Published
from oddroad.detector import DetectorOptions
from oddroad.models.folder import IGNORE_MASK, find_model
from oddroad.models.memory import NORMAL
from oddroad.models.published import published_identity, weights_file
from oddroad.nn.methods.segmenter import DINOV2_SMALL


@pytest.mark.parametrize(
    ("file", "damage", "words"),
    [
        ("weights.safetensors", lambda data: data[:1000], "cut short.*small"),
        ("weights.safetensors", None, "small: weights.safetensors is missing"),
        ("model.json", lambda data: data[:50], "damaged"),
        ("model.json", lambda data: data.replace(b'"format": 3', b'"format": 4'), "upgrade"),
        ("model.json", lambda data: data.replace(b'"head_width": 128', b'"head_width": 64'), "do not fit"),
        (
            "model.json",
            lambda data: data.replace(b'"weights_hash": "', b'"weights_hash": "0'),
            "another version",
        ),
        ("model.json", lambda data: b"[]", "damaged"),
        ("graph.zip", None, "missing"),
        ("graph.zip", lambda data: data[:1000], "cut short"),
    ],
)
def test_a_damaged_model_gets_one_line(tmp_path, file, damage, words):
    folder = shrunken("jsrnet", tmp_path / "small")
    if damage:
        (folder / file).write_bytes(damage((folder / file).read_bytes()))
    else:
        (folder / file).unlink()
    with pytest.raises(OddroadError, match=words) as raised:
        oddroad.load(folder, device="cpu")
    assert "\n" not in str(raised.value)


def test_a_name_is_a_name_and_a_folder_needs_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shrunken("entropy", tmp_path / "fast")
    assert find_model(DetectorOptions("fast").anywhere().model).info.method == "outlier-head"
    assert find_model(DetectorOptions("./fast").anywhere().model).info.method == "entropy"

    file = tmp_path / DINOV2_SMALL.name / "model.safetensors"
    file.parent.mkdir(parents=True)
    file.write_bytes(b"one")
    own = Published(name=f"./{DINOV2_SMALL.name}")
    assert weights_file(own).samefile(file) and not weights_file(DINOV2_SMALL).samefile(file)
    before = published_identity(own)
    file.write_bytes(b"other")
    assert published_identity(own) != before


def test_a_model_made_from_another_stands_alone_and_keeps_what_it_did_not_change(tmp_path):
    base, memory = find_model("default"), {NORMAL: np.eye(3, 384)}
    base.write_derived(
        tmp_path / "first", base.graph, memory, {IGNORE_MASK: b"mask"}, "mine", description="One."
    )
    first = find_model(tmp_path / "first")
    assert (first.info.shared, first.info.figures, first.info.settings["normal_prototypes"]) == ({}, {}, 3)
    assert (first.graph, first.info.cut_points) == (base.graph, base.info.cut_points)
    assert np.array_equal(first.prefilter().weights[NORMAL], memory[NORMAL])

    taught = {"judge.mean": first.weights["judge.mean"] + 1}
    first.write_derived(tmp_path / "second", first.graph, taught, {}, "mine")
    second = find_model(tmp_path / "second")
    assert second.extras == base.extras | {IGNORE_MASK: b"mask"}
    assert (second.info.training_data.count("mine"), second.prefilter()) == (1, None)


def test_a_job_that_a_model_does_not_declare_is_refused_with_those_that_do():
    with pytest.raises(UsageError, match=r"entropy cannot be adapted: use .*default"):
        find_model("entropy").require("adapt")
