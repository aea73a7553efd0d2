"""What reading costs: sampled against every frame, and a long bare stream against a short one.

Usage: python benchmarks/reading.py VIDEO
The first two seconds of VIDEO are scaled and repeated into each form. Times are CPU seconds.
"""

import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from oddroad.core.overlay import encode_jpeg
from oddroad.media.blind import is_blind
from oddroad.media.inputs import find_inputs, open_recordings
from oddroad.media.recording import Reading, slot_of
from oddroad.media.source import frames_of

FPS, RATE, PIECE_SLOTS = 30, 2, 60


def write_video(path, images, size, seconds, codec="libx264", params="keyint=30:bframes=2"):
    options = {"preset": "ultrafast", f"{codec[3:]}-params": f"{params}:scenecut=0"}
    frames = [
        av.VideoFrame.from_ndarray(image, format="rgb24").reformat(*size, "yuv420p") for image in images
    ]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, FPS, options, width=size[0], height=size[1])
        for number, frame in enumerate(islice(cycle(frames), seconds * FPS)):
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_bag(path, images, is_raw, seconds=6):
    is_ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    name = f"sensor_msgs/msg/{'Image' if is_raw else 'CompressedImage'}"
    images = [cv2.resize(image, (1920, 1080)) for image in images[:10]]
    payloads = [
        image.ravel() if is_raw else np.frombuffer(encode_jpeg(image, 90), np.uint8) for image in images
    ]
    storage = rosbag2.StoragePlugin["MCAP" if "mcap" in path.name else "SQLITE3"]
    with (
        rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=8, storage_plugin=storage) as writer
    ):
        connection = writer.add_connection("/camera", name, typestore=store)
        for number, data in enumerate(islice(cycle(payloads), seconds * FPS)):
            log_ns = 10**18 + round(number * 1e9 / FPS)
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(log_ns, 10**9))
            header = store.types["std_msgs/msg/Header"](*[0] * is_ros1, stamp, "camera")
            fields = (1080, 1920, "rgb8", 0, 3 * 1920, data) if is_raw else ("jpeg", data)
            serialise = store.serialize_ros1 if is_ros1 else store.serialize_cdr
            writer.write(connection, log_ns, serialise(store.types[name](header, *fields), name))
    return path


def cost(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def opened(path):
    return open_recordings(find_inputs([path]).inputs).recordings[0]


def read(recording, rate):
    for _ in Reading(recording, rate):
        pass


def decode_only(path):
    with av.open(str(path)) as container:
        for _ in container.decode(video=0):
            pass


def read_in_pieces(path):
    recording = opened(path)
    for first in range(0, slot_of(recording.duration, RATE) + 1, PIECE_SLOTS):
        for _ in Reading(recording, RATE, first, first + PIECE_SLOTS):
            pass


def report(title, path):
    recording = opened(path)
    costs = [
        cost(opened, path),
        cost(read, recording, None),
        cost(read, recording, RATE),
        cost(read, recording, 0.5),
    ]
    plain = f"{1000 * cost(decode_only, path) / recording.duration:.0f}" if path.suffix == ".mp4" else ""
    cells = " | ".join(f"{1000 * seconds / recording.duration:.0f}" for seconds in costs)
    print(f"| {title} | {cells} | {plain} |", flush=True)


def main(video):
    images = [frame.image for frame in islice(frames_of(video), 2 * FPS)]
    print(
        "ms a second of footage\n| Input | Opening | Every frame | 2 a second | 0.5 a second | Decoding alone |"
    )
    with tempfile.TemporaryDirectory() as name:
        for title, params in ("B-frames", "keyint=30:bframes=2"), ("no B-frames", "keyint=30:bframes=0"):
            report(
                f"4K H.264, {title}", write_video(Path(name, "a.mp4"), images, (3840, 2160), 6, params=params)
            )
    for title, name in ("ROS 1", "a.bag"), ("SQLite", "sqlite"), ("MCAP", "mcap"):
        for is_raw in False, True:
            with tempfile.TemporaryDirectory() as folder:
                path = write_bag(Path(folder, name), images, is_raw, 2 if is_raw else 6)
                report(f"1080p {'raw' if is_raw else 'JPEG'}, {title}", path)
    with tempfile.TemporaryDirectory() as folder:
        for groups in "250", "infinite":
            params = f"keyint={groups}:bframes=3"
            short, long = (
                write_video(Path(folder, f"{seconds}.h264"), images, (320, 180), seconds, params=params)
                for seconds in (30, 300)
            )
            ratio = cost(read_in_pieces, long) / cost(read_in_pieces, short)
            print(f"bare H.264 with keyint={groups}, ten times as long: {ratio:.1f} times the cost")
    frame = cv2.resize(images[0], (1920, 1080))
    print(f"is_blind at 1080p: {10 * cost(lambda: [is_blind(frame) for _ in range(100)]):.2f} ms")


if __name__ == "__main__":
    main(sys.argv[1])
