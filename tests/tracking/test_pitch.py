"""A camera that moves: drawn roads, seen through a turned camera by OpenCV's projection."""

import math
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tracking.worlds import texture

import oddroad
from oddroad.core.errors import UsageError
from oddroad.core.labels import OTHER, ROAD
from oddroad.core.result import Pose

SIZE, FOCAL, HEIGHT = (640, 360), 550.0, 1.4
MATRIX = np.array([[FOCAL, 0, 319.5], [0, FOCAL, 179.5], [0, 0, 1]])
FOV = 2 * math.degrees(math.atan(320 / FOCAL))
SKY = np.dstack([np.zeros((900, 900)), *[texture(0, (900, 900))] * 2]).astype(np.uint8)


class Colours(oddroad.Scorer):
    """Red is an obstacle, and the scenery has none in it."""

    def __call__(self, frame):
        red, green, _ = frame.astype(np.float32).transpose(2, 0, 1)
        layout = cv2.resize(np.uint8(np.where(red > 50, ROAD, OTHER)), None, None, 1 / 4, 1 / 4, 0)
        return oddroad.Scores(red - green - 127, layout)


def seen(pitch, roll=0.0, box=None, lines=True, wall=2000):
    """Level ground up to a `wall`, with a board that stands so many metres ahead."""
    turn = cv2.Rodrigues(np.radians([0, 0, -roll]))[0] @ cv2.Rodrigues(np.radians([pitch, 0, 0]))[0]
    far = np.array([[FOCAL, 0, 450], [0, FOCAL, 450], [0, 0, 1]])
    image = cv2.warpPerspective(SKY, MATRIX @ turn @ np.linalg.inv(far), SIZE)

    def fill(corners, colour):
        points = np.array([(right, HEIGHT - up, ahead) for right, up, ahead in corners]) @ (MATRIX @ turn).T
        cv2.fillPoly(image, [np.int32(16 * points[:, :2] / points[:, 2:])], colour, shift=4)

    def strip(left, right, colour):
        fill([(left, 0, 1), (right, 0, 1), (right, 0, wall), (left, 0, wall)], colour)

    strip(-40, 40, (100, 100, 100))
    for right in (-5, -1.8, 1.8, 5) * lines:
        strip(right - 0.1, right + 0.1, (230, 230, 230))
    if box:
        fill([(-0.3, 0, box), (0.3, 0, box), (0.3, 0.5, box), (-0.3, 0.5, box)], (255, 0, 0))
    return image


def tracker(pitch=None, roll=0, **options):
    detector = oddroad.Detector(Colours(), threshold=0, **options)
    return detector.tracker(oddroad.Camera(HEIGHT, FOV, pitch, roll), min_frames=1)


def nod(number, mount=2):
    return mount + 3 * math.sin(number)


@pytest.mark.parametrize("ahead", [7, 20])
def test_with_each_frames_pose_distances_are_within_five_percent(ahead):
    follower = tracker(pitch=20)
    for number in range(4):
        pitch, roll = nod(1.5 * number), 10 - 7 * number
        result = follower.update(seen(pitch, roll, ahead), number / 10, pitch=pitch, roll=roll)
        assert result.objects[0].distance == pytest.approx(ahead, rel=0.05)
        assert result.objects[0].bearing == pytest.approx(0, abs=0.3)
        bearings, ranges = follower.camera.range_scan(result)
        assert ranges[bearings == 0] == pytest.approx(ahead, rel=0.05)


@pytest.mark.parametrize(("mount", "roll", "lines"), [(-3, 0, True), (9, 6, True), (4, 0, False)])
def test_with_the_pitch_estimated_they_are_within_fifteen(mount, roll, lines):
    follower = tracker(roll=roll)
    for number, ahead in enumerate(np.linspace(20, 7, 14)):
        result = follower.update(seen(nod(number, mount), roll, ahead, lines), number / 10)
        (found,) = result.objects
        assert found.distance == pytest.approx(ahead, rel=0.15)
        assert abs(found.distance - ahead) < 2 * found.distance_uncertainty
        assert result.pose.pitch_uncertainty < 1 or not lines
    assert found.closing_speed == pytest.approx(10, rel=0.2)


def test_the_foot_of_a_wall_that_draws_near_is_not_the_horizon():
    follower = tracker()
    for number, wall in enumerate(np.geomspace(1000, 4, 16)):
        result = follower.update(seen(10, lines=False, wall=wall), number / 10)
    assert follower.camera.range_scan(result).ranges.max() < 5.5
    assert tracker().update(seen(0, lines=False, wall=6)).pose == (0, 0, 5)


def test_the_closing_speed_needs_a_moment_and_has_a_sign():
    follower, speeds = tracker(pitch=0), []
    for time in (0, 0.1, 0.1, 0.5, 1, 1.5, 2, 2.5):
        speeds.append(follower.update(seen(0, box=7 + 2 * abs(time - 1)), time).objects[0].closing_speed)
    assert speeds[:3] == [None] * 3
    assert (speeds[4], speeds[-1]) == pytest.approx((2, -2), abs=0.15)


def test_a_thing_too_far_to_place_has_no_closing_speed():
    follower = tracker()
    for number, pitch in enumerate([-3.8, -3.7, -3.6, -3.5]):
        (found,) = follower.update(seen(0, box=20), number / 10, pitch=pitch).objects
        assert found.distance > 100
    assert found.closing_speed is None


def test_a_closing_speed_lapses_once_the_foot_is_under_the_frame():
    follower = tracker(pitch=0)
    steps = enumerate([5.2, 4.8, 4.4, *[4.1] * 6])
    found = [follower.update(seen(0, box=ahead), number / 5).objects[0] for number, ahead in steps]
    assert {one.id for one in found} == {1}
    assert found[3].closing_speed == pytest.approx(2, abs=0.2)
    assert found[-1].closing_speed is None


@pytest.mark.parametrize("rotate", [90, 180, 270])
def test_a_camera_on_its_side_gives_the_upright_result(rotate):
    upright = tracker(pitch=3).update(picture := seen(3, box=9))
    result = tracker(pitch=3, rotate=rotate).update(np.rot90(picture, rotate // 90))
    assert np.array_equal(result.image, picture)
    assert result.objects[0].to_dict() == upright.objects[0].to_dict()
    assert tracker(rotate=rotate).detector.fingerprint != tracker().detector.fingerprint


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.sampled_from([0, 1, 2, 3]), st.integers(0, 639), st.integers(0, 359))
def test_a_calibration_is_of_the_frames_as_they_come(quarters, x, y):
    camera = oddroad.Camera.from_intrinsics(
        1, MATRIX + np.eye(3, k=2) * 30, SIZE, [-0.2, 0, 0.01, 0.02], pitch=0
    )
    marked = np.zeros(SIZE[::-1], bool)
    marked[y, x] = True
    marked = np.rot90(marked, -quarters)
    point, turned = np.argwhere(marked)[:, ::-1] + 0.5, camera.posed(None, 90 * quarters)
    leaning = camera.posed(Pose(0, 90 * quarters / 4, 0))._tilt()
    expected = camera.directions(np.array([[x, y]]) + 0.5, SIZE[::-1]) @ np.linalg.matrix_power(leaning, 4).T
    assert turned.directions(point, marked.shape) == pytest.approx(expected)
    assert turned.points(expected, marked.shape) == pytest.approx(point, abs=0.05)


def test_a_glance_at_the_sky_stops_the_robot_and_not_its_program():
    follower = tracker(pitch=5)
    assert not follower.camera.range_scan(follower.update(seen(0), pitch=-40)).ranges.any()
    follower = tracker(pitch=-20, roll=20)
    assert follower.camera.range_scan(follower.update(seen(0))).ranges.any()
    assert not follower.camera.range_scan(follower.update(seen(0), roll=0)).ranges.any()


@pytest.mark.parametrize("pose", [{"pitch": math.nan}, {"roll": 90}, {"pitch": "4"}])
def test_a_bad_pose_is_refused(pose):
    with pytest.raises(UsageError, match=next(iter(pose))):
        tracker().update(seen(0), **pose)


@pytest.mark.parametrize("height", [0.8, 1.4])
def test_the_manuals_loop_drives_until_a_wall_fills_the_view(height, monkeypatch):
    def stream(_, camera, corridor):
        follower = oddroad.Detector(Colours(), threshold=0).tracker(camera, corridor)
        return (follower.update(frame, time) for time, frame in enumerate([seen(0), seen(0, wall=2)]))

    monkeypatch.setattr(oddroad, "load", lambda model: SimpleNamespace(stream=stream))
    page, said = (Path(__file__).parents[2] / "docs/tutorials/robot.md").read_text("utf-8"), []
    code = page.split("```")[3].removeprefix("python").replace("height=1.45", f"height={height}")
    exec(code, {"print": said.append})
    assert said == ["steer +0°", "stop"]


def test_a_false_fix_leaves_no_thing_on_the_path_above_the_horizon(monkeypatch):
    monkeypatch.setattr("oddroad.tracking.pitch._vanishing_point", lambda *_: (0.2, 0.3))
    [found] = tracker().update(seen(2, box=55), 0).objects
    assert found.in_corridor and found.distance == pytest.approx(55, rel=0.3)
