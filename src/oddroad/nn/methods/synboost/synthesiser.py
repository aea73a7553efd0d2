"""Drawing a picture from a class map, and the adversarial training of that."""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.labels import ROAD_CLASSES, allowed_classes
from oddroad.core.schema import Schema
from oddroad.nn.methods.adversarial import Adversarial, adversarial_losses
from oddroad.nn.methods.base import Batch
from oddroad.nn.methods.synboost.ccfpse import CcFpseGenerator, PyramidDiscriminator
from oddroad.nn.networks.spade import PatchDiscriminator, SpadeGenerator
from oddroad.nn.networks.vgg import Vgg, VggSettings

PERCEPTUAL_TAPS = ("1_1", "2_1", "3_1", "4_1", "5_1")
PERCEPTUAL_WEIGHTS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1)


class SynthesiserSettings(Schema):
    kind: Literal["cc-fpse", "spade"] = "cc-fpse"
    classes: tuple[str, ...] = ROAD_CLASSES
    widths: tuple[PositiveInt, ...] = Field(default=(1024, 1024, 1024, 512, 256, 128, 64), min_length=2)
    hidden: PositiveInt = 128
    subpixels: Literal[1, 2] = 1
    code: PositiveInt = 256
    style_norm: bool = True
    """Instance normalisation in the style encoder. It hides most of the photograph's brightness and colour."""

    def build(self) -> nn.Module:
        conditions = len(self.classes) + 1
        if self.kind == "spade":
            return SpadeGenerator(conditions, self.widths, self.hidden, self.subpixels)
        return CcFpseGenerator(
            conditions, self.widths, self.hidden, self.subpixels, self.code, style_norm=self.style_norm
        )


def one_hot(class_map: Tensor, count: int) -> Tensor:
    """N×H×W → N×count×H×W. An index of `count` or more, for void, gives all zeros."""
    return (class_map[..., None] == torch.arange(count, device=class_map.device)).float().permute(0, 3, 1, 2)


def condition_of(class_map: Tensor, count: int, instances: Tensor | None = None) -> Tensor:
    """The one-hot map, and an edge map of `instances`, for which the class map stands in at inference."""
    ids = (class_map if instances is None else instances)[:, None].float()
    across, down = (ids[..., 1:] != ids[..., :-1]).float(), (ids[:, :, 1:] != ids[:, :, :-1]).float()
    edges = (
        F.pad(across, (1, 0)) + F.pad(across, (0, 1)) + F.pad(down, (0, 0, 1, 0)) + F.pad(down, (0, 0, 0, 1))
    )
    return torch.cat([one_hot(class_map, count), edges.clamp(max=1)], 1).contiguous(
        memory_format=torch.channels_last
    )


def classes_of(labels: Tensor, classes: Sequence[str]) -> Tensor:
    """The first class that each label admits; void where it admits none."""
    table = torch.from_numpy(allowed_classes(classes)).to(labels.device)
    return torch.where(table.any(1), table.int().argmax(1), len(classes))[labels.long()]


def perceptual_terms(vgg: Vgg, first: Tensor, second: Tensor) -> list[Tensor]:
    return [
        weight * gap for weight, gap in zip(PERCEPTUAL_WEIGHTS, vgg.differences(first, second), strict=False)
    ]


class SynthesiserTrainingSettings(Schema):
    synthesiser: SynthesiserSettings = SynthesiserSettings()
    vgg: VggSettings = VggSettings()
    critic_width: PositiveInt = 64
    perceptual_layers: int = Field(5, ge=1, le=5)
    perceptual_weight: NonNegativeFloat = 10
    matching_weight: NonNegativeFloat = 10
    style_weight: NonNegativeFloat = 0.05
    colour_weight: NonNegativeFloat = 0
    """Of a plain L1 loss. The papers have none; it shortens training."""
    adversarial_from: float = Field(0, ge=0, lt=1)
    """The share of training after which the discriminator joins."""


class SynthesiserTraining(Adversarial):
    """Hinge, feature-matching and perceptual losses."""

    Settings = SynthesiserTrainingSettings

    def __init__(self, settings: SynthesiserTrainingSettings) -> None:
        super().__init__(settings)
        self.synthesiser = settings.synthesiser.build()
        critic = PatchDiscriminator if settings.synthesiser.kind == "spade" else PyramidDiscriminator
        self.critic = critic(len(settings.synthesiser.classes) + 1, settings.critic_width)
        self.vgg = Vgg(settings.vgg, PERCEPTUAL_TAPS[: settings.perceptual_layers])

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        settings, photo = self.settings, batch["image"]
        classes = settings.synthesiser.classes
        class_map = classes_of(batch["labels"], classes)
        instances = (
            class_map + (len(classes) + 1) * batch["instances"].long() if "instances" in batch else None
        )
        condition = condition_of(class_map, len(classes), instances)
        drawn, divergence = self.synthesiser(condition, photo)
        losses = {
            "perceptual": settings.perceptual_weight
            * sum(t.mean() for t in perceptual_terms(self.vgg, drawn, photo)),
            "colour": settings.colour_weight * F.l1_loss(drawn, photo),
            "style": settings.style_weight * divergence,
        }
        if progress < settings.adversarial_from:
            return losses
        game = adversarial_losses(self.critic, photo, drawn, condition)
        return losses | game | {"matching": settings.matching_weight * game["matching"]}
