"""Scenes of known geometry are drawn with OpenCV's projection, and measured with ours."""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from magenta import MagentaDetector
from media.synthetic import scene

from oddroad.core.decision import Decision
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.labels import ROAD
from oddroad.core.objects import build_result
from oddroad.media.calibration import Calibration
from oddroad.tracking.camera import Camera
from oddroad.tracking.mount import Mount
from oddroad.tracking.tracker import Tracker

SIZE = 1280, 720
MATRIX = np.array([[800, 0, 650], [0, 790, 350], [0, 0, 1.0]])
LENSES = {
    "none": ("plumb_bob", [0.0] * 5),
    "barrel": ("plumb_bob", [-0.32, 0.11, 0.002, -0.001, -0.012]),
    "rational": ("rational_polynomial", [0.5, -0.05, 0.001, 0.001, 0.0, 0.85, 0.02, 0.0]),
    "fisheye": ("equidistant", [-0.03, 0.01, -0.004, 0.001]),
}


def project(points, height, pitch, lens, matrix=MATRIX):
    """From (right, above the ground, ahead) in metres to pixels."""
    model, distortion = LENSES[lens]
    points = np.array([[(right, height - up, ahead) for right, up, ahead in points]], float)
    projector = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    turn = np.array([math.radians(pitch), 0, 0])
    return projector(points, turn, np.zeros(3), matrix, np.array(distortion))[0].reshape(-1, 2)


def camera_of(height, pitch, lens):
    return Camera.from_intrinsics(height, MATRIX, SIZE, LENSES[lens][1], LENSES[lens][0], pitch)


def board(camera, lens, left, right, ahead, bottom=0.0, matrix=MATRIX, **options):
    """The tracked result of an upright board, 0.5 m tall, on endless road."""
    edge = np.linspace(left, right, 9)
    corners = [(x, bottom, ahead) for x in edge] + [(x, bottom + 0.5, ahead) for x in edge[::-1]]
    outline = project(corners, camera.height, camera.pitch, lens, matrix)
    drawn = cv2.fillPoly(np.zeros(SIZE[::-1], np.uint8), [np.int32(outline * 16)], 1, shift=4)
    result = build_result(
        drawn * np.float32(2) - 1, np.full((9, 16), ROAD, np.uint8), drawn.shape, Decision()
    )
    return Tracker(None, camera=camera, min_frames=1, **options).follow(result, 0)


@pytest.mark.parametrize("lens", LENSES)
@pytest.mark.parametrize(("height", "pitch"), [(1.4, 0), (0.8, 12), (2.5, -2)])
def test_distances_are_within_five_percent(height, pitch, lens):
    camera = camera_of(height, pitch, lens)
    for right, ahead in [(0, 7), (-4, 7), (5, 10), (1, 20)]:
        result = board(camera, lens, right - 0.15, right + 0.15, ahead)
        (found,) = result.objects
        distance, bearing = math.hypot(right, ahead), math.degrees(math.atan2(right, ahead))
        assert found.distance == pytest.approx(distance, rel=0.05)
        assert found.bearing == pytest.approx(bearing, abs=0.3)
        assert found.in_corridor == (abs(right) < 1.25)
        bearings, ranges = camera.range_scan(result)
        assert ranges[abs(bearings - bearing).argmin()] == pytest.approx(distance, rel=0.05)
        assert ranges[abs(bearings - 10).argmin()] == 50


def test_a_field_of_view_is_across_the_frame():
    focal = 640 / math.tan(math.radians(35))
    matrix = np.array([[focal, 0, 639.5], [0, focal, 359.5], [0, 0, 1]])
    camera = Camera(height=1.4, fov=70, pitch=5)
    result = board(camera, "none", 2.9, 3.1, 8, matrix=matrix)
    assert result.objects[0].distance == pytest.approx(math.hypot(2.9, 8), rel=0.01)
    assert camera.range_scan(result).bearings[[0, -1]] == pytest.approx([-35.5, 35.5], abs=1)


@pytest.mark.parametrize(("left", "right", "inside"), [(-3, 3, True), (0.9, 3, True), (1.1, 3, False)])
def test_any_part_in_the_corridor_counts(left, right, inside):
    assert (
        board(camera_of(1.4, 5, "none"), "none", left, right, 8, corridor=2).objects[0].in_corridor is inside
    )


def test_above_the_horizon_there_is_no_place():
    (found,) = board(camera_of(1.4, 5, "barrel"), "barrel", -1, 1, 10, bottom=2).objects
    assert (found.distance, found.bearing, found.in_corridor) == (None, None, None)


def test_a_thing_at_the_lower_edge_is_at_the_nearest_ground_and_blocks_only_its_own_heading():
    score = np.full((180, 320), -1, np.float32)
    score[150:, :30] = 5
    result = build_result(score, np.full((45, 80), ROAD, np.uint8), score.shape, Decision())
    camera = Camera(0.8, 70, 10)
    place = camera.locate([(15, 180)], score.shape)
    bearings, ranges = camera.range_scan(result, max_range=8)
    assert np.interp(place.bearing, bearings, ranges) == pytest.approx(place.distance, rel=0.03)
    assert ranges[np.abs(ranges * np.sin(np.radians(bearings))) < 0.5].min() == 8


def test_a_blind_camera_has_no_range():
    result = build_result(np.zeros((9, 16), np.float32), None, (720, 1280), Decision(), blind=True)
    assert not Camera(1.4, 70).range_scan(result).ranges.any()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from(list(LENSES)), st.floats(0, 1280), st.floats(0, 720))
def test_the_lens_undoes_opencvs_projection_into_the_corners(name, x, y):
    lens = camera_of(1, 0, name).lens
    ((right, down, ahead),) = directions = lens.directions(np.array([[x, y]]), (720, 1280))
    assert project([(right, -down, ahead)], 0, 0, name)[0] + 0.5 == pytest.approx([x, y], abs=0.05)
    assert lens.points(directions, (360, 640))[0] == pytest.approx([x / 2, y / 2], abs=0.05)


def test_a_frame_of_other_proportions_is_refused_with_nothing_in_it():
    with pytest.raises(UsageError, match="calibrated at 1280×720"):
        Tracker(MagentaDetector(), camera=camera_of(1, 0, "none")).update(scene(size=(64, 48)))


def test_a_mount_takes_its_lens_from_the_recording_if_it_has_none():
    assert (
        Mount.parse("1.4,70,3").camera()
        == Mount.parse("fov=70, pitch=3, height=1.4").camera()
        == Camera(1.4, 70, 3)
    )
    assert Mount.parse("1.4,70,roll=2").camera() == Camera(1.4, 70, None, 2)
    calibration = Calibration(*SIZE, 800, 790, 650, 350, tuple(LENSES["barrel"][1]))
    assert Mount.parse("height=1.4,pitch=0").camera(calibration) == camera_of(1.4, 0, "barrel")
    with pytest.raises(OddroadError, match="no CameraInfo"):
        Mount.parse("1.4").camera(None)


@pytest.mark.parametrize(
    "text", ["", "fov=70", "1,20,3,4,5", "1,roll=90", "height=-1", "1.4,1.2", "1.4,70,nan", "1,tilt=3"]
)
def test_a_bad_mount_is_refused(text):
    with pytest.raises(UsageError, match="camera"):
        Mount.parse(text)
