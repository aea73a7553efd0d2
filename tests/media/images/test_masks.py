import cv2
import numpy as np
import pytest
from PIL import Image

from oddroad.core.errors import OddroadError
from oddroad.media.images.ignore_mask import read_ignore_mask
from oddroad.media.images.masks import read_colours, read_marked, read_mask, read_score_picture

MARK = cv2.circle(np.zeros((72, 128), np.uint8), (50, 40), 15, 1, -1)
WHITE = MARK * np.uint8(255)
CLASSES = MARK + 2 * (np.arange(72) < 9)[:, None].astype(np.uint8)
SOLID = np.full_like(MARK, 255)


def paletted(indices, *colours):
    image = Image.fromarray(indices)
    image.putpalette(np.ravel([np.broadcast_to(colour, 3) for colour in colours]).tolist())
    return image


def layered(colour, alpha):
    return Image.fromarray(np.dstack([np.broadcast_to(np.uint8(colour), (*alpha.shape, 3)), alpha]))


@pytest.fixture
def saved(tmp_path):
    def save(image, name="mask.png", **options):
        (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(tmp_path / name, **options)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (CLASSES, CLASSES),
        (CLASSES + np.uint16(26_000), CLASSES + np.uint16(26_000)),
        (MARK > 0, MARK),
        (layered((9, 8, 7), SOLID), np.broadcast_to((9, 8, 7), (72, 128, 3))),
        (paletted(CLASSES, 0, (128, 0, 0), (0, 128, 0)), CLASSES),
        (paletted(CLASSES, (128, 64, 128), (9, 0, 0), (0, 9, 0)), CLASSES),
        (paletted(WHITE, (128, 64, 128), *[0] * 255), WHITE),
        # As programs that shrink files leave them.
        (paletted(CLASSES, 0, 1, 255), np.uint8([0, 1, 255])[CLASSES]),
        (paletted(1 - MARK, 255, 0), WHITE),
        (paletted(1 - MARK, (255, 0, 0), 0), WHITE[..., None] * np.uint8([1, 0, 0])),
    ],
)
def test_labels_are_class_ids_or_what_is_shown(saved, image, expected):
    assert np.array_equal(read_mask(saved(image)), expected)


@pytest.mark.parametrize(
    ("image", "name", "options"),
    [
        (WHITE, "a.jpg", {"quality": 60}),
        (WHITE, "a.png", {"format": "JPEG"}),
        (WHITE, "a.webp", {"quality": 70}),
        (MARK, "a.webp", {"lossless": True}),
        (paletted(1 - MARK, 255, 0), "a.png", {}),
        (paletted(1 - MARK, 255, 0), "a.gif", {}),
        (paletted(1 - MARK, (255, 0, 0), 255), "a.png", {"transparency": 1}),
        (layered(255, WHITE), "a.png", {}),
        (layered((255, 0, 0), MARK * np.uint8(90)), "a.png", {}),
        (layered(255, WHITE).convert("LA"), "a.png", {}),
        (cv2.imdecode(cv2.imencode(".jpg", WHITE)[1], 0), "once-a-jpeg.png", {}),
    ],
)
def test_marks_are_what_a_viewer_shows(saved, image, name, options):
    assert np.array_equal(read_marked(saved(image, name, **options)), MARK)


def test_sixteen_bit_colour_keeps_its_low_bits(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.dstack([CLASSES] * 3).astype(np.uint16))
    assert np.array_equal(read_mask(tmp_path / "a.png")[..., 0], CLASSES)


def test_a_palette_can_be_read_for_its_colours(saved):
    colours = np.uint8([(128, 64, 128), (9, 0, 0), (0, 9, 0)])
    assert np.array_equal(read_colours(saved(paletted(CLASSES, *colours))), colours[CLASSES])


@pytest.mark.parametrize(
    ("read", "image", "name", "cause"),
    [
        (read_mask, CLASSES, "a.jpg", "JPEG has blurred"),
        (read_mask, CLASSES * np.uint8(127), "a.jpg", "JPEG has blurred"),
        (read_mask, np.maximum(WHITE, np.arange(128, dtype=np.uint8) // 100), "a.jpg", "JPEG has blurred"),
        (read_mask, layered(0, WHITE), "a.png", "black and transparent"),
        (read_marked, paletted(MARK, 255, (255, 0, 0)), "a.png", "any could be the background"),
        (read_score_picture, layered(255, WHITE), "a.png", "partly transparent"),
        (read_score_picture, paletted(MARK, (68, 1, 84), (253, 231, 37)), "a.png", "colour picture"),
        (read_ignore_mask, SOLID, "a.png", "hides the whole frame"),
        (read_ignore_mask, MARK * np.uint8(60), "a.png", "too dark"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(saved, read, image, name, cause):
    with pytest.raises(OddroadError, match=f"{name}: .*{cause}"):
        read(saved(image, name))


def test_scores_go_through_their_palette(saved):
    scores = read_score_picture(saved(paletted(CLASSES, 200, 10, 90)))
    assert np.array_equal(scores, np.uint8([200, 10, 90])[CLASSES])


@pytest.mark.parametrize(
    "mask",
    [
        MARK > 0,
        MARK,
        WHITE,
        MARK.astype(np.float32),
        MARK.astype(np.uint16),
        (MARK > 0).tolist(),
        layered(255, WHITE),
        np.array(layered(255, WHITE)),
        paletted(1 - MARK, 255, 0),
    ],
    ids=lambda mask: type(mask).__name__,
)
def test_ignore_masks(saved, mask):
    assert np.array_equal(read_ignore_mask(mask), MARK)
    if isinstance(mask, Image.Image):
        assert np.array_equal(read_ignore_mask(saved(mask)), MARK)
