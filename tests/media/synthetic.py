"""Small recordings in every format. Footage is a list of (seconds, RGB frame)."""

import base64
import json
from fractions import Fraction
from functools import cache

import av
import numpy as np
from google.protobuf import descriptor_pb2, message_factory, timestamp_pb2
from mcap.writer import Writer as McapWriter
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from oddroad.core.overlay import encode_jpeg

MAGENTA = (255, 0, 255)
EPOCH_NS = 1_700_000_000_123_456_789
LATENCY_NS = 30_000_000
"""How much earlier a message's own stamp is than its log time."""


def scene(*boxes, size=(96, 64), level=90):
    """A grey frame with magenta boxes. A wall on the horizon keeps it from counting as blind."""
    width, height = size
    frame = np.full((height, width, 3), level, np.uint8)
    frame[height // 3 : height // 2, width // 8 : width // 3] = level // 3
    for x0, y0, x1, y1 in boxes:
        frame[y0:y1, x0:x1] = MAGENTA
    return frame


def drive(seconds, things=(), fps=10):
    """`things` are (start, end, box), shown from start up to end."""
    times = [index / fps for index in range(round(seconds * fps))]
    return [(time, scene(*(box for start, end, box in things if start <= time < end))) for time in times]


def numbered(count, fps=10):
    """Frames that spell their index in bars, which `number_of` reads back after lossy coding."""
    bits = np.arange(count)[:, None] >> np.arange(12) & 1
    return [
        (
            index / fps,
            np.broadcast_to((40 + 170 * row).repeat(8).astype(np.uint8)[:, None], (64, 96, 3)).copy(),
        )
        for index, row in enumerate(bits)
    ]


def number_of(image):
    return int((image[32, 4::8, 1] > 125) @ (1 << np.arange(12)))


def write_video(path, footage, codec="libx264", rotation=0, gop=20, b_frames=2, muxer=None, more=""):
    """`more` adds to the parameters of x264 or x265."""
    params = f"keyint={gop}:bframes={b_frames}:scenecut=0{more}"
    options = {
        "libx264": {"preset": "ultrafast", "x264-params": params},
        "libx264rgb": {"preset": "ultrafast", "qp": "0"},  # lossless
        "libx265": {"preset": "ultrafast", "x265-params": f"{params}:log-level=none:pools=none"},
    }.get(codec, {})
    with av.open(str(path), "w", options=muxer or {}) as container:
        stream = container.add_stream(codec, rate=10, options=options)
        stream.height, stream.width = footage[0][1].shape[:2]
        tick = Fraction(1, 10) if path.suffix in (".avi", ".h264", ".hevc") else Fraction(1, 30000)
        stream.time_base = stream.codec_context.time_base = tick
        stream.pix_fmt = "rgb24" if codec == "libx264rgb" else "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        for time, image in footage:
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts, frame.time_base = round(time / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_tracks(path, *tracks, tags=None, prepare=lambda stream: None, pixel_format="yuv420p"):
    """Each track is a list of RGB arrays or PyAV frames, at 10 a second. `prepare` may tag each stream."""
    with av.open(str(path), "w", options={"movflags": "use_metadata_tags"}) as container:
        container.metadata.update(tags or {})
        streams = [container.add_stream("libx264", 10, {"preset": "ultrafast", "qp": "4"}) for _ in tracks]
        tracks = [
            [
                av.VideoFrame.from_ndarray(item, format="rgb24") if hasattr(item, "shape") else item
                for item in track
            ]
            for track in tracks
        ]
        for stream, track in zip(streams, tracks, strict=True):
            stream.width, stream.height, stream.pix_fmt = track[0].width, track[0].height, pixel_format
            prepare(stream)
        for stream, track in zip(streams, tracks, strict=True):
            container.mux([packet for frame in (*track, None) for packet in stream.encode(frame)])
    return path


def write_sequence(folder, footage):
    folder.mkdir(parents=True)
    for index, (_, image) in enumerate(footage):
        Image.fromarray(image).save(folder / f"frame{index}.png")
    return folder


def write_ros1(path, topics, kind="jpeg", compression=None):
    """`topics` maps names to footage. `kind` is jpeg, raw or h264. A raw /depth claims to be depth."""
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = 8000
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with writer:
        _write_ros(writer, topics, kind, is_ros1=True)
    return path


def write_ros2(path, topics, kind="jpeg", storage="SQLITE3", compression=None):
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        _write_ros(writer, topics, kind, is_ros1=False)
    return path


def write_messages(path, entries):
    """A ROS 1 bag if `path` ends in .bag, else a ROS 2 one. `entries` are (topic, log time, stamp, type, fields).

    Times are seconds after EPOCH_NS. Fields that are left out are zero.
    """
    is_ros1 = path.suffix == ".bag"
    store, connections = _typestore(is_ros1), {}
    serialise = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    storage = rosbag2.StoragePlugin["MCAP" if "mcap" in path.name else "SQLITE3"]
    with (
        rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=8, storage_plugin=storage) as writer
    ):
        for topic, logged, stamp, name, fields in entries:
            name = name.replace("/", "/msg/")
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, name, typestore=store)
            header = {"stamp": dict(zip(("sec", "nanosec"), divmod(log_ns(stamp), 10**9), strict=True))}
            message = _message(store, name, {"header": header, **fields})
            writer.write(connections[topic], log_ns(logged), serialise(message, name))
    return path


def jpeg_entry(image, logged, stamp=None, topic="/camera"):
    fields = {"format": "jpeg", "data": encode_jpeg(image, 95)}
    return topic, logged, logged if stamp is None else stamp, "sensor_msgs/CompressedImage", fields


def write_foxglove(path, topics, kind="jpeg", encoding="protobuf", skip=0, b_frames=0, **writer_options):
    """`kind` is jpeg, h264 or h265. `skip` leaves out the first messages, as a late recorder does."""
    name = "CompressedImage" if kind == "jpeg" else "CompressedVideo"
    descriptors, message_class = _protobuf_type(name)
    with path.open("wb") as file:
        writer = McapWriter(file, **{"chunk_size": 8000, **writer_options})
        writer.start()
        definition = ("protobuf", descriptors) if encoding == "protobuf" else ("jsonschema", b"{}")
        schema = writer.register_schema(f"foxglove.{name}", *definition)
        for topic, footage in topics.items():
            channel = writer.register_channel(topic, encoding, schema)
            for (time, _), data in list(zip(footage, payloads(footage, kind, b_frames), strict=True))[skip:]:
                seconds, nanos = divmod(log_ns(time) - LATENCY_NS, 10**9)
                if encoding == "protobuf":
                    stamp = {"seconds": seconds, "nanos": nanos}
                    message = message_class(timestamp=stamp, data=data, format=kind).SerializeToString()
                else:
                    fields = {"timestamp": {"sec": seconds, "nsec": nanos}, "format": kind}
                    message = json.dumps({**fields, "data": base64.b64encode(data).decode()}).encode()
                writer.add_message(channel, log_ns(time), message, log_ns(time))
        writer.finish()
    return path


def log_ns(time):
    return EPOCH_NS + round(time * 1e9)


def cut(path, share):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share)])
    return path


def payloads(footage, kind, b_frames=0):
    if kind == "raw":
        return [image.tobytes() for _, image in footage]
    if kind == "jpeg":
        return [encode_jpeg(image, 95) for _, image in footage]
    encoder = av.CodecContext.create(f"libx{kind[1:]}", "w")
    encoder.height, encoder.width = footage[0][1].shape[:2]
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 10)
    params = f"keyint=35:bframes={b_frames}:scenecut=0:repeat-headers=1:open-gop=0"
    quiet = ":log-level=none:pools=none" if kind == "h265" else ""
    encoder.options = {"preset": "ultrafast", f"x{kind[1:]}-params": params + quiet}
    frames = [av.VideoFrame.from_ndarray(image, format="rgb24") for _, image in footage]
    return [bytes(packet) for frame in (*frames, None) for packet in encoder.encode(frame)]


def _message(store, name, given):
    given, values = {key.lower(): value for key, value in given.items()}, []
    for field, (kind, detail) in store.fielddefs[name][1]:
        value = given.get(field.lower())
        if kind.name == "NAME":
            values.append(_message(store, detail, value or {}))
        elif kind.name == "BASE":
            values.append(value or ("" if detail[0] == "string" else 0))
        elif detail[0][0].name == "NAME":
            values.append([])
        else:
            is_bytes = isinstance(value, bytes)
            values.append(
                np.frombuffer(value, np.uint8) if is_bytes else np.array(value or [0] * detail[1], float)
            )
    return store.types[name](*values)


@cache
def _typestore(is_ros1):
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    fields = "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
    store.register(get_types_from_msg(fields, "foxglove_msgs/msg/CompressedVideo"))
    # The ROS 1 version of this package names its fields otherwise, and has one fewer.
    size, order = (
        ("int32 img_width\nint32 img_height", "")
        if is_ros1
        else ("int32 width\nint32 height", "bool is_bigendian\n")
    )
    fields = f"std_msgs/Header header\n{size}\nstring encoding\nuint64 pts\nuint8 flags\n{order}uint8[] data"
    store.register(get_types_from_msg(fields, "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"))
    store.register(
        get_types_from_msg("std_msgs/Header header\nuint8[] data", "theora_image_transport/msg/Packet")
    )
    if is_ros1:
        store.register(
            get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
        )
    return store


def _write_ros(writer, topics, kind, is_ros1):
    store = _typestore(is_ros1)
    serialise = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    name = {"jpeg": "sensor_msgs/msg/CompressedImage", "h264": "foxglove_msgs/msg/CompressedVideo"}.get(
        kind, "sensor_msgs/msg/Image"
    )
    text = store.types["std_msgs/msg/String"]("not a camera")
    entries = [(log_ns(0), writer.add_connection("/chatter", text.__msgtype__, typestore=store), text)]
    for topic, footage in topics.items():
        connection = writer.add_connection(topic, name, typestore=store)
        for (time, image), payload in zip(footage, payloads(footage, kind), strict=True):
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(log_ns(time) - LATENCY_NS, 10**9))
            header = store.types["std_msgs/msg/Header"](*[0] * is_ros1, stamp, "camera")
            data, (height, width, _) = np.frombuffer(payload, np.uint8), image.shape
            encoding = "16UC1" if "depth" in topic else "rgb8"
            fields = {
                "jpeg": (header, "rgb8; jpeg compressed bgr8", data),
                "h264": (stamp, "camera", data, kind),
            }
            message = store.types[name](
                *fields.get(kind, (header, height, width, encoding, 0, 3 * width, data))
            )
            entries.append((log_ns(time), connection, message))
    for time_ns, connection, message in sorted(entries, key=lambda entry: entry[0]):
        writer.write(connection, time_ns, serialise(message, message.__msgtype__))


@cache
def _protobuf_type(name):
    files = descriptor_pb2.FileDescriptorSet()
    timestamp_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    file = files.file.add(name=f"foxglove/{name}.proto", package="foxglove", syntax="proto3")
    file.dependency.append("google/protobuf/timestamp.proto")
    fields, types = file.message_type.add(name=name).field, descriptor_pb2.FieldDescriptorProto
    fields.add(name="timestamp", number=1, type=types.TYPE_MESSAGE, type_name=".google.protobuf.Timestamp")
    fields.add(name="data", number=2, type=types.TYPE_BYTES)
    fields.add(name="format", number=3, type=types.TYPE_STRING)
    return files.SerializeToString(), message_factory.GetMessages(files.file)[f"foxglove.{name}"]
