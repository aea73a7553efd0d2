"""What a recording says of itself: identity, time, place and calibration."""

import os
import shutil
from datetime import UTC, datetime

import numpy as np
import pytest
from media.synthetic import jpeg_entry, log_ns, numbered, scene, write_messages, write_sequence, write_tracks
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from oddroad.core.errors import OddroadError
from oddroad.media.calibration import Calibration
from oddroad.media.context import Context
from oddroad.media.identity import content_id
from oddroad.media.inputs import find_inputs, open_recordings
from oddroad.media.source import calibration_of

NOON = datetime(2024, 6, 10, 12, tzinfo=UTC)


def only(path):
    [recording] = open_recordings(find_inputs([path]).inputs).recordings
    return recording


@pytest.mark.posix
def test_identity_goes_by_content_alone(tmp_path):
    first = write_messages(tmp_path / "a", [jpeg_entry(scene(), 0)])
    copy = shutil.copytree(first, tmp_path / "copy")
    os.utime((copy / "a.db3").rename(copy / "b.db3"), (0, 0))
    other = write_messages(tmp_path / "other", [jpeg_entry(scene(), 1)])
    assert (
        only(first).identity == only(copy).identity == only(first / "a.db3").identity != only(other).identity
    )


def test_the_formula_of_an_identity_is_fixed(tmp_path):
    (tmp_path / "small").write_bytes(b"road")
    np.arange(10**6, dtype="<u4").tofile(tmp_path / "large")
    assert (content_id(tmp_path / "small"), content_id(tmp_path / "large")) == (
        "77341b866242a871",
        "c23cfa70bf5a4874",
    )


def test_a_photo_keeps_its_anchor_when_its_folder_grows(tmp_path):
    folder = write_sequence(tmp_path / "a", numbered(3))
    before = only(folder).anchor(1)
    Image.fromarray(scene()).save(folder / "earlier.png")
    assert only(folder).anchor(2) == before != only(folder).anchor(1)


@pytest.mark.parametrize(
    ("name", "tags", "expected"),
    [
        (
            "a.mp4",
            {"creation_time": "2024-06-10T11:59:58Z", "location": "-33.8688+151.2093/"},
            (NOON, -33.8688, 151.2093),
        ),
        (
            "a.mov",
            {
                "com.apple.quicktime.creationdate": "2024-06-10T13:59:58+0200",
                "com.apple.quicktime.location.ISO6709": "+48.1374-011.5755+520.000/",
            },
            (NOON, 48.1374, -11.5755),
        ),
        ("a.mkv", {"creation_time": "1970-01-02T00:00:00Z", "location": "+00.0000+000.0000/"}, ()),
        ("a.mp4", {}, ()),
    ],
)
def test_a_videos_tags(tmp_path, name, tags, expected):
    assert only(write_tracks(tmp_path / name, [scene()], tags=tags)).contexts([2]) == [Context(*expected)]


@pytest.mark.parametrize(
    ("taken", "gps", "utc"),
    [
        ({Base.DateTimeOriginal: "2024:06:10 14:00:00", Base.OffsetTimeOriginal: "+02:00"}, {}, NOON),
        ({}, {GPS.GPSDateStamp: "2024:06:10", GPS.GPSTimeStamp: (12, 0, 0)}, NOON),
        ({Base.DateTimeOriginal: "2024:06:10 14:00:00"}, {}, None),
    ],
)
def test_a_photos_exif(tmp_path, taken, gps, utc):
    exif = Image.Exif()
    place = {
        GPS.GPSLatitudeRef: "S",
        GPS.GPSLatitude: (33, 30, 0),
        GPS.GPSLongitudeRef: "E",
        GPS.GPSLongitude: (151, 15, 0),
    }
    exif[IFD.Exif], exif[IFD.GPSInfo] = taken, gps | place
    Image.fromarray(scene()).save(tmp_path / "a.jpg", exif=exif)
    assert only(tmp_path).contexts([0]) == [Context(utc, -33.5, 151.25)]


@pytest.mark.parametrize("name", ["a.bag", "mcap"])
def test_a_bags_stamps_and_nearest_fix(tmp_path, name):
    entries = [jpeg_entry(scene(), time, time - 0.25) for time in range(30)]
    for time, status in (0.9, 0), (2.2, 0), (20, -1):
        fix = {"latitude": 48 + time, "longitude": 11, "status": {"status": status}}
        entries.append(("/gps/fix", time, time, "sensor_msgs/NavSatFix", fix))
    recording = only(write_messages(tmp_path / name, sorted(entries, key=lambda entry: entry[1])))
    late, early = recording.contexts([20, 2])
    assert (early.latitude, early.longitude, late.latitude) == (50.2, 11, None)
    assert late.utc.timestamp() == pytest.approx(log_ns(19.75) / 1e9, abs=1e-5)


def camera_info(topic, fx=500, **fields):
    intrinsics = {"k": [fx, 0, 320, 0, 510, 240, 0, 0, 1], "p": [400, 0, 300, 0, 0, 410, 200, 0, 0, 0, 1, 0]}
    common = {"width": 640, "height": 480, "d": [-0.2, 0.1, 0, 0], "distortion_model": "equidistant"}
    return topic, 0, 0, "sensor_msgs/CameraInfo", common | intrinsics | fields


@pytest.mark.parametrize("name", ["a.bag", "sqlite"])
def test_each_camera_gets_its_own_calibration(tmp_path, name):
    cameras = ["/front/image_raw/compressed", "/front/image_rect", "/rear/image", "/side/image", "/top/image"]
    infos = [
        camera_info("/front/camera_info"),
        camera_info(
            "/rear/camera_info", binning_x=2, binning_y=2, roi={"x_offset": 40, "width": 600, "height": 480}
        ),
        camera_info("/side/camera_info", fx=0),
    ]
    bag = write_messages(tmp_path / name, infos + [jpeg_entry(scene(), 1, topic=topic) for topic in cameras])
    lens = (-0.2, 0.1, 0, 0), "equidistant"
    assert [calibration_of(bag, topic) for topic in cameras[:3]] == [
        Calibration(640, 480, 500, 510, 320, 240, *lens),
        Calibration(640, 480, 400, 410, 300, 200),
        Calibration(300, 240, 250, 255, 140, 120, *lens),
    ]
    for topic in cameras[3:]:
        with pytest.raises(OddroadError, match="no calibrated CameraInfo"):
            calibration_of(bag, topic)


@pytest.mark.parametrize(
    ("name", "tags", "utc"),
    [
        (
            "VID_20240610_140000.mp4",
            {"creation_time": "2024-06-10T12:00:02Z", "com.android.version": "14"},
            NOON,
        ),
        ("GX020001.mp4", {"creation_time": "2024-06-10T14:00:00Z", "firmware": "H22.01.02.32.00"}, None),
        ("20240610_140000_F.mp4", {"creation_time": "2024-06-10T14:00:00Z"}, None),
        ("DJI_20240610140000_0001.mp4", {"creation_time": "2024-06-10T12:00:00Z"}, NOON),
    ],
)
def test_a_creation_time_is_right_or_not_called_utc(tmp_path, name, tags, utc):
    assert only(write_tracks(tmp_path / name, 20 * [scene()], tags=tags)).contexts([0])[0].utc == utc


def test_topics_are_matched_by_whole_words_and_the_longest_match(tmp_path):
    focal_lengths = {
        "/omnidirectional/image": 1,
        "/a/image_color_corrected": 2,
        "/a/image_rect_color": 400,
        "/front_image_raw": 3,
        "/front_left_image": 4,
        "/cam1_image": 5,
        "/front_right_image": None,
        "/frontal_image": None,
        "/cam10_image": None,
    }
    names = "omnidirectional/", "a/", "front_", "front_left_", "cam1_"
    infos = [camera_info(f"/{name}camera_info", fx) for fx, name in enumerate(names, 1)]
    bag = write_messages(
        tmp_path / "a.bag", infos + [jpeg_entry(scene(), 1, topic=name) for name in focal_lengths]
    )
    found = {one.topic: one.calibration() for one in open_recordings(find_inputs([bag]).inputs).recordings}
    assert {topic: calibration and calibration.fx for topic, calibration in found.items()} == focal_lengths


@pytest.mark.parametrize(
    ("name", "handler", "utc"),
    [
        ("GX020042.MP4", "VideoHandler", None),
        ("a.mp4", "VideoHandle", "11:59:58"),
        ("a.mp4", "Core", "12:00:00"),
    ],
)
def test_a_camera_is_known_without_its_own_tags(tmp_path, name, handler, utc):
    path = write_tracks(
        tmp_path / name,
        20 * [scene()],
        tags={"creation_time": "2024-06-10T12:00:00Z"},
        prepare=lambda stream: stream.metadata.update(handler_name=handler),
    )
    [context] = open_recordings(find_inputs([path]).inputs).recordings[0].contexts([0])
    assert (context.utc and f"{context.utc:%H:%M:%S}") == utc
