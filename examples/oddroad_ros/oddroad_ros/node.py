"""A ROS 2 node: `image` and `camera_info` in; `detections` and `scan` out.

Both outputs are in `ground_frame`: on the ground under the camera, with x ahead and y to the left.
"""

import math
import sys
from contextlib import suppress

import numpy as np
import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

import oddroad
from oddroad.media.bags.messages import CameraMessage
from oddroad.tracking.camera import check_number
from oddroad.tracking.mount import Mount

PARAMETERS = {
    "model": "fast",
    "surface": "road",
    "compressed": False,
    "reliable": False,
    "rotate": 0,
    "height": 1.4,
    "fov": "auto",
    "pitch": "auto",
    "roll": 0.0,
    "max_range": 30.0,
    "ground_frame": "camera_ground",
}


def to_camera_message(image):
    data = np.frombuffer(image.data, np.uint8)
    if hasattr(image, "format"):
        return CameraMessage(0, data, image.format, None)
    return CameraMessage(0, data, image.encoding, (image.width, image.height, image.step, image.is_bigendian))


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
        along = np.array([math.cos(angle), math.sin(angle), 0, 0, 0, 0])
        guess.pose.covariance = np.outer(along, along).ravel() * found.distance_uncertainty**2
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


def to_scan(beams, is_blind, max_range):
    scan, bearings = LaserScan(), beams.bearings
    scan.angle_min, scan.angle_max = -math.radians(bearings[-1]), -math.radians(bearings[0])
    scan.angle_increment = math.radians(np.ptp(bearings) / max(len(bearings) - 1, 1))
    scan.range_min, scan.range_max = 0.0, float(max_range)
    # REP 117: a beam that meets nothing is infinite. Nav2 would erase a blind camera's 0 with the footprint.
    ranges = beams.nearest if is_blind else np.where(beams.ranges < beams.farthest, beams.ranges, np.inf)
    scan.ranges = ranges[::-1].tolist()
    return scan


class OddroadNode(Node):
    def __init__(self):
        super().__init__("oddroad")
        # ROS would refuse `pitch:=5` for not being 5.0.
        loose = {"dynamic_typing": True, "read_only": True}
        self.settings = settings = {
            name: self.declare_parameter(name, default, ParameterDescriptor(**loose)).value
            for name, default in PARAMETERS.items()
        }
        angles = {name: settings[name] for name in ("fov", "pitch", "roll") if settings[name] != "auto"}
        self.mount = Mount(settings["height"], **angles)
        check_number("max_range", settings["max_range"], 0)
        self.detector = oddroad.load(
            settings["model"], rotate=settings["rotate"], surface=settings["surface"]
        )
        self.info, self.tracker, self.bits = None, None, 8
        self.detections = self.create_publisher(Detection2DArray, "detections", 1)
        self.scan = self.create_publisher(LaserScan, "scan", 1)
        # Best effort suits every publisher, but loses a large frame with any one of its packets.
        reliability = ReliabilityPolicy.RELIABLE if settings["reliable"] else ReliabilityPolicy.BEST_EFFORT
        newest = QoSProfile(depth=1, reliability=reliability)
        self.create_subscription(CameraInfo, "camera_info", self.on_camera_info, newest)
        self.create_subscription(
            CompressedImage if settings["compressed"] else Image, "image", self.on_image, newest
        )

    def on_camera_info(self, info):
        self.info = info

    def on_image(self, image):
        try:
            self.publish(self.track(image), image.header.stamp)
        except oddroad.OddroadError as error:
            self.get_logger().error(str(error), throttle_duration_sec=5)

    def track(self, image):
        camera = self.mount.camera(self.info)
        if self.tracker is None or self.tracker.camera != camera:
            self.tracker = self.detector.tracker(camera)
        message, stamp = to_camera_message(image), image.header.stamp
        self.bits = max(self.bits, message.bits_used())  # a dark frame is not to be brightened
        return self.tracker.update(message.pixels(self.bits), stamp.sec + stamp.nanosec / 1e9)

    def publish(self, result, stamp):
        max_range = self.settings["max_range"]
        beams = self.tracker.camera.range_scan(result, max_range=max_range)
        scan, detections = to_scan(beams, result.blind, max_range), Detection2DArray()
        detections.detections = [to_detection(found) for found in result.objects]
        for message in (scan, detections, *detections.detections):
            message.header.stamp, message.header.frame_id = stamp, str(self.settings["ground_frame"])
        self.detections.publish(detections)
        if not beams.nearest.any():
            raise oddroad.OddroadError("the camera sees no ground, so there is no scan")
        self.scan.publish(scan)


def main():
    rclpy.init()
    try:
        with suppress(KeyboardInterrupt, ExternalShutdownException):
            rclpy.spin(OddroadNode())
    except oddroad.OddroadError as error:
        sys.exit(f"oddroad: {error}")


if __name__ == "__main__":
    main()
