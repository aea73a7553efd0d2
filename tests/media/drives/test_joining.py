from pathlib import Path

import cv2
import numpy as np
import pytest
from detecting.command import run
from magenta import read_lines
from media.drives.clips import moving_drive, write_parts
from media.synthetic import jpeg_entry, number_of, numbered, payloads, scene, write_messages, write_tracks

from oddroad.media.inputs import drives_of, find_inputs, open_recordings
from oddroad.media.source import frames_of

FRONT, REAR = moving_drive(9), moving_drive(9, seed=1)
STILL = 30 * [scene((40, 40, 50, 50))]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ODDROAD_CACHE", str(tmp_path / ".cache"))


def drives(folder, clips=(), **tags):
    """Each as its files' names and starts."""
    for name, frames in dict(clips).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_tracks(
            folder / name, frames, tags={"title": name} | {key: own[name] for key, own in tags.items()}
        )
    return sorted(
        [
            (Path(part.recording.source).relative_to(folder).as_posix(), round(part.start, 2))
            for part in drive.parts
        ]
        for drive in drives_of(open_recordings(find_inputs([folder]).inputs).recordings)
    )


@pytest.mark.parametrize(
    "names",
    [
        ("0009.mp4", "0010.mp4", "0011.mp4"),
        ("GOPR0042.MP4", "GP010042.MP4", "GP020042.MP4"),
        ("FILE0001F.MOV", "FILE0003F.MOV", "FILE0005F.MOV"),
        ("2024_0610_235957_001.MP4", "2024_0611_000000_002.MP4", "2024_0611_000003_003.MP4"),
        ("20240610_120000_NF.mp4", "20240610_120003_EF.mp4", "20240610_120006_NF.mp4"),
        ("Normal/NO20240610-120000.mp4", "Event/EV20240610-120003.mp4", "Normal/NO20240610-120006.mp4"),
        ("Movie/20240610120000_1F.mp4", "Movie/RO/20240610120003_3F.mp4", "Movie/20240610120006_5F.mp4"),
        ("Normal/F/NO240610-120000.mp4", "Event/F/EV240610-120003.mp4", "Normal/F/NO240610-120006.mp4"),
        ("100MEDIA/DJI_0998.mp4", "100MEDIA/DJI_0999.mp4", "101MEDIA/DJI_0001.mp4"),
    ],
)
def test_a_cameras_clips_are_one_drive(tmp_path, names):
    clips = zip(names, (FRONT[:30], FRONT[30:60], FRONT[60:]), strict=True)
    assert drives(tmp_path, clips) == [list(zip(names, (0, 3, 6), strict=True))]


@pytest.mark.parametrize(
    "names",
    [
        ("20240610_120000_F.mp4", "20240610_120003_F.mp4", "20240610_120000_R.mp4", "20240610_120003_R.mp4"),
        ("0001_1.mp4", "0002_1.mp4", "0001_2.mp4", "0002_2.mp4"),
        ("GH010001.MP4", "GH020001.MP4", "GH010002.MP4", "GH020002.MP4"),
    ],
)
def test_two_cameras_or_videos_in_one_folder_stay_apart(tmp_path, names):
    clips = zip(names, (FRONT[:30], FRONT[30:60], REAR[:30], REAR[30:60]), strict=True)
    assert drives(tmp_path, clips) == [[(names[0], 0), (names[1], 3)], [(names[2], 0), (names[3], 3)]]


@pytest.mark.parametrize(
    "clips",
    [
        {"1.mp4": FRONT[:30], "2.mp4": REAR[30:60]},
        {"1.mp4": FRONT[:30], "2.mp4": FRONT[60:]},
        {"1.mp4": FRONT[30:60], "2.mp4": FRONT[:30]},
        {"1.mp4": FRONT[:30], "2.mp4": [frame.repeat(2, 0).repeat(2, 1) for frame in FRONT[30:60]]},
        {"1.mp4": STILL, "3.mp4": STILL},
        {"cam1.mp4": STILL, "cam2.mp4": STILL},
        {"a1/0001.mp4": STILL, "a2/0001.mp4": STILL},
        {"garage.mp4": STILL, "yard.mp4": STILL},
        {"20240610_120000.mp4": STILL, "20240611_120000.mp4": STILL},
        {"20240610_120000_F.mp4": STILL, "20240610_120003_R.mp4": STILL},
        {"20240610_120000.mp4": FRONT[:30], "20240610_120003.mp4": REAR[:30]},
    ],
)
def test_unrelated_clips_are_not_joined(tmp_path, clips):
    assert len(drives(tmp_path, clips)) == 2


def test_a_rear_camera_with_a_like_view_is_not_taken_for_the_front(tmp_path):
    like = [(0.7 * front + 0.3 * rear).astype(np.uint8) for front, rear in zip(FRONT, REAR, strict=True)]
    names = [f"2024_0610_12000{time}.mp4" for time in ("0_001", "3_003", "0_002", "3_004")]
    clips = zip(names, (FRONT[:30], FRONT[30:60], like[:30], like[30:60]), strict=True)
    assert drives(tmp_path, clips) == [[(names[0], 0), (names[1], 3)], [(names[2], 0), (names[3], 3)]]


def test_a_clip_in_another_folder_joins_by_its_creation_time(tmp_path):
    clips = {"UNSVD/GRMN1.mp4": FRONT[:30], "EVENT/GRMN2.mp4": FRONT[30:60], "UNSVD/GRMN3.mp4": FRONT[60:]}
    tags = {name: f"2024-06-10T12:00:0{3 * place}Z" for place, name in enumerate(clips)}
    assert drives(tmp_path, clips, creation_time=tags) == [list(zip(clips, (0, 3, 6), strict=True))]


@pytest.mark.parametrize(("name", "gone"), [("{:04d}.mp4", 1), ("GX{:02d}0042.MP4", 1), ("{}.mp4", 2)])
def test_a_clip_that_is_missing_between_two_is_named(tmp_path, capsys, name, gone):
    write_parts(tmp_path / "in", FRONT, [30, 60], name)[gone].unlink()
    done = run(capsys, "detect", tmp_path / "in", "-o", tmp_path / "out", "--rate", 1)
    assert (done.status, "a clip is missing" in " ".join(done.err.split())) == (0, gone == 1)


def test_a_still_view_that_is_coded_anew_is_joined(tmp_path):
    view = cv2.normalize(FRONT[0], None, 0, 250, cv2.NORM_MINMAX)
    assert len(drives(tmp_path, {"1.mp4": 10 * [view], "2.mp4": 10 * [view + 1]})) == 1


def test_clocks_bridge_a_lost_moment_and_overrule_a_still_picture(tmp_path):
    times = {"1.mp4": "12:00:00", "2.mp4": "12:00:05", "3.mp4": "18:00:00"}
    tags = {name: f"2024-06-10T{time}Z" for name, time in times.items()}
    found = drives(tmp_path, dict.fromkeys(times, STILL), creation_time=tags)
    assert found == [[("1.mp4", 0), ("2.mp4", 5)], [("3.mp4", 0)]]


def test_a_thing_that_leaves_at_the_cut_is_no_overlap(tmp_path):
    clear = 20 * [scene((0, 0, 8, 8))]
    clips = {"1.mp4": [*clear, scene((0, 0, 8, 8), (40, 40, 50, 50))], "2.mp4": clear}
    assert drives(tmp_path, clips) == [[("1.mp4", 0), ("2.mp4", 2.1)]]


@pytest.mark.parametrize("starts", [(0, 0), (0, 60), (60, 0)])
def test_bags_whose_clocks_do_not_run_on_are_not_joined(tmp_path, starts):
    for number, start in enumerate(starts):
        write_messages(
            tmp_path / f"a_{number}.bag", [jpeg_entry(FRONT[number], start + time) for time in range(3)]
        )
    assert len(drives(tmp_path)) == 2


@pytest.mark.parametrize("rate", [None, 2, 0.7])
@pytest.mark.parametrize(
    ("name", "overlap"), [("{}.mp4", 0), ("{}.mkv", 12), ("a_{}.bag", 0), ("a_{}.db3", 0)]
)
def test_a_drive_gives_the_frames_of_the_uncut_one(tmp_path, name, overlap, rate):
    write_parts(tmp_path / "whole", FRONT, [], name)
    write_parts(tmp_path / "cut", FRONT, [23, 47, 61], name, overlap)
    whole, cut = (list(frames_of(tmp_path / folder, rate=rate)) for folder in ("whole", "cut"))
    assert [frame.time for frame in cut] == pytest.approx([frame.time for frame in whole])
    assert max(np.abs(a.image.astype(int) - b.image).mean() for a, b in zip(whole, cut, strict=True)) < 1


def test_video_packets_are_decoded_across_a_bags_parts(tmp_path):
    entries = [
        ("/camera", index / 10, index / 10, "sensor_msgs/CompressedImage", {"format": "h264", "data": data})
        for index, data in enumerate(payloads(numbered(50), "h264"))
    ]
    write_messages(tmp_path / "a_0.bag", entries[:12])
    write_messages(tmp_path / "a_1.bag", entries[12:])
    assert [number_of(frame.image) for frame in frames_of(tmp_path)] == list(range(50))


@pytest.mark.parametrize("name", ["{}.mp4", "a_{}.db3"])
def test_detect_gives_a_thing_at_the_cut_one_id(tmp_path, capsys, name):
    paths = write_parts(tmp_path / "in", moving_drive(4, [(1.4, 2.1, (40, 40, 52, 52))]), [18], name)
    assert run(capsys, "detect", tmp_path / "in", "-o", tmp_path / "out", "--rate", 2).status == 0
    lines = read_lines(tmp_path / "out" / "detections.jsonl")
    found = [(line["source"], line["time"], one["id"]) for line in lines for one in line["objects"]]
    assert found == [(str(paths[0]), 1.5, 1), (str(paths[1]), 0.2, 1)]


def test_a_creation_time_that_every_clip_has_is_only_the_firsts(tmp_path):
    clips = {"1.mp4": FRONT[:30], "2.mp4": FRONT[30:60], "3.mp4": FRONT[60:]}
    drives(tmp_path, clips, creation_time=dict.fromkeys(clips, "2024-06-10T12:00:00Z"))
    [drive] = drives_of(open_recordings(find_inputs([tmp_path]).inputs).recordings)
    assert [bool(part.recording.contexts([0])[0].utc) for part in drive.parts] == [True, False, False]
