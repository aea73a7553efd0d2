"""One scene, saved as each tool saves it, gives the same labels."""

import base64
import io
import json
import shutil
import zipfile

import cv2
import numpy as np
import pytest
from media.synthetic import write_video
from PIL import Image

from oddroad.core.errors import OddroadError
from oddroad.datasets.annotations import shapes
from oddroad.datasets.annotations.opening import open_labelled
from oddroad.datasets.benchmarks.benchmark import Request
from oddroad.writers.coco import encode_mask

HEIGHT, WIDTH = SIZE = 48, 64
BOX = 8, 10, 24, 20
CORNERS = [[30, 20], [50, 20], [50, 30], [40, 30], [40, 40], [30, 40]]
BENT = np.zeros(SIZE, bool)
BENT[20:30, 30:50] = BENT[30:40, 30:40] = True
PATCH = BENT[20:40, 30:50]


def png(array):
    return cv2.imencode(".png", np.uint8(array))[1].tobytes()


def picture(number):
    return png(np.full((*SIZE, 3), 40 * number))


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def run_lengths(mask):
    edges = np.flatnonzero(np.diff(mask.ravel(), prepend=False))
    return np.diff(edges, prepend=0, append=mask.size).tolist()


def coco(name, *outlines, category="pothole", **image):
    """The box, and then the outlines."""
    entries = [{"segmentation": [], "bbox": [8, 10, 16, 10]}, *outlines]
    return {
        "categories": [{"id": 0, "name": "road-damage"}, {"id": 1, "name": category}],
        "images": [{"id": 0, "file_name": name, "width": WIDTH, "height": HEIGHT} | image],
        "annotations": [{"id": n, "image_id": 0, "category_id": 1} | one for n, one in enumerate(entries, 7)],
    }


POLYGON = {"segmentation": [np.ravel(CORNERS).tolist()]}
BRUSH = {"iscrowd": 1, "segmentation": {"size": list(SIZE), "counts": run_lengths(BENT.T)}}
YOLO = f"0 0.25 {15 / 48} 0.25 {10 / 48}\n0 " + " ".join(map(str, np.divide(CORNERS, SIZE[::-1]).ravel()))
XML_BOX = '<box {} xtl="8.00" ytl="10.00" xbr="24.00" ybr="20.00"><attribute name="a">b</attribute></box>'
XML_POLYGON = '<polygon {} points="' + ";".join(f"{x}.00,{y}.00" for x, y in CORNERS) + '"/>'
XML_MASK = f'<mask {{}} rle="{str(run_lengths(PATCH))[1:-1]}" left="30" top="20" width="20" height="20"/>'


def cvat_images(name, *elements, more=""):
    inner = "".join(one.format('label="pothole"') for one in (XML_BOX, *elements))
    image = f'<image id="0" name="{name}" width="64" height="48" {more}><tag label="day"/>{inner}</image>'
    return f'<?xml version="1.0" encoding="utf-8"?>\n<annotations><version>1.1</version>{image}</annotations>'


def cvat_tracks(frame, first, last, end=None):
    tracks = "".join(
        f'<track id="0" label="pothole">{one.format(f"""frame="{frame}" outside="0" """)}'
        f"""{one.format(f'frame="{end or frame + 1}" outside="1" ')}</track>"""
        for one in (XML_BOX, XML_MASK)
    )
    job = f"<job><start_frame>{first}</start_frame><stop_frame>{last}</stop_frame><frame_filter/></job>"
    size = "<original_size><width>64</width><height>48</height></original_size>"
    return f"<annotations><meta>{job}{size}</meta>{tracks}</annotations>"


def labelme(name, shape, **more):
    box = {"label": "pothole", "points": [[24, 10], [8, 20]], "shape_type": "rectangle"}
    return {"shapes": [box, {"label": "pothole"} | shape], "imagePath": name, "imageData": None} | more


SETS = {
    "Roboflow's COCO": {
        "train/_annotations.coco.json": coco("a_png.rf.1f.png", POLYGON),
        "train/a_png.rf.1f.png": picture(1),
        "README.roboflow.txt": "Exported",
    },
    "CVAT's COCO, with the brush": {
        "annotations/instances_Train.json": coco("a.png", BRUSH),
        "images/Train/a.png": picture(1),
        "images/Test/a.png": picture(2),
    },
    "COCO from Windows, with sizes as floats": {
        "a.json": json.dumps(coco("C:\\me\\x\\a.png", POLYGON, width=64.0)).encode("utf-8-sig"),
        "x/a.png": picture(1),
        "y/a.png": picture(2),
    },
    "COCO with a packed mask": {
        "a.json": coco("a.jpg", {"segmentation": encode_mask(BENT)}),
        "a.png": picture(1),
    },
    "COCO with a stray part": {
        "a.json": coco("a.png", {"segmentation": [[1, 1, 2, 2], *POLYGON["segmentation"]]}),
        "a.png": picture(1),
    },
    "Roboflow's YOLO": {
        "data.yaml": "train: ../train/images\nnc: 1\nnames: ['pothole']",
        "README.dataset.txt": "# Potholes",
        "valid/images/a.rf.1.png": picture(1),
        "valid/labels/a.rf.1.txt": YOLO,
        "train/images/a.rf.1.png": picture(2),
    },
    "Ultralytics, with track ids": {
        "data.yaml": "names:\n  0: pothole",
        "train.txt": "data/images/train/a.png",
        "images/train/a.png": picture(1),
        "images/val/a.png": picture(2),
        "labels/train/a.txt": YOLO.replace("\n", " 3\r\n") + " 4\r\n\r\n",
    },
    "CVAT's YOLO": {
        "obj.names": "pothole\n",
        "obj_train_data/a.png": picture(1),
        "obj_train_data/a.txt": YOLO,
    },
    "CVAT for images": {"annotations.xml": cvat_images("a.png", XML_POLYGON), "images/a.png": picture(1)},
    "CVAT for images, of a project of videos": {
        "annotations.xml": cvat_images("frame_000000", XML_MASK, more='subset="Train"'),
        "images/Train/frame_000000.PNG": picture(1),
        "images/Test/frame_000000.PNG": picture(2),
    },
    "CVAT for video": {"annotations.xml": cvat_tracks(5, 5, 5), "images/frame_000005.PNG": picture(1)},
    "LabelMe": {"a.json": labelme("pictures\\a.png", {"points": CORNERS}), "pictures/a.png": picture(1)},
    "LabelMe, with the picture and a mask inside": {
        "a.json": labelme(
            "gone.png",
            {
                "shape_type": "mask",
                "points": [[30, 20], [49, 39]],
                "mask": base64.b64encode(png(PATCH)).decode(),
            },
            imageData=base64.b64encode(picture(1)).decode(),
        )
    },
}


@pytest.fixture
def opened(tmp_path):
    def open_set(root, classes=(), **options):
        shutil.rmtree(tmp_path / "scratch", ignore_errors=True)
        (tmp_path / "scratch").mkdir()
        return open_labelled(Request(root, **options), classes, tmp_path / "scratch")

    return open_set


def check_scene(labels):
    assert np.array_equal(labels[:, 28:] == 1, BENT[:, 28:])
    assert cv2.boundingRect(labels[:, :28].copy()) == (8, 10, 16, 10)
    assert (labels[15, 16], labels[10, 8]) == (1, 255)  # a box's corners teach nothing


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", SETS)
def test_every_tool_gives_the_same_labels(name, zipped, tmp_path, opened):
    root = write(tmp_path / "sets/set", SETS[name])
    if zipped:
        write(root.parent, {"__MACOSX/set/._a.json": b"\0"})
        root = tmp_path / shutil.make_archive(tmp_path / "export", "zip", root.parent)
    own = opened(root)
    (sample,) = own.samples
    assert own.classes == {"pothole": 2}
    assert sample.image().mean() == 40
    check_scene(sample.labels())


@pytest.mark.parametrize(
    ("outline", "words"),
    [
        ([[1, 1, 9, None, 9, 9]], "not a number"),
        ([[1, 1, 9, 9]], "three whole points"),
        ([[1, 1, 9, 9, 5, 1, 3]], "three whole points"),
        ([[1, 1, 9, 1e9, 9, 9]], "far outside"),
        ([[70, 1, 90, 1, 90, 9]], "no pixel"),
        ([[1, 1, "x", 9, 5, 1]], "convert"),
        ({"size": [48, 64], "counts": [5, 10**12]}, "add up"),
        ({"size": [10**5, 10**5], "counts": "0"}, "size"),
        ({"size": [48, 64]}, "'counts' is missing"),
    ],
)
def test_a_bad_annotation_is_named_and_costs_only_its_frame(outline, words, tmp_path, opened):
    files = {"a.json": coco("a.png", {"segmentation": outline}), "b.json": coco("b.png", POLYGON)}
    bad, good = opened(write(tmp_path / "set", files | {"a.png": picture(1), "b.png": picture(2)})).samples
    with pytest.raises(OddroadError, match=f"a.json, annotation 8: .*{words}"):
        bad.labels()
    check_scene(good.labels())


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.json": json.dumps(coco("a.png"))[:-40]}, "a.json is not readable as COCO"),
        ({"a.xml": cvat_images("a.png")[:-9]}, "a.xml is not readable as CVAT"),
        ({"a.txt": YOLO, "data.yaml": "names: ["}, "data.yaml"),
        ({"a.txt": "0 16 15 16 10"}, "a.txt, line 1: .* shares"),
        ({"a.json": coco("b.png")}, "--images"),
        ({"a.json": coco("a.png", width=48, height=64)}, "64×48 but the labels are for 48×64"),
        ({"a.json": coco("a.png"), "b.json": coco("a.png")}, "both label a.png"),
        ({"a.json": coco("a.png"), "a.txt": YOLO}, "several formats"),
        ({"a.json": coco("a.png", category="Car")}, "--class"),
        (
            {"a.json": labelme("a.png", {"shape_type": "line", "points": CORNERS})},
            "shape 2: a line has no area",
        ),
        ({"a.xml": cvat_tracks(1, 0, 2)}, "order of 3 pictures, and there are 1"),
        ({}, "no labels of COCO"),
    ],
)
def test_what_is_ambiguous_or_damaged_gets_its_cause(files, words, tmp_path, opened):
    with pytest.raises(OddroadError, match=words):
        opened(write(tmp_path / "set", files | {"a.png": picture(1)})).samples[0].labels()


def test_a_zip_that_is_cut_off_is_named(tmp_path, opened):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.png", picture(1))
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:-30])
    with pytest.raises(OddroadError, match=r"a\.zip cannot be unpacked"):
        opened(tmp_path / "a.zip")


def test_classes_and_splits_are_chosen(tmp_path, opened):
    names = ["pothole", "Speed_bump", "car", "false-alarm", "not reviewed", "not wanted"]
    rows = "".join(f"{number} {(number + 0.5) / 8} 0.5 0.1 0.5\n" for number in range(6))
    files = {"data.yaml": f"names: {names}", "test/images/c.png": picture(3)}
    for split, name, text in (("train", "b", rows), ("valid", "a", "")):
        files |= {f"{split}/labels/{name}.txt": text, f"{split}/images/{name}.png": picture(1)}
    own = opened(write(tmp_path / "set", files) / "data.yaml", ["Pothole"])
    assert [sample.name for sample in own.samples] == ["valid/images/a.png", "train/images/b.png"]
    assert (own.unlabelled, own.samples[0].labels().any()) == (1, False)
    assert own.samples[1].labels()[24, 4:48:8].tolist() == [1, 3, 0, 2, 255, 3]
    assert len(opened(tmp_path / "set", split="val").samples) == 1
    assert opened(tmp_path / "set/train", ["pothole"]).classes == {"pothole": 1}
    with pytest.raises(OddroadError, match=r"no annotation has the class crack; there are: .*pothole"):
        opened(tmp_path / "set", ["crack"])


def test_a_line_of_a_class_that_is_not_taught_costs_no_frame(tmp_path, opened):
    line = '<polyline label="crack" points="1.00,1.00;60.00,40.00"/>'
    files = {"annotations.xml": cvat_images("a.png", XML_POLYGON, line), "images/a.png": picture(1)}
    check_scene(opened(write(tmp_path / "set", files), ["pothole"]).samples[0].labels())


@pytest.mark.parametrize(("images", "labels", "frames"), [("images/train", "labels/train", 2), (".", ".", 1)])
def test_a_picture_without_a_file_is_background_only_to_ultralytics(images, labels, frames, tmp_path, opened):
    files = {f"{images}/a.png": picture(1), f"{images}/b.png": picture(2), f"{labels}/a.txt": YOLO}
    own = opened(write(tmp_path / "set", files))
    assert (len(own.samples), own.unlabelled) == (frames, 2 - frames)


def test_tracks_of_a_video_are_read_from_the_video(tmp_path, opened):
    frames = [(number / 10, np.full((*SIZE, 3), 40 * number, np.uint8)) for number in range(6)]
    video = write_video(tmp_path / "drive.mp4", frames, "libx264rgb")
    root = write(tmp_path / "set", {"annotations.xml": cvat_tracks(2, 1, 5, end=4)})
    samples = opened(root, images=video).samples
    # Frame 3 lies within the track, and the file does not say where the thing is.
    assert [round(sample.image().mean() / 40) for sample in samples] == [1, 2, 4, 5]
    assert [sample.labels().any() for sample in samples] == [False, True, False, False]
    check_scene(samples[1].labels())


def test_labels_are_for_the_upright_picture_at_any_size(tmp_path, opened):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.new("RGB", (2 * HEIGHT, 2 * WIDTH)).save(file, "JPEG", exif=exif)
    root = write(tmp_path / "set", {"a.json": coco("a.jpg", BRUSH), "a.jpg": file.getvalue()})
    check_scene(opened(root).samples[0].labels()[::2, ::2])


def test_a_box_turns_clockwise():
    mask = shapes.box([12, 22, 52, 26], SIZE, 45)
    assert mask[34, 42] and not mask[14, 42]


@pytest.mark.parametrize("seed", range(10))
def test_a_placed_mask_is_cut_to_the_frame(seed):
    rng = np.random.default_rng(seed)
    patch, (x, y) = rng.random(rng.integers(1, 30, 2)) < 0.5, rng.integers(-35, 70, 2)
    wide = np.zeros((200, 200), bool)
    wide[50 + y :, 50 + x :][: len(patch), : patch.shape[1]] = shapes.runs(run_lengths(patch), patch.shape)
    assert np.array_equal(shapes.placed(patch, (x, y), SIZE), wide[50:98, 50:114])


def test_cvats_brush_masks_are_all_taught(data, opened):
    samples = opened(data / "awkward/cvat-brush-masks").samples
    assert [1 in sample.labels() for sample in samples] == [True] * 6
