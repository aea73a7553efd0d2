"""A ROS 2 node: `image` and `camera_info` in; `detections` and `scan` out.

python examples/ros2_node.py --ros-args -p height:=1.4 -p pitch:=5.0 \\
    -r image:=/camera/image_raw -r camera_info:=/camera/camera_info

Both outputs are in `ground_frame`: on the ground under the camera, with x ahead and y to the left.
"""

import math
from dataclasses import replace

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image, LaserScan
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

import oddroad

CHANNELS = {"rgb8": (3, [0, 1, 2]), "bgr8": (3, [2, 1, 0]), "bgra8": (4, [2, 1, 0]), "mono8": (1, [0, 0, 0])}
MAX_RANGE = 30.0


def to_rgb(image):
    if image.encoding not in CHANNELS:
        raise ValueError(f"publish one of {', '.join(CHANNELS)}, not {image.encoding}")
    depth, order = CHANNELS[image.encoding]
    rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)
    return rows[:, : image.width * depth].reshape(image.height, image.width, depth)[..., order]


def to_detection(found):
    x0, y0, x1, y1 = map(float, found.box)
    guess = ObjectHypothesisWithPose()
    guess.hypothesis.class_id = "anomaly_on_path" if found.on_path else "anomaly"
    guess.hypothesis.score = (1 + math.tanh(found.score / 2)) / 2  # from log-odds
    place = guess.pose.pose.position
    if found.distance is None:
        place.x = place.y = math.nan
    else:
        angle = -math.radians(found.bearing)  # ROS turns to the left
        place.x, place.y = found.distance * math.cos(angle), found.distance * math.sin(angle)
    detection = Detection2D()
    detection.id, detection.results = str(found.id), [guess]
    if found.kind:
        named = ObjectHypothesisWithPose()
        named.hypothesis.class_id, named.hypothesis.score = found.kind, max(found.kind_chances)
        named.pose = guess.pose
        detection.results.append(named)
    detection.bbox.center.position.x, detection.bbox.center.position.y = (x0 + x1) / 2, (y0 + y1) / 2
    detection.bbox.size_x, detection.bbox.size_y = x1 - x0, y1 - y0
    return detection


def to_scan(bearings, ranges):
    scan = LaserScan()
    scan.angle_min, scan.angle_max = -math.radians(bearings[-1]), -math.radians(bearings[0])
    scan.angle_increment = math.radians(bearings[1] - bearings[0])
    scan.range_min, scan.range_max = 0.0, MAX_RANGE
    scan.ranges = np.where(ranges < MAX_RANGE, ranges, np.inf)[::-1].tolist()
    return scan


class OddroadNode(Node):
    def __init__(self):
        super().__init__("oddroad")
        defaults = {"model": "fast", "height": 1.4, "pitch": 0.0, "ground_frame": "camera_ground"}
        self.settings = {name: self.declare_parameter(name, value).value for name, value in defaults.items()}
        self.detector, self.tracker = oddroad.load(self.settings["model"]), None
        self.detections = self.create_publisher(Detection2DArray, "detections", 1)
        self.scan = self.create_publisher(LaserScan, "scan", 1)
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        self.create_subscription(CameraInfo, "camera_info", self.on_camera_info, newest)
        self.create_subscription(Image, "image", self.on_image, newest)

    def on_camera_info(self, info):
        if self.tracker is None:
            height, pitch = self.settings["height"], self.settings["pitch"]
            self.tracker = self.detector.tracker(
                camera=oddroad.Camera.from_camera_info(info, height=height, pitch=pitch)
            )

    def on_image(self, image):
        if self.tracker is None:
            return
        stamp = image.header.stamp
        result = self.tracker.update(to_rgb(image), stamp.sec + stamp.nanosec / 1e9)
        # Nav2 erases a range of 0 with the footprint, so a blind camera puts a wall at the nearest ground.
        scan = to_scan(*self.tracker.camera.range_scan(replace(result, blind=False), max_range=MAX_RANGE))
        detections = Detection2DArray()
        detections.detections = [to_detection(found) for found in result.objects]
        for message in (scan, detections, *detections.detections):
            message.header.stamp, message.header.frame_id = stamp, self.settings["ground_frame"]
        self.detections.publish(detections)
        self.scan.publish(scan)


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(OddroadNode())
