import math

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from oddroad.core.labels import CODES, ROAD_CLASSES
from oddroad.nn.methods.segmenter import class_set_loss
from oddroad.nn.methods.synboost.ccfpse import filter_per_pixel
from oddroad.nn.methods.synboost.ensemble import candidates, mixed_candidates, search_weights
from oddroad.nn.methods.synboost.swaps import find_instances, swap_labels
from oddroad.nn.methods.synboost.synthesiser import condition_of
from oddroad.nn.networks.dissimilarity import IMAGE_TAPS, Dissimilarity
from oddroad.nn.networks.uncertainty import entropy, margin
from oddroad.nn.networks.vgg import Vgg, VggSettings


def test_entropy_and_margin():
    logits = torch.tensor([0.5, 0.25, 0.25]).log().view(1, 3, 1, 1)
    assert entropy(logits).item() == pytest.approx(1.5 * math.log(2) / math.log(3))
    assert margin(logits).item() == pytest.approx(0.25)
    assert entropy(torch.tensor([1e4, -1e4]).view(1, 2, 1, 1)) == 0


def test_a_label_for_several_classes_asks_only_for_their_sum():
    logits = torch.tensor([0.5, 0.3, 0.2]).log().view(1, 3, 1, 1).expand(1, 3, 1, 3)
    labels = torch.tensor([[[CODES["road"], CODES["roadside ground"], CODES["outlier"]]]])
    loss = class_set_loss(logits, labels, ("road", "sidewalk", "terrain"))
    assert loss.item() == pytest.approx(math.log(2))


def test_the_grid_has_the_papers_224_candidates_and_finds_the_best():
    assert len(candidates().unique(dim=0)) == len(candidates()) == 224
    torch.manual_seed(0)
    truth, members = torch.rand(2000) < 0.2, torch.rand(2000, 4)
    members[:, 2] = truth * 0.01
    assert search_weights(members, truth, candidates()).tolist() == [0, 0, 1, 0]


def test_the_mixed_grid_never_leaves_the_network_alone():
    torch.manual_seed(0)
    truth, members = torch.rand(2000) < 0.2, torch.rand(2000, 4)
    members[:, 0] = truth * 0.05
    assert search_weights(members, truth, mixed_candidates())[0] == pytest.approx(0.9)


def test_the_condition_marks_edges_and_leaves_void_empty():
    condition = condition_of(torch.tensor([[[0, 0, 1, 1, 1, 2]]]), 2)
    assert condition[0, :, 0].tolist() == [[1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 1, 0], [0, 1, 1, 0, 1, 1]]


@pytest.mark.parametrize("seed", range(10))
def test_swaps_change_whole_instances_only(seed):
    class_map = np.zeros((20, 30), int)
    class_map[2:8, 2:8] = class_map[2:8, 12:18] = ROAD_CLASSES.index("car")
    class_map[10:18, 20:25] = ROAD_CLASSES.index("person")
    instances = find_instances(class_map, ROAD_CLASSES)
    changed = swap_labels(class_map, instances, ROAD_CLASSES, np.random.default_rng(seed)) != class_map
    assert len(np.unique(instances)) == 4
    assert changed.any()
    assert np.array_equal(changed, np.isin(instances, np.setdiff1d(instances[changed], 0)))


def test_a_constant_predicted_filter_is_a_depthwise_convolution():
    torch.manual_seed(0)
    features, kernel = torch.rand(1, 2, 5, 6), torch.rand(2, 1, 3, 3)
    filters = kernel.flatten(1).T.reshape(1, 18, 1, 1).expand(1, 18, 5, 6)
    assert torch.allclose(
        filter_per_pixel(features, filters), F.conv2d(features, kernel, padding=1, groups=2)
    )


def test_at_the_papers_width_the_network_has_the_papers_channels():
    network = Dissimilarity(Vgg(VggSettings(), IMAGE_TAPS), 19, 64, uncertainty=True, spade=True)
    assert [layer.in_channels for layer in network.reduce] == [160, 320, 640, 1280]
    assert [stage.first.in_channels for stage in network.stages] == [193, 385, 513, 513]
    assert [stage.first.out_channels for stage in network.stages] == [64, 128, 256, 256]
