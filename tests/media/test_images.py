import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from oddroad.core.errors import OddroadError
from oddroad.media.images import as_rgb, read_image, read_mask

RGB = np.random.default_rng(0).integers(0, 256, (2, 3, 3), np.uint8).repeat(8, 0).repeat(8, 1)
GREY = RGB[..., 0]


@pytest.mark.parametrize(
    ("mode", "name", "options"),
    [
        ("RGB", "a.webp", {"lossless": True}),
        ("RGBA", "a.png", {}),
        ("CMYK", "a.tiff", {}),
        ("RGB", "a.BMP", {}),
        ("RGB", "jpeg.png", {"format": "JPEG", "quality": 100, "subsampling": 0}),
        ("CMYK", "a.JPG", {"quality": 100}),
    ],
)
def test_colour_files_give_the_plain_rgb_picture(tmp_path, mode, name, options):
    Image.fromarray(RGB).convert(mode).save(tmp_path / name, **options)
    assert np.abs(read_image(tmp_path / name).astype(int) - RGB).max() <= 2


@pytest.mark.filterwarnings("error")
def test_palette_with_transparency(tmp_path):
    Image.fromarray(RGB).quantize(6).save(tmp_path / "a.png", transparency=bytes([10, 200, 255]))
    assert (read_image(tmp_path / "a.png") == RGB).all()


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.pgm"])
@pytest.mark.parametrize("pixels", [GREY, GREY * np.uint16(257)], ids=["8-bit", "16-bit"])
def test_grey_is_scaled_not_clipped(tmp_path, name, pixels):
    cv2.imwrite(str(tmp_path / name), pixels)
    assert (read_image(tmp_path / name) == GREY[..., None]).all()


def test_sixteen_bit_colour(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), RGB[..., ::-1] * np.uint16(257))
    assert (read_image(tmp_path / "a.png") == RGB).all()


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, -1)])
def test_exif_orientation_is_applied(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(RGB, turns)).save(tmp_path / "a.png", exif=exif)
    assert (read_image(tmp_path / "a.png") == RGB).all()
    with Image.open(tmp_path / "a.png") as opened:
        assert (as_rgb(opened) == RGB).all()


def test_a_good_array_is_not_copied():
    assert as_rgb(RGB) is RGB


@pytest.mark.parametrize(
    "array",
    [
        RGB / 255,
        (RGB / 255).astype(np.float16),
        RGB.astype(np.float32),
        RGB.astype(np.int64),
        RGB * np.uint16(257),
        RGB.transpose(2, 0, 1),
        RGB.transpose(2, 0, 1) / 255,
        np.dstack([RGB, GREY]),
    ],
)
def test_unambiguous_arrays_are_converted(array):
    converted = as_rgb(array)
    assert converted.dtype == np.uint8
    assert converted.flags.c_contiguous
    assert (converted == RGB).all()


@pytest.mark.parametrize(
    "array",
    [
        (RGB - 120.0) / 60,
        RGB / 200,
        RGB * np.nan,
        RGB[None],
        RGB[..., :2],
        GREY > 9,
        RGB.astype(int) * 9,
        None,
    ],
)
def test_other_arrays_are_refused_with_the_expected_form(array):
    with pytest.raises(OddroadError, match="H×W×3 RGB uint8"):
        as_rgb(array)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT"))
    with pytest.raises(OddroadError, match=r"a\.png: .*limit of 120 megapixels"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp"])
@pytest.mark.parametrize("share", [0, 0.1, 0.6])
def test_a_cut_off_image_is_named(tmp_path, name, share):
    path = tmp_path / name
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(OddroadError, match=name):
        read_image(path)


def test_masks_keep_their_raw_values(tmp_path):
    indices = GREY % 3
    palette = Image.fromarray(indices)
    palette.putpalette([9, 9, 9, 255, 0, 0, 0, 255, 0])
    wide = GREY.astype(np.uint16) + 26_000
    for image, expected in [
        (palette, indices),
        (Image.fromarray(wide), wide),
        (Image.fromarray(RGB).convert("RGBA"), RGB),
        (Image.fromarray(GREY > 99), GREY > 99),
    ]:
        image.save(tmp_path / "mask.png")
        assert np.array_equal(read_mask(tmp_path / "mask.png"), expected)
