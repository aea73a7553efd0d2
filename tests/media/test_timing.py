"""Joined, bursty and missing timestamps, and what sampling costs."""

import math
import re
from dataclasses import replace
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from media.synthetic import jpeg_entry, log_ns, number_of, numbered, write_messages, write_video

from oddroad.media.inputs import find_inputs, open_recordings
from oddroad.media.recording import Reading, describe_damage, joined_stretches
from oddroad.media.timing import evened, packed, unpacked
from oddroad.media.video import track

FOOTAGE = numbered(80)


def opened(path, **options):
    return open_recordings(find_inputs([path]).inputs, **options)


def assert_even(recording, count=80):
    """Every frame a tenth of a second after the last, and the same samples wherever reading begins."""
    reading = Reading(recording)
    frames = list(reading)
    assert [number_of(frame.image) for frame in frames] == list(range(count))
    assert np.diff([frame.time for frame in frames]) == pytest.approx(0.1, abs=0.002)
    assert describe_damage(recording, reading.damage) is None
    pieces = [Reading(replace(recording), 2, *slots) for slots in pairwise([0, 3, 8, 9, 13, math.inf])]
    sampled = [number_of(frame.image) for frame in Reading(recording, 2)]
    assert [number_of(frame.image) for piece in pieces for frame in piece] == sampled
    assert len(sampled) in (count // 5, count // 5 + 1)


@pytest.mark.parametrize(("name", "second_start"), [("a.ts", 0), ("a.ts", 1), ("a.ts", 3600), ("a.mkv", 0)])
def test_clips_joined_by_cat_are_all_sampled(tmp_path, name, second_start):
    second = [(time - 4 + second_start, image) for time, image in FOOTAGE[40:]]
    clips = [write_video(tmp_path / name, footage).read_bytes() for footage in (FOOTAGE[:40], second)]
    (tmp_path / name).write_bytes(b"".join(clips))
    assert_even(*opened(tmp_path / name).recordings)
    assert "joins 2 clips" in opened(tmp_path / name).notes[0]


def test_an_mp4_joined_to_another_is_named(tmp_path):
    path = write_video(tmp_path / "a.mp4", FOOTAGE)
    path.write_bytes(path.read_bytes() * 2)
    assert "is joined on, and is not read" in str(opened(path).failures)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_video_stamped_in_bursts_is_evened_out(tmp_path, name):
    bursts = [(number // 10 + number % 10 / 1000, image) for number, (_, image) in enumerate(FOOTAGE)]
    assert_even(*opened(write_video(tmp_path / name, bursts, b_frames=0)).recordings)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_bare_stream_copied_into_a_container_is_shown_in_order(tmp_path, name):
    bare = write_video(tmp_path / "a.h264", FOOTAGE)
    with av.open(str(bare)) as source, av.open(str(tmp_path / name), "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.pts = packet.dts = round(number / 10 / packet.time_base)
            packet.stream = stream
            copy.mux(packet)
    assert_even(*opened(tmp_path / name).recordings)


def test_a_bare_stream_with_its_parameters_only_at_the_start(tmp_path):
    path = write_video(tmp_path / "a.h264", FOOTAGE)
    content = path.read_bytes()
    path.write_bytes(content[:100] + re.sub(rb"(?s)\0\0\0\x01\x67.*?(?=\0\0\x01\x65)", b"", content[100:]))
    assert path.read_bytes().count(b"\0\0\x01\x67") == 1
    assert_even(*opened(path).recordings)


def test_an_assumed_rate_is_said_and_can_be_given(tmp_path):
    path = tmp_path / "a.mjpeg"
    path.write_bytes(b"".join(jpeg_entry(image, 0)[-1]["data"] for _, image in FOOTAGE))
    assert "25 frames a second are assumed" in opened(path).notes[0]
    assert (
        opened(path, sequence_fps=10).notes == opened(write_video(tmp_path / "a.h264", FOOTAGE)).notes == []
    )
    assert_even(*opened(path, sequence_fps=10).recordings)


LOG_TIMES = {
    "one burst": lambda n: 20 + n / 1000,
    "a burst a second": lambda n: n // 10 + 0.9 + (n % 10 - 9) / 1000,
    "a stall": lambda n: 5 + (n - 50) / 100 if 20 <= n < 50 else n / 10,
    "played fast": lambda n: n / 50,
    "a clock set back": lambda n: 100 + n / 10 if n < 30 else n / 10,
}


@pytest.mark.parametrize(
    ("name", "logged"),
    [(name, logged) for name in ("a.bag", "sqlite", "mcap") for logged in list(LOG_TIMES)[1:3]]
    + [("sqlite", "one burst"), ("sqlite", "played fast"), ("sqlite", "a clock set back")],
)
def test_a_bag_logged_unevenly_goes_by_the_cameras_stamps(tmp_path, name, logged):
    entries = [jpeg_entry(image, LOG_TIMES[logged](n), time) for n, (time, image) in enumerate(FOOTAGE)]
    found = opened(write_messages(tmp_path / name, entries))
    assert_even(*found.recordings)
    assert "evened out" in found.notes[0]
    frames = list(Reading(*found.recordings))
    assert frames[25].log_ns == log_ns(LOG_TIMES[logged](25))
    assert all(any(a <= frame.time <= b for a, b in found.recordings[0].spans()) for frame in frames)


def test_bursts_are_evened_out_without_stamps_too(tmp_path):
    entries = [jpeg_entry(image, LOG_TIMES["a burst a second"](n), 0) for n, (_, image) in enumerate(FOOTAGE)]
    assert_even(*opened(write_messages(tmp_path / "a", entries)).recordings)


def test_jitter_and_gaps_in_a_bag_stay(tmp_path):
    times = [0, 0.13, 0.2, 0.34, 0.4, 5, 5.11, 5.2]
    found = opened(write_messages(tmp_path / "a", [jpeg_entry(FOOTAGE[0][1], t, round(t, 1)) for t in times]))
    assert [frame.time for frame in Reading(*found.recordings)] == pytest.approx(times)
    assert found.notes == []


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(
        st.tuples(*[st.sampled_from([-50, -0.01, 0, 0.001, 0.033, 0.1, 7])] * 2), min_size=2, max_size=30
    )
)
def test_mended_times_always_rise(steps):
    arrivals, stamps = np.cumsum(steps, axis=0).T
    for times, _ in evened(arrivals), evened(arrivals, stamps):
        assert times[0] >= 0 and np.diff(times).min() > 0
        assert unpacked(packed(times)) == pytest.approx(times, abs=1e-6)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_ruined_stretch_is_reported_with_its_times(tmp_path, name):
    grain = np.random.default_rng(0).integers(0, 40, (80, 64, 96, 3), np.uint8)
    footage = [(time, image + noise) for (time, image), noise in zip(FOOTAGE, grain, strict=True)]
    path = write_video(tmp_path / name, footage, gop=5, b_frames=0, muxer={"cluster_time_limit": "400"})
    content = np.fromfile(path, np.uint8)
    content[len(content) // 4 : 3 * len(content) // 4] = 0
    content.tofile(path)
    [recording] = opened(path).recordings
    for reader in replace, lambda recording: recording:
        pieces = [Reading(reader(recording), 2, *slots) for slots in pairwise([0, 6, 8, 10, math.inf])]
        assert 7 <= sum(len(list(piece)) for piece in pieces) <= 10
        lost = [stretch for piece in pieces for stretch in piece.unreadable]
        assert max(joined_stretches(lost), key=np.ptp) == pytest.approx((2, 6), abs=0.7)
        assert "s unreadable: " in describe_damage(recording, pieces[1].damage, lost)


@pytest.mark.parametrize("name", ["a.ts", "a.h264"])
def test_a_stream_that_ends_in_blanks_says_how_much(tmp_path, name):
    path = write_video(tmp_path / name, FOOTAGE)
    path.write_bytes(path.read_bytes() + bytes(9 * path.stat().st_size))
    assert re.match(r"(8.|9.) % of the file", opened(path).recordings[0].damage)


@pytest.fixture
def fed(monkeypatch):
    """Collects the decoder's `skip_frame` for each packet that it is given."""
    packets, decode_video = [], track.decode_video

    class Watched:
        def __init__(self, decoder):
            self.__dict__["decoder"] = decoder

        def __getattr__(self, name):
            return getattr(self.decoder, name)

        def __setattr__(self, name, value):
            setattr(self.decoder, name, value)

        def decode(self, packet):
            packets.append(self.decoder.skip_frame)
            return self.decoder.decode(packet)

    monkeypatch.setattr(
        track,
        "decode_video",
        lambda timed, decoder, **rest: decode_video(timed, Watched(decoder), **rest),
    )
    return packets


@pytest.mark.parametrize("gop", [20, "infinite"])
def test_piece_by_piece_decodes_each_packet_once(tmp_path, fed, gop):
    [recording] = opened(write_video(tmp_path / "a.h264", numbered(400), gop=gop)).recordings
    assert sum(len(list(Reading(recording, 2, first, first + 7))) for first in range(0, 80, 7)) == 80
    assert len(fed) <= 401


def test_a_late_piece_of_a_bare_stream_is_not_decoded_from_the_start(tmp_path, fed):
    [recording] = opened(write_video(tmp_path / "a.h264", numbered(400))).recordings
    assert [number_of(frame.image) for frame in Reading(recording, 2, 70, 72)] == [350, 355]
    assert len(fed) < 30


def test_only_what_the_samples_need_is_decoded(tmp_path, fed):
    [recording] = opened(write_video(tmp_path / "a.mp4", numbered(400), gop=10)).recordings
    assert [number_of(frame.image) for frame in Reading(recording, 0.4)] == list(range(0, 400, 25))
    assert len(fed) < 130
    assert "NONREF" in fed
