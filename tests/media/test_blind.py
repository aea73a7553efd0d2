import cv2
import numpy as np
import pytest
from media.synthetic import scene, write_video
from streets import street

from oddroad.media.blind import is_blind
from oddroad.media.images.stills import read_image
from oddroad.media.recording import Reading
from oddroad.media.video.opening import open_video

SIZES = [(96, 64), (640, 360), (1920, 1080)]
GLOW = np.exp(-(np.add.outer(np.linspace(-1, 0.6, 9) ** 2, np.linspace(-0.5, 1.5, 16) ** 2)))[..., None]


def noisy(level, sigma, size=(640, 360), channels=3):
    if np.ndim(level) == 3:
        level = cv2.resize(np.float32(level), size, interpolation=cv2.INTER_CUBIC)
    noise = np.random.default_rng(0).standard_normal((*size[::-1], channels), np.float32) * sigma
    return np.broadcast_to(level + noise, (*size[::-1], 3)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    ("level", "sigma"),
    [
        (0, 0),
        (128, 0),
        (255, 0),
        (6, 3),
        (12, 12),
        (250, 6),
        ((40, 60, 170), 4),
        (128, 70),
        (GLOW * (170, 40, 30), 3),
    ],
    ids=["black", "grey", "white", "cap", "high gain", "glare", "tape", "static", "finger"],
)
def test_a_covered_or_dazzled_lens_is_blind(level, sigma, size):
    assert is_blind(noisy(level, sigma, size))
    assert is_blind(noisy(level, sigma, size, channels=1))


@pytest.mark.parametrize("sigma", [3, 8, 20])
def test_compressed_noise_is_blind(tmp_path, sigma):
    frames = [(n / 10, np.roll(noisy(14, sigma), 37 * n, (0, 1))) for n in range(4)]
    assert all(
        is_blind(frame.image) for frame in Reading(open_video(write_video(tmp_path / "a.mp4", frames)))
    )
    assert is_blind(cv2.imdecode(cv2.imencode(".jpg", frames[0][1], [cv2.IMWRITE_JPEG_QUALITY, 30])[1], 1))


@pytest.mark.parametrize("size", SIZES[1:])
@pytest.mark.parametrize("level", [5, 110])
@pytest.mark.parametrize("height", [0.08, 0.95])
def test_a_caption_is_not_sight(size, level, height):
    frame, scale = noisy(level, 2, size), size[0] / 1000
    cv2.putText(
        frame, "2024-06-10 08:15:22  54 km/h", (20, int(height * size[1])), 0, scale, (255, 255, 255), 2
    )
    assert is_blind(frame)


def test_black_bars_and_hot_pixels_are_not_sight():
    frame = noisy(250, 2)
    frame[:40] = frame[-40:] = 0
    assert is_blind(frame)
    frame = noisy(5, 2)
    frame[100:300:20, 100:500:30] = 255
    assert is_blind(frame)


@pytest.mark.parametrize(
    "frame",
    [
        scene((40, 40, 42, 42)),
        scene((0, 0, 4, 4)),
        scene((10, 56, 40, 62)),
        scene((900, 900, 920, 920), size=(1920, 1080)),
        scene((300, 200, 310, 206), size=(640, 360), level=0),
        street()[0],
        street(height=28, width=28)[0],
        street()[0] // 5,
        street()[0] // 5 + 190,
        cv2.add(street(height=360, width=640)[0] // 2, noisy(60, 30)),
    ],
)
def test_a_plain_dark_foggy_or_noisy_scene_is_seen(frame):
    assert not is_blind(frame)


def test_real_nights_are_seen_and_a_lens_cap_is_not(data):
    assert not [path for path in (data / "wild" / "val" / "night").iterdir() if is_blind(read_image(path))]
    assert all(is_blind(frame.image) for frame in Reading(open_video(data / "awkward" / "lens-cap.mp4"), 2))


@pytest.mark.parametrize("size", SIZES[1:])
@pytest.mark.parametrize(("colour", "words"), [((0, 0, 0), "NO SIGNAL"), ((0, 0, 255), "Video Loss")])
def test_a_no_signal_card_is_blind_but_a_thing_on_a_flat_ground_is_not(size, colour, words):
    (width, height), scale = size, size[0] / 500
    card, ground = (np.full((height, width, 3), colour, np.uint8) for _ in range(2))
    cv2.putText(card, words, (width // 3, height // 2), 0, scale, (255, 255, 255), round(2 * scale))
    assert is_blind(cv2.imdecode(cv2.imencode(".jpg", card, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], 1))
    ground[height // 2 :][: height // 20, width // 3 : width // 2] = 200
    assert not is_blind(ground)
