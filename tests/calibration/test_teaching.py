import shutil

import numpy as np
import pytest
from coloured import ColourScorer, found, photo, reviewed_scan
from magenta import read_lines
from review.fleet import add, judge
from streets import exported

import oddroad
from oddroad import Detector
from oddroad.calibration import teaching
from oddroad.cli.adapt import adapt
from oddroad.core.errors import UsageError
from oddroad.media.images.stills import read_image
from oddroad.models.folder import find_model

PHOTOS = [("puddle", "cone", "dog"), ("puddle", "cone"), ("dog", "puddle")]
VERDICTS = {"puddle": "rejected", "cone": "dismissed", "dog": "accepted"}


@pytest.fixture(autouse=True)
def loads(request, monkeypatch):
    """The models that `adapt` has run."""
    loaded = []
    if "data" not in request.fixturenames:
        monkeypatch.setattr(teaching, "open_folder", lambda base, _: loaded.append(base) or ColourScorer())
    return loaded


def taught(folder, photos=PHOTOS, verdicts=VERDICTS, **options):
    listed = reviewed_scan(folder / "found", photos, verdicts)
    adapt([folder / "found"], folder / "mine", reviewed=listed, **options)
    return folder / "mine"


def test_each_verdict_teaches_what_it_means(tmp_path, capsys, loads):
    mine = taught(tmp_path)
    said = capsys.readouterr().out
    assert "2 accepted, 2 dismissed, 3 rejected" in said and "when taught without it" in said
    assert "go quiet: 3 of 3" in said and "lost: 0 of 4" in said
    assert not loads

    image = photo("puddle", "cone", "faint cone", "faint dog", seed=9)
    assert (found("fast", image), found(mine, image)) == ([8, 56], [56, 152])
    before, after = (Detector(ColourScorer(model), threshold=-5)(image) for model in ("fast", mine))
    assert after.score[80, 20] < -5 and not after.free[80, 60] and after.free[80, 20]
    assert np.array_equal(before.score[:, 48:], after.score[:, 48:])


def test_a_dog_beside_a_false_alarm_stays(tmp_path):
    mine = taught(tmp_path, verdicts={"puddle": "rejected"})
    for gap in (0, 6):
        assert found(mine, photo("puddle", "puddle", gap=gap)) == []
        assert found(mine, photo("puddle", "puddle", "dog", gap=gap)) == [8]


def test_the_model_keeps_its_embeddings_kinds_and_prefilter(tmp_path):
    mine, default = find_model(taught(tmp_path, model="default")), find_model("default")
    assert mine.weights_hash == default.weights_hash
    assert mine.kind_head.packed() == default.kind_head.packed()
    assert mine.prefilter().lessons.examples == mine.lessons.examples
    with pytest.raises(UsageError, match="mine cannot be exported"):
        exported(mine.path, tmp_path / "mine.onnx")


def test_a_later_week_adds_and_a_changed_verdict_replaces(tmp_path, capsys):
    mine, image = taught(tmp_path, verdicts={"puddle": "rejected"}), photo("puddle", "cone", "dog", seed=9)
    listed = reviewed_scan(tmp_path / "week2", [("cone",)], {"cone": "rejected"}, first_seed=5)
    adapt([tmp_path / "week2"], mine, reviewed=listed, model=str(mine), overwrite=True)
    said = capsys.readouterr().out
    assert "keeps 3 from before" in said and "All are of one recording" in said
    assert found(mine, image) == [104]

    puddles = [event for event in read_lines(tmp_path / "found/events.jsonl") if event["verdict"]]
    for event, verdict in zip(puddles, (None, None, "dismissed"), strict=True):
        judge(tmp_path / "found", event, verdict=verdict)
    adapt([tmp_path / "found"], tmp_path / "later", model=str(mine))
    assert found(tmp_path / "later", image) == [8, 104]


def test_an_added_thing_is_found_next_time(tmp_path, loads):
    reviewed_scan(tmp_path / "found", [("cone", "faint dog")], {})
    add(tmp_path / "found", read_lines(tmp_path / "found/events.jsonl")[0], (56, 72, 80, 96))
    adapt([tmp_path / "found"], tmp_path / "mine")
    assert loads and found(tmp_path / "mine", photo("faint dog", "faint cone", seed=9)) == [8]


def test_another_model_learns_from_the_frames_or_else_the_crops(tmp_path, loads):
    listed = reviewed_scan(tmp_path / "found", PHOTOS, VERDICTS)
    for path in (tmp_path / "found/frames").iterdir():
        path.write_bytes(b"damaged")
    (tmp_path / "found/embeddings.safetensors").unlink()
    adapt([tmp_path / "found"], tmp_path / "mine", reviewed=listed)
    assert loads and found(tmp_path / "mine", photo("puddle", "cone", seed=9)) == [56]


def test_refusals_write_nothing(tmp_path):
    listed = reviewed_scan(tmp_path / "found", PHOTOS, VERDICTS)
    for paths, options, message in (
        (["found"], {}, "no verdicts"),
        (["found", "found.logs"], {}, "goes only with other scans"),
        (["found"], {"labelled": tmp_path}, "takes no --labelled"),
        (["found"], {"reviewed": listed, "model": "entropy"}, "entropy cannot be adapted"),
    ):
        with pytest.raises(UsageError, match=message):
            adapt([tmp_path / path for path in paths], tmp_path / "mine", **options)
    assert not (tmp_path / "mine").exists()


@pytest.mark.slow
def test_a_released_scan_teaches_the_real_model(data, tmp_path):
    shutil.copytree(data / "released/0.2/found", tmp_path / "found")
    adapt([tmp_path / "found"], tmp_path / "mine")
    fast, mine = oddroad.load("fast"), oddroad.load(tmp_path / "mine")
    cones, cow = (read_image(data / f"released/0.2/logs/{name}.jpg") for name in ("cones", "cow"))
    assert fast(cones).score[160, 194] > fast.threshold > mine(cones).score[160, 194]
    assert mine(cow).objects[0].box == fast(cow).objects[0].box
    assert mine.fingerprint != fast.fingerprint
