"""JSR-Net: the segmenter's logits, fused with the error of a decoder that can only redraw road."""

from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.errors import UsageError
from oddroad.core.labels import OTHER, ROAD
from oddroad.core.schema import Schema
from oddroad.nn.methods.base import Batch, Maps
from oddroad.nn.methods.dacup.losses import (
    ANOMALY,
    classification_loss,
    colour_loss,
    reconstruction_loss,
    road_targets,
)
from oddroad.nn.methods.dacup.reconstruction import Decoder, ssim_error
from oddroad.nn.methods.emphasis import emphasis
from oddroad.nn.methods.segmenter import Wrapper, WrapperSettings, shrink_labels
from oddroad.nn.networks.aspp import Aspp
from oddroad.nn.networks.edges import follow_edges
from oddroad.nn.networks.layers import conv_bn_relu, resize
from oddroad.nn.networks.segmenters import Segmentation


class RoadModelSettings(WrapperSettings):
    reduction: PositiveInt = 1
    """Everything after the segmenter runs at the image's size divided by this."""
    decoder_widths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (128, 64, 32, 16)
    edges: bool = False
    """Move the score's edges onto the picture's, at inference. The papers do not."""
    margin: NonNegativeInt = 0
    """Cells along the surface's edge that are not drivable. What lies beyond spills over it, as slivers."""
    colour_weight: NonNegativeFloat = 0
    """Of an L1 loss on the road. The papers have none, and SSIM alone hardly tells one grey from another."""
    small_object_weight: NonNegativeFloat = 0
    rim_weight: NonNegativeFloat = 0
    """These two are as in `default`. The papers weigh all pixels alike."""


def _with_margin(layout: Tensor, margin: int) -> Tensor:
    if not margin:
        return layout
    near_edge = F.max_pool2d((layout != ROAD)[:, None].float(), 2 * margin + 1, 1, margin)[:, 0] > 0
    return torch.where(near_edge & (layout == ROAD), OTHER, layout)


class RoadModel(Wrapper):
    """What JSR-Net and DaCUP share. `stages` has `logits`, `features`, `score` and the pictures to explain."""

    Settings: ClassVar[type[Schema]] = RoadModelSettings
    scope = "road"

    def __init__(self, settings: RoadModelSettings) -> None:
        super().__init__(settings)
        if not self.segmenter.feature_width:
            raise UsageError(
                "this method needs the segmenter's backbone features: use the kind dinov2 or deeplab"
            )

    def reduced(self, image: Tensor) -> Tensor:
        return resize(
            image, (image.shape[2] // self.settings.reduction, image.shape[3] // self.settings.reduction)
        )

    def stages(self, image: Tensor, tokens: Tensor | None = None) -> dict[str, Tensor]:
        raise NotImplementedError

    def classification_loss(self, score: Tensor, targets: Tensor) -> Tensor:
        anomalous = (targets == ANOMALY)[:, None].float()
        weight = emphasis(anomalous, self.settings.small_object_weight, self.settings.rim_weight)
        return classification_loss(score, targets, weight[:, 0])

    def reconstruction_loss(self, stages: dict[str, Tensor], image: Tensor, targets: Tensor) -> Tensor:
        colour = colour_loss(stages["reconstruction"], self.reduced(image), targets)
        return reconstruction_loss(stages["SSIM error"], targets) + self.settings.colour_weight * colour

    def forward(self, image: Tensor) -> Maps:
        stages = self.stages(image)
        score, seen = stages.pop("score"), Segmentation(stages.pop("logits"), stages.pop("features"))
        stages.pop("embedding", None)
        if self.settings.edges:
            score = follow_edges(score.float(), self.reduced(image), (2, 4), rounds=3)
        cut_points: dict[str, Tensor] = {
            name: stages.pop(name) for name in ("to_inpaint", "hole") if name in stages
        }
        maps = self.maps(score, seen, stages)
        return maps._replace(layout=_with_margin(maps.layout, self.settings.margin), cut_points=cut_points)


class JsrNet(RoadModel):
    def __init__(self, settings: RoadModelSettings) -> None:
        super().__init__(settings)
        self.bottleneck = Aspp(self.segmenter.feature_width, 4)
        self.decoder = Decoder(4, settings.decoder_widths)
        self.fusion = nn.Sequential(conv_bn_relu(len(self.segmenter.classes) + 1, 8), nn.Conv2d(8, 2, 1))

    def stages(self, image: Tensor, tokens: Tensor | None = None) -> dict[str, Tensor]:
        logits, features, _ = self.segmenter(image, tokens)
        image = self.reduced(image)
        reconstruction = self.decoder(self.bottleneck(features), image.shape[2:])
        error = ssim_error(reconstruction, image)
        verdict = self.fusion(torch.cat([resize(logits, image.shape[2:]), error], 1))
        return {
            "logits": logits,
            "features": features,
            "reconstruction": reconstruction,
            "SSIM error": error,
            "score": verdict[:, :1] - verdict[:, 1:],
        }

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        stages = self.stages(batch["image"], batch.get("tokens"))
        targets = road_targets(batch["labels"], batch["under"], road_box=False)
        targets = shrink_labels(targets, stages["score"].shape[2:])
        return {
            "classification": self.classification_loss(stages["score"], targets),
            "reconstruction": self.reconstruction_loss(stages, batch["image"], targets),
        }
