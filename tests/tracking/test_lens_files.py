"""Each file is of a camera 1.4 m high, which must place the point 5 m right and 6 m ahead at 7.81 m."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import yaml
from detecting.command import run
from media.synthetic import drive, write_video

from oddroad import Camera
from oddroad.core.errors import UsageError
from oddroad.tracking.mount import Mount

MATRIX = np.array([[600, 0, 642], [0, 590, 357], [0, 0, 1.0]])
SKEWED = MATRIX + 30 * np.eye(3, k=1) * [0, 1, 0]
BARREL, FISHEYE = np.array([-0.32, 0.11, 0.002, -0.001, 0]), np.array([-0.02, 0.004, -0.003, 0.0004])
POINT, STILL = np.array([[[5, 1.4, 6.0]]]), np.zeros(3)
IN_BARREL = cv2.projectPoints(POINT, STILL, STILL, MATRIX, BARREL)[0].ravel() + 0.5
IN_FISHEYE, IN_SKEWED = (
    cv2.fisheye.projectPoints(POINT, STILL, STILL, MATRIX, FISHEYE, alpha=alpha)[0].ravel() + 0.5
    for alpha in (0, 30 / 600)
)
SIZE = {"image_width": 1280, "image_height": 720}
WINDOW = {"x_offset": 160, "y_offset": 90, "height": 600, "width": 1000, "do_rectify": False}


def stored(matrix):
    matrix = np.atleast_2d(matrix)
    return {"rows": len(matrix), "cols": matrix.shape[1], "data": matrix.ravel().tolist()}


ROS = SIZE | {
    "camera_name": "front",
    "camera_matrix": stored(MATRIX),
    "distortion_model": "plumb_bob",
    "distortion_coefficients": stored(BARREL),
    "rectification_matrix": stored(np.eye(3)),
    "projection_matrix": stored(np.eye(3, 4)),
}
ROS_FISHEYE = ROS | {"distortion_model": "equidistant", "distortion_coefficients": stored(FISHEYE)}
ECHO = {
    "header": {"stamp": {"sec": 1, "nanosec": 2}, "frame_id": "front"},
    "height": 720,
    "width": 1280,
    "distortion_model": "plumb_bob",
    "d": BARREL.tolist(),
    "k": MATRIX.ravel().tolist(),
    "r": np.eye(3).ravel().tolist(),
    "p": np.eye(3, 4).ravel().tolist(),
    "binning_x": 0,
    "binning_y": 0,
    "roi": dict.fromkeys(WINDOW, 0),
}
KALIBR = {
    "T_cam_imu": np.eye(4).tolist(),
    "cam_overlaps": [],
    "camera_model": "pinhole",
    "distortion_coeffs": BARREL[:4].tolist(),
    "distortion_model": "radtan",
    "intrinsics": [600, 590, 642, 357],
    "resolution": [1280, 720],
    "rostopic": "/cam0/image_raw",
}
KALIBR_FISHEYE = KALIBR | {"distortion_model": "equidistant", "distortion_coeffs": FISHEYE.tolist()}
NESTED = SIZE | {"camera_matrix": MATRIX.tolist(), "dist_coeff": [BARREL.tolist()]}


def written(tmp_path, content):
    content = yaml.safe_dump(content) if isinstance(content, dict) else content
    (tmp_path / "front").write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / "front"


def distance(path, pixel, shape=(720, 1280)):
    return Camera.from_calibration(path, height=1.4).locate([pixel], shape).distance


@pytest.mark.parametrize(
    ("content", "pixel"),
    [
        (ROS, IN_BARREL),
        ("\ufeff" + yaml.safe_dump(ROS).replace("\n", "\r\n"), IN_BARREL),
        (yaml.safe_dump(ECHO).encode("utf-16"), IN_BARREL),
        ("%YAML:1.0\n---\n" + yaml.safe_dump(ROS), IN_BARREL),
        (ROS_FISHEYE, IN_FISHEYE),
        (ROS_FISHEYE | {"distortion_model": "kannala_brandt"}, IN_FISHEYE),
        (ROS_FISHEYE | {"camera_matrix": stored(SKEWED)}, IN_SKEWED),
        (yaml.safe_dump_all([ECHO, ECHO]) + "---\nheader: [", IN_BARREL),
        ({key.upper() if len(key) == 1 else key: value for key, value in ECHO.items()}, IN_BARREL),
        ({"cam0": KALIBR}, IN_BARREL),
        ({"cam0": KALIBR_FISHEYE}, IN_FISHEYE),
        (NESTED, IN_BARREL),
        (json.dumps(NESTED, indent="\t"), IN_BARREL),
    ],
    ids=lambda value: "",
)
def test_files_of_ros_kalibr_and_scripts(tmp_path, content, pixel):
    assert distance(written(tmp_path, content), pixel) == pytest.approx(7.81, abs=0.01)


@pytest.mark.parametrize("suffix", [".yaml", ".xml", ".json"])
@pytest.mark.parametrize(
    ("values", "pixel"),
    [
        (SIZE | {"fisheye_model": 0, "camera_matrix": MATRIX, "distortion_coefficients": BARREL}, IN_BARREL),
        (
            SIZE | {"fisheye_model": 1, "camera_matrix": MATRIX, "distortion_coefficients": FISHEYE},
            IN_FISHEYE,
        ),
        (
            {
                "cameraResolution": np.int32([[1280, 720]]),
                "cameraMatrix": MATRIX,
                "dist_coeffs": BARREL,
                "dist_coeffs_std_dev": BARREL / 9,
            },
            IN_BARREL,
        ),
    ],
)
def test_files_that_opencv_writes(tmp_path, suffix, values, pixel):
    path = tmp_path / f"front{suffix}"
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.write("calibration_time", "Mon 4 Jan 10:00:00")
    storage.writeComment("flags: +fix_k4")
    storage.write("image_points", np.random.default_rng(0).random((100, 54, 2), np.float32))
    for key, value in values.items():
        storage.write(key, value)
    storage.release()
    assert path.stat().st_size > 2**16
    assert distance(path, pixel) == pytest.approx(7.81, abs=0.01)


@pytest.mark.parametrize("binning", [(0, 0), (2, 2), (2, 1)])
def test_the_frames_of_a_window_with_binning(tmp_path, binning):
    info = ECHO | {"roi": WINDOW, "binning_x": binning[0], "binning_y": binning[1]}
    across, down = np.maximum(binning, 1)
    pixel, path = (IN_BARREL - (160, 90)) / (across, down), written(tmp_path, info)
    assert distance(path, pixel, (600 // down, 1000 // across)) == pytest.approx(7.81, abs=0.01)
    message = SimpleNamespace(**info | {"roi": SimpleNamespace(**WINDOW)})
    assert Camera.from_camera_info(message, height=1) == Mount.parse(f"1,calibration={path}").camera()


def test_one_camera_of_a_chain_is_named(tmp_path):
    path = written(tmp_path, {"cam0": KALIBR, "cam1": KALIBR_FISHEYE})
    assert distance(f"{path}#cam1", IN_FISHEYE) == pytest.approx(7.81, abs=0.01)
    with pytest.raises(UsageError, match="cam0, cam1: name one"):
        distance(path, IN_BARREL)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "cannot be read"),
        (b"\x89PNG\xff\x00", "cannot be read"),
        ("a: 1\nb: [1,\nc: }", "line 3"),
        ('{"a": 1,\n}', "line 2"),
        ('<?xml version="1.0"?>\n<opencv_storage>\n<a>1</b>', "OpenCV cannot read it: line 3"),
        ("a: 1", "no camera_matrix"),
        (ROS | {"camera_matrix": stored(0 * MATRIX)}, "not calibrated"),
        (ROS | {"camera_matrix": stored(MATRIX.T)}, "camera_matrix must have the rows"),
        (ROS | {"camera_matrix": ["1,5"]}, "camera_matrix: it must be a list of numbers"),
        (ROS | {"distortion_model": "double_sphere"}, "distortion_model"),
        (ROS | {"fisheye_model": 1}, "disagree"),
        (ROS | {"xi": 0.9}, "cannot use xi"),
        (ROS | {"use_fisheye": True}, "cannot use use_fisheye"),
        (ROS | {"roi": [1, 2, 3, 4]}, "roi"),
        (ROS | {"roi": WINDOW | {"x_offset": 400}}, "roi reaches beyond"),
        (ROS | {"distortion_coefficients": [0.1] * 14}, "at most 8"),
        (NESTED | {"dist_coeff": FISHEYE.tolist()}, "add distortion_model"),
        (SIZE | {"camera_matrix": MATRIX.tolist(), "radial": [-0.3]}, "no distortion_coefficients"),
        (SIZE | {"camera_matrix": MATRIX.tolist(), "distortion_model": "plumb_bob"}, "no distortion_coeff"),
        (SIZE | {"camera_matrix": MATRIX.tolist()}, "no distortion_coefficients"),
        (ROS | {"image_width": 10**400}, "image_width"),
        ({"cam0": KALIBR | {"resolution": [10**400, 360]}}, "resolution"),
        (NESTED | {"dist_coeff": [], "k1": -0.3}, "cannot use k1"),
        (NESTED | {"camera_type": "fisheye"}, "cannot use camera_type"),
        (NESTED | {"dist_coeff": [10**400]}, "dist_coeff"),
        (ROS | {"distortion_coefficients": stored(BARREL) | {"data": [-0.32]}}, "rows and cols need 5"),
        (ROS | {"image_width": 1920, "image_height": 1080}, "camera_matrix has its centre"),
        (ROS | {"camera_matrix": stored(MATRIX / [[1280], [720], [1]])}, "camera_matrix has its centre"),
        ({"cam0": KALIBR | {"resolution": [640, 360]}}, "intrinsics has its centre"),
        ({"camera_matrix": MATRIX.tolist()}, "no image_width"),
        ({"cam0": KALIBR | {"camera_model": "omni"}}, "camera_model"),
        ({"cam0": KALIBR | {"distortion_model": "fov"}}, "distortion_model"),
    ],
    ids=lambda value: "",
)
def test_what_cannot_be_used_is_refused_in_one_line_with_the_cause(tmp_path, content, cause):
    with pytest.raises(UsageError, match=rf"^[^\n]*front: .*{cause}[^\n]*$"):
        Camera.from_calibration(written(tmp_path, content), height=1)


@pytest.mark.parametrize("command", ["detect", "scan"])
def test_a_calibration_of_other_proportions_is_refused_on_a_clear_road(tmp_path, capsys, command):
    video, camera = write_video(tmp_path / "a.mp4", drive(1)), f"1.4,calibration={written(tmp_path, ROS)}"
    done = run(capsys, command, video, "-o", tmp_path / "out", "--camera", camera)
    assert done.status
    assert "a.mp4" in done.err
    assert "other proportions" in done.err
    assert not (tmp_path / "out").exists()
