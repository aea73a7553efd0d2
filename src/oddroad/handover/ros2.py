"""An MCAP in the profile of ROS 2, the only one that `rosbags` opens. Other messages are converted to it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from mcap.writer import Writer
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from oddroad.core.errors import OddroadError
from oddroad.media.bags.fields import DEFINITIONS, MALFORMED, read_fields, type_of
from oddroad.media.bags.storage import SECOND, Channel
from oddroad.writers.foxglove import ROS_DEFINITIONS

_CALIBRATION = (
    "builtin_interfaces/Time timestamp\nstring frame_id\nuint32 width\nuint32 height\n"
    "string distortion_model\nfloat64[] d\nfloat64[9] k\nfloat64[9] r\nfloat64[12] p"
)
# Reliable. The durability is 1 for a topic whose last messages go to late subscribers, and else 2.
_QOS = (
    "- {history: 1, depth: 10, reliability: 1, durability: %d, deadline: {sec: 0, nsec: 0},"
    " lifespan: {sec: 0, nsec: 0}, liveliness: 1, liveliness_lease_duration: {sec: 0, nsec: 0},"
    " avoid_ros_namespace_conventions: false}"
)


class Ros2Writer:
    def __init__(self, writer: Writer, notify: Callable[[str], object]) -> None:
        self._writer, self._notify = writer, notify
        self._channels: dict[Channel, int] = {}

    def add(self, topic: str, message_type: str, log_ns: int, fields: Mapping[str, Any]) -> None:
        data = _store().serialize_cdr(_message(message_type, fields), message_type)
        self._write(_channel(topic, message_type, _store()), log_ns, data)

    def copy(self, channel: Channel, log_ns: int, data: bytes) -> None:
        name = type_of(channel).replace("/", "/msg/")
        try:
            if channel.encoding == "ros1":
                store = _store_of_ros1(name, channel.schema)
                self._write(_channel(channel.topic, name, store), log_ns, store.ros1_to_cdr(data, name))
            elif channel.encoding != "cdr" and name in _store().fielddefs:
                fields = {key.lower(): value for key, value in read_fields(channel, data).items()}
                self.add(channel.topic, name, log_ns, fields | {"timestamp": ros_time(fields["stamp_ns"])})
            else:
                self._write(channel, log_ns, data)
                if channel.encoding != "cdr":
                    self._notify(f"{channel.topic} is not in ROS's encoding, so rosbags refuses its excerpts")
        except (OddroadError, SerdeError, TypesysError, *MALFORMED):
            self._notify(f"messages of {channel.topic} are corrupt, and were left out")

    def _write(self, channel: Channel, log_ns: int, data: bytes | memoryview) -> None:
        if channel not in self._channels:
            schema = self._writer.register_schema(
                channel.message_type, channel.schema_encoding, channel.schema
            )
            metadata = {"offered_qos_profiles": _QOS % (1 if channel.topic.endswith("tf_static") else 2)}
            self._channels[channel] = self._writer.register_channel(
                channel.topic, channel.encoding, schema, metadata
            )
        self._writer.add_message(self._channels[channel], log_ns, bytes(data), publish_time=log_ns)


@contextmanager
def ros2_writer(path: Path, notify: Callable[[str], object]) -> Iterator[Ros2Writer]:
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start(profile="ros2", library="oddroad")
        yield Ros2Writer(writer, notify)
        writer.finish()


def ros_time(nanoseconds: int) -> dict[str, int]:
    return {"sec": nanoseconds // SECOND, "nanosec": nanoseconds % SECOND}


@cache
def _channel(topic: str, name: str, store: Typestore) -> Channel:
    return Channel(topic, name, "cdr", store.generate_msgdef(name, ros_version=2)[0].encode(), "ros2msg")


@cache
def _store() -> Typestore:
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, text in (
        DEFINITIONS | ROS_DEFINITIONS | {"foxglove_msgs/msg/CameraCalibration": _CALIBRATION}
    ).items():
        store.register(get_types_from_msg(text, name))
    return store


@cache
def _store_of_ros1(name: str, definition: bytes) -> Typestore:
    """The bag's own types. But ROS 2's header has no number, and its calibration's names are in lower case."""
    renewed = "builtin_interfaces/msg/Time", "std_msgs/msg/Header", "sensor_msgs/msg/CameraInfo"
    store = get_typestore(Stores.EMPTY)
    own = get_types_from_msg(definition.decode(), name)
    store.register({key: (_store().fielddefs if key in renewed else own)[key] for key in own})
    return store


def _message(name: str, fields: Mapping[str, Any]) -> object:
    """What is missing from `fields` is zero or empty."""
    definition = _store().fielddefs[name][1]
    return _store().types[name](
        *(_value(form, detail, fields.get(field)) for field, (form, detail) in definition)
    )


def _value(form: Nodetype, detail: Any, value: Any) -> Any:
    if form == Nodetype.BASE:
        return value or ("" if detail[0] == "string" else 0)
    if form == Nodetype.NAME:
        return _message(detail, value or {})
    (item_form, item_detail), length = detail
    if item_form == Nodetype.NAME:
        return [_message(item_detail, item) for item in value or ()]
    if item_detail[0] == "uint8":
        return np.frombuffer(value, np.uint8)
    return np.array(value or [0] * length, item_detail[0])
