"""Groups, stretches of roadworks, and which kinds come first."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from oddroad.core.kinds import KINDS
from oddroad.events.event import Event
from oddroad.review.lookalikes import SAME, arrange
from oddroad.review.stretches import stretches


def event(kind=None, start=0, recording="a", on_path=True):
    place = {"box": (0, 0, 1, 1), "width": 2, "height": 2, "start": start, "end": start and start + 2}
    return Event(id="", source="", recording=recording, kind=kind, on_path=on_path, **place)


def unit_vectors(random, count):
    vectors = random.standard_normal((count, 6)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**16), st.integers(0, 1500))
def test_every_member_is_like_its_leader_and_no_two_leaders_are(seed, count):
    vectors = unit_vectors(np.random.default_rng(seed), count)
    leaders, merits = arrange([event()] * count, vectors, [])
    leads = leaders == np.arange(count)
    assert ((vectors * vectors[leaders]).sum(1) >= SAME - 1e-5).all()
    assert (np.triu(vectors[leads] @ vectors[leads].T, 1) < SAME + 1e-5).all()
    assert merits[leads].min(initial=9) > merits[~leads].max(initial=-9)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**16), st.integers(1, 200))
def test_animals_debris_and_the_unnamed_come_first_and_kinds_never_share_a_group(seed, count):
    random, kinds = np.random.default_rng(seed), [None, *KINDS]
    events = [
        event(random.choice(kinds), random.uniform(0, 300), on_path=random.random() < 0.5)
        for _ in range(count)
    ]
    leaders, merits = arrange(events, unit_vectors(random, count), stretches(events, []))
    is_first = np.array([one.kind in ("animal", "debris", None) for one in events])
    assert merits[is_first].min(initial=9) > merits[~is_first].max(initial=-9)
    assert [events[leader].kind for leader in leaders] == [one.kind for one in events]


def test_no_number_of_first_kinds_buries_the_best_of_another_kind_on_the_path():
    events = [event("roadworks", 100 * at) for at in range(50)] + [
        event("vehicle"),
        event("person", on_path=False),
    ]
    events += [event(on_path=False)] * 1000
    _, merits = arrange(events, np.eye(len(events), dtype=np.float32), [])
    order = np.argsort(-merits, kind="stable").tolist()
    assert order[200:207] == [0, 1, 2, 3, 4, 50, 252]
    assert order[-46:] == [*range(5, 50), 51]


def test_a_stretch_is_the_roadworks_that_follow_one_another_in_a_drive():
    events = [event("roadworks", start) for start in (50, 41, 58, 5)]
    events += [event("animal", 52), event("roadworks", 3, "next"), event("roadworks", 50, "other")]
    events += [event("roadworks", None, photo) for photo in ("one photo", "one photo", "another")]
    drive = [
        {"recording": name, "drive": "a", "drive_start": start} for name, start in (("a", 0), ("next", 60))
    ]
    assert sorted(map(sorted, stretches(events, drive))) == [[0, 1, 2, 5], [7, 8]]
