import cv2
import numpy as np
import pytest
from PIL import Image
from streets import street

from oddroad.calibration.labelled import read_surface
from oddroad.core.errors import OddroadError


@pytest.mark.parametrize(
    "palette",
    [
        [[70, 130, 180], [128, 64, 128], [107, 142, 35], [0, 0, 142]],
        [0, 1, 2, 0],
        [255, 1, 0, 0],
        [255, 0, 0, 1],
        [[255, 0, 0], [0, 255, 0], [0, 0, 0], [0, 0, 0]],
    ],
)
def test_a_mask_of_classes_is_refused(palette, tmp_path):
    Image.fromarray(np.uint8(palette)[street()[1]]).save(tmp_path / "a.png")
    with pytest.raises(OddroadError, match="several classes"):
        read_surface(tmp_path / "a.png")


@pytest.mark.parametrize("paint", [1, 255, (128, 0, 0)])
def test_a_mask_is_one_colour_on_black_with_edges_soft_or_not(paint, tmp_path):
    road = street()[1] == 1
    picture = np.multiply.outer(road, paint).astype(np.uint8)
    Image.fromarray(cv2.blur(picture, (3, 3))).save(tmp_path / "a.png")
    assert (read_surface(tmp_path / "a.png") != road).mean() < 0.005
