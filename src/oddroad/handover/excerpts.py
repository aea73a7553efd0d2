"""The seconds around an accepted event as one MCAP, with its boxes inside: Foxglove needs nothing else."""

from collections.abc import Collection

from oddroad.core.overlay import encode_jpeg
from oddroad.handover.annotations import clocks_of
from oddroad.handover.ros2 import Ros2Writer, ros_time
from oddroad.handover.scenes import Accepted
from oddroad.media.bags.storage import SECOND
from oddroad.media.bags.topic import BagTopic
from oddroad.media.recording import Reading, Recording, slot_of
from oddroad.writers.foxglove import ROS_TYPE, LabelledBox, image_annotations

_MARGIN_SECONDS = 2.0
_REACH_SECONDS = 10.0  # from the best frame, for a thing that stays in view
_VIDEO_RATE = 10.0
_CLEARED_AFTER_NS = SECOND // 2


def write_excerpt(writer: Ros2Writer, thing: Accepted, recording: Recording, topics: Collection[str]) -> None:
    """Of a bag it has the camera's messages, and those of `topics`. Of any other recording, JPEG pictures."""
    best = thing.kept.best
    frames = [frame for frame in thing.kept.frames if frame.recording == best.recording]
    frames = [frame for frame in frames if abs(frame.time - best.time) <= _REACH_SECONDS]
    start, end = max(0.0, frames[0].time - _MARGIN_SECONDS), frames[-1].time + _MARGIN_SECONDS
    if isinstance(recording, BagTopic):
        topic = f"{recording.topic}/oddroad"
        for channel, message in recording.raw_messages(start, end, topics):
            writer.copy(channel, message.log_ns, message.data)
    else:
        topic = "/camera/oddroad"
        _add_pictures(writer, recording, start, end)
    for frame in frames:
        log_ns, stamp_ns = clocks_of(frame)
        sighting = thing.kept.sighting(frame)
        boxes = [LabelledBox(sighting.box, thing.category, sighting.on_path)]
        writer.add(topic, ROS_TYPE, log_ns, image_annotations(ros_time(stamp_ns), boxes))
    writer.add(topic, ROS_TYPE, log_ns + _CLEARED_AFTER_NS, {})


def _add_pictures(writer: Ros2Writer, recording: Recording, start: float, end: float) -> None:
    for frame in Reading(recording, _VIDEO_RATE, slot_of(start, _VIDEO_RATE), slot_of(end, _VIDEO_RATE) + 1):
        log_ns = round((frame.time or 0.0) * SECOND)
        header = {"stamp": ros_time(log_ns), "frame_id": "camera"}
        picture = {"header": header, "format": "jpeg", "data": encode_jpeg(frame.image, 80)}
        writer.add("/camera", "sensor_msgs/msg/CompressedImage", log_ns, picture)
