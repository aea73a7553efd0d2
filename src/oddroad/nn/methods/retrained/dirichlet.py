"""A prior network (Malinin and Gales, 2018 and 2019): the logits give a Dirichlet distribution over p."""

import math

import torch
from torch import Tensor
from torch.distributions import Dirichlet, kl_divergence
from torch.nn import functional as F

from oddroad.core.labels import OUTLIER, allowed_classes
from oddroad.nn.methods.base import Batch
from oddroad.nn.methods.retrained.base import Retrained
from oddroad.nn.methods.segmenter import shrink_labels
from oddroad.nn.networks.segmenters import Segmentation

PRECISION = 100
"""What a labelled pixel's target adds to its class."""
OUTLIER_WEIGHT = 10


def concentrations(logits: Tensor) -> Tensor:
    return 1 + logits.float().clamp(max=30).exp()


def _gamma_entropy(shape: Tensor) -> Tensor:
    """Stirling's series, within 10⁻³ from 1 up."""
    step = 1 / shape
    series = step * (1 / 3 + step * (1 / 12 + step * (1 / 90 - step / 120)))
    return (shape.log() + math.log(2 * math.pi * math.e)) / 2 - series


def differential_entropy(alphas: Tensor) -> Tensor:
    """Of N×K×h×w concentrations. ONNX has no log-gamma, and this form subtracts no large numbers."""
    total = alphas.sum(1, keepdim=True)
    digamma = total.log() - (1 / 2 + 1 / (12 * total)) / total
    return (
        _gamma_entropy(alphas).sum(1, keepdim=True)
        - _gamma_entropy(total)
        - (int(alphas.shape[1]) - 1) * digamma
    )


class PriorNetwork(Retrained):
    """The differential entropy, after training towards a sharp distribution, but a flat one on outliers."""

    def score(self, segmentation: Segmentation, image: Tensor) -> Tensor:
        return differential_entropy(concentrations(segmentation.logits))

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits = self.segmenter(batch["image"], batch.get("tokens")).logits
        labels, alphas = (
            shrink_labels(batch["labels"], logits.shape[2:]),
            concentrations(logits).permute(0, 2, 3, 1),
        )
        admitted = torch.from_numpy(allowed_classes(self.segmenter.classes)).to(labels.device)[labels]
        # Where a label admits several classes, the likeliest stands for it. An outlier admits none.
        target = 1.0 + PRECISION * F.one_hot((alphas * admitted).argmax(3), alphas.shape[3]) * admitted
        divergence = kl_divergence(
            Dirichlet(alphas, validate_args=False), Dirichlet(target, validate_args=False)
        )
        return {
            "classes": (divergence * admitted.any(3)).mean(),
            "outliers": OUTLIER_WEIGHT * (divergence * (labels == OUTLIER)).mean(),
        }
