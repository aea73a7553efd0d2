import socket

import av
import numpy as np
import pytest
from media.synthetic import cut, numbered, scene, write_video

from oddroad.core.errors import OddroadError
from oddroad.media.recording import Reading
from oddroad.media.video.opening import open_video


@pytest.mark.parametrize(
    "times",
    [[n * 1001 / 30000 for n in range(40)], [0, 0.04, 0.08, 0.9, 0.95, 2.5, 2.6]],
    ids=["29.97", "variable"],
)
def test_times_come_from_the_timestamps(tmp_path, times):
    video = open_video(write_video(tmp_path / "a.mp4", [(time, scene()) for time in times]))
    assert [frame.time for frame in Reading(video)] == pytest.approx(times, abs=1e-4)
    assert video.damage is None


@pytest.mark.parametrize("name", ["a.mp4", "a.MOV", "a.3gp"])
def test_a_video_that_has_lost_its_index_is_named(tmp_path, name):
    with pytest.raises(OddroadError, match=f"{name}: not a readable video.*cut off.*lost its index"):
        open_video(cut(write_video(tmp_path / name, numbered(50)), 0.4))


def test_a_name_that_looks_like_a_protocol_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_video(tmp_path / "a.mp4", numbered(3)).rename("concat:50%d é.mp4")
    assert len(list(Reading(open_video(path)))) == 3


@pytest.mark.parametrize("name", ["a.m3u8", "a.mp4"])
@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile {url}\n",
        "ffconcat version 1.0\nfile other.ts\n",
    ],
)
def test_a_playlist_opens_neither_the_network_nor_other_files(tmp_path, name, playlist):
    write_video(tmp_path / "other.ts", numbered(3))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        (tmp_path / name).write_text(playlist.format(url=f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"))
        with pytest.raises(OddroadError, match="not a readable video"):
            open_video(tmp_path / name)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.flv"])
def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as container:
        picture = container.add_stream("libx264", rate=10, width=96, height=64)
        sound = container.add_stream("aac", rate=8000, layout="mono")
        for _, image in numbered(10):
            container.mux(picture.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 32000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux([*picture.encode(None), *sound.encode(silence), *sound.encode(None)])
    video = open_video(tmp_path / name)
    assert (video.damage, len(list(Reading(video)))) == (None, 10)
    assert video.duration == pytest.approx(1, abs=0.11)


@pytest.mark.parametrize(
    ("name", "codec", "packet"),
    [
        ("a.ts", "libx264", 188),
        ("a.ts", "libx265", 188),
        ("a.m2ts", "libx264", 192),
        ("a.h264", "libx264", 1),
    ],
)
def test_a_stream_that_is_cut_off_is_named(tmp_path, name, codec, packet):
    noise = np.random.default_rng(0).integers(256, size=(20, 64, 96, 3), dtype=np.uint8)
    path = write_video(tmp_path / name, [(index / 10, image) for index, image in enumerate(noise)], codec)
    assert (open_video(path).damage, open_video(path).notes) == (None, ())
    with av.open(str(path)) as container:
        frame = [one for one in container.demux() if one.size][15]
    content, middle = path.read_bytes(), (frame.pos + frame.size // 2) // packet * packet
    for size in middle, middle + 77:
        path.write_bytes(content[:size])
        assert "cut off at 1." in f"{open_video(path).damage} {open_video(path).notes}"


def test_a_burst_in_the_middle_of_a_matroska_file_is_named_and_spread(tmp_path):
    footage = [
        (13.9 + index / 1e4 if 100 <= index < 140 else time, image)
        for index, (time, image) in enumerate(numbered(240))
    ]
    video = open_video(write_video(tmp_path / "a.mkv", footage, b_frames=0))
    assert "bursts" in video.notes[0]
    assert len(list(Reading(video, 2))) == 48
