"""Bayesian DeepLab (Mukhoti and Gal, 2018): dropout stays on at inference, and disagreement is the score."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.errors import UsageError
from oddroad.nn.methods.base import Batch, Maps
from oddroad.nn.methods.retrained.base import Retrained
from oddroad.nn.methods.segmenter import WrapperSettings, class_set_loss
from oddroad.nn.networks.uncertainty import entropy


class BayesianSettings(WrapperSettings):
    dropout: float = Field(0.5, gt=0, lt=1)
    samples: int = Field(8, ge=2)


class Bayesian(Retrained):
    """The mutual information H(mean p) − mean H(p), over dropped channels of the tokens."""

    Settings = BayesianSettings
    masks: Tensor
    """Drawn once and stored, so that results repeat."""

    def __init__(self, settings: BayesianSettings) -> None:
        if settings.segmenter.kind != "dinov2":
            raise UsageError("bayesian drops channels of a DINOv2 backbone's tokens")
        super().__init__(settings)
        for layer in self.segmenter.modules():
            if isinstance(layer, nn.Dropout2d):
                layer.p = settings.dropout
        channels = settings.segmenter.token_width * len(settings.segmenter.taps)
        self.register_buffer(
            "masks", F.dropout(torch.ones(settings.samples, channels, 1, 1), settings.dropout)
        )

    def forward(self, image: Tensor) -> Maps:
        tokens = self.segmenter.get_submodule("backbone")(image)
        samples = [self.segmenter(image, tokens * self.masks[n]).logits for n in range(self.settings.samples)]
        mean = torch.stack([logits.softmax(1) for logits in samples]).mean(0)
        total, expected = entropy((mean + 1e-12).log()), torch.stack(list(map(entropy, samples))).mean(0)
        return self.maps(total - expected, self.segmenter(image, tokens), {"entropy": total})

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits = self.segmenter(batch["image"], batch.get("tokens")).logits
        return {"classes": class_set_loss(logits, batch["labels"], self.segmenter.classes)}
