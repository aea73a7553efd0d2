import numpy as np
import pytest
from detect.fake import MagentaDetector
from media.synthetic import scene

from oddroad.scanning.events import Event
from oddroad.scanning.settings import ScanSettings
from oddroad.scanning.sightings import Look, Sighting, sightings_of
from oddroad.scanning.tracking import find_tracks
from oddroad.writers.coco import decode_mask

SETTINGS = ScanSettings()


def seen(x=600, y=500, size=40, score=1.0, on_path=True):
    return Sighting((round(x), round(y), round(x + size), round(y + size)), score, on_path, {})


def tracks(frames, step=0.5):
    samples = [Look(n, n * step, None, None, 1280, 720, list(found)) for n, found in enumerate(frames)]
    return sorted(find_tracks(samples, SETTINGS), key=lambda track: track.number)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("", []),
        ("..x..", []),
        ("x.x.x", []),
        (".xx", [(0.5, 1.0)]),
        ("xx...x", [(0, 2.5)]),
        ("xx....xx", [(0, 0.5), (3, 3.5)]),
    ],
)
def test_flicker_is_dropped_and_short_gaps_are_bridged(pattern, expected):
    found = tracks([seen()] * (mark == "x") for mark in pattern)
    assert [(track.first.time, track.last[0].time) for track in found] == expected


def test_a_slow_camera_is_followed_but_not_across_a_hole():
    assert len(tracks([[seen()]] * 3, step=4)) == 1
    assert tracks([[seen()]] * 3, step=600) == []


def test_flickers_in_different_places_make_no_event():
    assert tracks([[seen(x=100)], [seen(x=900)], [seen(x=400)]]) == []


@pytest.mark.parametrize("seed", range(30))
def test_a_thing_that_the_camera_nears_is_one_track(seed):
    random = np.random.default_rng(seed)
    side, size, speed = random.uniform(-1.8, 1.8), random.uniform(0.4, 1.5), random.uniform(3, 30)
    distances = np.arange(random.uniform(50, 70), 10, -speed / 2)
    frames = [
        [seen(640 + 1000 * side / z, 330 + 1000 * (1.5 - size) / z, 1000 * size / z)] for z in distances
    ]
    assert [track.sightings for track in tracks(frames)] == [len(frames)]


def test_neighbours_keep_their_own_tracks_in_any_order():
    frames = [[seen(500 - 20 * n, score=1), seen(600 + 20 * n, score=2)][:: (-1) ** n] for n in range(6)]
    assert [(track.sightings, track.last[1].score) for track in tracks(frames)] == [(6, 1), (6, 2)]


@pytest.mark.parametrize(
    ("places", "on_path", "score"),
    [
        ("---+", False, 4),
        ("-++-", True, 3),
        ("++-+----", False, 8),
        ("------++", True, 8),
        ("--++++----", True, 6),
    ],
)
def test_an_event_needs_more_than_stray_sightings_to_be_on_the_path(places, on_path, score):
    [track] = tracks([seen(score=n, on_path=place == "+")] for n, place in enumerate(places, 1))
    event = Event.of(track, None, SETTINGS)
    assert (event.on_path, event.sighting.score) == (on_path, score)


def test_the_parts_of_one_thing_are_one_sighting():
    image = scene((10, 40, 20, 50), (23, 42, 33, 54), (70, 40, 80, 50))
    sightings = sightings_of(MagentaDetector()(image).objects)
    assert sorted(sighting.box for sighting in sightings) == [(10, 40, 33, 54), (70, 40, 80, 50)]
    assert np.array_equal(sum(decode_mask(sighting.mask) for sighting in sightings), image[..., 1] == 0)
