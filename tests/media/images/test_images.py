import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image
from pillow_heif import register_heif_opener

from oddroad.core.errors import OddroadError, UsageError
from oddroad.media.images.stills import as_rgb, as_rgb_list, read_image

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


@pytest.mark.parametrize("name", ["a.heic", "a.avif"])
def test_phone_formats_are_read_whole_and_upright(tmp_path, name):
    upright = RGB.repeat(8, 0).repeat(8, 1)
    stored, exif = Image.fromarray(np.rot90(upright)), Image.Exif()
    exif[0x0112] = 6
    if name == "a.heic":
        register_heif_opener()
        stored.save(tmp_path / name, quality=95, exif=exif.tobytes(), tile_size=64)
    else:
        stored.save(tmp_path / name, quality=95, exif=exif, speed=10)
    assert np.abs(read_image(tmp_path / name).astype(int) - upright).mean() < 3


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
@pytest.mark.parametrize(
    "name", ["grey.png", "grey.tiff", "grey.pgm", "colour.png", "colour.tiff", "colour.ppm"]
)
def test_fewer_bits_in_sixteen_give_the_eight_bit_picture(tmp_path, name, bits):
    expected = RGB if "colour" in name else GREY[..., None]
    wide = expected.astype(np.uint16) << bits - 8
    cv2.imwrite(str(tmp_path / name), wide[..., ::-1])
    assert np.abs(read_image(tmp_path / name).astype(int) - expected).max() <= 1
    assert np.abs(as_rgb(wide).astype(int) - expected).max() <= 1


@pytest.mark.parametrize("factor", [256, 257])
def test_a_dark_sixteen_bit_picture_stays_dark(factor):
    assert (as_rgb(RGB // 20 * np.uint16(factor)) == RGB // 20).all()


def test_a_strip_too_long_to_handle_is_named(tmp_path):
    Image.new("L", (70_000, 2)).save(tmp_path / "a.png")
    with pytest.raises(OddroadError, match=r"a\.png: 70000×2 is over the limit"):
        read_image(tmp_path / "a.png")


def test_one_page_of_several_is_not_taken_in_silence(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.tiff", save_all=True, append_images=[Image.fromarray(GREY)])
    with pytest.warns(UserWarning, match="holds 2 pictures"):
        assert (read_image(tmp_path / "a.tiff") == RGB).all()


@pytest.mark.slow
def test_tensors_are_converted():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(RGB / 255, requires_grad=True).permute(2, 0, 1).bfloat16()
    assert np.abs(as_rgb(tensor).astype(int) - RGB).max() <= 1


@pytest.mark.parametrize("one", [RGB, GREY, "a.png", Image.fromarray(RGB), None])
def test_one_image_is_no_batch(one):
    with pytest.raises(UsageError, match="a batch is a list"):
        as_rgb_list(one)


@pytest.mark.parametrize("batch", [[RGB, RGB], np.stack([RGB, RGB]), iter([RGB, RGB / 255])])
def test_batches(batch):
    assert np.array_equal(as_rgb_list(batch), [RGB, RGB])
