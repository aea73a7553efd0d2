import json

import pytest
from media.synthetic import write_video
from tracking.worlds import BLUE, RED, detect, square, street, with_things

from oddroad.media.recording import Frame
from oddroad.tracking.camera import Camera
from oddroad.tracking.observation import Observation, observe
from oddroad.tracking.pipeline import infer, track
from oddroad.tracking.replay import Step, replay
from oddroad.tracking.stream import stream
from oddroad.tracking.tracker import Tracker
from oddroad.tracking.tracks import Tracks

STREET = street()


THING = square(150, 110)


ZIGZAG = [(10, 90, RED), (300, 170, BLUE), (150, 90, RED), (10, 170, BLUE), (300, 90, RED), (150, 170, BLUE)]


def reported(images, fps):
    """Each frame's ids as `detect` writes them, and how many things on the path a scan finds."""
    frames = [Frame(image, index, index / fps) for index, image in enumerate(images)]
    results = list(infer(detect, frames))
    replayed = replay(((observe(result), frame.time, None) for frame, result in results), Tracks())
    return (
        [
            [found.id for found in result.objects]
            for _, result in track(results, Tracker(detect), backfill=True)
        ],
        sum(item.is_on_path for item in replayed if not isinstance(item, Step)),
    )


@pytest.mark.parametrize("fps", [2, 10, 30])
@pytest.mark.parametrize("pattern", ["x.x.x.x.x", "x..x.x...x.x"])
@pytest.mark.parametrize("pace", [0, 12])
def test_a_thing_seen_only_now_and_then_has_one_id_from_its_first_sighting(pattern, fps, pace):
    images = [
        with_things(STREET, *[square(20 + pace * n, 120, 8)] * (mark == "x"))
        for n, mark in enumerate(pattern)
    ]
    assert reported(images, fps) == ([[1] * (mark == "x") for mark in pattern], 1)


@pytest.mark.parametrize(("count", "tracks"), [(2, 0), (3, 3), (6, 6)])
def test_what_is_strong_in_frame_after_frame_is_reported_though_nothing_matches(count, tracks):
    things = [(square(x, y, 4), colour) for x, y, colour in ZIGZAG[:count]]
    images = [STREET, STREET, *(with_things(STREET, thing) for thing in things), STREET]
    found, confirmed = reported(images, 10)
    assert sum(map(len, found)) == confirmed == tracks


@pytest.mark.parametrize("places", [(10, 12, 150, 152, 300, 302), (10, 150, 152), (10, 12, 150)])
def test_so_is_what_matches_only_for_an_instant_at_a_time(places):
    images = [STREET, *(with_things(STREET, square(x, 120, 6)) for x in places), STREET]
    found, confirmed = reported(images, 30)
    assert all(found[1:-1])
    assert confirmed == len({x // 100 for x in places})


def test_stored_observations_replay_as_they_were_tracked_live():
    frames = [
        with_things(street(n), *[square(60 + 9 * n, 110)] * (n > 1), *[square(9, 9)] * (n == 4))
        for n in range(8)
    ]
    observations = [observe(detect(frame)) for frame in frames]
    stored = [Observation.from_json(json.loads(json.dumps(seen.to_json()))) for seen in observations]
    assert [seen.to_json() for seen in stored] == [seen.to_json() for seen in observations]
    *steps, found = replay(((seen, n / 2, n) for n, seen in enumerate(stored)), Tracks())
    assert steps[3:6] == [Step(3, [0]), Step(4, [1, 0]), Step(5, [0])]
    assert (found.first.tag, found.last.tag, found.sightings, found.is_on_path) == (2, 7, 6, True)


def test_a_video_is_streamed_with_ids_and_metres(tmp_path):
    write_video(tmp_path / "a.mp4", [(n / 10, with_things(STREET, THING)) for n in range(4)])
    results = list(stream(Tracker(detect, camera=Camera(1.4, 70, 4.5)), tmp_path / "a.mp4"))
    line = json.loads(json.dumps(results[-1].to_dict()))
    assert (line["source"], line["frame"], line["time"]) == (str(tmp_path / "a.mp4"), 3, 0.3)
    assert [(found["id"], found["in_corridor"]) for found in line["objects"]] == [(1, True)]
    assert line["objects"][0]["distance"] == pytest.approx(5.85, rel=0.05)
    assert results[-1].plot().shape == STREET.shape
