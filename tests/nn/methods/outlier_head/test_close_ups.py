import pytest
import torch
from torch import nn
from torch.nn import functional as F

from oddroad.core.labels import EGO, OTHER, ROAD
from oddroad.nn.methods.outlier_head import refinement
from oddroad.nn.methods.outlier_head.close_ups import (
    SIDE,
    Spots,
    close_ups,
    local_peaks,
    measure_spots,
    spread,
)
from oddroad.nn.methods.outlier_head.refiner import Refiner
from oddroad.nn.tracing.recorder import trace
from oddroad.runtimes.binding import as_model
from oddroad.runtimes.engine import compile_model

CELL = 3.5


@pytest.mark.parametrize("span", [56, 112, 224])
def test_a_close_up_is_its_window_resized(span):
    torch.manual_seed(span)
    image = F.interpolate(torch.rand(2, 3, 20, 30), (280, 420), mode="bicubic")
    (view,) = close_ups(
        image, Spots(torch.tensor([1]), torch.tensor([[130, 250]]), torch.tensor([span]), None)
    )
    window = image[1:, :, 130 - span // 2 : 130 + span // 2, 250 - span // 2 : 250 + span // 2]
    expected = F.interpolate(window, (SIDE, SIDE), mode="bilinear", antialias=True)[0]
    assert torch.allclose(view[:, 1:-1, 1:-1], expected[:, 1:-1, 1:-1], atol=1e-4)


def test_changes_stay_within_their_spans_and_do_not_add_up():
    centres, spans = torch.tensor([[[70, 140], [70, 140], [200, 30]]]), torch.tensor([[56, 56, 0]])
    change = spread(torch.tensor([[2.0, 4, 9]]), centres, spans, (80, 80))[0, 0]
    assert change[20, 40] == change.max() == 3
    assert change.count_nonzero() == change[12:28, 32:48].count_nonzero()


class Redness:
    """A backbone and a refiner for which red is an outlier. It counts what it is shown."""

    shown = 0

    def backbone(self, views):
        self.shown += len(views)
        return F.avg_pool2d(views, 14)

    def refiner(self, described):
        return 16 * (described[:, 0] - described[:, 1])


def scene(*things):
    """Each thing is a column of cells, a peak, and a colour channel."""
    image, score = torch.zeros(1, 3, 280, 700), torch.full((1, 1, 80, 200), -8.0)
    for column, peak, channel in things:
        score[..., 40:44, column : column + 4] = peak
        image[:, channel, 140:154, int(column * CELL) : int((column + 4) * CELL)] = 1
    return image, score


def test_doubtful_peaks_alone_are_refined():
    image, score = scene((20, 0.5, 0), (60, 0.5, 1), (100, 6, 1), (140, -4, 0), (180, 0.5, 0))
    layout, eyes = torch.full((1, 40, 100), ROAD), Redness()
    layout[..., 85:] = EGO
    changes, doubts = refinement.refine_peaks(eyes.backbone, eyes.refiner, image, score, layout, 4)
    change = changes[0, 0, 42]
    assert change[22] > 3 > -3 > change[62]
    assert (change[[102, 142, 182]].tolist(), eyes.shown, doubts) == ([0, 0, 0], 2, 2)
    changes, doubts = refinement.refine_peaks(
        eyes.backbone, eyes.refiner, image, score, layout * 0 + OTHER, 4
    )
    assert not changes.any()
    assert doubts == 0


def test_a_faint_thing_is_not_lost_beside_a_strong_one():
    _, score = scene((20, 0, 0), (28, 5, 0))
    spots = measure_spots(score, torch.tensor([0]), torch.tensor([10 * 50 + 5]), torch.tensor([0.0]))
    assert (spots.centre.tolist(), spots.span.tolist()) == ([[147, 77]], [56])


def test_each_image_of_a_batch_gets_its_own_verdicts():
    scenes, eyes = [scene(), scene((20, 0, 1)), scene((60, 1, 0), (100, 0, 1))], Redness()

    def change(image, score):
        return refinement.refine_peaks(
            eyes.backbone, eyes.refiner, image, score, torch.ones(len(image), 40, 100), 3
        )[0]

    together = change(*map(torch.cat, zip(*scenes, strict=True)))
    assert torch.allclose(together, torch.cat([change(*one) for one in scenes]), atol=1e-5)


def test_a_refiner_learns_from_the_peaks_that_labels_settle():
    torch.manual_seed(0)
    image, score = scene((20, 0, 0), (60, 0, 1), (100, 0, 2))
    outlier, unknown = image[:, :1] > 0, image[:, 2:] > 0
    described, truth = refinement.refiner_examples(
        Redness().backbone, image, score, outlier, ~(outlier | unknown)
    )
    assert truth.tolist() == [0, 1]
    refiner = Refiner(3)
    refiner.standardise(described)
    refiner.fit(described, truth, 30, 0.01)
    assert (refiner(described) > 0).tolist() == [False, True]


def test_compiled_spots_are_where_eager_ones_are():
    class Centres(nn.Module):
        def forward(self, score):
            peak, token = local_peaks(score, 1)[0].topk(3, 0)
            return measure_spots(score, torch.zeros_like(token), token, peak).centre

    _, score = scene((20, 0.5, 0), (60, 1, 0), (100, 2, 0))
    compiled = compile_model(as_model(trace(Centres(), {"score": score}, free=(0, 2, 3))), 1)
    assert (
        compiled(score.numpy())[0].tolist()
        == Centres()(score).tolist()
        == [[147, 357], [147, 217], [147, 77]]
    )
