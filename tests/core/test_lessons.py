from types import SimpleNamespace

import numpy as np
import pytest

from oddroad.core.appearance import unit
from oddroad.core.errors import OddroadError
from oddroad.core.lessons import Example, Lessons, unpack_lessons

SIZE = 384
PUDDLE, OIL, DOG, CONE = unit(np.random.default_rng(0).normal(size=(4, SIZE)))
OIL = unit(PUDDLE + 0.6 * OIL)


def views(sort, count, seed):
    """Two have a likeness of about a half."""
    return unit(sort + unit(np.random.default_rng(seed).normal(size=(count, SIZE))))


def taught(*sorts, score=4.0):
    examples = [
        Example(verdict=verdict, score=score, recording="a", keys=())
        for _, verdict in sorts
        for _ in range(5)
    ]
    embeddings = np.concatenate([views(sort, 5, seed + 1) for seed, (sort, _) in enumerate(sorts)])
    return Lessons.learnt(np.zeros(SIZE, np.float32), np.eye(SIZE, dtype=np.float32), examples, embeddings)


def quiet(lessons, sort, score=4.0, kind=None, side=100, on_path=True):
    thing = SimpleNamespace(box=(0, 0, side, side), score=score, kind=kind, on_path=on_path)
    return np.mean([lessons.is_false_alarm(view[None], thing) for view in views(sort, 40, 99)])


def test_only_rejections_quieten_and_only_their_like():
    lessons = taught((PUDDLE, "rejected"), (CONE, "dismissed"))
    assert [quiet(lessons, sort) for sort in (PUDDLE, CONE, DOG)] == [1, 0, 0]


@pytest.mark.parametrize("verdict", ["accepted", "dismissed"])
def test_a_real_lookalike_is_saved_by_its_own_verdict(verdict):
    assert quiet(taught((PUDDLE, "rejected")), OIL) > 0.9
    lessons = taught((PUDDLE, "rejected"), (OIL, verdict))
    assert quiet(lessons, OIL) < 0.05 and quiet(lessons, PUDDLE) > 0.95


def test_faint_rejections_say_nothing_of_a_strong_thing():
    lessons = taught((PUDDLE, "rejected"), score=-2)
    assert (quiet(lessons, PUDDLE, -1.8), quiet(lessons, PUDDLE, 2)) == (1, 0)


def test_a_faint_hazard_must_be_more_like_a_false_alarm_than_other_specks():
    lessons, speck = taught((PUDDLE, "rejected"), score=-2), unit(PUDDLE + 1.6 * DOG)
    assert quiet(lessons, speck, -1.8, "vehicle") > 0.9 and quiet(lessons, speck, -1.8, "animal") < 0.1
    assert quiet(lessons, PUDDLE, -1.8, "animal") == 1


def test_only_what_was_accepted_is_wanted():
    lessons = taught((PUDDLE, "rejected"), (OIL, "accepted"), (CONE, "dismissed"))
    wanted = [
        np.mean([lessons.is_wanted(view) for view in views(sort, 40, 99)])
        for sort in (OIL, PUDDLE, CONE, DOG)
    ]
    assert wanted == pytest.approx([1, 0, 0, 0], abs=0.05)


def test_they_are_stored_and_damage_is_named():
    lessons = taught((PUDDLE, "rejected"))
    again = unpack_lessons(lessons.packed(), "mine")
    assert again.examples == lessons.examples and quiet(again, PUDDLE) == 1
    with pytest.raises(OddroadError, match="what mine learnt from verdicts is damaged"):
        unpack_lessons(lessons.packed()[:-9], "mine")


def test_a_common_sort_does_not_drown_a_rare_one():
    speck = unit(0.4 * PUDDLE + DOG)
    examples = [
        Example(verdict="rejected", score=score, recording="a", keys=()) for score in [4] * 5 + [-2] * 600
    ]
    embeddings = np.concatenate([views(PUDDLE, 5, 1), views(speck, 600, 2)])
    lessons = Lessons.learnt(np.zeros(SIZE, np.float32), np.eye(SIZE, dtype=np.float32), examples, embeddings)
    assert quiet(lessons, PUDDLE, 3) == 1


def test_a_speck_on_the_path_goes_quiet_only_if_it_scores_like_the_rejected_ones():
    lessons = taught((PUDDLE, "rejected"), score=-0.5)
    assert quiet(lessons, PUDDLE, score=-0.5, side=12) == 1
    assert quiet(lessons, PUDDLE, score=1.3, side=12) == 0
    assert quiet(lessons, PUDDLE, score=1.3) == quiet(lessons, PUDDLE, 1.3, side=12, on_path=False) == 1
