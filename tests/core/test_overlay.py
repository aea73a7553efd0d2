from dataclasses import replace

import numpy as np
from magenta import MagentaDetector
from media.synthetic import scene

from oddroad.core.overlay import OFF_PATH_COLOUR, ON_PATH_COLOUR, draw_overlay
from oddroad.media.recording import Reading
from oddroad.media.video.opening import open_video
from oddroad.writers.stages import draw_stages
from oddroad.writers.video import video_writer


def test_objects_are_boxed_by_place_and_the_input_is_untouched():
    image = scene((100, 200, 140, 230), (300, 50, 330, 80), size=(400, 300))
    before, result = image.copy(), MagentaDetector()(image)
    overlay = draw_overlay(image, result.objects, result.drivable)
    assert np.array_equal(image, before)
    assert tuple(overlay[215, 97]) == ON_PATH_COLOUR
    assert tuple(overlay[65, 297]) == OFF_PATH_COLOUR
    assert tuple(overlay[10, 10]) == (90, 90, 90)
    assert overlay[290, 10, 2] > overlay[290, 10, 0]


def test_a_label_grows_with_the_id_and_distance():
    image = scene((100, 200, 140, 230), size=(400, 300))
    (found,) = MagentaDetector()(image).objects
    plain, tracked = (draw_overlay(image, [shown]) for shown in (found, replace(found, id=7, distance=12.3)))
    assert (tracked[:195] == ON_PATH_COLOUR).all(2).sum() > 1.5 * (plain[:195] == ON_PATH_COLOUR).all(2).sum()


def test_stages_of_any_size_and_range_share_one_picture():
    ramp = np.linspace(-50, 900, 40, dtype=np.float32)[None].repeat(7, axis=0)
    ramp[0, :2] = np.nan, np.inf
    sheet = draw_stages({"ramp": ramp, "input": scene(size=(20, 10), level=77)}, (100, 200))
    assert sheet.shape == (318, 1144, 3)
    assert sheet[200, 20].sum() < 60 < 500 < sheet[200, 560].sum()
    assert tuple(sheet[200, 800]) == (77, 77, 77)


def test_a_video_keeps_an_odd_size_and_fits_other_sizes_in_proportion(tmp_path):
    wide, square = scene(size=(65, 33), level=200), scene(size=(10, 10), level=200)
    with video_writer(tmp_path / "a.mp4", wide) as writer:
        for time, image in [(5.0, wide), (5.0, wide), (2e9, square)]:
            writer.add(image, time)
    first, _, last = Reading(open_video(tmp_path / "a.mp4"))
    assert first.image.shape == last.image.shape == (33, 65, 3)
    assert (last.image[16, :, 0] > 100).sum() == 33
