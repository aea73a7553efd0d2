import subprocess
import sys
from functools import cache

import cv2
import numpy as np
import pytest
from PIL import Image
from streets import exported, shrunken, street

import oddroad
from oddroad.calibration.adapting import Adapter
from oddroad.calibration.labelled import read_labelled
from oddroad.cli.adapt import adapt
from oddroad.core.errors import OddroadError, UsageError
from oddroad.media.scene import draw_scene
from oddroad.models.folder import find_model

SIZE = (224, 336)


@cache
def country_road(with_ball):
    image, ball = draw_scene(with_ball)
    return cv2.resize(image, SIZE[::-1], interpolation=cv2.INTER_AREA), cv2.resize(
        np.uint8(ball), SIZE[::-1]
    ) > 0


def with_mascot(shift, with_ball=False):
    """A road that sways behind something fixed to the vehicle."""
    image = np.roll(country_road(with_ball)[0], 3 * shift, axis=1)
    cv2.circle(image, (110, 190), 22, (230, 40, 160), -1)
    cv2.circle(image, (104, 184), 7, (250, 240, 60), -1)
    return image


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return shrunken("default", tmp_path_factory.mktemp("base") / "base", 3 * SIZE[0] * SIZE[1])


@pytest.mark.slow
def test_adapting_silences_the_mascot_and_nothing_else(base, tmp_path):
    (tmp_path / "drive").mkdir()
    for seed in range(12):
        Image.fromarray(with_mascot(seed)).save(tmp_path / f"drive/{seed}.png")
    mask = np.zeros(SIZE, bool)
    mask[:20] = True
    Image.fromarray(mask).save(tmp_path / "mask.png")
    command = ["adapt", "drive", "-o", "mine", "-m", base, "--ignore-mask", "mask.png"]
    subprocess.run([sys.executable, "-m", "oddroad", *command], cwd=tmp_path, check=True)

    image = with_mascot(0, with_ball=True)
    before, after = (oddroad.load(model, runtime="eager")(image) for model in (base, tmp_path / "mine"))
    assert before.score[190, 110] > 0 > after.score[190, 110]
    assert np.median(after.score[country_road(True)[1]]) > 0

    onnx = oddroad.load(exported(tmp_path / "mine", tmp_path / "mine.onnx"))
    assert np.abs(onnx(image).score - after.score)[20:].mean() < 0.02
    assert (onnx.scores([image])[0].score[:20] == onnx(image).score.min()).all()
    # Another mask replaces the file's own.
    other = oddroad.load(tmp_path / "mine.onnx", ignore_mask=mask[::-1])(image).score
    assert np.ptp(other[:20]) > 0 == np.ptp(other[-20:])


@pytest.mark.slow
def test_one_obstacle_in_the_footage_does_not_blind_the_model(base, tmp_path):
    footage = [with_mascot(shift, with_ball=shift == 5) for shift in range(12)]
    outcome = Adapter(find_model(base)).fit([*footage, 0 * footage[0]], 0, tmp_path / "mine")
    assert (outcome.frames, outcome.blind) == (12, 1)
    assert outcome.after == pytest.approx(1 / 12)
    image, ball = country_road(True)
    [found] = oddroad.load(tmp_path / "mine", runtime="eager")(image).objects
    assert found.mask[ball].any()


@pytest.mark.slow
def test_a_labelled_frame_teaches_a_new_surface(base, tmp_path):
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
    image, mask = street(0, *SIZE)
    Image.fromarray(image).save(tmp_path / "images/a.png")
    with pytest.raises(OddroadError, match="lack a mask"):
        list(read_labelled(tmp_path))
    Image.fromarray(mask == 0).save(tmp_path / "masks/a.png")
    adapter = Adapter(find_model(base))
    adapter.learn_surface(read_labelled(tmp_path))
    with pytest.raises(OddroadError, match="at least 12"):
        adapter.fit([image], 0.1, tmp_path / "plane")
    adapter.fit([street(seed, *SIZE)[0] for seed in range(12)], 0.1, tmp_path / "plane")
    image, mask = street(50, *SIZE)
    before, after = (
        oddroad.load(model, runtime="eager")(image).drivable for model in (base, tmp_path / "plane")
    )
    assert before[mask == 0].mean() < 0.5
    assert after[mask == 0].mean() > 0.9


@pytest.mark.slow
def test_what_the_model_flags_is_no_part_of_a_surface_that_was_painted_over_it(base, tmp_path):
    adapter = Adapter(find_model(base))
    adapter.learn_surface([(with_mascot(0), np.indices(SIZE)[0] > 140)])
    adapter.fit(list(map(with_mascot, range(12))), 0, tmp_path / "mine")
    free = oddroad.load(tmp_path / "mine", threshold=99)(with_mascot(0)).free
    assert not free[180:200, 100:120].any()
    assert free[180:200, 160:220].all()


def test_it_overwrites_nothing_and_names_models_it_cannot_adapt(base, tmp_path):
    Image.fromarray(street()[0]).save(tmp_path / "a.png")
    with pytest.raises(UsageError, match="name another"):
        adapt([tmp_path / "a.png"], base)
    with pytest.raises(UsageError, match="cannot be adapted"):
        adapt([tmp_path / "a.png"], tmp_path / "new", model="entropy")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", [".", "found/frames", "found/accepted/frames/a.png"])
def test_a_scan_is_not_taken_for_footage(tmp_path, name):
    (tmp_path / "found").mkdir()
    (tmp_path / "found/scan.json").write_text('{"version": 1, "weights_hash": "0", "events_on_path": 1}')
    with pytest.raises(UsageError, match="is a scan"):
        adapt([tmp_path / name], tmp_path / "new")
