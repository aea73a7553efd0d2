"""The segmenter that most methods wrap, and its training from labels that may stand for several classes."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from oddroad.core.labels import LABELS, ROAD_CLASSES, allowed_classes, codes
from oddroad.core.schema import Published, Schema
from oddroad.nn.methods.base import Batch, Maps, Method
from oddroad.nn.networks.dinov2 import Dinov2
from oddroad.nn.networks.segmenters import Segmentation, Segmenter, TokenSegmenter

DINOV2_SMALL = Published(
    name="facebook/dinov2-with-registers-small", revision="0d9846e56b43a21fa46d7f3f5070f0506a5795a9"
)


class SegmenterSettings(Schema):
    """A recipe's `settings.segmenter`."""

    kind: Literal["dinov2", "deeplab", "external"] = "dinov2"
    backbone: Published = DINOV2_SMALL
    """Its `name` and `revision`: a repository on the hub, or a folder written `./NAME`.

    For `external`, the whole segmenter: a transformers model's name or folder, or an ONNX file.
    """
    classes: tuple[str, ...] = Field(default=ROAD_CLASSES, min_length=2)
    """The first is the drivable surface."""
    token_width: PositiveInt = 384
    registers: int = 4
    taps: tuple[PositiveInt, ...] = Field(default=(6, 9, 12), min_length=1)
    """The blocks that are read. The backbone stops after the last."""
    antialias: bool = False
    """Whether position embeddings are resized as transformers does it. A head needs what it was trained with."""
    tuning_rank: NonNegativeInt = 0
    """Above 0, the backbone is tuned with the segmenter, by a difference of this rank in each linear layer."""
    head_width: PositiveInt = 128
    depths: tuple[int, int, int, int] = (3, 4, 23, 3)
    """Of DeepLab's ResNet."""
    class_map: dict[str, str] = Field(default_factory=dict)
    """From an external segmenter's classes to `classes`."""

    def build(self) -> Segmenter:
        if self.kind == "external":
            from oddroad.nn.methods.external import open_segmenter

            return open_segmenter(self.backbone.name, self.classes, self.class_map)
        if self.kind == "deeplab":
            from oddroad.nn.networks.deeplab import DeepLab, DilatedResNet

            return DeepLab(DilatedResNet(self.backbone, self.depths), self.classes)
        backbone = Dinov2(
            self.backbone,
            self.token_width,
            self.registers,
            self.taps,
            antialias=self.antialias,
            rank=self.tuning_rank,
        )
        return TokenSegmenter(backbone, self.classes, self.head_width)


class WrapperSettings(Schema):
    segmenter: SegmenterSettings = SegmenterSettings()


class Wrapper(Method):
    """A method around a frozen segmenter."""

    Settings: ClassVar[type[Schema]] = WrapperSettings
    accepts_any_segmenter = False
    """Whether its trained weights still hold around another segmenter."""

    def __init__(self, settings: WrapperSettings) -> None:
        super().__init__(settings)
        self.segmenter = settings.segmenter.build().requires_grad_(False)

    def eager_only(self) -> str | None:
        is_external = self.settings.segmenter.kind == "external"
        return "its segmenter is your own, which runs as you gave it" if is_external else None

    def unfreeze_segmenter(self) -> None:
        self.segmenter.requires_grad_(True)
        if backbone := self.token_backbone():
            backbone.train_only_its_difference()

    def maps(self, score: Tensor, segmentation: Segmentation, stages: dict[str, Tensor]) -> Maps:
        logits, features, _ = segmentation
        tokens = None if features is None else features.permute(0, 2, 3, 1)
        classes = {"classes": class_colours(self.segmenter, logits)}
        return Maps(score, self.segmenter.layout(logits), tokens, classes | stages)


def is_label(labels: Tensor, names: Sequence[str]) -> Tensor:
    table = torch.zeros(len(LABELS), dtype=torch.bool, device=labels.device)
    table[codes(names)] = True
    return table[labels.long()]


def shrink_labels(labels: Tensor, size: Sequence[int]) -> Tensor:
    return F.interpolate(labels[:, None].float(), tuple(size), mode="nearest-exact")[:, 0].long()


def class_set_loss(logits: Tensor, labels: Tensor, classes: Sequence[str]) -> Tensor:
    """−ln of the probability that falls on the classes each label admits, averaged over such pixels."""
    table = torch.from_numpy(allowed_classes(classes)).to(logits)
    labels = shrink_labels(labels, logits.shape[2:])
    admitted = (logits.float().permute(0, 2, 3, 1).softmax(3) * table[labels]).sum(3)
    counted = table.any(1)[labels]
    return -((admitted + 1e-9).log() * counted).sum() / counted.sum().clamp(min=1)


def class_colours(segmenter: Segmenter, logits: Tensor) -> Tensor:
    """The predicted classes as a picture, with hues spread by the golden angle."""
    turn = segmenter.class_map(logits)[:, None] * 2.4 + logits.new_tensor([0, 2.1, 4.2]).view(1, 3, 1, 1)
    return 0.5 + 0.4 * turn.cos()


class SegmenterTraining(Wrapper):
    scope = "part"

    def __init__(self, settings: WrapperSettings) -> None:
        super().__init__(settings)
        self.unfreeze_segmenter()

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits = self.segmenter(batch["image"], batch.get("tokens")).logits
        return {"classes": class_set_loss(logits, batch["labels"], self.segmenter.classes)}
