import threading
from pathlib import Path

import pytest
from media.synthetic import number_of, numbered, write_ros1, write_sequence, write_video

from oddroad.core.errors import OddroadError, UsageError
from oddroad.media.footage import Footage
from oddroad.media.inputs import find_inputs
from oddroad.media.prefetch import prefetch


def test_a_folder_gives_its_media_once_in_natural_order(tmp_path):
    wanted = ["a2.JPG", "a10.png", "B1.mp4", "sub/c.bag"]
    for name in [*wanted, ".DS_Store", "._a2.jpg", "notes.txt", ".hidden/d.png", "out/overlays/e.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).touch()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    found = find_inputs([tmp_path, tmp_path / "a10.png"], [tmp_path / "out" / "overlays"])
    assert [item.path.relative_to(tmp_path) for item in found.inputs] == list(map(Path, wanted))
    assert found.problems == []


def test_paths_that_give_nothing_are_named(tmp_path):
    assert find_inputs([tmp_path, tmp_path / "x.jpg"]).problems == [
        f"{tmp_path}: holds no images, videos or bags",
        f"{tmp_path / 'x.jpg'}: no such file or folder",
    ]


def test_an_input_among_the_outputs_is_refused(tmp_path):
    with pytest.raises(UsageError, match="another output folder"):
        find_inputs([tmp_path / "overlays" / "a.jpg"], [tmp_path / "overlays"])


def test_a_url_is_refused_without_being_repeated():
    with pytest.raises(UsageError, match=r"^rtsp:// is a URL[^@]*$"):
        find_inputs([Path("rtsp://admin:secret@camera.test/live")])


def test_footage_is_sampled_by_time_and_counted_beforehand(tmp_path):
    footage = Footage(
        [
            write_video(tmp_path / "a.mp4", numbered(20)),
            write_ros1(tmp_path / "a.bag", {"/camera": numbered(10)}),
            write_sequence(tmp_path / "stills", numbered(3)),
        ]
    )
    assert footage.duration == pytest.approx(5.9, abs=0.1)
    assert footage.count(2) == 9
    assert [number_of(image) for image in footage.frames(2)] == [0, 5, 10, 15, 0, 5, 0, 1, 2]


def test_footage_that_cannot_be_opened_is_an_error(tmp_path):
    with pytest.raises(OddroadError, match="no such file"):
        Footage([tmp_path / "a.mp4"])


def test_prefetch_runs_ahead_but_not_far():
    made, is_ahead = [], threading.Event()

    def numbers():
        for number in range(100):
            made.append(number)
            if number == 2:
                is_ahead.set()
            yield number

    items = prefetch(numbers(), depth=2)
    assert next(items) == 0
    assert is_ahead.wait(60)
    items.close()
    assert made == [0, 1, 2]


def test_prefetch_raises_an_error_in_its_turn():
    items = prefetch(1 / number for number in (1, 0))
    assert next(items) == 1
    with pytest.raises(ZeroDivisionError):
        next(items)
