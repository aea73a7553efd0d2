import math
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.ndimage import correlate

from oddroad.core import labels
from oddroad.core.labels import CODES
from oddroad.models.folder import find_model
from oddroad.nn.methods.dacup import losses
from oddroad.nn.methods.dacup.dacup import distance_to_mean, exceeds
from oddroad.nn.methods.dacup.losses import ANOMALY, IGNORED, ROAD
from oddroad.nn.methods.dacup.reconstruction import ssim_error
from oddroad.nn.methods.emphasis import emphasis
from oddroad.nn.methods.inpainter.contextual_attention import attend
from oddroad.nn.methods.inpainter.method import dilate, random_strokes
from oddroad.nn.networks.segmenters import Segmentation
from oddroad.nn.weights import load_method
from oddroad.training.recipe import read_recipe


def test_ssim_error_matches_the_textbook_formula():
    first, second = np.random.default_rng(0).random((2, 3, 20, 24))
    taps = np.exp(-((np.arange(11) - 5) ** 2) / 4.5)

    def mean(array):
        return correlate(array, np.outer(taps, taps)[None] / taps.sum() ** 2, mode="constant")

    u, v = mean(first), mean(second)
    variances, covariance = mean(first**2) - u**2 + mean(second**2) - v**2, mean(first * second) - u * v
    ssim = (2 * u * v + 1e-4) * (2 * covariance + 9e-4) / ((u**2 + v**2 + 1e-4) * (variances + 9e-4))
    error = ssim_error(*(torch.tensor(array[None]).float() for array in (first, second)))
    assert error[0, 0].numpy() == pytest.approx(1 - np.abs(ssim).clip(max=1).mean(0), abs=1e-4)


def test_reconstruction_loss():
    error = torch.tensor([[[[0.2, 0.0005, 0.7, 0.9]]]])
    targets = torch.tensor([[[ROAD, ROAD, ANOMALY, IGNORED]]])
    assert losses.reconstruction_loss(error, targets) == pytest.approx((0.199 / 2 + 0.299) / 2)
    assert losses.reconstruction_loss(error[..., :1], targets[..., :1]) == pytest.approx(0.199 / 2)


def test_classification_loss():
    score = torch.tensor([[[[math.log(3), math.log(3), 50.0]]]])
    expected = -(math.log(0.75) + math.log(0.25)) / 2
    assert losses.classification_loss(score, torch.tensor([[[ANOMALY, ROAD, IGNORED]]])) == pytest.approx(
        expected
    )


def test_majority_vote_breaks_ties_downwards():
    targets = torch.tensor([[[1, 1, 0, 1, 2, 2, 2, 1], [1, 0, 1, 0, 2, 0, 1, 2]]])
    assert losses.majority_labels(targets, (1, 4)).tolist() == [[[ROAD, ANOMALY, IGNORED, ROAD]]]


@pytest.mark.parametrize("seed", range(5))
def test_mining_matches_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    anchors, anomalies = rng.random((12, 3)), rng.random((4, 3))
    positives, negatives = losses.mine(torch.tensor(anchors), torch.tensor(anomalies))
    for index, anchor in enumerate(anchors):
        near, positive = min((math.dist(anchor, other), k) for k, other in enumerate(anchors) if k != index)
        ranked = sorted((math.dist(anchor, other), k) for k, other in enumerate(anomalies))
        negative = next((k for distance, k in ranked if distance >= near), ranked[-1][1])
        assert (positives[index], negatives[index]) == (positive, negative)


def test_triplet_loss_on_a_worked_case():
    # Road at (0, 0) and (3, 0). The anomaly at (1, 0) is too near for both; the one at (0, 3.5) is taken.
    embedding = torch.tensor([[0, 3, 1, 0, 0.1], [0, 0, 0, 3.5, 3.0]]).view(1, 2, 1, 5)
    cells = torch.tensor([[[ROAD, ROAD, ANOMALY, ANOMALY, IGNORED]]])
    hinge = (3 - 3.5 + 1 + 0) / 2
    cosine = (0 + 3 / math.hypot(3, 3.5)) / 2
    assert losses.triplet_loss(embedding, cells) == pytest.approx(hinge + 0.2 * cosine)
    assert losses.triplet_loss(embedding, torch.full_like(cells, ROAD)) == 0


@pytest.mark.parametrize(
    ("progress", "weights"), [(0.04, (0, 1, 0)), (0.05, (0, 1, 1)), (0.1, (0.6, 0.2, 0.2))]
)
def test_the_three_stages(progress, weights):
    assert losses.stage_weights(progress, (0.05, 0.1)) == weights


def test_targets_follow_the_paper():
    rows = [["car", "sky", "vegetation"], ["road", "car", "sidewalk"], ["road", "building", "road"]]
    labels = torch.tensor([[[CODES[name] for name in row] for row in rows]])
    assert losses.road_targets(labels, labels, road_box=False).tolist() == [[[0, 2, 0], [1, 0, 1], [1, 2, 1]]]
    assert losses.road_targets(labels, labels, road_box=True)[0, 0].tolist() == [2, 2, 2]


def test_distance_is_to_the_mean_of_the_same_image():
    embedding = torch.tensor([[0.0, 2, 5], [10, 10, 13]]).view(2, 1, 1, 3)
    mask = torch.tensor([[1.0, 1, 0], [0, 0, 0]]).view(2, 1, 1, 3)
    assert distance_to_mean(embedding, mask).flatten().tolist() == pytest.approx([1, 1, 4, 10, 10, 13])


def test_the_threshold_is_hard_yet_has_a_gradient():
    threshold = torch.tensor(0.5, requires_grad=True)
    hole = exceeds(torch.tensor([0.45, 0.55]), threshold)
    hole.sum().backward()
    assert hole.tolist() == [0, 1]
    assert threshold.grad == pytest.approx(-2 * math.e / (1 + math.e) ** 2 / 0.05)


def test_the_shipped_threshold_and_layer_weights_were_learned():
    method = load_method(find_model("dacup"))
    assert abs(method.threshold_logit - 0.1) > 0.01
    assert (method.layer_weights - 0.33).abs().max() > 0.01


def test_holes():
    dot = torch.zeros(1, 1, 20, 20)
    dot[..., 10, 10] = 1
    assert dilate(dot).sum() == dilate(dot)[..., 7:14, 7:14].sum() == 49
    torch.manual_seed(0)
    shares = random_strokes(torch.zeros(30, 1, 224, 224), 0.25).mean((1, 2, 3))
    assert shares.min() == 0 < shares.max() < 0.2


def test_the_inpainter_neither_sees_the_hole_nor_touches_the_rest():
    inpainter = load_method(find_model("inpainter")).inpainter
    torch.manual_seed(0)
    image, hole = torch.rand(1, 3, 45, 70), torch.zeros(1, 1, 45, 70)
    hole[..., 10:30, 20:40] = 1
    filled = inpainter(image, hole)
    assert torch.allclose(filled * (1 - hole), image * (1 - hole), atol=1e-6)
    assert torch.equal(filled, inpainter(torch.where(hole > 0, 1.0, image), hole))


def test_attention_copies_the_texture_of_what_matches():
    """Stripes on the left and a plain right, with a hole in each."""
    picture, hole, features = (
        torch.zeros(1, 3, 64, 128),
        torch.zeros(1, 1, 64, 128),
        torch.zeros(1, 2, 16, 32),
    )
    picture[..., :64:2] = 0.2
    hole[..., 24:40, 24:40] = hole[..., 24:40, 88:104] = 1
    features[:, 0, :, :16] = features[:, 1, :, 16:] = 1
    _, texture = attend(features, torch.where(hole > 0, 0.05, picture), hole)
    assert texture[..., 24:40, 24:40].std() == pytest.approx(0.1, abs=0.02)
    assert texture[..., 24:40, 88:104].std() < 0.01
    assert not attend(features, picture, torch.ones_like(hole))[1].any()


@pytest.mark.parametrize("name", ["dacup", "dacup-no-inpaint", "dacup-maritime", "jsrnet"])
def test_every_tap_of_the_shipped_pyramids_was_within_its_training_crops(name):
    recipe = read_recipe(Path(__file__).parents[3] / f"recipes/{name}.toml")
    widest = max(
        layer.dilation[0] for layer in load_method(find_model(name)).modules() if hasattr(layer, "groups")
    )
    assert min(recipe.train.window or recipe.crops[0].size) // 14 > widest + 4


def test_a_small_anomaly_weighs_more_than_a_large_one():
    anomalous = torch.zeros(1, 1, 80, 80)
    anomalous[..., :32, :], anomalous[..., 60:62, 40:42] = 1, 1
    weight = emphasis(anomalous, 1, 6)[0, 0]
    assert weight[60, 40] > 50 * weight[16, 40]
    assert weight[33, 40] > 3 > weight[76, 10] == 1
    assert (emphasis(anomalous, 0, 0) == 1).all()


def test_the_boat_keeps_a_margin_from_the_shore():
    method = load_method(find_model("dacup-maritime"))
    image = torch.rand(1, 3, 84, 84)
    logits = torch.zeros(1, 3, 24, 24)
    logits[:, 0, 10:], logits[:, 2, :10] = 1, 1
    method.segmenter.forward = lambda *_: Segmentation(logits, torch.zeros(1, 384, 6, 6))
    with torch.no_grad():
        water = method(image).layout[0] == labels.ROAD
    assert water[12:].all()
    assert not water[:12].any()
