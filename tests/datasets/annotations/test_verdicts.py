"""A reviewed scan, and the sets that were handed over from it, as labels."""

import shutil

import pytest
from detecting.command import run
from review.fleet import CONE, DOG, SKIP, add, drawn, first, judge, record, scanned, thing

from oddroad.core.errors import OddroadError
from oddroad.datasets.annotations.opening import open_labelled
from oddroad.datasets.benchmarks.benchmark import Request


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """A dog is accepted beside an open cone. Elsewhere a skip is rejected, and a cone dismissed."""
    folder = tmp_path_factory.mktemp("verdicts")
    record(folder / "logs/a.mp4", [thing(DOG, 1, left=4), thing(CONE, 1, left=84)])
    record(folder / "logs/b.mp4", [thing(SKIP, 1), thing(CONE, 5)])
    events = scanned(folder / "logs", folder / "out")
    with pytest.raises(OddroadError, match="no verdicts"):
        open_labelled(Request(folder / "out"), (), folder)
    judge(folder / "out", first(events, DOG), verdict="accepted", label="dog")
    judge(folder / "out", first(events, SKIP), verdict="rejected")
    judge(folder / "out", max(events, key=lambda event: event["start"]), verdict="dismissed")
    return folder / "out", events


def test_every_verdict_teaches_its_own_lesson_without_the_logs(out, tmp_path):
    scan, dog = shutil.copytree(out[0], tmp_path / "copy"), first(out[1], DOG)
    judge(scan, dog, drawn=drawn(dog, (10, 44, 30, 56)))
    add(scan, dog, (50, 10, 60, 20))
    own = open_labelled(Request(scan), (), tmp_path)
    accepted, rejected, dismissed = (sample.labels() for sample in own.samples)
    assert own.classes == {"dog": 1, "anomaly": 1}
    assert accepted[[50, 50, 15, 50], [6, 26, 55, 88]].tolist() == [0, 1, 1, 255]
    assert (rejected[50, 34], dismissed[50, 34]) == (2, 3)


@pytest.mark.parametrize("form", ["coco", "cvat", "yolo", "accepted"])
def test_a_set_that_was_handed_over_comes_back(form, out, tmp_path, capsys):
    root = out[0] / form if form == "accepted" else tmp_path / "set"
    assert form == "accepted" or run(capsys, "handover", out[0], "-o", root, "--format", form).status == 0
    own = open_labelled(Request(root), (), tmp_path)
    assert own.classes == {"dog": 1 if form == "accepted" else 3}
    for sample in own.samples:
        assert sample.labels()[50, [12, 50, 88]].tolist() == [1, 0, 0 if form == "yolo" else 255]
        assert sample.image()[50, 12, 0] > 200


def test_corrected_tracks_come_back_without_their_pictures(out, tmp_path, capsys):
    run(capsys, "handover", out[0], "-o", tmp_path / "set", "--format", "cvat")
    tracks = {tmp_path / "set/annotations.xml": tmp_path / "set/images"}
    tracks[next(tmp_path.glob("set/videos/*.xml"))] = out[0].parent / "logs/a.mp4"
    for path, images in tracks.items():
        (tmp_path / "back.xml").write_text(path.read_text().replace('xbr="20.00"', 'xbr="40.00"'))
        samples = open_labelled(Request(tmp_path / "back.xml", images=images), (), tmp_path).samples
        taught = [sample for sample in samples if sample.labels()[50, 34] == 1]
        assert [sample.image()[50, 12, 0] > 200 for sample in taught] == [True] * 3


@pytest.mark.parametrize(
    "name", ["found", "found/accepted", "0.2/found", "0.2/found/accepted/tracks/data.yaml"]
)
def test_what_the_releases_stored_is_read(name, data, tmp_path):
    shutil.copytree(data / "released", tmp_path / "released", copy_function=shutil.copyfile)
    own = open_labelled(Request(tmp_path / "released" / name), (), tmp_path)
    assert any(1 in sample.labels() for sample in own.samples)


def test_a_log_of_the_same_name_in_another_week_is_another_frame(tmp_path):
    for sort, left, verdict in ((DOG, 4, "accepted"), (SKIP, 84, "rejected")):
        log = record(tmp_path / "logs/a.mp4", [thing(sort, 1, left=left)])
        events = scanned(log, tmp_path / "out")
        judge(tmp_path / "out", next(one for one in events if one["box"][0] == left), verdict=verdict)
    samples = open_labelled(Request(tmp_path / "out"), (), tmp_path).samples
    assert sorted(sample.labels()[50, [12, 90]].tolist() for sample in samples) == [[0, 2], [1, 0]]


def test_a_scans_own_coco_file_takes_its_own_frames_and_not_the_accepted_copies(out, tmp_path):
    samples = open_labelled(Request(out[0] / "coco.json"), (), tmp_path).samples
    assert all(1 in sample.labels() for sample in samples)


def test_a_scan_has_no_split_to_hold_back(out, tmp_path):
    with pytest.raises(OddroadError, match="takes no --split"):
        open_labelled(Request(out[0], split="train"), (), tmp_path)
