"""Runs the example node against stand-ins for rclpy, with messages of ROS's real definitions."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from tracking.worlds import detect, square, street, with_things

import oddroad
from oddroad.tracking.tracker import Tracker

# rosbags has the common interfaces, but not these: the fields of vision_msgs 4.1.
VISION = {
    "Point2D": ["float64 x", "float64 y"],
    "Pose2D": ["Point2D position", "float64 theta"],
    "BoundingBox2D": ["Pose2D center", "float64 size_x", "float64 size_y"],
    "ObjectHypothesis": ["string class_id", "float64 score"],
    "ObjectHypothesisWithPose": ["ObjectHypothesis hypothesis", "geometry_msgs/PoseWithCovariance pose"],
    "Detection2D": [
        "std_msgs/Header header",
        "ObjectHypothesisWithPose[] results",
        "BoundingBox2D bbox",
        "string id",
    ],
    "Detection2DArray": ["std_msgs/Header header", "Detection2D[] detections"],
}
STORE = get_typestore(Stores.ROS2_JAZZY)
for name, lines in VISION.items():
    STORE.register(get_types_from_msg("\n".join(lines), f"vision_msgs/msg/{name}"))


def default(kind, detail):
    if kind == Nodetype.NAME:
        return message(detail)
    if kind == Nodetype.BASE:
        return {"str": "", "flo": 0.0, "boo": False}.get(detail[0][:3], 0)
    (item_kind, item), length = detail
    return [] if item_kind == Nodetype.NAME else np.zeros(length, item[0])


def message(name, **values):
    """With defaults, and as strict about fields and their types as rclpy's classes are."""
    fields = {field: default(*description) for field, description in STORE.fielddefs[name][1]}

    class Strict(STORE.types[name]):
        def __setattr__(self, field, value):
            blank = name if field == "__msgtype__" else fields[field]
            if isinstance(blank, np.ndarray):
                value = np.array(value, blank.dtype)
            elif isinstance(blank, str | float | int | list):
                assert isinstance(value, type(blank)), field
            super().__setattr__(field, value)

    return Strict(**fields | values)


class Node:
    def __init__(self, name):
        self.sent, self.callbacks = {}, {}

    def declare_parameter(self, name, value):
        return SimpleNamespace(value={"pitch": 4.5}.get(name, value))

    def create_subscription(self, kind, topic, callback, quality):
        self.callbacks[topic] = callback

    def create_publisher(self, kind, topic, quality):
        def publish(sent):
            name = kind().__msgtype__
            self.sent[topic] = STORE.deserialize_cdr(STORE.serialize_cdr(sent, name), name)

        return SimpleNamespace(publish=publish)


class Messages:
    def __init__(self, package):
        self._package = package

    def __getattr__(self, name):
        if f"{self._package}/msg/{name}" not in STORE.types:
            raise AttributeError(name)
        return lambda: message(f"{self._package}/msg/{name}")


def test_the_node_publishes_detections_and_a_scan(monkeypatch):
    modules = {
        "rclpy": SimpleNamespace(),
        "rclpy.node": SimpleNamespace(Node=Node),
        "rclpy.qos": SimpleNamespace(QoSProfile=dict, ReliabilityPolicy=SimpleNamespace(BEST_EFFORT=2)),
        **{f"{package}.msg": Messages(package) for package in ("sensor_msgs", "vision_msgs")},
    }
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(
        oddroad, "load", lambda _: SimpleNamespace(tracker=lambda camera: Tracker(detect, camera=camera))
    )
    node = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "ros2_node.py"))["OddroadNode"]()

    matrix = [228.5, 0, 159.5, 0, 228.5, 89.5, 0, 0, 1]
    node.callbacks["camera_info"](message("sensor_msgs/msg/CameraInfo", width=320, height=180, k=matrix))
    on_the_left = square(75, 110)
    rows = np.pad(with_things(street(), on_the_left)[..., ::-1].reshape(180, -1), ((0, 0), (0, 8)))
    image = message(
        "sensor_msgs/msg/Image", width=320, height=180, step=968, encoding="bgr8", data=rows.ravel()
    )
    for second in (7, 8):
        image.header.stamp.sec = second
        node.callbacks["image"](image)

    (detection,), scan = node.sent["detections"].detections, node.sent["scan"]
    assert (detection.id, detection.bbox.center.position.x, detection.bbox.size_y) == ("1", 83, 16)
    assert (scan.header.stamp.sec, scan.header.frame_id) == (8, "camera_ground")
    place = detection.results[0].pose.pose.position
    assert (place.x, place.y) == pytest.approx((5.85, 2.0), rel=0.05)
    angles = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
    assert angles[-1] == pytest.approx(scan.angle_max, abs=1e-4)
    towards, mirrored = (abs(angles - side * np.arctan2(place.y, place.x)).argmin() for side in (1, -1))
    assert scan.ranges[towards] == pytest.approx(np.hypot(place.x, place.y), rel=0.05)
    assert scan.ranges[mirrored] == np.inf
