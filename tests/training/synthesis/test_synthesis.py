"""What is drawn into training pictures, and what it is labelled."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image
from streets import street

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.labels import CODES, EGO_VEHICLE, IGNORE, NORMAL, OUTLIER
from oddroad.datasets.training_sets.notes import FrameNotes, apply_notes
from oddroad.training.data.crops import CropMaker, CropSet, Source
from oddroad.training.data.cutouts import Cutouts
from oddroad.training.synthesis import glass
from oddroad.training.synthesis.adverts import add_advert
from oddroad.training.synthesis.canvas import Canvas
from oddroad.training.synthesis.debris import draw_debris
from oddroad.training.synthesis.pasting import paste

SEEDS = range(12)
SQUARE = np.full((40, 40, 3), (250, 20, 20), np.float32), np.ones((40, 40), np.float32)


def scene(bonnet=False):
    image, mask = street(0, 224, 336)
    labels = np.array([CODES[name] for name in ("sky", "road", "terrain", "truck")], np.uint8)[mask]
    if bonnet:
        labels[-50:] = EGO_VEHICLE
    return Canvas(image.astype(np.float32), labels, labels.copy(), np.zeros(labels.shape, np.int16))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_near_obstacle_is_behind_the_bonnet(seed):
    canvas = scene(bonnet=True)
    where, rng = canvas.just_out_of_sight(), np.random.default_rng(seed)
    paste(canvas, SQUARE, OUTLIER, rng, large=False, sides=(50, 90), where=where, relight=1)
    assert (canvas.labels[-50:] == EGO_VEHICLE).all()
    assert (canvas.labels[-51] == OUTLIER).any()
    assert not (canvas.under == OUTLIER).any()


def test_a_relit_paste_is_dark_at_night():
    def brightness(light):
        canvas = scene()
        canvas.image *= light
        paste(canvas, SQUARE, OUTLIER, np.random.default_rng(0), large=True, relight=1)
        return canvas.image[canvas.labels == OUTLIER].mean()

    assert brightness(0.1) < 0.6 * brightness(1)


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_on_the_glass_or_on_a_lorry_is_an_outlier(seed):
    rng = np.random.default_rng(seed)
    effects = [glass.drops, glass.smears, glass.caption, glass.bars]
    effects += [lambda c, r, add=add: add(c, r, lambda: SQUARE) for add in (glass.trinkets, glass.reflection)]
    effects += [lambda c, r: add_advert(c, street(1)[0], r)]
    canvas = scene(bonnet=True)
    for effect in effects:
        effect(canvas, rng)
    assert np.isfinite(canvas.image).all()
    assert np.abs(canvas.image - scene().image).max() > 30
    assert not (canvas.labels == OUTLIER).any()


@pytest.mark.parametrize("seed", SEEDS)
def test_debris_can_be_pasted(seed):
    colour, alpha = draw_debris(np.random.default_rng(seed), street()[0])
    assert (colour.shape, colour.dtype, alpha.dtype) == ((*alpha.shape, 3), np.float32, np.float32)
    assert np.isfinite(colour).all()
    assert 0.003 < alpha.mean() < 1


def test_notes_overrule_the_segmenter():
    labels = np.full((200, 300), CODES["road"], np.uint8)
    labels[:50] = CODES["pole"]
    cone = ((100, 60), (90, 100), (110, 100))
    notes = FrameNotes(own_edge=(160, 180), obstacles=(cone,), doubtful=((80, 50, 120, 110),))
    noted = apply_notes(labels, notes)
    assert (noted[170, 0], noted[170, 299], noted[190, 299]) == (EGO_VEHICLE, CODES["road"], EGO_VEHICLE)
    assert (noted[160, 0], noted[90, 100], noted[55, 82]) == (NORMAL, OUTLIER, IGNORE)
    assert noted[10, 10] == IGNORE, "a frame with roadworks may hold more than was noted"
    assert apply_notes(labels, FrameNotes())[10, 10] == CODES["pole"]


def test_unlabelled_frames_are_labelled_and_cropped_around_their_notes(tmp_path):
    for number in range(2):
        Image.fromarray(street(number, 224, 336)[0]).save(tmp_path / f"{number}.png")
    notes = tmp_path / "notes.json"
    notes.write_text(json.dumps({"1.png": {"obstacles": [[[20, 190], [40, 190], [30, 170]]]}}))
    source = Source(layout="unlabelled", path=tmp_path, notes=notes, around="obstacles")
    (sample,) = source.read(tmp_path)
    assert sample.labels()[200, 168] == CODES["road"]
    maker = CropMaker(CropSet(sources=(source,), count=8, size=(56, 84), zoom=(2, 3)), tmp_path)
    assert all((maker(number)["labels"] == OUTLIER).any() for number in range(8))


def test_only_movable_things_that_stand_alone_are_real_outliers(tmp_path):
    ids = np.full((200, 300), 7, np.uint8)
    ids[:80] = 11
    ids[100:120, 20:35] = ids[100:120, 120:135] = ids[20:40, 200:215] = 5
    ids[90:130, 135:145] = 24
    for folder, name, pixels in (
        ("leftImg8bit", "a_leftImg8bit.png", cv2.merge([ids] * 3)),
        ("gtFine", "a_gtFine_labelIds.png", ids),
    ):
        (tmp_path / folder / "train/city").mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / folder / "train/city" / name)
    (sample,) = Source(layout="cityscapes", path=tmp_path, around="obstacles").read(tmp_path)
    assert cv2.boundingRect((sample.labels() == OUTLIER).view(np.uint8)) == (20, 100, 15, 20)


def test_cutouts_need_their_list(tmp_path):
    Image.new("RGBA", (9, 9), (1, 2, 3, 255)).save(tmp_path / "fox.png")
    kinds = tmp_path / "kinds.json"
    kinds.write_text('{"animals": ["fox"]}')
    colour, alpha = Cutouts(tmp_path, kinds).pick("animals", np.random.default_rng(0))
    assert (colour[4, 4].tolist(), alpha[4, 4]) == ([1, 2, 3], 1)
    with pytest.raises(UsageError, match="cutout_kinds"):
        Cutouts(tmp_path, None)
    kinds.write_text('{"animals": ["hen"]}')
    with pytest.raises(OddroadError, match="hen"):
        Cutouts(tmp_path, kinds)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_paste_beside_another_does_not_touch_it(seed):
    canvas, rng = scene(), np.random.default_rng(seed)
    middle = np.zeros(canvas.shape, bool)
    middle[180, 168] = True
    first = paste(canvas, SQUARE, OUTLIER, rng, large=False, sides=(30, 40), where=middle)
    paste(canvas, SQUARE, OUTLIER, rng, large=False, beside=first)
    assert cv2.connectedComponents((canvas.labels == OUTLIER).view(np.uint8))[0] == 3


@pytest.mark.parametrize("seed", SEEDS)
def test_a_dim_paste_is_no_brighter_than_the_ground(seed):
    canvas = scene()
    paste(canvas, SQUARE, OUTLIER, np.random.default_rng(seed), large=True, dim=True)
    pasted = canvas.labels == OUTLIER
    assert canvas.image[pasted].mean() < scene().image[pasted].mean()
