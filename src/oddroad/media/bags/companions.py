"""What a bag's other topics say about a camera: its calibration, and where it was."""

import math
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from oddroad.core.errors import OddroadError
from oddroad.media.bags.fields import MALFORMED, read_fields, type_of
from oddroad.media.bags.storage import Channel
from oddroad.media.calibration import Calibration

_CALIBRATION_TYPES = ("sensor_msgs/CameraInfo", "foxglove_msgs/CameraCalibration")
_WORD = re.compile(r"[Hh]26[45]|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_TELLS_CAMERAS_APART = re.compile(
    r"front|rear|back|left|right|side|top|bottom|upper|lower|cent(er|re)|wide|narrow|tele|near|far|fisheye|\d+"
)
_FIX_TYPES = ("sensor_msgs/NavSatFix", "foxglove_msgs/LocationFix")


def is_fix(channel: Channel) -> bool:
    return type_of(channel) in _FIX_TYPES


def place_of(channel: Channel, data: bytes) -> tuple[float, float] | None:
    """Latitude and longitude, or None if the receiver had no fix."""
    try:
        fields = read_fields(channel, data)
        place = float(fields["latitude"]), float(fields["longitude"])
        has_fix = "status" not in fields or fields["status"].status >= 0
    except (OddroadError, *MALFORMED):
        return None
    return place if has_fix and any(place) and all(map(math.isfinite, place)) else None


def calibration_topic(camera: str, cameras: Iterable[str], channels: Iterable[Channel]) -> str | None:
    """By ROS's convention it lies in the camera's namespace: /front/image/compressed has /front/camera_info."""
    topics = sorted({channel.topic for channel in channels if type_of(channel) in _CALIBRATION_TYPES})
    own = PurePosixPath("/", camera)
    for namespace in (own, *own.parents):
        if nearest := [topic for topic in topics if PurePosixPath("/", topic).parent == namespace]:
            # Beside /front_camera_info there may be /rear_camera_info; and /camera_info may be another camera's.
            named = [topic for topic in nearest if _stem(topic) and _names(topic, own.relative_to(namespace))]
            is_shared = namespace.name == "" and any(_top(other) != _top(camera) for other in cameras)
            plain = [topic for topic in nearest if not _stem(topic) and not is_shared]
            return max(named or plain, key=lambda topic: len(_stem(topic)), default=None)
    return None


def calibration_in(channel: Channel, data: bytes, camera: str) -> Calibration | None:
    """None if the message is corrupt, or all zeros as from a camera that was never calibrated."""
    try:
        fields = {name.lower(): value for name, value in read_fields(channel, data).items()}
        is_rectified = bool(_words(camera) & {"rect", "rectified"}) and fields["p"][0] > 0
        places = (0, 5, 2, 6) if is_rectified else (0, 4, 2, 5)
        fx, fy, cx, cy = (float(fields["p" if is_rectified else "k"][place]) for place in places)
        distortion = () if is_rectified else tuple(map(float, fields["d"]))
        width, height = int(fields["width"]), int(fields["height"])
        if (region := fields.get("roi")) and region.width and region.height:
            width, height, cx, cy = region.width, region.height, cx - region.x_offset, cy - region.y_offset
        across, down = fields.get("binning_x") or 1, fields.get("binning_y") or 1
        model = "plumb_bob" if is_rectified else str(fields["distortion_model"]) or "plumb_bob"
    except (OddroadError, *MALFORMED):
        return None
    if not (min(fx, fy, width, height) > 0 and all(map(math.isfinite, (fx, fy, cx, cy, *distortion)))):
        return None
    intrinsics = fx / across, fy / down, cx / across, cy / down
    return Calibration(width // across, height // down, *intrinsics, distortion, model)


def _words(name: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(name)}


def _stem(topic: str) -> set[str]:
    """What a calibration topic's name says of its camera."""
    return _words(PurePosixPath(topic).name) - {"camera", "info", "calibration"}


def _names(topic: str, camera: PurePosixPath) -> bool:
    """front_camera_info names front_image_raw, but neither frontal_image nor front_left_image."""
    stem, words = _stem(topic), _words(str(camera))
    return stem <= words and not any(map(_TELLS_CAMERAS_APART.fullmatch, words - stem))


def _top(topic: str) -> str:
    return topic.lstrip("/").partition("/")[0]
