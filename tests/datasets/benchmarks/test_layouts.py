import json

import numpy as np
import pytest
from evaluation.scenes import picture, save, square
from PIL import Image

from oddroad.core.errors import OddroadError, UsageError
from oddroad.datasets.benchmarks.conventions import Coding
from oddroad.datasets.benchmarks.layouts import open_benchmark

LOST = "04_Maurener_Weg_8_000000_000030"


def names(samples):
    return [sample.name for sample in samples]


def touch(*paths):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def with_mask(root, mask):
    save(root / "labels_masks" / "0.png", mask)
    return root


@pytest.mark.parametrize(
    ("mask", "coding"),
    [
        (square(1), None),
        (square(2), None),
        (square(1).astype(bool), None),
        (square(1).astype(np.uint16), None),
        (np.dstack([square(1)] * 3), None),
        (square(255), Coding.NONZERO),
        (square(1).astype(np.uint16) * 1000, Coding.NONZERO),
        (np.dstack([square(0), square(102), square(0)]), Coding.NONZERO),
        (square(37, 1), Coding.LOST_AND_FOUND),
        (square(3, 1), Coding.EPFL),
    ],
)
def test_masks_are_read_by_their_convention(tmp_path, mask, coding):
    labels = open_benchmark(with_mask(tmp_path, mask), coding=coding).samples[0].labels()
    assert labels.dtype == np.uint8
    assert np.array_equal(labels, square())


def test_a_palette_mask_gives_its_indices(road):
    mask = Image.fromarray(square())
    mask.putpalette([9, 9, 9, 255, 102, 0])
    mask.save(road / "labels_masks" / "0.png")
    assert np.array_equal(open_benchmark(road).samples[0].labels(), square())


@pytest.mark.parametrize("mask", [square(255), square(2, 1), square(37, 1), picture()])
def test_ambiguous_masks_name_the_option(tmp_path, mask):
    with pytest.raises(UsageError, match="--labels"):
        open_benchmark(with_mask(tmp_path, mask))


def test_the_whole_set_decides_what_255_means(road):
    assert np.array_equal(open_benchmark(with_mask(road, square(255))).samples[0].labels(), square(255))


def test_a_value_outside_the_named_coding_is_never_normal(tmp_path):
    with pytest.raises(OddroadError, match="no known meaning: 7"):
        open_benchmark(with_mask(tmp_path, square(7)), coding=Coding.STANDARD).samples[0].labels()


@pytest.mark.parametrize(("background", "track"), [(0, "anomaly"), (255, "obstacle")])
def test_mostly_ignored_frames_mean_the_obstacle_track(tmp_path, background, track):
    assert open_benchmark(with_mask(tmp_path, square(1, background))).track == track


def test_stray_files_are_passed_over_and_frames_come_in_natural_order(road):
    touch(road / "images/.DS_Store", road / "images/._0.png", road / "labels_masks/notes.txt")
    save(road / "images/10.JPG", picture())
    assert names(open_benchmark(road).frames) == ["0", "1", "2", "10"]


def test_two_images_of_one_name_are_refused(road):
    save(road / "images/0.jpg", picture())
    with pytest.raises(OddroadError, match="both frame 0"):
        open_benchmark(road)


def test_obstacle_track(tmp_path):
    for name in "validation_2", "validation_19", "validation_20", "validation_25":
        touch(tmp_path / f"images/{name}.webp", tmp_path / f"labels_masks/{name}_labels_semantic.png")
        touch(tmp_path / f"labels_masks/{name}_labels_semantic_color.png")
    touch(tmp_path / "images/gravel_1.webp", tmp_path / "images/snowstorm1_1.webp")
    benchmark = open_benchmark(tmp_path)
    assert (benchmark.track, names(benchmark.samples)) == ("obstacle", ["validation_2", "validation_20"])
    assert len(benchmark.others) == 4
    assert names(open_benchmark(tmp_path, split="test").frames) == ["gravel_1"]
    with pytest.raises(UsageError, match="validation, test, all"):
        open_benchmark(tmp_path, split="night")


def test_anomaly_track(tmp_path):
    touch(tmp_path / "images/validation0000.jpg", tmp_path / "images/zebra0000.jpg")
    touch(tmp_path / "labels_masks/validation0000_labels_semantic.png")
    benchmark = open_benchmark(tmp_path)
    assert (benchmark.track, names(benchmark.frames)) == ("anomaly", ["validation0000"])
    assert benchmark.others[0].submission_folder == "AnomalyTrack-all"


def test_lost_and_found_ids_and_no_known(tmp_path):
    for name in LOST, "15_Rechbergstr_Deckenpfronn_000000_000010":
        save(tmp_path / f"leftImg8bit/test/scene/{name}_leftImg8bit.png", picture())
        save(tmp_path / f"gtCoarse/test/scene/{name}_gtCoarse_labelIds.png", np.uint8([[0, 1, 2, 33]]))
        touch(tmp_path / f"gtCoarse/test/scene/{name}_gtCoarse_labelTrainIds.png")
    assert len(open_benchmark(tmp_path).samples) == 2
    (sample,) = open_benchmark(tmp_path, split="test-no-known").samples
    assert (sample.name, sample.submission_folder) == (LOST, "LostAndFound-test")
    assert sample.labels().tolist() == [[255, 0, 1, 1]]


def test_complete_lost_and_found_drops_its_empty_frames(tmp_path):
    touch(*(tmp_path / f"gtCoarse/train/scene/{frame:04}_gtCoarse_labelIds.png" for frame in range(1036)))
    benchmark = open_benchmark(tmp_path, split="train")
    assert len(benchmark.samples) == 1030
    assert names(benchmark.others) == ["0044", "0067", "0088", "0109", "0131", "0614"]


@pytest.mark.parametrize("label_file", [f"0007_{LOST}_labels.png", f"labels/val/{LOST}_fishy-labels.png"])
def test_fishyscapes_finds_its_images_in_either_lost_and_found_split(tmp_path, label_file):
    save(tmp_path / "fishy" / label_file, np.uint8([[0, 1, 2, 255]]))
    save(tmp_path / f"dataset_LostAndFound/leftImg8bit/train/scene/{LOST}_leftImg8bit.png", picture())
    (sample,) = open_benchmark(tmp_path / "fishy").samples
    assert (sample.name, sample.submission_folder) == (LOST, "LostAndFound-train")
    assert sample.labels().tolist() == [[0, 1, 255, 255]]
    assert np.array_equal(sample.image(), picture())


def test_fishyscapes_static_adds_a_signed_residual(tmp_path):
    name = "0001_frankfurt_000000_000294"
    save(tmp_path / f"static/{name}_labels.png", np.uint8([[1]]))
    save(
        tmp_path / f"city/leftImg8bit/val/frankfurt/{name[5:]}_leftImg8bit.png", np.uint8([[[10, 100, 250]]])
    )
    np.savez(tmp_path / f"static/{name}_rgb.npz", rgb=np.int16([[[-20, -20, 20]]]))
    (sample,) = open_benchmark(tmp_path / "static", images=tmp_path / "city").samples
    assert sample.image().tolist() == [[[0, 80, 255]]]
    np.savez(tmp_path / f"static/{name}_rgb.npz", rgb=np.array([{}]))
    with pytest.raises(OddroadError, match="no readable array"):
        sample.image()


def test_epfl_road_anomaly(tmp_path):
    (tmp_path / "frame_list.json").write_text(json.dumps(["cow.01.jpg"]))
    save(tmp_path / "frames/cow.01.jpg", picture())
    save(tmp_path / "frames/cow.01.labels/labels_semantic.png", np.uint8([[0, 1, 2, 3]]))
    (sample,) = open_benchmark(tmp_path).samples
    assert (sample.name, sample.labels().tolist()) == ("cow.01", [[0, 0, 1, 1]])


@pytest.mark.parametrize("folder", ["masks", "MaSTr1325_masks_512x384"])
def test_mastr_counts_components_only_where_water_surrounds_them(tmp_path, folder):
    mask = square(4, 1)
    mask[11:21, 11:21] = 0
    mask[:3], mask[3:5, 30:40], mask[30:35, :5] = 2, 0, 0
    save(tmp_path / folder / "0001m.png", mask)
    (sample,) = open_benchmark(tmp_path).samples
    assert np.array_equal(sample.labels(), np.select([mask == 0, mask == 1], [1, 0], 255))
    afloat = sample.component_labels()
    assert (afloat == 1).sum() == (afloat[11:21, 11:21] == 1).sum() == 100
    assert np.array_equal(afloat == 0, mask == 1)


@pytest.mark.parametrize(
    ("folder", "frames", "track"),
    [
        ("dev/obstacle21", 15, "obstacle"),
        ("dev/road-anomaly", 30, "anomaly"),
        ("mastr/test", 101, "maritime"),
    ],
)
def test_real_sets_open_as_they_are(data, folder, frames, track):
    benchmark = open_benchmark(data / folder)
    assert (len(benchmark.samples), benchmark.unlabelled, benchmark.track) == (frames, 0, track)
    assert {0, 1} <= set(np.unique(benchmark.samples[0].labels())) <= {0, 1, 255}
