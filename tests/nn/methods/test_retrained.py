import numpy as np
import pytest
import torch
from scipy.spatial.distance import jensenshannon
from scipy.stats import dirichlet
from torch import nn

from oddroad.core.labels import CITYSCAPES_CLASSES, OUTLIER
from oddroad.nn.methods import build_method
from oddroad.nn.methods.retrained.dirichlet import concentrations, differential_entropy
from oddroad.nn.methods.retrained.flow import PatchFlow
from oddroad.nn.methods.retrained.nflowjs import from_uniform
from oddroad.nn.methods.road_inpainting import tents, with_enclosed
from oddroad.nn.networks.segmenters import Segmentation
from oddroad.runtimes.segments import describe_segments

CPU = torch.device("cpu")


@pytest.mark.parametrize("seed", range(6))
def test_scores_match_scipy(seed):
    torch.manual_seed(seed)
    logits = torch.randn(1, 19, 1, 1) * (seed + 0.5)
    alphas = concentrations(logits)
    assert differential_entropy(alphas).item() == pytest.approx(
        dirichlet.entropy(alphas.flatten().double()), abs=0.02
    )
    expected = jensenshannon(logits.softmax(1).flatten(), np.full(19, 1 / 19)) ** 2
    assert from_uniform(logits).item() == pytest.approx(expected, abs=1e-5)


def test_the_flow_inverts_and_knows_its_volume():
    torch.manual_seed(0)
    flow = PatchFlow(4).double()
    for parameter in flow.parameters():
        nn.init.normal_(parameter, std=0.05)
    first, second = torch.rand(2, 1, 3, 16, 16, dtype=torch.float64) * 0.1 + 0.4
    assert torch.allclose(flow.decode(flow.encode(first)[0]), first, atol=1e-5)

    def unexplained(patch):
        jacobian = torch.func.jacrev(lambda x: torch.cat([code.flatten() for code in flow.encode(x)[0]]))(
            patch
        )
        return (jacobian.flatten(1).slogdet()[1] - flow.encode(patch)[1]).item()

    assert unexplained(first) == pytest.approx(unexplained(second), abs=1e-3)


def test_the_negative_term_reaches_the_flow_through_the_segmenter():
    torch.manual_seed(0)
    method = build_method("nflowjs", {"segmenter": {"taps": [1]}}, "test")
    batch = {"image": torch.rand(1, 3, 56, 56), "labels": torch.full((1, 56, 56), 4, dtype=torch.uint8)}
    method.losses(batch, 0)["negatives"].backward()
    assert any(parameter.grad.any() for parameter in method.flow.parameters())


def doubting(*boxes):
    logits = torch.zeros(19, 40, 40)
    logits[0] = 20
    for top, left, side in boxes:
        logits[0, top : top + side, left : left + side] = 0
    return logits


def test_a_segment_has_the_papers_75_features():
    ids, features = describe_segments(doubting((2, 2, 5), (20, 20, 1)).numpy(), 0.7)
    assert (ids.max(), features.shape) == (2, (2, 75))
    assert features[0, :8].tolist() == pytest.approx([25, 9, 16, 25 / 16, 9 / 16, 0.1, 0.1, 1])
    assert features[:, -19].tolist() == [1, 1]
    assert describe_segments(doubting().numpy(), 0.7)[1].shape == (0, 75)


def test_the_meta_classifier_drops_the_kind_of_segment_that_was_false():
    method = build_method(
        "meta-classifier", {"segmenter": {"taps": [1], "classes": CITYSCAPES_CLASSES}}, "test"
    )
    logits = torch.stack([doubting((2, 2 + n, 8), (30, 2 + n, 2)) for n in range(8)])
    method.segmenter.forward = lambda *_: Segmentation(logits)
    labels = torch.full((8, 40, 40), 4, dtype=torch.uint8)
    labels[:, :20] = OUTLIER
    with torch.no_grad():
        method.finish([{"image": None, "labels": labels}])
    score = method(None).score[0, 0]
    assert (score[4, 4].item(), score[30, 2].item()) == pytest.approx((1, 0.3))


@pytest.mark.parametrize(("window", "shifts"), [(48, 3), (7, 2), (10, 4)])
def test_the_windows_erase_every_pixel_and_leave_half_in_sight(window, shifts):
    inside = tents(8 * window, window, shifts, CPU) > 0
    assert inside.any(0).all()
    assert inside.float().mean(1).tolist() == [0.5] * shifts


def test_the_drivable_area_takes_in_what_it_surrounds():
    road = torch.tensor([[0, 0, 0, 0, 0], [0, 1, 0, 1, 0], [1, 1, 1, 1, 0]]).bool()
    assert (with_enclosed(road[None, None])[0, 0] ^ road).nonzero().tolist() == [[1, 2]]
