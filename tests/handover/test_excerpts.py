"""Excerpts and maps from `oddroad handover`. Excerpts are read back by rosbags."""

import io
import json
from collections import defaultdict

import pytest
from detecting.command import run
from mcap.reader import make_reader
from media.synthetic import (
    LATENCY_NS,
    drive,
    jpeg_entry,
    log_ns,
    write_foxglove,
    write_messages,
    write_ros1,
    write_ros2,
)
from PIL import Image
from review.fleet import DOG, judge, record, scanned, thing
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability

from oddroad.media.bags.storage import Channel
from oddroad.writers.mcap import write_mcap


def accept(log, out):
    [event] = scanned(log, out)
    judge(out, event, verdict="accepted", label="dog")
    return out


def excerpt(capsys, out, *options):
    """Each topic's log times and messages, and the topics' connections."""
    done = run(capsys, "handover", out, "-o", out.parent / "set", "--format", "mcap", *options)
    assert (done.status, done.err) == (0, "")
    topics = defaultdict(dict)
    with AnyReader(list(out.parent.glob("set/*.mcap"))) as reader:
        for connection, time, data in reader.messages():
            topics[connection.topic][time] = reader.deserialize(data, connection.msgtype)
        return topics, {connection.topic: connection for connection in reader.connections}


def is_magenta(message):
    return Image.open(io.BytesIO(message.data)).getpixel((38, 50))[0] > 200


def vehicle_log(path):
    """Its calibration and transforms are sent once, long before the event."""
    entries = [
        ("/tf_static", 0, 0, "tf2_msgs/TFMessage", {}),
        ("/front/camera_info", 0, 0, "sensor_msgs/CameraInfo", {"width": 96, "k": [50, *[0] * 8]}),
    ]
    for time, image in drive(6, [thing(DOG, 3)]):
        fix = {"latitude": 48.5, "longitude": 11.25}
        entries += [jpeg_entry(image, 600 + time, topic="/front/image")]
        entries += [("/gps/fix", 600 + time, 600 + time, "sensor_msgs/NavSatFix", fix)]
    return write_messages(path, entries)


@pytest.mark.parametrize(
    ("write", "name"), [(write_ros1, "a.bag"), (write_ros2, "a"), (write_foxglove, "a.mcap")]
)
def test_an_excerpt_of_a_bag_has_the_camera_and_the_boxes(tmp_path, capsys, write, name):
    bag = write(tmp_path / name, {"/front": drive(8, [thing(DOG, 4)]), "/rear": drive(8)})
    topics, _ = excerpt(capsys, accept(bag, tmp_path / "out"))
    assert set(topics) == {"/front", "/front/oddroad"}
    assert list(topics["/front"]) == [log_ns(at / 10) for at in range(20, 71)]
    shown = topics["/front/oddroad"]
    assert list(shown) == [log_ns(time) for time in (4, 4.5, 5, 5.5)]
    assert [[text.text for text in one.texts] for one in shown.values()] == [["dog"]] * 3 + [[]]
    picture, [outline] = topics["/front"][log_ns(4)], shown[log_ns(4)].points
    assert is_magenta(picture) and (outline.points[0].x, outline.points[0].y) == (30, 44)
    for stamp in (
        outline.timestamp,
        picture.header.stamp if write is not write_foxglove else picture.timestamp,
    ):
        assert stamp.sec * 10**9 + stamp.nanosec == log_ns(4) - LATENCY_NS


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.bag", "sqlite"])
def test_other_topics_come_only_when_named_and_latched_ones_come_at_the_start(tmp_path, capsys, name):
    out = accept(vehicle_log(tmp_path / name), tmp_path / "out")
    topics, _ = excerpt(capsys, out)
    assert set(topics) == {"/front/image", "/front/image/oddroad", "/front/camera_info"}
    assert topics["/front/camera_info"][log_ns(601)].k[0] == 50
    (tmp_path / "set").rename(tmp_path / "first")
    topics, connections = excerpt(capsys, out, "--topic", "/tf_static", "--topic", "/gps/*")
    assert {min(times) for name, times in topics.items() if "oddroad" not in name} == {log_ns(601)}
    assert topics["/gps/fix"][log_ns(603)].latitude == 48.5
    assert connections["/tf_static"].ext.offered_qos_profiles[0].durability == QosDurability.TRANSIENT_LOCAL
    done = run(capsys, "handover", out, "-o", tmp_path / "typo", "--format", "mcap", "--topic", "/gsp")
    assert done.status == 2 and "/gsp" in done.err and not (tmp_path / "typo").exists()


def test_a_topic_with_no_ros_form_goes_beside_the_excerpt(tmp_path, capsys):
    with write_foxglove(tmp_path / "plain", {"/front": drive(3, [thing(DOG, 1)])}).open("rb") as file:
        logged = [
            (
                Channel(one.topic, schema.name, "protobuf", schema.data, "protobuf"),
                message.log_time,
                message.data,
            )
            for schema, one, message in make_reader(file).iter_messages()
        ]
    lidar = logged[0][0]._replace(topic="/lidar", message_type="foxglove.PointCloud")
    marks = Channel("/marks", "foxglove.ImageAnnotations", "json", b"{}", "jsonschema")
    others = [(lidar, log_ns(1), b"points"), (marks, log_ns(2), b"{}")]
    write_mcap(tmp_path / "a.mcap", logged + others)
    out = accept(tmp_path / "a.mcap", tmp_path / "out")
    done = run(capsys, "handover", out, "-o", tmp_path / "set", "--format", "mcap", "--topic", "*")
    assert done.status == 0 and "Wrote 1 event" in done.out and "/lidar, /marks" in done.err
    [path] = tmp_path.glob("set/*.mcap")
    with AnyReader([path]) as reader:
        assert set(reader.topics) == {"/front", "/front/oddroad"}
    with (path.parent / "other-topics" / path.name).open("rb") as file:
        assert [message.data for *_, message in make_reader(file).iter_messages()] == [b"points", b"{}"]


def test_an_excerpt_of_a_video_has_its_pictures(tmp_path, capsys):
    topics, _ = excerpt(capsys, accept(record(tmp_path / "a.mp4", [thing(DOG, 3)]), tmp_path / "out"))
    for time, shown in list(topics["/camera/oddroad"].items())[:-1]:
        picture, [outline] = topics["/camera"][time], shown.points
        assert outline.timestamp == picture.header.stamp and is_magenta(picture)


def test_a_map_has_the_longitude_first(tmp_path, capsys):
    out = accept(vehicle_log(tmp_path / "a.bag"), tmp_path / "out")
    assert run(capsys, "handover", out, "-o", tmp_path / "set", "--format", "geojson").status == 0
    [feature] = json.loads((tmp_path / "set/events.geojson").read_text())["features"]
    assert feature["geometry"] == {"type": "Point", "coordinates": [11.25, 48.5]}
    assert feature["properties"]["label"] == "dog"
    assert (tmp_path / "set" / feature["properties"]["crop"]).is_file()
