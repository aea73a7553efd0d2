from media.synthetic import scene

from oddroad.media.recording import Reading
from oddroad.media.video.opening import open_video
from oddroad.writers.video import video_writer


def test_a_video_keeps_an_odd_size_and_fits_other_sizes_in_proportion(tmp_path):
    wide, square = scene(size=(65, 33), level=200), scene(size=(10, 10), level=200)
    with video_writer(tmp_path / "a.mp4", wide) as writer:
        for time, image in [(5.0, wide), (5.0, wide), (2e9, square)]:
            writer.add(image, time)
    first, _, last = Reading(open_video(tmp_path / "a.mp4"))
    assert first.image.shape == last.image.shape == (33, 65, 3)
    assert (last.image[16, :, 0] > 100).sum() == 33
