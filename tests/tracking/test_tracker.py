import numpy as np
import pytest
from tracking.worlds import BLUE, FAINT_RED, FAINTEST_RED, RED, detect, square, street, with_things

from oddroad.core.errors import UsageError
from oddroad.tracking.camera import Camera
from oddroad.tracking.observation import Observation, Sighting
from oddroad.tracking.tracker import Tracker
from oddroad.tracking.tracks import Tracks

STREET = street()
THING = square(150, 110)


def ids(frames, times=None, **options):
    """For each frame, given as its things, the reported ids from left to right."""
    tracker = Tracker(detect, **options)
    times = np.arange(len(frames)) / 10 if times is None else times
    results = (
        tracker.update(with_things(STREET, *things), time) for things, time in zip(frames, times, strict=True)
    )
    return [[found.id for found in sorted(result.objects, key=lambda found: found.box)] for result in results]


@pytest.mark.parametrize(
    "times",
    [
        np.arange(12) / 60,
        np.arange(12) * 5.0,
        np.zeros(12),
        np.repeat(np.arange(4.0), 3),
        1.7e9 + np.cumsum([0.03, 0.5, 0.001, 0.2, 0, 0.9] * 2),
        [0, 0.1, 0.2, 0.3, 0.29, 0.4, 0.5, 0.6, 0.55, 0.7, 0.8, 0.9],
    ],
    ids=["quick", "slow", "stopped", "bursts", "uneven", "out of order"],
)
def test_nearing_things_keep_their_ids_at_any_timestamps(times):
    frames = [
        [square(120 - 6 * n, 80 + 4 * n, 8 + n), square(190 + 6 * n, 80 + 4 * n, 8 + n)] for n in range(12)
    ]
    assert ids(frames, times)[2:] == [[1, 2]] * 10


def test_a_flicker_is_not_reported_and_is_not_free():
    assert ids([[], [THING], [], [], [THING], []]) == [[]] * 6
    assert ids([[THING], [THING], [], []], np.arange(4) / 60) == [[]] * 4
    result = Tracker(detect).update(with_things(STREET, THING), 0)
    assert [found.box for found in result.pending] == [THING]
    assert not result.free[result.pending[0].mask].any()
    assert ids([[THING]], min_frames=1) == [[1]]


@pytest.mark.parametrize("fps", [2, 10, 30])
@pytest.mark.parametrize("steps", [[3] * 9, [1, 4, 2, 5, 1, 6, 3, 2], [6, 6, -6, 6, 6]])
def test_a_small_thing_that_outruns_its_size_has_one_id(steps, fps):
    frames = [[square(20 + 8 * int(gone), 120, 8)] for gone in np.cumsum([0, *steps])]
    assert ids(frames, np.arange(len(frames)) / fps)[2:] == [[1]] * (len(frames) - 2)


def test_uneven_steps_of_time_keep_an_id():
    assert ids([[THING]] * 9, np.cumsum([0, 2, 0.1, 2.5, 0.1, 0.2, 2, 0.1, 2]))[1:] == [[1]] * 8


def test_a_faint_thing_is_reported_once_it_has_lasted():
    far = square(155, 80, 6)
    assert detect(with_things(STREET, (far, FAINT_RED))).objects == []
    assert ids([[(far, FAINT_RED)]] * 6) == [[]] * 4 + [[1]] * 2
    assert ids([[(far, FAINTEST_RED)]] * 20) == [[]] * 20


def test_a_thing_that_fades_is_followed_for_a_while():
    found = ids([[THING]] * 3 + [[(THING, FAINTEST_RED)]] * 20 + [[THING]])
    assert found[1:17] == [[1]] * 16
    assert found[-2:] == [[], [1]]


@pytest.mark.parametrize(("hidden", "after"), [(8, 1), (20, 2)])
def test_a_short_gap_is_bridged(hidden, after):
    frames = [[] if 5 <= n < 5 + hidden else [square(20 + 7 * n, 110)] for n in range(hidden + 8)]
    assert ids(frames)[-1] == [after]


def test_max_gap_holds_where_frames_are_missing():
    times = [0, 0.5, 1, 3.5, 4, 4.5]
    assert ids([[THING]] * 6, times, max_gap=0.1) == [[], [1], [1], [], [2], [2]]
    assert ids([[THING]] * 6, times, max_gap=2.5)[-1] == [1]


def test_things_that_swap_places_while_hidden_are_told_apart_by_their_looks():
    left, right = square(140, 110), square(170, 110)
    found = ids([[(left, RED), (right, BLUE)]] * 3 + [[]] * 4 + [[(left, BLUE), (right, RED)]])
    assert (found[2], found[-1]) == ([1, 2], [2, 1])


def test_another_thing_in_the_same_place_gets_another_id():
    assert ids([[(THING, RED)]] * 3 + [[]] * 5 + [[(THING, BLUE)]] * 2)[-1] == [2]


def test_a_sudden_turn_of_the_camera_keeps_ids():
    tracker, scene = Tracker(detect), with_things(STREET, square(120, 90, 6), square(160, 90, 6))
    for time, turned in enumerate([0, 0, 0, 30]):
        result = tracker.update(np.roll(scene, turned, 1), time / 10)
    assert sorted((found.box[0], found.id) for found in result.objects) == [(150, 1), (190, 2)]


def test_a_new_size_or_a_clock_that_starts_again_starts_new_tracks():
    tracker, frame = Tracker(detect, min_frames=1), with_things(STREET, THING)
    found = [tracker.update(*given).objects[0].id for given in ((frame, 50), (frame, 0), (frame[:150], 0.1))]
    assert found == [1, 2, 3]


def test_a_crowd_keeps_its_ids():
    tracks = Tracks()
    for n in range(4):
        boxes = [square(40 * x + 3 * n, 40 * y, 10) for x in range(30) for y in range(15)]
        update = tracks.update(
            Observation((720, 1280), tuple(Sighting(box, 1, True) for box in boxes)), n / 10
        )
    assert [track.number for track in update.tracks] == list(range(450))


@pytest.mark.parametrize("step", [0, 0.1])
def test_open_tracks_are_bounded(step):
    tracks, rng = Tracks(min_frames=1), np.random.default_rng(0)
    for n in range(400):
        sighting = Sighting(square(*rng.integers(4000, size=2).tolist(), 4), 1, True)
        tracks.update(Observation((4004, 4004), (sighting,)), n * step)
        assert len(tracks.open) <= 102


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (2000, 3), (301, 97)])
def test_frames_of_any_shape_are_tracked(shape):
    tracker = Tracker(detect, camera=Camera(1, 60, 10))
    for time in range(3):
        result = tracker.update(np.full((*shape, 3), RED, np.uint8), time)
    assert [found.id for found in result.objects] == [1]


@pytest.mark.slow
def test_results_convert_to_supervision():
    pytest.importorskip("supervision")
    tracker = Tracker(detect)
    first, second = (tracker.update(with_things(STREET, THING), time) for time in (0, 1))
    assert len(first.to_supervision()) == 0
    detections = second.to_supervision()
    assert (detections.xyxy.tolist(), detections.tracker_id.tolist()) == ([list(THING)], [1])
    assert detections.area.tolist() == [256]
    assert len(detections[detections["on_path"]]) == 1


@pytest.mark.parametrize(
    "options", [{"corridor": 0}, {"max_gap": -1}, {"min_frames": 0}, {"camera": (1, 70)}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        Tracker(detect, **options)


@pytest.mark.parametrize("time", [float("nan"), "noon"])
def test_a_bad_time_is_refused(time):
    with pytest.raises(UsageError, match="seconds"):
        Tracker(detect).update(STREET, time)


@pytest.mark.parametrize(("likeness", "number"), [(0.6, 1), (0.9, 0)])
def test_a_far_thing_does_not_continue_one_that_has_just_passed(likeness, number):
    tracks = Tracks()
    near = [
        Sighting(square(680, 400 + 30 * n, 60 + 10 * n), 1, True, embedding=np.array([1.0, 0]))
        for n in range(3)
    ]
    far = Sighting(square(600, 380, 28), 1, True, embedding=np.array([likeness, (1 - likeness**2) ** 0.5]))
    for n, sighting in enumerate([*near, far]):
        update = tracks.update(Observation((720, 1280), (sighting,)), n / 2)
    assert update.tracks[0].number == number
