"""The default model on a real clip.

The recordings hold the clip's sampled frames without loss, so the model need see each picture only once.
"""

import json
import zlib

import numpy as np
import pytest
from media.synthetic import write_ros1, write_ros2, write_video
from PIL import Image, ImageDraw, ImageFilter

import oddroad
from oddroad.cli.scan import scan_and_publish as scan
from oddroad.media.recording import Reading
from oddroad.media.video.opening import open_video
from oddroad.scanning.runner import LocalRunner
from oddroad.scanning.settings import ScanSettings

DOG = 3280  # a COCO annotation
START, END = 3.0, 5.0
RATE = ScanSettings().rate


class Remembering:
    def __init__(self, detector):
        self._detector, self._results = detector, {}

    def __getattr__(self, name):
        return getattr(self._detector, name)

    def __call__(self, image):
        if (key := zlib.crc32(image)) not in self._results:
            self._results[key] = self._detector(image)
        return self._results[key]


@pytest.fixture(scope="module")
def detector(data):
    return Remembering(oddroad.load())


@pytest.fixture(scope="module")
def with_dog(data):
    coco = json.loads((data / "coco" / "instances.json").read_text())
    [dog] = [item for item in coco["annotations"] if item["id"] == DOG]
    [photo] = [item for item in coco["images"] if item["id"] == dog["image_id"]]
    with Image.open(data / "coco" / "images" / photo["file_name"]) as file:
        cutout = file.convert("RGB")
    mask = Image.new("L", cutout.size)
    for polygon in dog["segmentation"]:
        ImageDraw.Draw(mask).polygon(polygon, 255)
    cutout.putalpha(mask.filter(ImageFilter.GaussianBlur(1.5)))
    cutout = cutout.crop(mask.getbbox())
    footage = []
    for frame in Reading(open_video(data / "recordings" / "highway.mp4"), RATE):
        picture = Image.fromarray(frame.image)
        if START <= frame.time < END:
            height = round(50 + 25 * (frame.time - START))  # it comes nearer
            near = cutout.resize((height * cutout.width // cutout.height, height), Image.Resampling.LANCZOS)
            picture.paste(near, (490 - near.width // 2, 315 + round(0.6 * height)), near)
        footage.append((frame.time, np.array(picture)))
    return footage


def events_on_path(path, folder, detector):
    result = scan([path], folder, LocalRunner(lambda: detector))
    assert result.summary["problems"] == []
    return [event for event in map(vars, result.events) if event["on_path"]]


@pytest.mark.slow
def test_the_clean_clip_has_no_event_on_the_path(data, detector, tmp_path):
    assert events_on_path(data / "recordings" / "highway.mp4", tmp_path, detector) == []


WRITERS = {
    "video": lambda folder, footage: write_video(folder / "a.mkv", footage, "libx264rgb"),
    "bag": lambda folder, footage: write_ros1(folder / "a.bag", {"/camera": footage}, "raw"),
    "mcap": lambda folder, footage: write_ros2(folder / "a", {"/camera": footage}, "raw", "MCAP") / "a.mcap",
}


@pytest.mark.parametrize("kind", WRITERS)
def test_an_object_in_the_lane_for_two_seconds_is_one_event(detector, with_dog, tmp_path, kind):
    [event] = events_on_path(WRITERS[kind](tmp_path, with_dog), tmp_path / "out", detector)
    assert START <= event["start"] < START + 1 / RATE
    assert END - 1 / RATE <= event["end"] < END
    assert event["box"][0] < 490 < event["box"][2]
