"""What every kind of recording must do."""

import math
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from mcap.writer import CompressionType, IndexType
from media import synthetic
from media.synthetic import LATENCY_NS, cut, log_ns, number_of, numbered

from oddroad.core.errors import OddroadError
from oddroad.media.inputs import find_inputs, open_recordings
from oddroad.media.recording import Reading, describe_damage

FOOTAGE = numbered(120)


def video(name, **options):
    return lambda folder: synthetic.write_video(folder / name, FOOTAGE, **options)


def bag(write, name, **options):
    return lambda folder: write(folder / name, {"/camera": FOOTAGE}, **options)


ros1 = partial(bag, synthetic.write_ros1, "a.bag")
ros2 = partial(bag, synthetic.write_ros2, "a")
foxglove = partial(bag, synthetic.write_foxglove, "a.mcap")
VIDEOS = {
    "h264.mp4": video("a.mp4", muxer={"movflags": "faststart"}),
    "h265.mkv": video("a.mkv", codec="libx265"),
    "h264.ts": video("a.ts"),
    "mpeg4.avi": video("a.avi", codec="mpeg4"),
}
STREAMS = {
    "reordered.avi": video("a.avi"),
    "bare.h264": video("a.h264"),
    "open-groups.h264": video("a.h264", more=":open-gop=1"),
    "open-groups.hevc": video("a.hevc", codec="libx265"),
    "open-groups.mp4": video("a.mp4", more=":open-gop=1"),
    "rolling-refresh.mp4": video("a.mp4", b_frames=0, more=":intra-refresh=1"),
    "h264.flv": video("a.flv"),
}
BAGS = {
    "ros1": ros1(),
    "ros1-raw-lz4": ros1(kind="raw", compression="LZ4"),
    "ros1-bz2": ros1(compression="BZ2"),
    "ros2-sqlite": ros2(),
    "ros2-zstd-messages": ros2(compression="MESSAGE"),
    "ros2-mcap": ros2(storage="MCAP", kind="raw"),
    "ros2-h264": ros2(kind="h264"),
    "protobuf": foxglove(),
    "json-lz4": foxglove(encoding="json", compression=CompressionType.LZ4),
    "unchunked": foxglove(use_chunking=False),
    "unindexed": foxglove(index_types=IndexType.NONE),
    "protobuf-h264": foxglove(kind="h264", chunk_size=500),
    "protobuf-h264-reordered": foxglove(kind="h264", b_frames=2, chunk_size=500),
    "protobuf-h265": foxglove(kind="h265", chunk_size=500),
}
ALL = {
    **VIDEOS,
    **STREAMS,
    **BAGS,
    "sequence": lambda folder: synthetic.write_sequence(folder / "a", FOOTAGE),
}


def open_one(path):
    opened = open_recordings(find_inputs([path]).inputs, (), sequence_fps=10)
    if opened.failures:
        raise OddroadError(*opened.failures.values())
    [recording] = opened.recordings
    return recording


def main_file(path):
    return max(path.iterdir(), key=lambda file: file.stat().st_size) if path.is_dir() else path


@pytest.mark.parametrize("kind", ALL)
def test_frames_come_in_order_with_their_times(tmp_path, kind):
    recording = open_one(ALL[kind](tmp_path))
    reading = Reading(recording)
    frames = list(reading)
    assert [(frame.index, number_of(frame.image)) for frame in frames] == [(n, n) for n in range(120)]
    assert [frame.time for frame in frames] == pytest.approx([time for time, _ in FOOTAGE])
    assert recording.duration == pytest.approx(12, abs=0.11)
    assert describe_damage(recording, reading.damage) is None
    if kind in BAGS:
        assert (frames[7].log_ns, frames[7].stamp_ns) == (log_ns(0.7), log_ns(0.7) - LATENCY_NS)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.slow
def test_any_cut_into_pieces_gives_the_same_samples(tmp_path, kind):
    recording = open_one(ALL[kind](tmp_path))
    random = np.random.default_rng(1)
    # A copy has to seek to each piece, where the recording itself goes on from the one before.
    for rate, reader in (2, replace), (0.7, replace), (3.3, lambda recording: recording):
        whole = [(frame.index, frame.time, number_of(frame.image)) for frame in Reading(recording, rate)]
        assert all(index == number for index, _, number in whole)
        assert [math.floor(time * rate + 1e-6) for _, time, _ in whole] == list(range(len(whole)))
        cuts = sorted(random.choice(np.arange(1, len(whole) + 1), 3, replace=False).tolist())
        joined, passed = [], 0
        for first, end in pairwise([0, *cuts, math.inf]):
            reading = Reading(reader(recording), rate, first, end)
            joined += [(passed + frame.index, frame.time, number_of(frame.image)) for frame in reading]
            passed += reading.frames_passed
            assert reading.damage == []
        assert (joined, passed) == (whole, 120)


@pytest.mark.parametrize("kind", [kind for kind in (*VIDEOS, *BAGS) if kind != "h264.ts"])
def test_a_cut_off_recording_gives_its_start_and_says_so(tmp_path, kind):
    path = ALL[kind](tmp_path)
    cut(main_file(path), 0.8 if kind.startswith("ros2") else 0.7)
    recording = open_one(path)
    reading = Reading(recording, 2)
    numbers = [number_of(frame.image) for frame in reading]
    assert numbers[:6] == [0, 5, 10, 15, 20, 25]
    assert "cut off" in describe_damage(recording, reading.damage)


@pytest.mark.parametrize("kind", ["ros1", "ros1-raw-lz4", "protobuf", "h264.ts"])
def test_reading_goes_on_past_damage_in_the_middle(tmp_path, kind):
    path = ALL[kind](tmp_path)
    content = bytearray(path.read_bytes())
    middle = len(content) // 3
    content[middle : middle + 1500] = np.random.default_rng(0).bytes(1500)
    path.write_bytes(content)
    reading = Reading(open_one(path))
    assert number_of(list(reading)[-1].image) == 119
    assert reading.damage
    assert reading.unreadable
    assert all(2 < start < end < 11 for start, end in reading.unreadable)


@pytest.mark.parametrize(
    "kind", ["h264.mp4", "h265.mkv", "ros1", "ros2-sqlite", "unchunked", "protobuf-h264"]
)
@pytest.mark.slow
def test_random_corruption_gives_frames_or_one_clear_error(tmp_path, kind):
    path = main_file(ALL[kind](tmp_path))
    intact, random, readable = path.read_bytes(), np.random.default_rng(2), 0
    for _ in range(25):
        content = np.frombuffer(intact, np.uint8).copy()
        content[random.integers(len(content), size=len(content) // 2000 + 3)] = random.integers(256)
        path.write_bytes(content.tobytes())
        try:
            readable += len(list(Reading(open_one(path), 1))) > 0
        except OddroadError as error:
            assert path.name in str(error)
    assert readable >= 5
