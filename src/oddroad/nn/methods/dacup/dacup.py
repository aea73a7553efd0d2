"""DaCUP: anomalies are what this image's own road neither resembles, redraws nor inpaints."""

import math

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from oddroad.models.info import CutPoints
from oddroad.nn.methods.base import Batch
from oddroad.nn.methods.dacup import losses
from oddroad.nn.methods.dacup.jsrnet import RoadModel, RoadModelSettings
from oddroad.nn.methods.dacup.reconstruction import Decoder, block, blur, ssim_error
from oddroad.nn.methods.inpainter.method import (
    INPAINTER_CUT,
    PERCEPTUAL_TAPS,
    InpainterSettings,
    dilate,
    random_strokes,
)
from oddroad.nn.methods.segmenter import shrink_labels
from oddroad.nn.networks.aspp import Aspp
from oddroad.nn.networks.layers import masked_mean, resize
from oddroad.nn.networks.vgg import Vgg, VggSettings

EMBEDDING = 16
FIXED_THRESHOLD = 0.2
THRESHOLD_SOFTNESS = 0.05
PAPER_CROP = 896


class DacupSettings(RoadModelSettings):
    bottleneck_width: PositiveInt = 128
    distances: bool = True
    inpainter: InpainterSettings | None = None
    vgg: VggSettings = VggSettings()
    perceptual_reduction: PositiveInt = 1
    """A further division of the size at which VGG compares the image with its inpainting."""
    coupling_dropout: float = Field(0.5, ge=0, lt=1)
    stages: tuple[float, float] = (0.05, 0.1)
    """The shares of training at which the reconstruction loss, then the classification loss, begin."""


def distance_to_mean(embedding: Tensor, mask: Tensor) -> Tensor:
    """Each position's Euclidean distance to the mean embedding under `mask` in its own image."""
    return ((embedding - masked_mean(embedding, mask)).square().sum(1, keepdim=True) + 1e-9).sqrt()


def exceeds(error: Tensor, threshold: Tensor) -> Tensor:
    """error > threshold as 0 or 1, with the gradient of a sigmoid, so that the threshold learns."""
    hard = (error > threshold).float()
    if not threshold.requires_grad:
        return hard
    soft = ((error.detach() - threshold) / THRESHOLD_SOFTNESS).sigmoid()
    return hard + (soft - soft.detach())


class Dacup(RoadModel):
    Settings = DacupSettings

    def __init__(self, settings: DacupSettings) -> None:
        super().__init__(settings)
        features, width = self.segmenter.feature_width, settings.bottleneck_width
        self.bottleneck = nn.Sequential(
            Aspp(features, width, fuse=False),
            *(nn.Conv2d(5 * width, 2 * width, 1), nn.ReLU(), nn.Dropout(0.1)),
            *(nn.Conv2d(2 * width, width, 1), nn.ReLU(), nn.Dropout(0.1)),
            *(nn.Conv2d(width, EMBEDDING, 1), nn.ReLU()),
        )
        self.skip = block(features, EMBEDDING)
        self.decoder = Decoder(2 * EMBEDDING, settings.decoder_widths)
        inputs = len(self.segmenter.classes) + 1 + 2 * settings.distances + bool(settings.inpainter)
        self.coupling = nn.Sequential(
            Aspp(inputs, 12, dropout=settings.coupling_dropout),
            Aspp(12, 6, dropout=settings.coupling_dropout),
            nn.Conv2d(6, 2, 1),
        )
        self.surface_classes = 2 if self.segmenter.classes[1] == "sidewalk" else 1
        if settings.inpainter:
            self.inpainter: nn.Module = settings.inpainter.build().requires_grad_(False)
            self.vgg = Vgg(settings.vgg, PERCEPTUAL_TAPS)
            self.threshold_logit = nn.Parameter(torch.tensor(0.1))
            self.layer_weights = nn.Parameter(torch.full((3,), 0.33))

    def threshold(self) -> Tensor:
        if not self.settings.inpainter:
            return torch.tensor(FIXED_THRESHOLD)
        return (0.05 + self.threshold_logit.sigmoid()).clamp(max=0.95)

    def stages(self, image: Tensor, tokens: Tensor | None = None) -> dict[str, Tensor]:
        logits, features, _ = self.segmenter(image, tokens)
        image = self.reduced(image)
        size, grid = image.shape[2:], features.shape[2:]
        embedding = self.bottleneck(features)
        reconstruction = self.decoder(torch.cat([embedding, self.skip(features)], 1), size)
        error = ssim_error(reconstruction, blur(image, 2))
        cues = {"SSIM error": error}
        if self.settings.distances:
            segmented = (resize(logits, grid).argmax(1, keepdim=True) < self.surface_classes).float()
            redrawn = 1 - exceeds(resize(error, grid), self.threshold())
            cues["distance to segmented road"] = resize(distance_to_mean(embedding.float(), segmented), size)
            cues["distance to redrawn road"] = resize(distance_to_mean(embedding.float(), redrawn), size)
        stages = {
            "logits": logits,
            "features": features,
            "embedding": embedding,
            "reconstruction": reconstruction,
        }
        if self.settings.inpainter:
            stages["to_inpaint"] = image
            stages["hole"], stages["inpainting"], cues["perceptual error"] = self._inpaint(image, error)
        verdict = self.coupling(
            torch.cat([resize(logits, size), *(cue.to(logits.dtype) for cue in cues.values())], 1)
        )
        return stages | cues | {"score": verdict[:, :1] - verdict[:, 1:]}

    def cut_points(self) -> CutPoints:
        return CutPoints(inpainter=INPAINTER_CUT if self.settings.inpainter else None)

    def _inpaint(self, image: Tensor, error: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        hole = exceeds(error, self.threshold())
        with torch.no_grad():
            strokes = (
                random_strokes(image, math.sqrt(image[0, 0].numel()) / PAPER_CROP) if self.training else 0
            )
            widened = dilate((hole + strokes).clamp(max=1))
            inpainted = self.inpainter(image, widened)
            size = [side // self.settings.perceptual_reduction for side in image.shape[2:]]
            differences = self.vgg.differences(resize(image, size), resize(inpainted, size))
            layers = torch.cat([resize(difference, image.shape[2:]) for difference in differences], 1)
        weighted = (layers * self.layer_weights.view(1, 3, 1, 1)).sum(1, keepdim=True)
        # A pixel taken out of the hole would lose its error. That is the gradient the threshold gets from here.
        return widened, inpainted, (weighted * (1 + hole - hole.detach())).sigmoid()

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        stages = self.stages(batch["image"], batch.get("tokens"))
        targets = losses.road_targets(batch["labels"], batch["under"], road_box=True)
        targets = shrink_labels(targets, stages["score"].shape[2:])
        cells = losses.majority_labels(targets, stages["embedding"].shape[2:])
        terms = {
            "classification": self.classification_loss(stages["score"], targets),
            "triplet": losses.triplet_loss(stages["embedding"], cells),
            "reconstruction": self.reconstruction_loss(stages, batch["image"], targets),
        }
        weights = losses.stage_weights(progress, self.settings.stages)
        return {
            name: weight * term for (name, term), weight in zip(terms.items(), weights, strict=True) if weight
        }
