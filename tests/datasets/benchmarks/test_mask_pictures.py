"""Masks and score pictures whose stored numbers are not what a viewer shows."""

import io
import json

import numpy as np
import pytest
from evaluation.scenes import save, square
from PIL import Image

WHITE = square(255)


def with_palette(indices, *colours):
    image = Image.fromarray(indices)
    image.putpalette([channel for colour in colours for channel in colour])
    return image


def through_jpeg(mask):
    Image.fromarray(mask).save(file := io.BytesIO(), "JPEG", quality=75)
    return Image.open(file)


def on_a_layer(paint):
    return Image.fromarray(np.dstack([np.full_like(WHITE, paint)] * 3 + [WHITE]))


@pytest.fixture
def evaluate(command, tmp_path):
    """Measures perfect scores against a mask that is saved in the given way."""

    def run(mask, *arguments, name="0.png", **options):
        (tmp_path / "labels_masks").mkdir(exist_ok=True)
        (tmp_path / "scores").mkdir(exist_ok=True)
        mask.save(tmp_path / "labels_masks" / name, **options)
        if not (tmp_path / "scores/0.png").exists():
            np.save(tmp_path / "scores/0.npy", square())
        done = command("evaluate", tmp_path, "--scores", tmp_path / "scores", "--json", *arguments)
        return json.loads(done.out)["ap"] if done.status == 0 else done.err

    return run


@pytest.mark.parametrize(
    ("mask", "options"),
    [
        pytest.param(Image.fromarray(WHITE), {"name": "0.jpg"}, id="JPEG"),
        pytest.param(Image.fromarray(WHITE), {"format": "JPEG"}, id="JPEG named PNG"),
        pytest.param(Image.fromarray(WHITE), {"name": "0.webp"}, id="lossy WebP"),
        pytest.param(through_jpeg(WHITE), {}, id="JPEG saved again as PNG"),
        pytest.param(with_palette(1 - square(), [255] * 3, [0] * 3), {}, id="white first in the palette"),
        pytest.param(with_palette(1 - square(), [255, 0, 0], [0] * 3), {}, id="red first in the palette"),
        pytest.param(on_a_layer(255), {}, id="white under the transparent part"),
    ],
)
def test_nonzero_reads_what_a_viewer_shows(evaluate, mask, options):
    assert evaluate(mask, "--labels", "nonzero", **options) == 1


@pytest.mark.parametrize(
    "mask",
    [
        with_palette(1 - square(), [1] * 3, [0] * 3),
        with_palette(1 - square(), [255] * 3, [0] * 3),
        with_palette(square(), [0] * 3, [255] * 3),
    ],
)
def test_a_palette_needs_no_option_where_it_leaves_no_doubt(evaluate, mask):
    assert evaluate(mask) == 1


@pytest.mark.parametrize(
    ("mask", "options", "cause"),
    [
        (Image.fromarray(square(2)), {"name": "0.jpg", "quality": 100}, "JPEG"),
        (on_a_layer(0), {}, "transparent"),
        (with_palette(square(), [9] * 3, [255, 0, 0]), {}, "palette"),
    ],
)
def test_a_mask_that_is_in_doubt_is_refused_with_the_cause(evaluate, mask, options, cause):
    assert cause in evaluate(mask, "--labels", "nonzero", **options)


def test_low_instance_ids_beside_a_high_one_are_no_blur(evaluate):
    ids = square(1) * (np.arange(60) // 3).astype(np.uint8)
    ids[ids == 4] = 255
    assert evaluate(Image.fromarray(ids), "--labels", "nonzero") == 1


def test_one_bit_white_among_grey_masks_is_in_doubt(evaluate, tmp_path):
    save(tmp_path / "labels_masks/1.png", square(255, shift=30).astype(bool))
    save(tmp_path / "scores/1.png", square(0))
    assert "1.png is black and white" in evaluate(Image.fromarray(square()))
    assert evaluate(Image.fromarray(square()), "--labels", "standard") == 1


def test_a_score_picture_gives_the_greys_that_it_shows(evaluate, tmp_path):
    (tmp_path / "scores").mkdir()
    with_palette(1 - square(), [200] * 3, [10] * 3).save(tmp_path / "scores/0.png")
    assert evaluate(Image.fromarray(square())) == 1
    with_palette(square(), [0, 0, 90], [250, 250, 0]).save(tmp_path / "scores/0.png")
    assert "colour picture" in evaluate(Image.fromarray(square()))


@pytest.mark.parametrize("name", ["jpeg-masks", "palette-masks"])
def test_the_awkward_sets(command, data, name):
    root = data / "awkward" / name
    done = command("evaluate", root, "--scores", root / "scores", "--labels", "nonzero", "--json")
    assert json.loads(done.out)["ap"] == pytest.approx(1, abs=0.005)
