"""Camera messages of ROS and Foxglove, in each of their encodings."""

import base64
import json
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.media.bags.raw_pixels import decode_raw
from oddroad.media.bags.storage import MAX_CHUNK_BYTES, SECOND, Channel, decompress
from oddroad.media.images import decode_image

_FOXGLOVE_START = "builtin_interfaces/Time timestamp\nstring frame_id\n"
_FOXGLOVE_FIELDS = {
    "CompressedImage": "uint8[] data\nstring format",
    "CompressedVideo": "uint8[] data\nstring format",
    "RawImage": "uint32 width\nuint32 height\nstring encoding\nuint32 step\nuint8[] data",
}
_CAMERA_TYPES = {"sensor_msgs/Image", "sensor_msgs/CompressedImage"} | {
    f"{package}{name}" for package in ("foxglove.", "foxglove_msgs/") for name in _FOXGLOVE_FIELDS
}
_VIDEO_CODECS = {"h264": "h264", "h265": "hevc", "hevc": "hevc", "vp9": "vp9", "av1": "libdav1d"}
_MALFORMED = (KeyError, ValueError, TypeError, IndexError, AssertionError, struct.error)
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@dataclass(frozen=True)
class CameraMessage:
    stamp_ns: int
    data: Any
    format: str
    """The compression, or the pixel encoding of a raw image."""
    raw_layout: tuple[int, int, int, bool] | None
    """Width, height, step and whether big-endian; None if compressed."""

    @property
    def is_depth(self) -> bool:
        return self.format.upper().startswith(("16UC1", "32FC1")) or "compressedDepth" in self.format

    @property
    def video_codec(self) -> str | None:
        """FFmpeg's name for the decoder, if this is a packet of a video."""
        return _VIDEO_CODECS.get(self.format.lower())

    def pixels(self) -> NDArray[np.uint8]:
        if self.raw_layout:
            return decode_raw(self.data, self.format, *self.raw_layout)
        image = decode_image(BytesIO(self.data), "the message")
        # image_transport compresses a Bayer mosaic as a grey picture: "bayer_rggb8; jpeg compressed ".
        original, _, compression = self.format.partition(";")
        if original.startswith("bayer_") and "bgr" not in compression and "rgb" not in compression:
            height, width, _ = image.shape
            return decode_raw(image[..., 0].tobytes(), original.replace("16", "8"), width, height, width)
        return image


def is_camera(channel: Channel) -> bool:
    return channel.message_type.replace("/msg/", "/") in _CAMERA_TYPES


def parse(channel: Channel, data: bytes) -> CameraMessage:
    deserialise, errors = _deserialiser(channel)
    try:
        fields = deserialise(data)
        if "encoding" in fields:
            layout = fields["width"], fields["height"], fields["step"], bool(fields.get("is_bigendian"))
            return CameraMessage(fields["stamp_ns"], fields["data"], fields["encoding"], layout)
        return CameraMessage(fields["stamp_ns"], fields["data"], fields["format"], None)
    except errors + _MALFORMED as error:
        raise OddroadError(f"a {channel.message_type} message is corrupt") from error


Deserialiser = tuple[Callable[[bytes], dict[str, Any]], tuple[type[Exception], ...]]
"""A function from bytes to a message's fields with `stamp_ns`, and the errors that its library raises."""


@cache
def _deserialiser(channel: Channel) -> Deserialiser:
    match channel.encoding:
        case "ros1" | "cdr":
            return _ros_deserialiser(channel)
        case "protobuf":
            return _protobuf_deserialiser(channel)
        case "json":
            return _from_json, ()
    raise OddroadError(f"the message encoding {channel.encoding!r} is not supported")


def _ros_deserialiser(channel: Channel) -> Deserialiser:
    from rosbags.serde import SerdeError

    store = _typestore(channel.encoding)
    message_type = channel.message_type.replace("/msg/", "/").replace("foxglove.", "foxglove_msgs/")
    message_type = message_type.replace("/", "/msg/")

    def deserialise(data: bytes) -> dict[str, Any]:
        if channel.encoding == "ros1":
            message = store.deserialize_ros1(data, message_type)
        else:
            if data.startswith(_ZSTD_MAGIC):  # recorded with --compression-mode message
                data = decompress(data, "zstd", MAX_CHUNK_BYTES)
            message = store.deserialize_cdr(data, message_type)
        stamp = message.header.stamp if hasattr(message, "header") else message.timestamp
        return {**vars(message), "stamp_ns": stamp.sec * SECOND + stamp.nanosec}

    return deserialise, (SerdeError,)


@cache
def _typestore(encoding: str) -> Any:
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC if encoding == "ros1" else Stores.ROS2_HUMBLE)
    for name, fields in _FOXGLOVE_FIELDS.items():
        store.register(get_types_from_msg(_FOXGLOVE_START + fields, f"foxglove_msgs/msg/{name}"))
    return store


def _protobuf_deserialiser(channel: Channel) -> Deserialiser:
    from google.protobuf import descriptor_pb2, message_factory
    from google.protobuf.message import DecodeError

    try:
        files = descriptor_pb2.FileDescriptorSet.FromString(channel.schema).file
        message_class = message_factory.GetMessages(files)[channel.message_type]
    except (DecodeError, KeyError, TypeError) as error:
        raise OddroadError(f"the schema of {channel.message_type} is corrupt") from error

    def deserialise(data: bytes) -> dict[str, Any]:
        message = message_class.FromString(data)
        fields = {field.name: getattr(message, field.name) for field in message.DESCRIPTOR.fields}
        return {**fields, "stamp_ns": fields["timestamp"].ToNanoseconds()}

    return deserialise, (DecodeError,)


def _from_json(data: bytes) -> dict[str, Any]:
    fields = json.loads(data)
    stamp_ns = fields["timestamp"]["sec"] * SECOND + fields["timestamp"]["nsec"]
    return {**fields, "data": base64.b64decode(fields["data"]), "stamp_ns": stamp_ns}
