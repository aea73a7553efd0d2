"""DaCUP's targets and losses. Targets are 0 for anomaly (anything but road), 1 for road and 2 to ignore."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from oddroad.nn.methods.segmenter import is_label
from oddroad.nn.networks.layers import shares

ANOMALY, ROAD, IGNORED = range(3)
SLACK = 0.001
MARGIN = 1.0
DIRECTION_WEIGHT = 0.2
ANCHORS = 1024


def road_targets(labels: Tensor, under: Tensor, *, road_box: bool) -> Tensor:
    """With `road_box`, everything outside the bounding box of the road is ignored, but for pasted outliers."""
    surface = ("road", "sidewalk", "water")
    targets = torch.where(is_label(labels, surface), ROAD, ANOMALY)
    # IDD's one label for pavement and verge cannot be split into road and not road.
    ignored = is_label(
        labels, ("ignore", "void object", "normal", "own vehicle", "sky", "building", "roadside ground")
    )
    if road_box:
        road = is_label(under, surface)
        rows, columns = (
            line.cummax(1).values & line.flip(1).cummax(1).values.flip(1)
            for line in (road.any(2), road.any(1))
        )
        ignored |= ~(rows[:, :, None] & columns[:, None]) & ~is_label(labels, ("outlier",))
    return targets.masked_fill(ignored, IGNORED)


def majority_labels(targets: Tensor, size: Sequence[int]) -> Tensor:
    """Each cell's most frequent target; ties go to the lower one."""
    return shares(F.one_hot(targets, 3).permute(0, 3, 1, 2), size).argmax(1)


def _mean_over(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def reconstruction_loss(error: Tensor, targets: Tensor) -> Tensor:
    """Small error on the road and large error elsewhere."""
    on_road = _mean_over((error[:, 0] - SLACK).relu(), targets == ROAD)
    elsewhere = _mean_over((1 - error[:, 0] - SLACK).relu(), targets == ANOMALY)
    return (on_road + elsewhere) / 2


def colour_loss(drawn: Tensor, image: Tensor, targets: Tensor) -> Tensor:
    return _mean_over((drawn - image).abs().mean(1), targets == ROAD)


def classification_loss(score: Tensor, targets: Tensor, weight: Tensor | float = 1) -> Tensor:
    """Two-class cross-entropy; `score` is the anomaly logit less the road logit."""
    losses = F.binary_cross_entropy_with_logits(
        score[:, 0].float(), (targets == ANOMALY).float(), reduction="none"
    )
    return _mean_over(losses, weight * (targets != IGNORED))


@torch.no_grad()
def mine(anchors: Tensor, anomalies: Tensor) -> tuple[Tensor, Tensor]:
    """For each anchor, the nearest other anchor, and the nearest anomaly that is no nearer than that one.

    Where every anomaly is nearer, the farthest of them is taken.
    """
    to_positive, positives = torch.cdist(anchors, anchors).fill_diagonal_(torch.inf).min(1)
    distances = torch.cdist(anchors, anomalies)
    nearest, negatives = distances.masked_fill(distances < to_positive[:, None], torch.inf).min(1)
    return positives, torch.where(nearest.isinf(), distances.argmax(1), negatives)


def triplet_loss(embedding: Tensor, cells: Tensor) -> Tensor:
    """`embedding` N×C×h×w and its `cells`' targets N×h×w, pooled over the batch."""
    vectors = embedding.float().permute(0, 2, 3, 1)
    road, anomalies = vectors[cells == ROAD], vectors[cells == ANOMALY]
    if len(road) < 2 or not len(anomalies):
        return 0 * vectors.sum()
    anchors = road[torch.randperm(len(road))[:ANCHORS]]
    positives, negatives = mine(anchors, anomalies)
    to_positive, to_negative = anchors[positives] - anchors, anomalies[negatives] - anchors
    near, far = ((offset.square().sum(1) + 1e-9).sqrt() for offset in (to_positive, to_negative))
    cosine = (to_positive * to_negative).sum(1) / (near * far).clamp(min=1e-4)
    return (near - far + MARGIN).relu().mean() + DIRECTION_WEIGHT * cosine.mean()


def stage_weights(progress: float, stages: tuple[float, float]) -> tuple[float, float, float]:
    """The weights of the classification, triplet and reconstruction losses at this point of training."""
    if progress < stages[0]:
        return 0, 1, 0
    return (0, 1, 1) if progress < stages[1] else (0.6, 0.2, 0.2)
