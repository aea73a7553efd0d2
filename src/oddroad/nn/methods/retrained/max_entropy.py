"""Maximized Entropy (Chan et al., ICCV 2021), and its meta classifier, which drops false segments."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from oddroad.core.errors import OddroadError
from oddroad.core.labels import OUTLIER
from oddroad.models.info import CutPoints
from oddroad.nn.methods.base import Batch, Maps
from oddroad.nn.methods.baselines import Baseline, Entropy
from oddroad.nn.methods.retrained.base import Retrained
from oddroad.nn.methods.segmenter import WrapperSettings, class_set_loss, is_label, shrink_labels
from oddroad.nn.networks.uncertainty import entropy
from oddroad.runtimes.segments import describe_segments, false_segments

RIDGE = 1e-3
SEGMENT_LOGITS = "segment_logits"


class MaxEntropy(Retrained, Entropy):
    """Entropy, after training the segmenter to be unsure of outliers."""

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits = self.segmenter(batch["image"], batch.get("tokens")).logits.float()
        outlier = shrink_labels(batch["labels"], logits.shape[2:]) == OUTLIER
        from_uniform = -logits.log_softmax(1).mean(1) - math.log(logits.shape[1])
        return {
            "classes": 0.1 * class_set_loss(logits, batch["labels"], self.segmenter.classes),
            "outliers": 0.9 * (from_uniform * outlier).mean(),
        }


class MetaSettings(WrapperSettings):
    level: float = Field(0.7, gt=0, lt=1)
    """The entropy from which a pixel belongs to a segment."""


class MetaClassifier(Baseline):
    """Entropy, less `level` in the segments that a logistic regression takes to touch no anomaly."""

    Settings = MetaSettings
    accepts_any_segmenter = False
    supports = ()  # ONNX cannot label connected segments
    standard: Tensor
    regression: Tensor

    def __init__(self, settings: MetaSettings) -> None:
        super().__init__(settings)
        features = 37 + 2 * len(self.segmenter.classes)
        self.register_buffer("standard", torch.ones(2, features))
        self.register_buffer("regression", torch.zeros(features + 1))

    def cut_points(self) -> CutPoints:
        return CutPoints(segment_logits=SEGMENT_LOGITS)

    def in_graph(self, image: Tensor) -> Maps:
        segmentation = self.segmenter(image)
        doubt = entropy(segmentation.logits)
        maps = self.maps(doubt, segmentation, {"entropy": doubt})
        return maps._replace(cut_points={SEGMENT_LOGITS: segmentation.logits.float()})

    def forward(self, image: Tensor) -> Maps:
        maps = self.in_graph(image)
        assert maps.cut_points
        logits, standard, regression = (
            each.numpy(force=True)
            for each in (maps.cut_points[SEGMENT_LOGITS], self.standard, self.regression)
        )
        drop = torch.from_numpy(false_segments(logits, self.settings.level, standard, regression))
        return maps._replace(score=maps.score - drop[:, None].to(maps.score), cut_points=None)

    def finish(self, batches: Iterable[Batch]) -> None:
        described, verdicts = [], []
        for batch in batches:
            all_logits = self.segmenter(batch["image"], batch.get("tokens")).logits
            all_labels = shrink_labels(batch["labels"], all_logits.shape[2:]).cpu()
            for logits, labels in zip(all_logits, all_labels, strict=True):
                ids, found = describe_segments(logits.float().numpy(force=True), self.settings.level)
                true, unsure = (
                    np.isin(np.arange(1, len(found) + 1), ids[is_label(labels, names).numpy()])
                    for names in (("outlier",), ("ignore", "void object"))
                )
                described.append(torch.from_numpy(found[true | ~unsure]))
                verdicts.append(torch.from_numpy(true[true | ~unsure]))
        features, truth = (torch.cat(each).to(self.regression) for each in (described, verdicts))
        if len(truth.unique()) < 2:
            raise OddroadError("the meta classifier needs crops that give both true and false segments")
        self.standard.copy_(torch.stack([features.mean(0), features.std(0).clamp(min=1e-3)]))
        features = (features - self.standard[0]) / self.standard[1]
        regression = torch.zeros_like(self.regression, requires_grad=True)
        optimiser = torch.optim.LBFGS([regression], max_iter=200, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            total = F.binary_cross_entropy_with_logits(features @ regression[:-1] + regression[-1], truth)
            total = total + RIDGE * regression[:-1].square().sum()
            total.backward()
            return total.detach()

        optimiser.step(loss)
        self.regression.copy_(regression)
