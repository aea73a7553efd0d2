"""The seconds around an accepted event as one MCAP, with its boxes inside: Foxglove needs nothing else."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path

from oddroad.core.overlay import encode_jpeg
from oddroad.events.sightings import SampledFrame
from oddroad.handover.annotations import clocks_of
from oddroad.handover.ros2 import converted, encoded, has_ros_form, ros_time
from oddroad.handover.scenes import Accepted
from oddroad.media.bags.storage import SECOND
from oddroad.media.bags.topic import BagTopic
from oddroad.media.recording import Reading, Recording, slot_of
from oddroad.writers.foxglove import ROS_TYPE, LabelledBox, image_annotations
from oddroad.writers.mcap import Logged, write_mcap

_MARGIN_SECONDS = 2.0
_REACH_SECONDS = 10.0  # from the best frame, for a thing that stays in view
_VIDEO_RATE = 10.0
_OTHER_TOPICS = "other-topics"
_CLEARED_AFTER_NS = SECOND // 2


def write_excerpt(
    path: Path,
    thing: Accepted,
    recording: Recording,
    topics: Collection[str],
    notify: Callable[[str], object],
) -> None:
    """Of a bag it has the camera's messages, and those of `topics`. Of any other recording, JPEG pictures."""
    best = thing.kept.best
    frames = [frame for frame in thing.kept.frames if frame.recording == best.recording]
    frames = [frame for frame in frames if abs(frame.time - best.time) <= _REACH_SECONDS]
    start, end = max(0.0, frames[0].time - _MARGIN_SECONDS), frames[-1].time + _MARGIN_SECONDS
    if not isinstance(recording, BagTopic):
        write_mcap(path, chain(_pictures(recording, start, end), _boxes("/camera", thing, frames)), "ros2")
        return
    logged = converted(recording.raw_messages(start, end, topics), notify)
    write_mcap(path, chain(logged, _boxes(str(recording.topic), thing, frames)), "ros2")
    if foreign := {
        one.topic for one in recording.channels() if one.topic in topics and not has_ros_form(one)
    }:
        notify(f"with no form in ROS 2, so in {_OTHER_TOPICS}/ as they are: {', '.join(sorted(foreign))}")
        (path.parent / _OTHER_TOPICS).mkdir(exist_ok=True)
        messages = recording.raw_messages(start, end, foreign)
        own = ((channel, one.log_ns, one.data) for channel, one in messages if not has_ros_form(channel))
        write_mcap(path.parent / _OTHER_TOPICS / path.name, own)


def _boxes(camera: str, thing: Accepted, frames: Sequence[SampledFrame]) -> Iterator[Logged]:
    for frame in frames:
        log_ns, stamp_ns = clocks_of(frame)
        sighting = thing.kept.sighting(frame)
        boxes = [LabelledBox(sighting.box, thing.category, sighting.on_path)]
        yield encoded(f"{camera}/oddroad", ROS_TYPE, log_ns, image_annotations(ros_time(stamp_ns), boxes))
    yield encoded(f"{camera}/oddroad", ROS_TYPE, log_ns + _CLEARED_AFTER_NS, {})


def _pictures(recording: Recording, start: float, end: float) -> Iterator[Logged]:
    for frame in Reading(recording, _VIDEO_RATE, slot_of(start, _VIDEO_RATE), slot_of(end, _VIDEO_RATE) + 1):
        log_ns = round((frame.time or 0.0) * SECOND)
        header = {"stamp": ros_time(log_ns), "frame_id": "camera"}
        picture = {"header": header, "format": "jpeg", "data": encode_jpeg(frame.image, 80)}
        yield encoded("/camera", "sensor_msgs/msg/CompressedImage", log_ns, picture)
