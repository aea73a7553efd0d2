"""Starts the installed node, plays the drawn scene to it as a camera driver would, and checks what comes back."""

import math
import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import rclpy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan
from vision_msgs.msg import Detection2DArray

from oddroad import KINDS
from oddroad.media import scene

PICTURE = scene.draw_scene(ball=(-2, 9))[0]
INFO = CameraInfo(width=scene.WIDTH, height=scene.HEIGHT, distortion_model="plumb_bob", d=[0.0] * 5)
INFO.k = [scene.FOCAL, 0.0, 639.5, 0.0, scene.FOCAL, 359.5, 0.0, 0.0, 1.0]


def raw(pixels, encoding):
    height, width = pixels.shape[:2]
    return Image(height=height, width=width, step=pixels[0].nbytes, encoding=encoding, data=pixels.tobytes())


def drive(name, images, *parameters):
    """The answers to each image, which is sent until the node has answered it thrice."""
    arguments = [word for one in (f"height:={scene.CAMERA_HEIGHT}", *parameters) for word in ("-p", one)]
    process = subprocess.Popen([sys.argv[1], "--ros-args", "-r", f"__ns:=/{name}", *arguments])
    camera, heard = rclpy.create_node("camera", namespace=name), []
    info = camera.create_publisher(CameraInfo, "camera_info", 1)
    frames = camera.create_publisher(type(images[0]), "image", 1)
    camera.create_subscription(LaserScan, "scan", heard.append, 1)
    camera.create_subscription(Detection2DArray, "detections", heard.append, 1)
    try:
        for image in images:
            answers, deadline = 0, time.monotonic() + 120
            while answers < 3:
                assert process.poll() is None and time.monotonic() < deadline, "the node does not answer"
                heard.clear()
                image.header.stamp = camera.get_clock().now().to_msg()
                info.publish(INFO)
                if isinstance(image, Image):
                    frames.publish(raw(PICTURE[:2, :2], "no_such_encoding"))
                    time.sleep(0.1)
                frames.publish(image)
                for _ in range(10):
                    rclpy.spin_once(camera, timeout_sec=0.2 * (len(heard) < 2))
                answer = {type(one): one for one in heard if one.header.stamp == image.header.stamp}
                answers += len(answer) == 2
            yield answer[Detection2DArray].detections, answer[LaserScan]
    finally:
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0


def check_ball(detections, scan):
    place = detections[0].results[0].pose.pose.position
    print(f"x {place.x:.2f}, y {place.y:.2f}:", [one.hypothesis.class_id for one in detections[0].results])
    assert math.dist((place.x, place.y), (9, 2)) < 1.4
    assert all(one.hypothesis.class_id in KINDS for one in detections[0].results[1:])
    beam = round((math.atan2(2, 9) - scan.angle_min) / scan.angle_increment)
    assert 7 < scan.ranges[beam] < 10
    assert max(scan.ranges) == math.inf


rclpy.init()
usb_cam = raw(cv2.cvtColor(PICTURE, cv2.COLOR_RGB2YUV_YUY2), "yuv422_yuy2")
settings = "reliable:=true", "roll:=0", "max_range:=15"
seeing, (nothing, wall) = drive("usb", [usb_cam, raw(0 * PICTURE, "rgb8")], *settings)
check_ball(*seeing)
assert not nothing and 3 < min(wall.ranges) <= max(wall.ranges) < 7

jpeg = CompressedImage(format="jpeg", data=cv2.imencode(".jpg", np.rot90(PICTURE)[..., ::-1])[1].tobytes())
settings = "compressed:=true", "rotate:=90", "fov:=60", "pitch:=2", "max_range:=15"
(on_its_side,) = drive("side", [jpeg], *settings)
check_ball(*on_its_side)
print("The node works.")
