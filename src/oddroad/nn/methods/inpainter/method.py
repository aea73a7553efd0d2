"""Training of the inpainter, and the holes that it and DaCUP train with."""

import cv2
import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.schema import Schema
from oddroad.models.graphs import STAGE
from oddroad.models.info import InpainterCut
from oddroad.nn.methods.adversarial import Adversarial, adversarial_losses
from oddroad.nn.methods.base import Batch, GraphRun
from oddroad.nn.methods.inpainter.network import Inpainter
from oddroad.nn.networks.spade import PatchDiscriminator
from oddroad.nn.networks.vgg import Vgg, VggSettings

PERCEPTUAL_TAPS = ("1_2", "2_2", "3_3")
DILATION = 7
INPAINTER_CUT = InpainterCut(image="to_inpaint", hole="hole", filled=f"{STAGE}inpainting")


class InpainterSettings(Schema):
    width: PositiveInt = 16
    attention: bool = False

    def build(self) -> Inpainter:
        return Inpainter(self.width, attention=self.attention)


def random_strokes(like: Tensor, scale: float, fewest: int = 0) -> Tensor:
    """N×1×H×W: up to four thick polylines an image. `scale` is 1 for the paper's crops of 896 pixels."""
    rng = np.random.default_rng(int(torch.randint(2**31, ())))
    masks = np.zeros((len(like), *like.shape[2:]), np.uint8)
    for mask in masks:
        for line in range(rng.integers(fewest, 5)):
            point = rng.integers(mask.shape[::-1])
            for _ in range(rng.integers(1, 6)):
                angle = (0.01 + rng.integers(10)) * (-1) ** line
                end = point + rng.integers(40, 50) * scale * np.array([np.sin(angle), np.cos(angle)])
                thickness = max(round(rng.integers(15, 55) * scale), 1)
                cv2.line(mask, point.astype(int).tolist(), end.astype(int).tolist(), 1, thickness)
                point = end
    return torch.from_numpy(masks)[:, None].to(like)


def dilate(hole: Tensor) -> Tensor:
    reach = DILATION // 2
    return F.max_pool2d(F.max_pool2d(hole, (DILATION, 1), 1, (reach, 0)), (1, DILATION), 1, (0, reach))


class InpainterTrainingSettings(Schema):
    inpainter: InpainterSettings = InpainterSettings()
    vgg: VggSettings = VggSettings()
    critic_width: NonNegativeInt = 0
    """Above 0, a patch discriminator scores the fills, as in DeepFillv2."""


class InpainterTraining(Adversarial):
    """L1 in the hole for both stages, then a perceptual loss too, which is what the fills are compared by."""

    Settings = InpainterTrainingSettings

    def __init__(self, settings: InpainterTrainingSettings) -> None:
        super().__init__(settings)
        self.inpainter = settings.inpainter.build()
        self.critic = PatchDiscriminator(1, settings.critic_width) if settings.critic_width else None
        self.vgg = Vgg(settings.vgg, PERCEPTUAL_TAPS[:2])

    def graph_run(self) -> GraphRun:
        inputs = {"image": torch.zeros(1, 3, 56, 84), "hole": torch.zeros(1, 1, 56, 84)}
        return GraphRun(FilterNetworks(self), inputs, (2, 3))

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        image = batch["image"]
        hole = random_strokes(image, image.shape[2] / 260, fewest=1)
        coarse, fine, textured = self.inpainter.stages(image, hole)
        share = hole.mean()
        losses = {"coarse": F.l1_loss(coarse, image) / share, "fine": F.l1_loss(fine, image) / share}
        if progress > 0.7:
            losses["perceptual"] = 0.03 * sum(d.mean() for d in self.vgg.differences(textured, image)) / share
        if self.critic:
            losses |= adversarial_losses(self.critic, image, textured, hole)
        return losses


class FilterNetworks(nn.Module):
    """The graph of a trained inpainter: what the inpainting filter asks of networks."""

    def __init__(self, trained: InpainterTraining) -> None:
        super().__init__()
        self.inpainter, self.vgg = trained.inpainter, Vgg(trained.settings.vgg, PERCEPTUAL_TAPS)

    def forward(self, image: Tensor, hole: Tensor) -> dict[str, Tensor]:
        inpainted = self.inpainter(image, hole)
        differences = self.vgg.differences(image, inpainted)
        return {"inpainted": inpainted} | {f"difference_{n}": gap for n, gap in enumerate(differences)}
