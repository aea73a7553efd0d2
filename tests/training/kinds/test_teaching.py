from pathlib import Path

import numpy as np
import pytest

from oddroad.core.kind_head import unpack_kind_head
from oddroad.core.kinds import KINDS
from oddroad.training.kinds import fitting
from oddroad.training.kinds.examples import _thing_under
from oddroad.training.kinds.scenes import LABELS, Instance
from oddroad.training.kinds.things import PLACES
from oddroad.training.synthesis.roadworks import draw_roadworks

ROAD, DOG, CONE = Instance("surface", "a", is_whole=False), Instance("animal", "b"), Instance("roadworks", "")


@pytest.mark.parametrize(
    ("pixels", "thing"),
    [((0, 70, 30, 0), DOG), ((0, 100, 0, 0), ROAD), ((0, 10, 50, 40), None), ((95, 0, 5, 0), None)],
)
def test_an_outline_teaches_only_the_thing_that_clearly_fills_it(pixels, thing):
    assert _thing_under(np.repeat(range(4), pixels), [ROAD, DOG, CONE]) == thing


@pytest.mark.slow
def test_the_stored_head_names_what_it_was_taught(monkeypatch):
    monkeypatch.setattr(fitting, "STEPS", 60)
    kinds = np.arange(400) % len(KINDS)
    embeddings = (
        0.3 + 0.1 * np.eye(8).repeat(4, 1)[kinds] + np.random.default_rng(0).normal(0, 0.01, (400, 32))
    )
    examples = {
        "embedding": embeddings,
        "kind": kinds,
        "score": np.ones(400),
        "is_flagged": np.ones(400, bool),
    }
    head = unpack_kind_head(fitting.fit_head(examples, 0).packed(), "taught")
    assert fitting.figures(head, examples).startswith("of 400 objects, 100.0% right")


def test_only_training_frames_are_labelled():
    places = PLACES.validate_json((Path(__file__).parents[3] / LABELS / "kinds.json").read_bytes())
    assert {name.split("/train/")[0] for name in places} == {"wild", "cityscapes/leftImg8bit"}


def test_drawn_roadworks_are_solid_and_in_signal_colours():
    rng = np.random.default_rng(0)
    for colour, alpha in (draw_roadworks(rng) for _ in range(30)):
        red, _, blue = colour[alpha > 0.9].T
        assert 0.02 < alpha.mean() < 0.7
        assert (red > blue + 60).mean() > 0.1
