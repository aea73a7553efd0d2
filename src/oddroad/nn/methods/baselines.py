"""Scores read from a segmenter, with no network of their own. z are its logits and p their softmax."""

from collections.abc import Iterable

import torch
from pydantic import PositiveFloat
from torch import Tensor
from torch.nn import functional as F

from oddroad.core.errors import UsageError
from oddroad.core.labels import allowed_classes
from oddroad.nn.methods.base import Batch, Maps
from oddroad.nn.methods.segmenter import (
    Wrapper,
    WrapperSettings,
    shrink_labels,
)
from oddroad.nn.networks.layers import IMAGENET_STD
from oddroad.nn.networks.segmenters import Segmentation
from oddroad.nn.networks.uncertainty import entropy


class Baseline(Wrapper):
    scope = "scene"
    accepts_any_segmenter = True

    def score(self, segmentation: Segmentation, image: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, image: Tensor) -> Maps:
        segmentation = self.segmenter(image)
        return self.maps(self.score(segmentation, image), segmentation, {})


def _doubt(logits: Tensor) -> Tensor:
    """logit(1 − max p). It ranks as 1 − max p does, and does not round to 0 where the segmenter is sure."""
    ranked = logits.sort(1, descending=True).values
    return ranked[:, 1:].logsumexp(1, keepdim=True) - ranked[:, :1]


class MaxSoftmax(Baseline):
    """1 − max p (Hendrycks and Gimpel, 2017)."""

    def score(self, segmentation: Segmentation, image: Tensor) -> Tensor:
        return _doubt(segmentation.logits)


class Entropy(Baseline):
    """−Σ p ln p / ln K."""

    def score(self, segmentation: Segmentation, image: Tensor) -> Tensor:
        return entropy(segmentation.logits)


class MaxLogit(Baseline):
    """−max z (Hendrycks et al., 2022)."""

    def score(self, segmentation: Segmentation, image: Tensor) -> Tensor:
        return -segmentation.logits.amax(1, keepdim=True)


class OdinSettings(WrapperSettings):
    temperature: PositiveFloat = 3
    step: PositiveFloat = 1e-4
    """In standardised units."""


class Odin(Baseline):
    """1 − max softmax(z/T), after one signed step of the image towards confidence (Liang et al., 2018)."""

    Settings = OdinSettings

    def eager_only(self) -> str:
        return "it takes a gradient with respect to the image"

    def forward(self, image: Tensor) -> Maps:
        if not self.segmenter.differentiable:
            raise UsageError("odin needs gradients, which an ONNX segmenter does not give")
        with torch.enable_grad():
            image = image.detach().requires_grad_()
            logits, features, _ = self.segmenter(image)
            loss = F.cross_entropy(logits / self.settings.temperature, logits.argmax(1))
            (gradient,) = torch.autograd.grad(loss, image)
        step = self.settings.step * image.new_tensor(IMAGENET_STD).view(1, 3, 1, 1)
        moved = self.segmenter(image.detach() - step * gradient.sign()).logits
        seen = Segmentation(logits.detach(), None if features is None else features.detach())
        return self.maps(_doubt(moved / self.settings.temperature), seen, {})


class Mahalanobis(Baseline):
    """The least, over classes, of (φ − μ)ᵀ Σ⁻¹ (φ − μ) for the classifier's input φ (Lee et al., 2018)."""

    accepts_any_segmenter = False
    means: Tensor
    whitening: Tensor

    def __init__(self, settings: WrapperSettings) -> None:
        super().__init__(settings)
        count, width = len(self.segmenter.classes), self.segmenter.embedding_width
        if not width:
            raise UsageError(
                "mahalanobis needs the features before the classifier, which this segmenter hides"
            )
        self.register_buffer("means", torch.zeros(count, 1, width))
        self.register_buffer("whitening", torch.zeros(count, width, width))

    def score(self, segmentation: Segmentation, image: Tensor) -> Tensor:
        embedding = segmentation.embedding
        assert embedding is not None
        offsets = embedding.flatten(2).transpose(1, 2)[:, None] - self.means
        # The logarithm keeps the order, and fits half-precision score files.
        nearest = (offsets @ self.whitening).square().sum(3).amin(1).clamp(min=1e-6).log()
        return nearest.reshape(embedding.shape[0], 1, embedding.shape[2], embedding.shape[3])

    def finish(self, batches: Iterable[Batch]) -> None:
        table = torch.from_numpy(allowed_classes(self.segmenter.classes)).to(self.means.device)
        table &= table.sum(1, keepdim=True) <= 2
        counts = torch.zeros_like(self.means[..., :1], dtype=torch.float64)
        sums, products = (torch.zeros_like(t, dtype=torch.float64) for t in (self.means, self.whitening))
        for batch in batches:
            embedding = self.segmenter(batch["image"], batch.get("tokens")).embedding
            members = table[shrink_labels(batch["labels"], embedding.shape[2:])]
            for index in range(len(counts)):
                features = embedding.permute(0, 2, 3, 1)[members[..., index]].double()
                counts[index] += len(features)
                sums[index] += features.sum(0)
                products[index] += features.T @ features
        means = sums / counts.clamp(min=1)
        covariances = products / counts.clamp(min=1) - means.mT @ means
        # The ridge makes rare classes invertible, and keeps an unseen one from ever being nearest.
        ridge = 1e-3 * covariances.diagonal(dim1=1, dim2=2).mean()
        values, vectors = torch.linalg.eigh(covariances)
        self.means.copy_(means)
        self.whitening.copy_(vectors / (values[:, None] + ridge).sqrt())
