"""Maximized Entropy (Chan et al., ICCV 2021), and its meta classifier, which drops false segments."""

import math
from collections.abc import Iterable

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from oddroad.core.errors import OddroadError
from oddroad.core.labels import OUTLIER
from oddroad.nn.methods.base import Batch, Maps
from oddroad.nn.methods.baselines import Baseline
from oddroad.nn.methods.retrained.base import Retrained
from oddroad.nn.methods.segmenter import WrapperSettings, class_set_loss, is_label, shrink_labels
from oddroad.nn.networks.segmenters import Segmentation
from oddroad.nn.networks.uncertainty import entropy, margin

AROUND = np.ones((3, 3), np.uint8)
RIDGE = 1e-3


class MaxEntropy(Retrained):
    """Entropy, after training the segmenter to be unsure of outliers."""

    def score(self, segmentation: Segmentation, image: Tensor) -> Tensor:
        return entropy(segmentation.logits)

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits = self.segmenter(batch["image"], batch.get("tokens")).logits.float()
        outlier = shrink_labels(batch["labels"], logits.shape[2:]) == OUTLIER
        from_uniform = -logits.log_softmax(1).mean(1) - math.log(logits.shape[1])
        return {
            "classes": 0.1 * class_set_loss(logits, batch["labels"], self.segmenter.classes),
            "outliers": 0.9 * (from_uniform * outlier).mean(),
        }


def describe_segments(logits: Tensor, level: float) -> tuple[NDArray[np.int32], Tensor]:
    """The segments of K×h×w logits whose entropy reaches `level`, numbered from 1, and 37 + 2K features of each."""
    logits = logits[None].float().cpu()
    chances = logits.softmax(1)
    doubts = torch.cat([entropy(logits), 1 - margin(logits), 1 - chances.amax(1, keepdim=True)], 1)[0].numpy()
    flagged = (doubts[0] >= level).view(np.uint8)
    count, parts, _, centres = cv2.connectedComponentsWithStats(flagged)
    ids = np.asarray(parts, np.int32)
    interior = cv2.erode(flagged, AROUND, borderValue=(0,))
    regions = ids, ids * interior, ids * (1 - interior)

    def total(region: NDArray, values: NDArray | None = None) -> NDArray[np.float64]:
        return np.bincount(region.ravel(), None if values is None else values.ravel(), count)[1:].astype(
            float
        )

    def mean(region: NDArray, values: NDArray) -> NDArray[np.float64]:
        return total(region, values) / total(region).clip(min=1)

    whole, inner, rim = map(total, regions)
    features = [whole, inner, rim, whole / rim, inner / rim, *(centres[1:] / ids.shape[::-1]).T]
    for doubt in doubts:
        moments = [(mean(r, doubt), mean(r, doubt**2) - mean(r, doubt) ** 2) for r in regions]
        features += [moment for pair in moments for moment in pair]
        features += [
            moment * size / rim
            for pair, size in zip(moments, (whole, inner), strict=False)
            for moment in pair
        ]
    beside, classes = (
        cv2.dilate(ids.astype(np.float32), AROUND).astype(int) * (ids == 0),
        logits[0].argmax(0).numpy(),
    )
    features += [mean(ids, chance) for chance in chances[0].numpy()]
    features += [mean(beside, classes == index) for index in range(logits.shape[1])]
    return ids, torch.from_numpy(np.stack(features, 1)).float()


class MetaSettings(WrapperSettings):
    level: float = Field(0.7, gt=0, lt=1)
    """The entropy from which a pixel belongs to a segment."""


class MetaClassifier(Baseline):
    """Entropy, less `level` in the segments that a logistic regression takes to touch no anomaly."""

    Settings = MetaSettings
    accepts_any_segmenter = False
    standard: Tensor
    """The features' means, then their deviations."""
    regression: Tensor
    """A weight for each, then the bias."""

    def __init__(self, settings: MetaSettings) -> None:
        super().__init__(settings)
        features = 37 + 2 * len(self.segmenter.classes)
        self.register_buffer("standard", torch.ones(2, features))
        self.register_buffer("regression", torch.zeros(features + 1))

    def _odds_of_true(self, features: Tensor, regression: Tensor) -> Tensor:
        return (features.to(regression) - self.standard[0]) / self.standard[1] @ regression[:-1] + regression[
            -1
        ]

    def forward(self, image: Tensor) -> Maps:
        segmentation, dropped = self.segmenter(image), []
        for logits in segmentation.logits:
            ids, features = describe_segments(logits, self.settings.level)
            is_false = F.pad(self._odds_of_true(features, self.regression) < 0, (1, 0))
            dropped.append(is_false[torch.from_numpy(ids).to(is_false.device)])
        doubt = entropy(segmentation.logits)
        score = doubt - self.settings.level * torch.stack(dropped)[:, None]
        return self.maps(score, segmentation, {"entropy": doubt})

    def finish(self, batches: Iterable[Batch]) -> None:
        described, verdicts = [], []
        for batch in batches:
            all_logits = self.segmenter(batch["image"], batch.get("tokens")).logits
            all_labels = shrink_labels(batch["labels"], all_logits.shape[2:]).cpu()
            for logits, labels in zip(all_logits, all_labels, strict=True):
                ids, features = describe_segments(logits, self.settings.level)
                true, unsure = (
                    np.isin(np.arange(1, len(features) + 1), ids[is_label(labels, names).numpy()])
                    for names in (("outlier",), ("ignore", "void object"))
                )
                described.append(features[torch.from_numpy(true | ~unsure)])
                verdicts.append(torch.from_numpy(true[true | ~unsure]))
        features, truth = torch.cat(described), torch.cat(verdicts).to(self.regression)
        if len(truth.unique()) < 2:
            raise OddroadError("the meta classifier needs crops that give both true and false segments")
        self.standard.copy_(torch.stack([features.mean(0), features.std(0).clamp(min=1e-3)]))
        regression = torch.zeros_like(self.regression, requires_grad=True)
        optimiser = torch.optim.LBFGS([regression], max_iter=200, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            total = F.binary_cross_entropy_with_logits(self._odds_of_true(features, regression), truth)
            total = total + RIDGE * regression[:-1].square().sum()
            total.backward()
            return total.detach()

        optimiser.step(loss)
        self.regression.copy_(regression)
