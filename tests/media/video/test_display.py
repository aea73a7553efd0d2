"""A video's frames are what a player shows."""

from fractions import Fraction

import av
import numpy as np
import pytest
from media.synthetic import scene, write_tracks

from oddroad.media.images.stills import read_image
from oddroad.media.inputs import find_inputs, open_recordings
from oddroad.media.recording import Reading
from oddroad.media.video.opening import open_video

UPRIGHT = scene((8, 8, 40, 24))


def shown(path):
    return next(iter(Reading(open_video(path)))).image.astype(int)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("flip", [None, "hflip", "vflip"])
def test_every_turn_and_mirroring_is_applied(tmp_path, turns, flip):
    def tag(stream):  # turned counterclockwise, then mirrored
        stream.set_display_rotation(90 * turns, **({flip: True} if flip else {}))

    stored = np.rot90(np.flip(UPRIGHT, {None: (), "hflip": 1, "vflip": 0}[flip]), -turns).copy()
    assert np.abs(shown(write_tracks(tmp_path / "a.mp4", [stored], prepare=tag)) - UPRIGHT).mean() < 3


def test_narrow_pixels_are_made_square_before_turning(tmp_path):
    def tag(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(90)

    stored = np.rot90(UPRIGHT, -1)[:, ::2].copy()
    assert np.abs(shown(write_tracks(tmp_path / "a.mp4", [stored], prepare=tag)) - UPRIGHT).mean() < 5


def test_interlaced_motion_has_no_comb(tmp_path):
    woven = np.full_like(UPRIGHT, 60)
    woven[16:48:2, 10:30] = woven[17:48:2, 50:70] = 220

    def interlace(stream):
        stream.options = {"x264-params": "tff=1", "qp": "4"}

    image = shown(write_tracks(tmp_path / "a.mp4", [woven] * 2, prepare=interlace))
    assert np.abs(np.diff(image[20:44], axis=0)).mean() < 2


@pytest.mark.parametrize(
    ("tag", "value"),
    [("colorspace", 0), ("colorspace", 8), ("colorspace", 14), ("color_trc", 9), ("color_primaries", 3)],
)
def test_impossible_colour_tags_are_disregarded(tmp_path, tag, value):
    path = write_tracks(
        tmp_path / "a.mp4", [UPRIGHT], prepare=lambda stream: setattr(stream.codec_context, tag, value)
    )
    assert np.abs(shown(path) - UPRIGHT).mean() < 3


def hlg(light):
    """ITU-R BT.2100, for a grey on a display of 1,000 cd/m², with 1 as the diffuse white of 203."""
    taken = (light * 203 / 1000) ** (1 / 1.2)
    return np.where(
        taken < 1 / 12, np.sqrt(3 * taken), 0.17883277 * np.log(abs(12 * taken - 0.28466892)) + 0.55991073
    )


def pq(light):
    power = (light * 203 / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


@pytest.mark.parametrize(("curve", "transfer"), [(hlg, 18), (pq, 16)])
@pytest.mark.slow
def test_hdr_gives_the_standard_picture_and_keeps_highlights_apart(tmp_path, curve, transfer):
    levels = np.array([60, 100, 140, 180, 210])
    light = np.append(((levels / 255 + 0.055) / 1.055) ** 2.4, [1, 4])
    frame = av.VideoFrame(16 * len(light), 16, "yuv420p10le")
    for plane, row in zip(frame.planes, [(64 + 876 * curve(light)).repeat(16), [512], [512]], strict=True):
        plane.update(np.tile(np.resize(row, plane.line_size // 2), plane.height).astype("<u2"))

    def tag(stream):
        context = stream.codec_context
        context.color_trc, context.color_primaries, context.colorspace = transfer, 9, 9

    *greys, white, highlight = shown(
        write_tracks(tmp_path / "a.mp4", [frame], prepare=tag, pixel_format="yuv420p10le")
    )[8, 8::16, 1]
    assert greys == pytest.approx(levels, abs=8)
    assert 225 < white < highlight - 8


@pytest.mark.parametrize(
    "name",
    [
        "hlg.mp4",
        "mirror-tag.mp4",
        "mistagged-colour.mp4",
        "two-cameras.mp4",
        "joined.ts",
        "tiled.heic",
        "photo.avif",
        "burst-bag",
        "nv12-bag",
        "ffmpeg-packet-bag",
    ],
)
@pytest.mark.slow
def test_awkward_files_give_the_clean_picture(data, name):
    opened = open_recordings(find_inputs([data / "awkward" / name]).inputs)
    reading = Reading(opened.recordings[0], 2)
    assert np.abs(list(reading)[-1].image.astype(int) - read_image(data / "awkward" / "clean.png")).mean() < 7
    assert not opened.failures and not reading.damage
