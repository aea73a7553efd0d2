"""Semantic segmenters behind one interface."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from oddroad.core.labels import layout_of
from oddroad.nn.networks.dinov2 import Dinov2
from oddroad.nn.networks.layers import Mixer


class Segmentation(NamedTuple):
    logits: Tensor
    """N×K×h×w, over the segmenter's own classes."""
    features: Tensor | None = None
    """The backbone's features, if the segmenter exposes them."""
    embedding: Tensor | None = None
    """The features just before the classifier, if the segmenter exposes them."""


class Segmenter(nn.Module):
    """RGB N×3×H×W in [0, 1] → Segmentation. `tokens` are its frozen backbone's output, if cached."""

    feature_width = 0
    embedding_width = 0
    differentiable = True
    layouts: Tensor

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__()
        self.classes = tuple(classes)
        self.register_buffer("layouts", torch.tensor([layout_of(name) for name in classes]), persistent=False)

    def forward(self, image: Tensor, tokens: Tensor | None = None) -> Segmentation:
        raise NotImplementedError

    def class_map(self, logits: Tensor) -> Tensor:
        """N×h×w indices into `classes`."""
        return logits.argmax(1)

    def layout(self, logits: Tensor) -> Tensor:
        return self.layouts[self.class_map(logits)]


class TokenSegmenter(Segmenter):
    """A light head on DINOv2 tokens, with four by four outputs a token."""

    def __init__(self, backbone: Dinov2, classes: Sequence[str], width: int) -> None:
        super().__init__(classes)
        self.backbone = backbone.requires_grad_(False)
        self.feature_width, self.embedding_width = backbone.norm.normalized_shape[0], width
        tokens = self.feature_width * len(backbone.taps)
        self.head = nn.Sequential(nn.Dropout2d(0.1), nn.Conv2d(tokens, width, 1), nn.GELU(), Mixer(width))
        self.classifier = nn.Sequential(nn.Conv2d(width, 16 * len(classes), 1), nn.PixelShuffle(4))

    def forward(self, image: Tensor, tokens: Tensor | None = None) -> Segmentation:
        if tokens is None:
            tokens = self.backbone(image)
        embedding = self.head(tokens)
        return Segmentation(self.classifier(embedding), tokens[:, -self.feature_width :], embedding)
