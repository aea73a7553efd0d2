"""The method of `default` and `fast`: a small head on frozen DINOv2 tokens, trained on pasted outliers.

The score is the log-odds that a pixel belongs to no known class. The head also predicts what lies
under an outlier, so that the road stays whole.
"""

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.labels import IGNORE, LABELS, OUTLIER, VOID_OBJECT, layout_of
from oddroad.methods.base import Batch, Maps
from oddroad.methods.segmenter import Wrapper, WrapperSettings, class_colours, is_label, shrink_labels
from oddroad.networks.camera_memory import CameraMemory
from oddroad.networks.layers import Mixer, masked_mean, resize, standardise
from oddroad.networks.uncertainty import entropy

CELLS = 4
"""Outputs along each side of a token."""
FINE_WIDTH = 8
LAYOUTS = 4
NO_LAYOUT = -100


class OutlierHeadSettings(WrapperSettings):
    width: PositiveInt = 128
    dropout: float = Field(0.15, ge=0, lt=1)
    road_distance: bool = True
    uncertainty: bool = True
    grouping: bool = True
    detail: bool = True
    small_object_weight: float = Field(0.5, ge=0)
    """The power of an outlier's sparseness by which its pixels are weighted."""
    normal_prototypes: NonNegativeInt = 0
    """This and the next are set by `oddroad adapt`."""
    surface_prototypes: NonNegativeInt = 0


class OutlierHead(Wrapper):
    Settings = OutlierHeadSettings
    scope = "scene"
    outline = 0.0

    def __init__(self, settings: OutlierHeadSettings) -> None:
        super().__init__(settings)
        width, token_width = settings.width, settings.segmenter.token_width
        tokens = token_width * len(settings.segmenter.taps)
        self.project = nn.Sequential(nn.Dropout2d(settings.dropout), nn.Conv2d(tokens, width, 1), nn.GELU())
        self.from_road = nn.Conv2d(width, width, 1) if settings.road_distance else None
        self.from_doubt = nn.Conv2d(2, width, 1) if settings.uncertainty else None
        self.from_group = nn.Conv2d(width, width, 1) if settings.grouping else None
        self.first, self.second = Mixer(width), Mixer(width)
        self.coarse = nn.Sequential(
            nn.Conv2d(width, (1 + LAYOUTS + FINE_WIDTH) * CELLS**2, 1), nn.PixelShuffle(CELLS)
        )
        self.detail = self.refine = None
        if settings.detail:
            self.detail = nn.Sequential(nn.Conv2d(3, 15, 4, 2, 1), nn.ReLU())
            self.refine = nn.Sequential(
                nn.Conv2d(16 + FINE_WIDTH, 16, 3, padding=1),
                nn.ReLU(),
                nn.Conv2d(16, 16, 3, padding=2, dilation=2),
                nn.ReLU(),
                nn.Conv2d(16, 1, 1),
            )
        self.memory = CameraMemory(token_width, settings.normal_prototypes, settings.surface_prototypes)

    def stages(self, image: Tensor, tokens: Tensor | None = None) -> dict[str, Tensor]:
        if tokens is None:
            tokens = self.segmenter.get_submodule("backbone")(image)
        logits, last, _ = self.segmenter(image, tokens)
        stages = {"logits": logits, "last": last}
        logits = F.avg_pool2d(logits.float(), CELLS)
        features = self.project(tokens)
        if self.from_road:
            offset = (features - masked_mean(features, logits.softmax(1)[:, :1].to(features))).abs()
            stages["distance to this road"] = offset.mean(1, keepdim=True)
            features = features + self.from_road(offset)
        if self.from_doubt:
            stages["entropy"] = entropy(logits)
            doubt = torch.cat([stages["entropy"], logits.amax(1, keepdim=True) / 10], 1)
            features = features + self.from_doubt(doubt)
        features = self.first(features)
        if self.from_group:
            features = features + self.from_group(average_over_lookalikes(features, last))
        coarse = self.coarse(self.second(features))
        score, layout, fine = coarse.split([1, LAYOUTS, FINE_WIDTH], 1)
        stages["score from tokens"] = score
        if self.detail and self.refine:
            detail = self.detail(standardise(resize(image, (2 * score.shape[2], 2 * score.shape[3]))))
            score = score + self.refine(torch.cat([detail, fine, (score / 4).tanh()], 1))
        return stages | {"score": score, "layout": layout}

    def forward(self, image: Tensor) -> Maps:
        stages = self.stages(image)
        return Maps(*self.memory(stages["last"], stages["score"], stages["layout"].argmax(1)))

    def explain(self, image: Tensor) -> dict[str, Tensor]:
        stages = self.stages(image)
        shown = ("entropy", "distance to this road", "score from tokens")
        return {"classes": class_colours(self.segmenter, stages["logits"])} | {
            title: stages[title] for title in shown if title in stages
        }

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        stages = self.stages(batch["image"], batch.get("tokens"))
        score, labels = stages["score"].float(), batch["labels"]
        target = F.adaptive_avg_pool2d((labels == OUTLIER)[:, None].float(), score.shape[2:])
        labels = shrink_labels(labels, score.shape[2:])[:, None]
        density = F.avg_pool2d(F.avg_pool2d(target, CELLS), 5, 1, 2)
        emphasis = resize(density, score.shape[2:]).clamp(min=0.01) ** -self.settings.small_object_weight
        weight = ((labels != IGNORE) & (labels != VOID_OBJECT)) * (1 + target * (emphasis - 1))

        under = shrink_labels(batch["under"], score.shape[2:])
        layout = under.new_tensor([layout_of(name) for name in LABELS])[under]
        layout[is_label(under, ("ignore", "outlier", "scenery", "void object", "normal"))] = NO_LAYOUT
        layout_loss = F.cross_entropy(
            stages["layout"].float(), layout, ignore_index=NO_LAYOUT, reduction="none"
        )
        return {
            "outliers": 4 * F.binary_cross_entropy_with_logits(score, target, weight),
            "layout": 0.5 * layout_loss.mean(),
        }


def average_over_lookalikes(features: Tensor, tokens: Tensor, sharpness: float = 15) -> Tensor:
    """Each position's mean of `features` over the tokens that resemble its own, which is mostly its object."""
    keys = F.normalize(tokens, dim=1)
    # Half the resolution is enough to draw from, and a quarter of the work.
    sources, values = (F.avg_pool2d(maps, 2).flatten(2) for maps in (keys, features))
    likeness = keys.flatten(2).transpose(1, 2) @ F.normalize(sources, dim=1)
    return (values @ (sharpness * likeness).softmax(2).transpose(1, 2)).reshape_as(features)
