"""Messages in the encoding of ROS 2, the only one that `rosbags` opens in an MCAP."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from oddroad.core.errors import OddroadError
from oddroad.media.bags.fields import DEFINITIONS, MALFORMED, read_fields, type_of
from oddroad.media.bags.messages import is_camera
from oddroad.media.bags.storage import SECOND, Channel, Message
from oddroad.writers.foxglove import ROS_DEFINITIONS
from oddroad.writers.mcap import Logged

_CALIBRATION = (
    "builtin_interfaces/Time timestamp\nstring frame_id\nuint32 width\nuint32 height\n"
    "string distortion_model\nfloat64[] d\nfloat64[9] k\nfloat64[9] r\nfloat64[12] p"
)


def encoded(topic: str, name: str, log_ns: int, fields: Mapping[str, Any]) -> Logged:
    return (
        _channel(topic, name, _store()),
        log_ns,
        bytes(_store().serialize_cdr(_message(name, fields), name)),
    )


def has_ros_form(channel: Channel) -> bool:
    is_known = is_camera(channel) or type_of(channel) == "foxglove_msgs/CameraCalibration"
    return is_known or channel.encoding in ("cdr", "ros1")


def converted(logged: Iterable[tuple[Channel, Message]], notify: Callable[[str], object]) -> Iterator[Logged]:
    """Those that have a ROS form."""
    for channel, message in logged:
        name = type_of(channel).replace("/", "/msg/")
        try:
            if channel.encoding == "cdr":
                yield channel, message.log_ns, message.data
            elif channel.encoding == "ros1":
                store = _store_of_ros1(name, channel.schema)
                data = bytes(store.ros1_to_cdr(message.data, name))
                yield _channel(channel.topic, name, store), message.log_ns, data
            elif has_ros_form(channel):
                fields = {key.lower(): value for key, value in read_fields(channel, message.data).items()}
                fields["timestamp"] = ros_time(fields["stamp_ns"])
                yield encoded(channel.topic, name, message.log_ns, fields)
        except (OddroadError, SerdeError, TypesysError, *MALFORMED):
            notify(f"messages of {channel.topic} are corrupt, and were left out")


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
