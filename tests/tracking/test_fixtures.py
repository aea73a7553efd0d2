"""What is fixed to the camera is dropped; what stands or travels in front of it never is."""

import cv2
import numpy as np
import pytest
from tracking.worlds import BLUE, HORIZON, RED, detect, noisy, square, street, texture, with_things

from oddroad.tracking.camera import Camera
from oddroad.tracking.observation import observe
from oddroad.tracking.replay import replay
from oddroad.tracking.track import Track
from oddroad.tracking.tracker import Tracker
from oddroad.tracking.tracks import Tracks

EMBLEM, CAPTION, AHEAD = square(170, 150, 14), (10, 6, 70, 16), square(150, 90, 20)
DRIVE = [street(1.5 * n) for n in range(20)]


def reported(frames, fps=10):
    tracker = Tracker(detect)
    return [[found.box for found in tracker.update(frame, n / fps).objects] for n, frame in enumerate(frames)]


def test_an_emblem_and_a_caption_are_learnt_and_stay_learnt_at_a_standstill():
    rng = np.random.default_rng(0)
    found = reported(with_things(noisy(frame, rng), EMBLEM, CAPTION) for frame in DRIVE + DRIVE[-1:] * 40)
    assert sorted(found[2]) == [CAPTION, EMBLEM]
    assert not any(found[15:])


def test_a_fixture_is_not_free_and_ends_a_range_in_case_it_is_an_obstacle():
    tracker = Tracker(detect)
    for n, frame in enumerate(DRIVE):
        result = tracker.update(with_things(frame, EMBLEM), n / 10)
    assert not result.free[155, 175]
    assert result.own[155, 175]
    assert result.nearest_obstacle[175] == HORIZON
    camera = Camera(1.4, 70, 4.5)
    place = camera.locate([(177, EMBLEM[3])], result.score.shape)
    bearings, ranges = camera.range_scan(result)
    assert np.interp(place.bearing, bearings, ranges) == pytest.approx(place.distance, rel=0.05)


def test_an_obstacle_within_a_fixtures_box_is_reported():
    hull = [(100, 164, 220, 174), (100, 120, 110, 174), (210, 120, 220, 174)]
    calm_water = (90, 110, 230, 180), (120, 120, 120)
    frames = [with_things(frame, calm_water, *hull) for frame in DRIVE]
    frames += [with_things(frames[-1], square(156, 134, 6))] * 5
    found = reported(frames)
    assert not any(found[15:20])
    assert all(found[21:])


@pytest.mark.parametrize("obstacle", [(160, 128, 196, 156), (176, 140, 200, 160), square(60, 150, 14)])
def test_an_obstacle_at_the_emblem_is_reported(obstacle):
    frames = [with_things(frame, EMBLEM) for frame in DRIVE]
    frames += [with_things(DRIVE[-1], (obstacle, BLUE), EMBLEM)] * 30
    assert all(reported(frames)[21:])


def passing_train(n):
    image = DRIVE[0].copy()
    image[: HORIZON + 25] = np.roll(texture(2, (HORIZON + 25, 320)), 17 * n, 1).clip(0, 255)[..., None]
    return image


def waves(n):
    image = DRIVE[0].copy()
    image[HORIZON:] = texture(n, image[HORIZON:].shape[:2]).clip(0, 255)[..., None]
    return image


def snow(n):
    image = DRIVE[0].copy()
    for x, y in np.random.default_rng(n).integers((320, 180), size=(60, 2)).tolist():
        cv2.circle(image, (x, y), 1, (200, 200, 200), -1)
    return image


STANDSTILLS = {
    "noise": lambda n: noisy(DRIVE[0], np.random.default_rng(n), 12),
    "noise on a plain scene": lambda n: noisy(np.full_like(DRIVE[0], 100), np.random.default_rng(n), 12),
    "flashing light": lambda n: (DRIVE[0] * (0.3 + 0.7 * (n % 2))).astype(np.uint8),
    "train": passing_train,
    "waves": waves,
    "snow": snow,
}


@pytest.mark.parametrize("name", STANDSTILLS)
@pytest.mark.slow
def test_an_obstacle_at_a_standstill_is_never_dropped(name):
    """It stands just where an emblem would."""
    assert all(reported(with_things(STANDSTILLS[name](n), EMBLEM) for n in range(60))[1:])


@pytest.mark.parametrize("pixels", [0.5, 2, 6])
@pytest.mark.slow
def test_an_obstacle_is_kept_when_the_camera_shakes(pixels):
    scene, rng = with_things(DRIVE[0], EMBLEM), np.random.default_rng(0)
    moves = (np.column_stack([np.eye(2), rng.normal(0, pixels, 2)]) for _ in range(60))
    tracker = Tracker(detect)
    for n, move in enumerate(moves):
        result = tracker.update(
            cv2.warpAffine(scene, move, (320, 180), borderMode=cv2.BORDER_REFLECT), n / 10
        )
        assert not result.fixtures


@pytest.mark.slow
def test_a_still_frame_is_reported_for_ten_minutes():
    rng = np.random.default_rng(0)
    results = [detect(noisy(with_things(DRIVE[0], EMBLEM, AHEAD), rng)) for _ in range(8)]
    tracker = Tracker(detect)
    found = [tracker.follow(results[rng.integers(8)], n / 2).objects for n in range(1200)]
    assert {tuple(sorted(seen.id for seen in objects)) for objects in found[1:]} == {(1, 2)}


@pytest.mark.parametrize("box", [AHEAD, square(140, 120, 24), (120, 60, 200, 180), square(250, 100, 20)])
@pytest.mark.parametrize("bend", [0, 6])
@pytest.mark.slow
def test_a_thing_that_travels_ahead_is_never_dropped(box, bend):
    frames = (with_things(street(1.5 * n, bend * min(n, 20)), box) for n in range(40))
    assert all(reported(frames)[1:])


@pytest.mark.slow
def test_a_drop_over_the_road_is_learnt_from_bends_in_both_directions():
    frames = []
    for n in range(60):
        frames.append(street(0.4 * n, 70 * np.sin(n / 7)))
        cv2.circle(frames[-1], (160, 100), 8, RED, -1)
    found = reported(frames)
    assert found[5]
    assert not any(found[50:])


@pytest.mark.parametrize("flagged_until", [5, 20])
def test_a_replay_drops_what_it_later_learns_to_be_a_fixture(flagged_until):
    def observed(n):
        result = detect(with_things(DRIVE[n], EMBLEM, *[square(100 - 8 * n, 100 + 5 * n)] * (n < 5)))
        if n >= flagged_until:
            result.objects.clear()
        return observe(result), n / 2, n

    tracks = [item for item in replay(map(observed, range(20)), Tracks()) if isinstance(item, Track)]
    assert [track.first.sighting.box for track in tracks] == [square(100, 100)]
