import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import PureWindowsPath

import numpy as np
import pytest
from media.synthetic import (
    jpeg_entry,
    log_ns,
    number_of,
    numbered,
    payloads,
    scene,
    write_foxglove,
    write_messages,
    write_ros1,
    write_ros2,
)
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.overlay import encode_jpeg
from oddroad.media.bags.messages import CameraMessage
from oddroad.media.bags.raw_pixels import decode_raw
from oddroad.media.bags.sqlite_file import sqlite_uri
from oddroad.media.inputs import find_inputs, open_recordings
from oddroad.media.recording import Reading

COLOUR = {"r": 200, "g": 120, "b": 40, "a": 255}
RGB = (200, 120, 40)
YUV = {"y": 132, "u": 81, "v": 169}  # the same colour, in BT.601 with studio range


def opened(path, topics=()):
    return open_recordings(find_inputs([path]).inputs, topics, sequence_fps=1)


def mosaic(pattern):
    return np.tile(np.reshape([COLOUR[letter] for letter in pattern], (2, 2)), (3, 4))


PIXELS = {
    **{
        order: np.tile([COLOUR[letter] for letter in order], (6, 8))
        for order in ("rgb", "bgr", "rgba", "bgra")
    },
    **{f"bayer_{pattern}": mosaic(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
    "mono": np.full((6, 8), 77),
}


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2"])
@pytest.mark.parametrize("layout", PIXELS)
def test_raw_encodings(layout, dtype, padding):
    values = PIXELS[layout] if dtype == "u1" else PIXELS[layout] * 257 + 3 * (PIXELS[layout] < 255)
    rows = np.pad(values.astype(dtype).view(np.uint8), [(0, 0), (0, padding)], constant_values=9)
    encoding = f"{layout}{8 if dtype == 'u1' else 16}"
    image = decode_raw(rows.tobytes(), encoding, 8, 6, rows.shape[1], dtype == ">u2")
    assert image.shape == (6, 8, 3)
    assert (image == (77 if layout == "mono" else RGB)).all()


@pytest.mark.parametrize(
    ("encoding", "order"), [("yuv422", "uyvy"), ("uyvy", "uyvy"), ("yuv422_yuy2", "yuyv"), ("yuyv", "yuyv")]
)
def test_yuv(encoding, order):
    image = decode_raw(bytes(YUV[letter] for letter in order) * 24, encoding, 8, 6, 16)
    assert np.abs(image - np.array(RGB)).max() <= 2


@pytest.mark.parametrize(
    ("encoding", "size", "message"),
    [("64FC2", 144, "'64FC2' is not supported"), ("rgb8", 100, "no 8×6 rgb8 image")],
)
def test_bad_raw_images(encoding, size, message):
    with pytest.raises(OddroadError, match=message):
        decode_raw(bytes(size), encoding, 8, 6, 24)


def test_a_compressed_bayer_mosaic_is_developed():
    jpeg = encode_jpeg(mosaic("grbg").astype(np.uint8), 100)
    image = CameraMessage(0, jpeg, "bayer_grbg8; jpeg compressed ", None).pixels()
    assert np.abs(image - np.array(RGB)).max() <= 3


def test_all_cameras_are_read_or_those_named(tmp_path):
    topics = {"/front": numbered(3), "/rear": numbered(5), "/depth": numbered(3), "/silent": []}
    bag = write_ros1(tmp_path / "a.bag", topics, "raw")
    assert {item.topic: len(list(Reading(item))) for item in opened(bag).recordings} == {
        "/front": 3,
        "/rear": 5,
    }
    assert [item.topic for item in opened(bag, ["rear"]).recordings] == ["/rear"]
    with pytest.raises(UsageError, match="no camera topic /side; there are: /front, /rear"):
        opened(bag, ["/side"])


def test_a_bag_without_a_camera_is_named(tmp_path):
    [problem] = opened(write_ros1(tmp_path / "a.bag", {})).failures.values()
    assert "a.bag: no camera topic" in problem


def test_times_count_from_the_first_message_on_any_topic(tmp_path):
    [late] = opened(write_ros1(tmp_path / "a.bag", {"/late": numbered(30)[20:]})).recordings
    assert next(iter(Reading(late))).time == 2


@pytest.mark.slow
def test_the_files_of_a_split_bag_are_one_recording(tmp_path):
    footage, bag = numbered(33), tmp_path / "drive"
    bag.mkdir()
    for part in range(11):
        written = write_ros2(tmp_path / f"drive_{part}", {"/camera": footage[3 * part : 3 * part + 3]})
        shutil.copytree(written, bag, dirs_exist_ok=True)
    [recording] = opened(bag).recordings
    assert [number_of(frame.image) for frame in Reading(recording)] == list(range(33))


def test_a_bag_compressed_as_a_whole_says_what_to_do(tmp_path):
    bag = write_ros2(tmp_path / "a", {"/camera": numbered(3)}, compression="FILE")
    assert "zstd -d" in opened(bag).failures[str(bag)]


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_video_that_begins_between_key_frames(tmp_path, codec):
    path = write_foxglove(tmp_path / "a.mcap", {"/camera": numbered(50)}, codec, skip=10)
    reading = Reading(*opened(path).recordings)
    assert [(round(10 * frame.time), number_of(frame.image)) for frame in reading] == [
        (number - 10, number) for number in range(35, 50)
    ]
    assert reading.damage == []
    assert "2.5 s before its first key frame" in opened(path).notes[0]


def test_a_bag_written_by_ros(data):
    [recording] = opened(data / "recordings" / "aruco_images.bag").recordings
    [frame] = Reading(recording, 2)
    assert frame.image.std() > 20
    assert frame.stamp_ns > 10**18
    assert recording.damage is None


def test_the_open_chunk_of_a_recorder_that_was_killed(tmp_path):
    """ROS writes zeros for the index's position and the chunk's two sizes, and fills them in on closing."""
    content = bytearray(write_ros1(tmp_path / "a.bag", {"/camera": numbered(3)}).read_bytes())
    index_field, size_field = content.index(b"index_pos=") + 10, content.index(b"size=") + 5
    [chunk_size] = struct.unpack_from("<I", content, size_field)
    data_size_field = content.index(struct.pack("<I", chunk_size), size_field + 4)
    for start, length in [(index_field, 8), (size_field, 4), (data_size_field, 4)]:
        content[start : start + length] = bytes(length)
    (tmp_path / "a.bag.active").write_bytes(content[: data_size_field + 4 + chunk_size])
    [recording] = opened(tmp_path / "a.bag.active").recordings
    assert [number_of(frame.image) for frame in Reading(recording)] == [0, 1, 2]
    assert "never closed" in recording.damage


@pytest.mark.parametrize("padding", [0, 4])
@pytest.mark.parametrize("encoding", ["nv12", "NV21", "i420", "yv12", "nv24"])
def test_planar_yuv(encoding, padding):
    y, u, v = YUV.values()
    colour = {
        "nv12": [[u, v] * 4] * 3,
        "NV21": [[v, u] * 4] * 3,
        "i420": [[u] * 4] * 3 + [[v] * 4] * 3,
        "yv12": [[v] * 4] * 3 + [[u] * 4] * 3,
        "nv24": [[u, v] * 8] * 6,
    }[encoding]
    data = b"".join(bytes(row) + bytes(padding * len(row) // 8) for row in [[y] * 8] * 6 + colour)
    image = decode_raw(data, encoding, 8, 6, 8 + padding)
    assert image.shape == (6, 8, 3)
    assert np.abs(image - np.array(RGB)).max() <= 2


def raw_entry(topic, time, encoding, pixels):
    layout = {"height": len(pixels), "width": pixels.shape[1], "step": pixels[0].nbytes}
    return topic, time, time, "sensor_msgs/Image", {"encoding": encoding, "data": pixels.tobytes(), **layout}


@pytest.mark.parametrize(
    ("encoding", "bits"), [("mono16", 10), ("mono16", 12), ("mono12", 12), ("16UC1", 12)]
)
def test_a_dark_frame_keeps_its_cameras_depth(tmp_path, encoding, bits):
    bright = np.arange(48, dtype="<u2").reshape(6, 8) * 5
    entries = [
        raw_entry("/camera", n, encoding, grey << bits - 8) for n, grey in enumerate([bright // 6, bright])
    ]
    frames = Reading(*opened(write_messages(tmp_path / "a", entries), ["/camera"]).recordings)
    assert np.abs([frame.image[..., 0] for frame in frames] - np.array([bright // 6, bright], int)).max() <= 1


@pytest.mark.parametrize(
    ("name", "codec", "encoding"),
    [
        ("a.bag", "h265", "hevc_nvenc"),
        ("sqlite", "h264", "libx264"),
        ("mcap", "h264", "h264;yuv420p;bgr8;bgr8"),
    ],
)
def test_ffmpeg_packets(tmp_path, name, codec, encoding):
    entries = [
        (
            "/ffmpeg",
            n / 10,
            n / 10,
            "ffmpeg_image_transport_msgs/FFMPEGPacket",
            {"encoding": encoding, "data": data},
        )
        for n, data in enumerate(payloads(numbered(12), codec))
    ]
    [recording] = opened(write_messages(tmp_path / name, entries)).recordings
    assert [number_of(frame.image) for frame in Reading(recording)] == list(range(12))


def test_whatever_is_left_out_is_named(tmp_path):
    pixels = np.zeros((6, 8), np.uint16)
    entries = [
        jpeg_entry(scene(), 0, topic="/front/image/compressed"),
        ("/front/image/theora", 0, 0, "theora_image_transport/Packet", {"data": b""}),
        ("/rear/image/theora", 0, 0, "theora_image_transport/Packet", {"data": b""}),
        ("/side", 0, 0, "ffmpeg_image_transport_msgs/FFMPEGPacket", {"encoding": "prores", "data": b"x"}),
        raw_entry("/thermal", 0, "64FC2", pixels),
        raw_entry("/depth", 0, "16UC1", pixels),
    ]
    bag = write_messages(tmp_path / "a", entries)
    found = opened(bag)
    assert [item.topic for item in found.recordings] == ["/front/image/compressed"]
    assert [line.removeprefix(f"{bag} ") for line in found.failures.values()] == [
        "/side: the codec 'prores' is not supported",
        "/thermal: the pixel encoding '64FC2' is not supported",
        "/rear/image/theora: theora_image_transport/msg/Packet is not read",
    ]
    assert [line.split()[1] for line in found.notes] == ["/depth:", "/front/image/theora:"]
    assert not opened(bag, ["/front/image/compressed"]).failures


@pytest.mark.parametrize("name", ["a.bag", "sqlite", "humble", "mcap"])
def test_raw_messages_can_be_read_by_their_own_schemas(tmp_path, name):
    entries = [("/tf_static", 0, 0, "tf2_msgs/TFMessage", {})]
    for time in range(20):
        entries += [
            jpeg_entry(scene(), time),
            ("/speed", time + 0.5, 0, "std_msgs/Float64", {"data": time + 1}),
        ]
    bag = write_messages(tmp_path / name, entries)
    if name == "humble":
        with closing(sqlite3.connect(bag / "humble.db3")) as database:
            database.execute("DROP TABLE message_definitions")
    messages = list(opened(bag).recordings[0].raw_messages(11, 12, ["/speed", "/tf_static"]))
    assert [(channel.topic, message.log_ns) for channel, message in messages] == [
        ("/tf_static", log_ns(11)),
        ("/camera", log_ns(11)),
        ("/speed", log_ns(11.5)),
        ("/camera", log_ns(12)),
    ]
    (channel, message), store = messages[2], get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(channel.schema.decode(), "std_msgs/msg/Float64"))
    deserialise = {"ros1msg": store.deserialize_ros1, "ros2msg": store.deserialize_cdr}[
        channel.schema_encoding
    ]
    assert deserialise(message.data, "std_msgs/msg/Float64").data == 12


def test_raw_messages_of_a_video_reach_back_to_a_key_frame(tmp_path):
    [recording] = opened(write_foxglove(tmp_path / "a.mcap", {"/camera": numbered(120)}, "h264")).recordings
    times = [message.log_ns for _, message in recording.raw_messages(9, 10)]
    assert times == sorted(set(times))
    assert log_ns(3.5) < times[0] <= log_ns(7) and times[-1] == log_ns(10)


def test_sqlite_is_given_no_host(tmp_path):
    assert sqlite_uri(PureWindowsPath(r"\\nas\logs\a b.db3")) == "file:////nas/logs/a%20b.db3"
    assert sqlite_uri(PureWindowsPath(r"C:\logs\a.db3")) == "file:///C:/logs/a.db3"
    bag = write_ros2(tmp_path / "a", {"/camera": numbered(3)}).rename(tmp_path / "50% é#1")
    assert len(list(Reading(*opened(bag).recordings))) == 3
