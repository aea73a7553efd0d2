import threading
from pathlib import Path

import pytest
from detecting.command import run
from media.synthetic import (
    cut,
    jpeg_entry,
    number_of,
    numbered,
    scene,
    write_messages,
    write_ros1,
    write_ros2,
    write_sequence,
    write_tracks,
    write_video,
)
from PIL import Image

from oddroad.core.errors import OddroadError, UsageError
from oddroad.media.footage import Footage
from oddroad.media.inputs import find_inputs, open_recordings
from oddroad.media.prefetch import prefetch
from oddroad.media.recording import Reading
from oddroad.media.source import frames_of


def test_a_folder_gives_its_media_once_in_natural_order(tmp_path):
    wanted = ["a2.JPG", "a10.png", "B1.mp4", "sub/c.bag"]
    for name in [*wanted, ".DS_Store", "._a2.jpg", "notes.txt", ".hidden/d.png", "out/overlays/e.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).touch()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    found = find_inputs([tmp_path, tmp_path / "a10.png"], skip=lambda path: "out" in path.parts)
    assert [item.path.relative_to(tmp_path) for item in found.inputs] == list(map(Path, wanted))
    assert found.problems == []


def test_paths_that_give_nothing_are_named(tmp_path):
    assert find_inputs([tmp_path, tmp_path / "x.jpg"]).problems == [
        f"{tmp_path}: holds no images, videos or bags",
        f"{tmp_path / 'x.jpg'}: no such file or folder",
    ]


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://admin:secret@camera.test/live",
        " rtsp://admin:secret@camera.test/live",
        "'rtsp://camera.test/secret'",
        "rtsp//admin:secret@camera.test",
        "admin:secret@camera.test",
        "//admin:se/cret@camera.test/live",
        "secret@camera.test/live",
        "camera.test:554/secret",
        "camera.test/user=admin_password=secret_channel=1",
        "camera.test/live?u=admin&p=secret",
    ],
)
def test_an_address_is_refused_without_being_repeated(address):
    with pytest.raises(UsageError, match="reads streams") as refusal:
        find_inputs([Path(address)])
    assert "cret" not in str(refusal.value)


@pytest.mark.parametrize("name", ["a@2x.png", "date=2024/12:00:00.mp4", "C:/drives/a.mp4"])
def test_a_missing_file_is_not_taken_for_an_address(name):
    assert find_inputs([Path(name)]).problems == [f"{Path(name)}: no such file or folder"]


def test_footage_is_sampled_by_time_and_counted_beforehand(tmp_path):
    footage = Footage(
        [
            write_video(tmp_path / "a.mp4", numbered(20)),
            write_ros1(tmp_path / "a.bag", {"/camera": numbered(10)}),
            write_sequence(tmp_path / "stills", numbered(3)),
        ]
    )
    assert footage.duration == pytest.approx(5.9, abs=0.1)
    assert footage.count(2) == 9
    assert [number_of(image) for image in footage.frames(2)] == [0, 5, 10, 15, 0, 5, 0, 1, 2]


def test_footage_that_cannot_be_opened_is_an_error(tmp_path):
    with pytest.raises(OddroadError, match="no such file"):
        Footage([tmp_path / "a.mp4"])


def test_prefetch_runs_ahead_but_not_far():
    made, is_ahead = [], threading.Event()

    def numbers():
        for number in range(100):
            made.append(number)
            if number == 2:
                is_ahead.set()
            yield number

    items = prefetch(numbers(), depth=2)
    assert next(items) == 0
    assert is_ahead.wait(60)
    items.close()
    assert made == [0, 1, 2]


def test_prefetch_raises_an_error_in_its_turn():
    items = prefetch(1 / number for number in (1, 0))
    assert next(items) == 1
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_thumbnails_are_passed_over_and_unread_pictures_named(tmp_path):
    names = [
        "a.heic",
        "a.dng",
        "b.cr3",
        "c.cr3",
        "@eaDir/a.heic/SYNOPHOTO_THUMB_M.jpg",
        "__MACOSX/a.jpg",
        "ours.jpg",
    ]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).touch()
    Image.new("RGB", (8, 8)).save(tmp_path / "d.thm", "JPEG")
    found = find_inputs([tmp_path], skip=lambda path: path.stem == "ours")
    assert [item.path.name for item in found.inputs] == ["a.heic"]
    assert found.problems == [
        f"{tmp_path / 'b.cr3'} and 1 other file: .cr3 is not read; convert it to JPEG, PNG or MP4"
    ]
    assert found.notes == [
        f"{tmp_path / 'd.thm'}: passed over, for want of a picture's suffix",
        f"{tmp_path}: 1 .dng file passed over for readable copies",
    ]


@pytest.mark.parametrize("name", ["a.tiff", "a.gif", "a.webp", "a.png", "a.avif"])
def test_every_page_is_read(tmp_path, name):
    first, *others = [Image.fromarray(image) for _, image in numbered(4)]
    first.save(tmp_path / name, save_all=True, append_images=others, duration=[200, 300, 500, 100])
    [recording] = open_recordings(find_inputs([tmp_path]).inputs, rate=2).recordings
    times = [0, 0.5, 1, 1.5] if name == "a.tiff" else [0, 0.2, 0.5, 1]
    assert [(frame.time, number_of(frame.image)) for frame in Reading(recording)] == list(
        zip(times, range(4), strict=True)
    )
    assert recording.is_timed == (name != "a.tiff")


def test_a_tiffs_thumbnail_is_no_page(tmp_path):
    thumbnail = Image.new("RGB", (8, 8))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    Image.new("RGB", (64, 64)).save(tmp_path / "a.tiff", save_all=True, append_images=[thumbnail])
    assert [item.kind for item in find_inputs([tmp_path]).inputs] == ["image"]


def test_photos_without_a_rate_are_no_sequence_and_all_are_sampled(tmp_path):
    inputs = find_inputs([write_sequence(tmp_path / "a", numbered(12))]).inputs
    [photos] = open_recordings(inputs, rate=0.7).recordings
    frames = list(Reading(photos, 0.7))
    assert [frame.file.name for frame in frames] == [f"frame{number}.png" for number in range(12)]
    assert all(photos.file_at(frame.time) == frame.file for frame in frames)
    assert not photos.is_timed
    assert open_recordings(inputs, sequence_fps=10).recordings[0].is_timed


def test_each_video_track_is_a_camera(tmp_path):
    images = [image for _, image in numbered(8)]
    path = write_tracks(tmp_path / "a.mp4", images[:3], images[3:])
    recordings = open_recordings(find_inputs([path]).inputs).recordings
    assert {item.topic: [number_of(frame.image) for frame in Reading(item)] for item in recordings} == {
        "track-1": [0, 1, 2],
        "track-2": [3, 4, 5, 6, 7],
    }
    assert [(frame.time, number_of(frame.image)) for frame in frames_of(path, topic="track-2", rate=2.5)] == [
        (0, 3),
        (0.4, 7),
    ]
    with pytest.raises(UsageError, match=r"several cameras.*track-1, track-2"):
        frames_of(path)


def test_a_loop_is_told_of_damage(tmp_path, caplog):
    path = cut(write_video(tmp_path / "a.mp4", numbered(100), muxer={"movflags": "faststart"}), 0.7)
    assert 20 < len(list(frames_of(path))) < 100
    assert "cut off" in caplog.text


@pytest.mark.parametrize("name", ["a.mp4", "a.MOV", "a.ts", "a.h264", "a.bag", "a.mcap", "a.db3", "a.jpg"])
def test_an_empty_file_is_called_so(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(OddroadError, match=f"{name}.*the file is empty"):
        list(frames_of(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "written_as"),
    [
        ("a.SEC", "a.mp4"),
        ("a.mp4.temp", "a.mp4"),
        ("a.jdr", "a.avi"),
        ("a.dat", "a.ts"),
        ("a", "a.mkv"),
        ("a.bin", "a.h264"),
    ],
)
def test_a_video_is_found_whatever_its_suffix(tmp_path, name, written_as):
    write_video(tmp_path / written_as, numbered(30)).rename(tmp_path / name)
    (tmp_path / "a.mp4.json").write_text("{}" + "G" * 4000)
    assert [number_of(frame.image) for frame in frames_of(tmp_path)] == list(range(30))


def test_unfinished_recordings_proxies_and_archives_are_named(tmp_path):
    write_video(tmp_path / "a.mp4", numbered(3)).rename(tmp_path / "GL010001.LRV")
    write_ros1(tmp_path / "b.bag", {"/camera": numbered(3)}).rename(tmp_path / "b.bag.orig")
    for name in "c.mp4.temp", "d.sec", "e.bag.gz":
        (tmp_path / name).write_bytes(bytes(5000))
    found = find_inputs([tmp_path])
    opened = open_recordings(found.inputs)
    assert [Path(one.source).name for one in opened.recordings] == ["b.bag.orig"]
    assert [Path(path).name for path in opened.failures] == ["c.mp4.temp", "d.sec"]
    assert [Path(note.partition(": ")[0]).name for note in found.notes] == ["e.bag.gz", "GL010001.LRV"]


def test_what_lies_in_a_bags_folder_is_read_too(tmp_path):
    bag = write_ros2(tmp_path / "bag", {"/camera": numbered(3)})
    write_video(bag / "gopro.mp4", numbered(3))
    write_ros2(bag / "inner", {"/camera": numbered(3)})
    assert {item.path for item in find_inputs([bag]).inputs} == {bag, bag / "gopro.mp4", bag / "inner"}


def test_a_bags_missing_part_is_named_with_its_time(tmp_path):
    (bag := tmp_path / "drive").mkdir()
    for part in 0, 2:
        written = write_messages(
            tmp_path / f"drive_{part}", [jpeg_entry(scene(), 2 * part + time) for time in (0, 1)]
        )
        (written / f"drive_{part}.db3").rename(bag / f"drive_{part}.db3")
    parts = [f"drive/drive_{part}.db3" for part in range(3)]
    (bag / "metadata.yaml").write_text(f"rosbag2_bagfile_information: {{relative_file_paths: {parts}}}")
    [recording] = open_recordings(find_inputs([bag]).inputs).recordings
    assert (recording.damage, recording.unreadable) == ("drive_1.db3: this part is missing", ((1, 4),))
    for file in bag.glob("*.db3"):
        file.unlink()
    assert (
        "drive_2.db3: this part is missing"
        in open_recordings(find_inputs([tmp_path]).inputs).failures[str(bag)]
    )


@pytest.mark.parametrize("name", ["a_{0}.db3", "a_2024-06-10-12-0{0}-00_{0}.bag"])
@pytest.mark.parametrize(
    ("command", "resumes", "status"), [("scan", 9, 1), ("detect", 9, 1), ("scan", 900, 0)]
)
def test_a_gap_among_loose_parts_is_a_problem(tmp_path, capsys, name, command, resumes, status):
    (tmp_path / "in").mkdir()
    for part, start in (0, 0), (1, 3), (3, resumes):
        path = tmp_path / name.format(part)
        written = write_messages(
            path if path.suffix == ".bag" else path.with_suffix(""),
            [jpeg_entry(scene(), start + time) for time in range(3)],
        )
        next(written.glob("*.db3"), written).rename(tmp_path / "in" / path.name)
    done = run(capsys, command, *sorted((tmp_path / "in").iterdir(), reverse=True), "-o", tmp_path / "out")
    named = f"1 part missing between it and {name.format(3)}; 4.0 s unreadable" in " ".join(done.err.split())
    assert (done.status, named) == (status, bool(status))


@pytest.mark.parametrize("command", ["detect -o out", "scan -o out", "evaluate", "review"])
@pytest.mark.parametrize("address", [" ftp://admin:secret@camera.test/live", "admin:secret@camera.test"])
def test_no_command_prints_a_password(tmp_path, monkeypatch, capsys, command, address):
    monkeypatch.chdir(tmp_path)
    done = run(capsys, *command.split(), address)
    assert done.status and "secret" not in done.out + done.err
