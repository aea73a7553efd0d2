"""A message's fields, whichever way it is encoded."""

import base64
import json
import struct
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from oddroad.core.errors import OddroadError
from oddroad.media.bags.storage import MAX_CHUNK_BYTES, SECOND, Channel, decompress

ENCODINGS = ("ros1", "cdr", "protobuf", "json")
MALFORMED = (
    KeyError,
    ValueError,
    TypeError,
    IndexError,
    AttributeError,
    AssertionError,
    OverflowError,
    struct.error,
)

_FOXGLOVE_START = "builtin_interfaces/Time timestamp\nstring frame_id\n"
_FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
# What rosbags does not know already. Bags of ROS 2 Humble and before hold no definitions.
DEFINITIONS = {
    "foxglove_msgs/msg/CompressedImage": f"{_FOXGLOVE_START}uint8[] data\nstring format",
    "foxglove_msgs/msg/CompressedVideo": f"{_FOXGLOVE_START}uint8[] data\nstring format",
    "foxglove_msgs/msg/RawImage": f"{_FOXGLOVE_START}uint32 width\nuint32 height\nstring encoding\nuint32 step\n"
    "uint8[] data",
    _FFMPEG_PACKET: "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\nuint8 flags\n"
    "bool is_bigendian\nuint8[] data",
}
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

Fields = dict[str, Any]
Deserialiser = tuple[Callable[[bytes], Fields], tuple[type[Exception], ...]]
"""A function from bytes to a message's fields, and the errors that its library raises."""


def type_of(channel: Channel) -> str:
    """One spelling for ROS 1, ROS 2 and Foxglove, such as `foxglove_msgs/RawImage`."""
    return channel.message_type.replace("/msg/", "/").replace("foxglove.", "foxglove_msgs/")


def read_fields(channel: Channel, data: bytes) -> Fields:
    """With the message's own timestamp as `stamp_ns`."""
    deserialise, errors = _deserialiser(channel)
    try:
        return deserialise(unpacked_message(channel, data))
    except errors + MALFORMED as error:
        raise OddroadError(f"a {channel.message_type} message is corrupt") from error


def unpacked_message(channel: Channel, data: bytes) -> bytes:
    """Undoes `ros2 bag record --compression-mode message`. Raises ValueError if that fails."""
    is_packed = channel.encoding == "cdr" and data.startswith(_ZSTD_MAGIC)
    return decompress(data, "zstd", MAX_CHUNK_BYTES) if is_packed else data


@lru_cache(maxsize=1024)
def with_schema(channel: Channel) -> Channel:
    """Fills in the definition of a well-known ROS 2 type, if the bag has none."""
    store = _known_types("cdr")
    if channel.schema or channel.encoding != "cdr" or channel.message_type not in store.fielddefs:
        return channel
    definition, _ = store.generate_msgdef(channel.message_type, ros_version=2)
    return channel._replace(schema=definition.encode(), schema_encoding="ros2msg")


@lru_cache(maxsize=256)
def _deserialiser(channel: Channel) -> Deserialiser:
    match channel.encoding:
        case "ros1" | "cdr":
            return _ros_deserialiser(channel)
        case "protobuf":
            return _protobuf_deserialiser(channel)
        case "json":
            return _from_json, (RecursionError,)
    raise OddroadError(f"the message encoding {channel.encoding!r} is not supported")


def _ros_deserialiser(channel: Channel) -> Deserialiser:
    from rosbags.serde import SerdeError
    from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

    name, store = type_of(channel).replace("/", "/msg/"), _known_types(channel.encoding)
    # The packet's fields differ between versions of its package.
    is_settled = name in store.fielddefs and name != _FFMPEG_PACKET
    if not is_settled and channel.schema and channel.schema_encoding in ("ros1msg", "ros2msg"):
        store = get_typestore(Stores.EMPTY)
        try:
            store.register(get_types_from_msg(channel.schema.decode(), name))
        except (TypesysError, SyntaxError, *MALFORMED) as error:
            raise OddroadError(f"the schema of {channel.message_type} is corrupt") from error
    deserialise_message = store.deserialize_ros1 if channel.encoding == "ros1" else store.deserialize_cdr

    def deserialise(data: bytes) -> Fields:
        message = deserialise_message(data, name)
        stamp = message.header.stamp if hasattr(message, "header") else message.timestamp
        return {**vars(message), "stamp_ns": stamp.sec * SECOND + stamp.nanosec}

    return deserialise, (SerdeError, TypesysError, RecursionError)


@cache
def _known_types(encoding: str) -> Any:
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC if encoding == "ros1" else Stores.ROS2_HUMBLE)
    for name, definition in DEFINITIONS.items():
        store.register(get_types_from_msg(definition, name))
    return store


def _protobuf_deserialiser(channel: Channel) -> Deserialiser:
    from google.protobuf import descriptor_pb2, message_factory
    from google.protobuf.message import DecodeError

    try:
        files = descriptor_pb2.FileDescriptorSet.FromString(channel.schema).file
        message_class = message_factory.GetMessages(files)[channel.message_type]
    except (DecodeError, *MALFORMED) as error:
        raise OddroadError(f"the schema of {channel.message_type} is corrupt") from error

    def deserialise(data: bytes) -> Fields:
        message = message_class.FromString(data)
        fields = {field.name: getattr(message, field.name) for field in message.DESCRIPTOR.fields}
        stamp = fields.get("timestamp")
        return {**fields, "stamp_ns": stamp.seconds * SECOND + stamp.nanos if stamp else 0}

    return deserialise, (DecodeError,)


def _from_json(data: bytes) -> Fields:
    fields = json.loads(data)
    stamp = fields.get("timestamp", {"sec": 0, "nsec": 0})
    fields["stamp_ns"] = int(stamp["sec"]) * SECOND + int(stamp["nsec"])
    return fields | {"data": base64.b64decode(fields.get("data", ""))}
