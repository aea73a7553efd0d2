"""Runs the example node against stand-ins for rclpy, with messages of ROS's real definitions.

`ros/run` runs it under the real one.
"""

import runpy
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from tracking.worlds import detect, square, street, with_things

import oddroad
from oddroad.tracking.tracker import Tracker

HERE = Path(__file__).parent
PACKAGE = HERE.parents[1] / "examples/oddroad_ros"
STORE = get_typestore(Stores.ROS2_JAZZY)
for path in HERE.glob("ros/vision_msgs/msg/*.msg"):
    STORE.register(get_types_from_msg(path.read_text(), f"vision_msgs/msg/{path.stem}"))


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

    def declare_parameter(self, name, value, descriptor):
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


@pytest.fixture
def node(monkeypatch):
    modules = {
        "rclpy": SimpleNamespace(),
        "rclpy.executors": SimpleNamespace(ExternalShutdownException=None),
        "rcl_interfaces.msg": SimpleNamespace(ParameterDescriptor=dict),
        "rclpy.node": SimpleNamespace(Node=Node),
        "rclpy.qos": SimpleNamespace(QoSProfile=dict, ReliabilityPolicy=SimpleNamespace(BEST_EFFORT=2)),
        **{f"{package}.msg": Messages(package) for package in ("sensor_msgs", "vision_msgs")},
    }
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)

    def detector(frame):
        return replace(detect(frame), blind=not frame.any())

    monkeypatch.setattr(
        oddroad,
        "load",
        lambda *_, **__: SimpleNamespace(tracker=lambda camera: Tracker(detector, camera=camera)),
    )
    return runpy.run_path(str(PACKAGE / "oddroad_ros/node.py"))["OddroadNode"]()


def test_the_launch_file_names_the_nodes_parameters_and_topics(node):
    launch = ElementTree.parse(PACKAGE / "launch/oddroad.launch.xml")
    arguments = {one.get("name") for one in launch.iter("arg")}
    for one in launch.iter("param"):
        assert one.get("name") in arguments & node.settings.keys()
        assert one.get("value") == f"$(var {one.get('name')})"
    assert {one.get("from") for one in launch.iter("remap")} == {*node.callbacks, "scan", "detections"}


def test_the_node_publishes_detections_and_a_scan(node):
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
    assert scan.ranges[mirrored] == scan.ranges[0] == np.inf  # the outermost leaves the picture early

    image.data = 0 * image.data
    node.callbacks["image"](image)
    assert 2 < node.sent["scan"].ranges.min() <= node.sent["scan"].ranges.max() < 4

    errors = []
    node.get_logger = lambda: SimpleNamespace(error=lambda line, **_: errors.append(line))
    image.data = image.data[:100]
    node.callbacks["image"](image)
    assert len(errors) == 1
