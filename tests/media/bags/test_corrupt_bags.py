"""Corrupt bags give frames or one clear error, in bounded time and memory."""

import tracemalloc
from contextlib import suppress
from itertools import islice

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mcap.writer import CompressionType
from media.synthetic import numbered, write_foxglove, write_ros1, write_ros2

from oddroad.core.errors import OddroadError
from oddroad.media.bags.opening import open_bag
from oddroad.media.recording import Reading

TOPICS = {"/camera": [(time * 20, image[:8, :8]) for time, image in numbered(5)]}
EXTREMES = [b"\0" * 4, b"\xff" * 4, b"\xff" * 8, b"\xff\xff\xff\x7f", b"\x01", b"\x80"]


def seeds(folder):
    """Small bags of every kind."""
    plain = {"compression": CompressionType.NONE, "enable_crcs": False, "chunk_size": 1500}
    return [
        write_ros1(folder / "raw.bag", TOPICS, "raw"),
        write_ros1(folder / "lz4.bag", TOPICS, compression="LZ4"),
        write_ros1(folder / "bz2.bag", TOPICS, "raw", compression="BZ2"),
        write_ros2(folder / "cdr", TOPICS, "raw", "MCAP") / "cdr.mcap",
        write_ros2(folder / "sqlite", TOPICS, "raw") / "sqlite.db3",
        write_foxglove(folder / "zstd.mcap", TOPICS),
        write_foxglove(folder / "protobuf.mcap", TOPICS, **plain),
        write_foxglove(folder / "json.mcap", TOPICS, encoding="json", use_chunking=False),
    ]


def read_everything(path):
    """All that a scan and its review ask of a bag. Returns the number of frames."""
    count = 0
    with suppress(OddroadError):
        for recording in open_bag(path).recordings:
            assert all(0 <= first <= last for first, last in recording.spans())
            count += sum(1 for _ in Reading(recording, 2))
            recording.contexts([0, 3])
            recording.calibration()
            list(islice(recording.raw_messages(0, 3), 100))
    return count


def read_in_little_memory(path):
    tracemalloc.start()
    try:
        count = read_everything(path)
        assert tracemalloc.get_traced_memory()[1] < 200e6
        return count
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    paths = seeds(tmp_path_factory.mktemp("bags"))
    assert [read_everything(path) for path in paths] == [5] * len(paths)
    return [(path.suffix, path.read_bytes()) for path in paths]


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
@pytest.mark.slow
def test_overwritten_bytes_and_lengths(bags, tmp_path, data):
    suffix, intact = bags[data.draw(st.integers(0, len(bags) - 1))]
    content, random = bytearray(intact), data.draw(st.randoms(use_true_random=True))
    used = [place for place, byte in enumerate(intact) if byte not in b"\0 "]
    for _ in range(random.randint(1, 4)):
        place, patch = random.choice(used), random.choice(EXTREMES)
        content[place : place + len(patch)] = patch
    path = tmp_path / f"a{suffix}"
    path.write_bytes(content)
    assert read_in_little_memory(path) <= 5


def test_a_name_in_an_mcap_index_that_claims_gigabytes(tmp_path):
    path = write_foxglove(tmp_path / "a.mcap", TOPICS)
    before, _, after = path.read_bytes().rpartition(b"\x07\0\0\0/camera")
    path.write_bytes(before + b"\xff\xff\xff\xff/camera" + after)
    assert read_in_little_memory(path) == 5
