import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from magenta import MagentaScorer

from oddroad import KINDS, Detector, OddroadError, Scores
from oddroad.core.kind_head import KindHead, unpack_kind_head
from oddroad.core.kinds import HARMLESS, name_kind


def chances(**of_kinds):
    return tuple(of_kinds.get(kind, 0) for kind in KINDS)


class Naming(MagentaScorer):
    """Every token is the chances in `says`, and the head passes them on."""

    says = chances(animal=1)
    kind_head = KindHead(np.eye(8), np.zeros(8), 20 * np.eye(8), np.zeros(8))

    def __call__(self, frame):
        plain = super().__call__(frame)
        return Scores(plain.score, plain.layout, np.broadcast_to(self.says, (4, 4, 8)))


def with_thing(side):
    frame = (
        np.random.default_rng(0)
        .integers(90, 130, (12, 16, 1), np.uint8)
        .repeat(10, 0)
        .repeat(10, 1)
        .repeat(3, 2)
    )
    frame[100 - side : 100, 80 - side // 2 : 80 + side // 2] = (255, 0, 255)
    return frame


@pytest.mark.parametrize(
    ("given_chances", "kind"),
    [
        (None, None),
        (chances(roadworks=0.95, debris=0.05), "roadworks"),
        (chances(roadworks=0.7, debris=0.3), None),
        (chances(debris=0.55, roadworks=0.45), "debris"),
        ((1 / 8,) * 8, None),
    ],
)
def test_naming(given_chances, kind):
    assert name_kind(given_chances) == kind


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.floats(0.001, 1), min_size=8, max_size=8), st.floats(0.2, 1), st.floats(0, 1))
def test_what_may_be_a_hazard_is_never_called_harmless(odds, hazard, animal_share):
    mixed = (1 - hazard) * np.array(odds) / sum(odds) + hazard * np.array(
        chances(animal=animal_share, debris=1 - animal_share)
    )
    assert name_kind(mixed.tolist()) not in HARMLESS


def test_a_kind_reaches_the_outputs_and_an_unnamed_thing_stays_reported():
    detector = Detector(Naming())
    named = detector(with_thing(20))
    assert named.to_dict()["objects"][0]["kind"] == named.to_supervision().data["kind"][0] == "animal"
    detector.scorer.says = chances(debris=1, surface=1, artefact=1)
    unnamed = detector(with_thing(20))
    assert [(found.box, found.kind) for found in unnamed.objects] == [(named.objects[0].box, None)]
    assert (named.plot() != unnamed.plot()).any()
    assert Detector(MagentaScorer())(with_thing(20)).objects[0].kind is None


def test_an_animal_that_is_one_object_with_cones_is_not_filed_with_them():
    detector = Detector(Naming())
    detector.scorer.says = np.tile(chances(roadworks=1.0), (4, 1))
    assert detector(with_thing(100)).objects[0].kind == "roadworks"
    detector.scorer.says[2:] = chances(animal=0.6, roadworks=0.1)
    assert detector(with_thing(100)).objects[0].kind not in HARMLESS


def test_a_track_settles_on_what_its_near_views_say():
    detector = Detector(Naming())
    tracker, kinds = detector.tracker(min_frames=1), []
    views = [("debris", 10), ("debris", 14), ("animal", 20), ("animal", 28), ("surface", 30)]
    for number, (kind, side) in enumerate(views):
        detector.scorer.says = chances(**{kind: 1})
        (found,) = tracker.update(with_thing(side), number / 10).objects
        kinds.append((found.id, found.kind))
    assert kinds == [(1, "debris")] * 3 + [(1, "animal")] * 2


def test_a_damaged_head_is_named():
    with pytest.raises(OddroadError, match="kind head of mine is damaged"):
        unpack_kind_head(Naming.kind_head.packed()[:-9], "mine")
