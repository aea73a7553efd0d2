"""Red things and blue ones have a token each. The mascot is blue."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from tracking.worlds import BLUE, noisy, square, street, with_things

from oddroad import Detector, Scorer, Scores
from oddroad.calibration.recurrence import Drive
from oddroad.models.memory import ALIKE, UNLIKE

MASCOT, AHEAD = (square(60, 150, 20), BLUE), square(150, 90, 20)
WAY = [street(1.5 * n) for n in range(24)]


class Colours(Scorer):
    fingerprint = "colours"

    def __call__(self, frame):
        red, green, blue = (
            cv2.resize(frame, (80, 45), interpolation=cv2.INTER_NEAREST).astype(int).transpose(2, 0, 1)
        )
        is_red, is_blue = red > green + 100, blue > green + 100
        layout = np.zeros(red.shape, np.uint8)
        layout[18:] = 1
        return Scores(
            10.0 * (is_red | is_blue) - 5, layout, np.dstack([is_red, is_blue, ~(is_red | is_blue)])
        )


def learnt(frames, mascot=MASCOT):
    results = Detector(Colours()).batch([with_things(frame, mascot) for frame in frames])
    tokens = [np.array([found.embedding.round() for found in result.objects]) for result in results]
    drive = Drive(results, tokens)
    return {("red", "blue")[one.argmax()] for one in drive.sparing_what_passed(np.concatenate(drive.normal))}


@pytest.mark.parametrize("start", range(0, 21, 3))
@pytest.mark.parametrize("length", [3, 12])
def test_what_passes_once_is_not_learnt_wherever_it_falls(start, length):
    frames = [with_things(frame, *[AHEAD] * (start <= n < start + length)) for n, frame in enumerate(WAY)]
    assert learnt(frames) == {"blue"}


@pytest.mark.parametrize("at", [0, 8, 15])
def test_nor_is_what_the_vehicle_stands_behind(at):
    rng = np.random.default_rng(0)
    waiting = [with_things(noisy(WAY[at], rng), AHEAD) for _ in range(30)]
    assert learnt([*WAY[:at], *waiting, *WAY[at + 1 : 16]]) == {"blue"}


@pytest.mark.parametrize("direction", [1, -1])
def test_nor_what_it_nears_or_leaves_all_the_way(direction):
    sides = [round(300 / (40 - 1.3 * n)) for n in range(24)]
    frames = [
        with_things(frame, square(160 - side // 2, 78, side)) for frame, side in zip(WAY, sides, strict=True)
    ]
    assert learnt(frames[::direction]) == {"blue"}


@pytest.mark.parametrize("top", [100, 140, 160])
def test_nor_what_crosses_slowly_however_near_the_bonnet(top):
    frames = [with_things(frame, square(100 + 8 * n, top, 20)) for n, frame in enumerate(WAY)]
    assert learnt(frames) == {"blue"}


def test_nor_what_two_cameras_or_two_copies_show_once_each():
    assert learnt(2 * [with_things(frame, *[AHEAD] * (n in (5, 6))) for n, frame in enumerate(WAY[:14])]) == {
        "blue"
    }


def test_a_short_way_teaches_only_what_is_at_the_bonnet_and_a_standstill_nothing():
    frames = [with_things(frame, AHEAD) for frame in WAY]
    assert learnt(frames[:6]) == {"blue"}
    assert learnt(frames[:1] * 12) == set()


@pytest.mark.parametrize("likeness", [0.75, 0.88])
def test_a_thing_that_is_somewhat_like_the_mascot_is_spared_and_the_mascot_is_still_silenced(likeness):
    looks = np.float32([[(1 - likeness**2) ** 0.5, likeness, 0], [0, 1, 0], [0, 0, 1]])

    class Alike(Colours):
        def __call__(self, frame):
            scores = super().__call__(frame)
            return replace(scores, tokens=scores.tokens @ looks)

    frames = [with_things(frame, MASCOT, *[AHEAD] * (n in (7, 8))) for n, frame in enumerate(WAY)]
    results = Detector(Alike()).batch(frames)
    drive = Drive(results, [np.array([found.embedding for found in result.objects]) for result in results])
    thing, mascot, _ = (looks @ drive.sparing_what_passed(np.concatenate(drive.normal)).T).max(1)
    assert thing <= UNLIKE < ALIKE <= mascot


def test_a_sticker_and_what_recurs_all_along_are_learnt():
    frames = [with_things(frame, *[square(200, 120)] * (n % 5 == 1)) for n, frame in enumerate(WAY)]
    assert learnt(frames, (square(40, 20), BLUE)) == {"red", "blue"}
