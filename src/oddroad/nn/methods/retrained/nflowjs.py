"""NFlowJS (Grcić et al., 2021): a flow, trained with the segmenter, draws the negatives. No real outlier is needed."""

import math

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from oddroad.core.labels import OUTLIER
from oddroad.nn.methods.base import Batch
from oddroad.nn.methods.retrained.base import Retrained
from oddroad.nn.methods.retrained.flow import MULTIPLE, PatchFlow
from oddroad.nn.methods.segmenter import WrapperSettings, class_set_loss, shrink_labels
from oddroad.nn.networks.segmenters import Segmentation


class NFlowSettings(WrapperSettings):
    temperature: PositiveFloat = 2
    negative_weight: PositiveFloat = 0.03
    flow_width: PositiveInt = 32


def from_uniform(logits: Tensor) -> Tensor:
    """The Jensen–Shannon divergence between p and the uniform distribution, N×1×h×w."""
    count, log_p = int(logits.shape[1]), logits.log_softmax(1)
    log_middle = ((log_p.exp() + 1 / count) / 2).log()
    terms = log_p.exp() * (log_p - log_middle) - (math.log(count) + log_middle) / count
    return terms.sum(1, keepdim=True) / 2


class NFlowJs(Retrained):
    """The score is less that divergence, at a temperature."""

    Settings = NFlowSettings

    def __init__(self, settings: NFlowSettings) -> None:
        super().__init__(settings)
        self.flow = PatchFlow(settings.flow_width)

    def score(self, segmentation: Segmentation, image: Tensor) -> Tensor:
        return -from_uniform(segmentation.logits / self.settings.temperature)

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """The flow learns the pixels that it replaces, and, through the backbone, what the segmenter is unsure of."""
        pictures, labels, surprises = [], batch["labels"].clone(), []
        for picture, own_labels in zip(batch["image"], labels, strict=True):
            whole = picture.shape[1:]
            height, width = (
                MULTIPLE * (1 + int(torch.randint(max(side // 2 // MULTIPLE, 1), ()))) for side in whole
            )
            top, left = (int(torch.randint(room + 1, ())) for room in (whole[0] - height, whole[1] - width))
            replaced = picture[None, :, top : top + height, left : left + width]
            drawn, surprise = self.flow(replaced)
            margins = left, whole[1] - width - left, top, whole[0] - height - top
            pictures.append(picture + F.pad(drawn - replaced, margins))
            own_labels[top : top + height, left : left + width] = OUTLIER
            surprises.append(surprise)
        logits = self.segmenter(torch.cat(pictures)).logits.float()
        negative = shrink_labels(labels, logits.shape[2:]) == OUTLIER
        return {
            "classes": class_set_loss(logits, labels, self.segmenter.classes),
            "negatives": self.settings.negative_weight * from_uniform(logits)[:, 0][negative].mean(),
            "likelihood": torch.stack(surprises).mean(),
        }
