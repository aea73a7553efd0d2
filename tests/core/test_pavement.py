import numpy as np
import pytest
import torch
from torch.nn import functional as F
from tracking.worlds import street

import oddroad
from oddroad.core.errors import UsageError
from oddroad.core.labels import CODES, OTHER, ROAD, TRAFFIC
from oddroad.core.pavement_head import standardised, unpack_pavement_head
from oddroad.models.folder import find_model
from oddroad.training import pavement

NAMES = "road", "sidewalk", "terrain"


def views(count, rng):
    """Each token says what it shows."""
    classes = rng.integers(3, size=(count, 3, 6))
    tokens = standardised(np.eye(3, dtype=np.float32)[classes])
    labels = np.uint8([CODES[name] for name in NAMES])[classes].repeat(4, 1).repeat(4, 2)
    return {"tokens": tokens, "labels": labels}


@pytest.fixture(scope="module")
def head():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pavement, "STEPS", 80)
        taught = views(64, np.random.default_rng(0))
        return unpack_pavement_head(pavement.fit_head(taught, taught, 0).packed(), "test")


class Street(oddroad.Scorer):
    """Road, pavement and grass side by side, all of which the layout takes for road. A thing is on the pavement."""

    def __call__(self, frame):
        score, layout = np.full((12, 24), -1.0), np.full((12, 24), ROAD)
        score[6:8, 11:13], layout[:2], layout[2:4, 8:16] = 1, OTHER, TRAFFIC
        return oddroad.Scores(score, layout, np.eye(3)[np.tile([0, 0, 1, 1, 2, 2], (3, 1))])


def test_the_head_computes_what_was_trained(head):
    tokens = np.random.default_rng(1).normal(size=(3, 5, 3)).astype(np.float32)

    def convolved(features, matrix, side):
        weight = torch.tensor(matrix[:-1]).T.reshape(matrix.shape[1], -1, side, side)
        return F.conv2d(features, weight, torch.tensor(matrix[-1]), padding="same")

    features = convolved(torch.tensor(standardised(tokens)).permute(2, 0, 1), head.first, 1).relu()
    for block in head.blocks:
        features = features + convolved(features, block, 3).relu()
    chances = F.pixel_shuffle(convolved(features, head.last, 1), 4).softmax(0).permute(1, 2, 0)
    assert head(tokens) == pytest.approx(chances.numpy(), abs=1e-4)


@pytest.mark.parametrize(
    ("surface", "free"), [("road", [1, 0]), ("pavement", [0, 1, 0]), ("both", [1, 1, 0])]
)
def test_only_the_chosen_surface_is_free(head, surface, free):
    scorer = Street()
    scorer.pavement_head = head
    result = oddroad.Detector(scorer, threshold=0, surface=surface)(street()[:120, :240])
    assert result.free[110, 40::80][: len(free)].tolist() == free
    assert not result.free[[30, 70], 120].any()
    assert result.objects[0].on_path


@pytest.mark.parametrize("name", ["default", "medium", "fast"])
def test_the_bundled_models_have_the_head(name):
    assert find_model(name).pavement_head


def test_a_model_without_the_head_has_no_pavement():
    with pytest.raises(UsageError, match="cannot tell the pavement"):
        oddroad.Detector(Street(), surface="pavement")
