import numpy as np
from media.synthetic import scene

from oddroad.writers.stages import draw_stages


def test_stages_of_any_size_and_range_share_one_picture():
    ramp = np.linspace(-50, 900, 40, dtype=np.float32)[None].repeat(7, axis=0)
    ramp[0, :2] = np.nan, np.inf
    sheet = draw_stages({"ramp": ramp, "input": scene(size=(20, 10), level=77)}, (100, 200))
    assert sheet.shape == (318, 1144, 3)
    assert sheet[200, 20].sum() < 60 < 500 < sheet[200, 560].sum()
    assert tuple(sheet[200, 800]) == (77, 77, 77)
