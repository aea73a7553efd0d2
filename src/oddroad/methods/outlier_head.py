"""The method of `default` and `fast`: a small head on frozen DINOv2 tokens, trained on pasted outliers.

The score is the log-odds that a pixel belongs to no known class. The head also predicts what lies
under an outlier, so that the road stays whole. At inference it takes a second, closer look at the far road.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.labels import LABELS, OUTLIER, ROAD, layout_of
from oddroad.methods.base import Batch, Maps
from oddroad.methods.segmenter import Wrapper, WrapperSettings, class_colours, is_label, shrink_labels
from oddroad.networks.camera_memory import CameraMemory
from oddroad.networks.dinov2 import PATCH
from oddroad.networks.edges import follow_edges
from oddroad.networks.far_road import far_road_corner, far_window, place_window, take_window
from oddroad.networks.layers import Mixer, masked_mean, resize, shares
from oddroad.networks.uncertainty import entropy

CELLS = 4
"""Outputs along each side of a token."""
LAYOUTS = 4
NO_LAYOUT = -100


class OutlierHeadSettings(WrapperSettings):
    width: PositiveInt = 128
    dropout: float = Field(0.15, ge=0, lt=1)
    road_distance: bool = True
    uncertainty: bool = True
    grouping: bool = True
    edges: bool = True
    second_look: bool = True
    """See the whole image at half its size, then the far road at full size."""
    unsure: tuple[str, ...] = ()
    """Labels that may hide outliers, as "vehicle" hides carts and diggers. They teach the score nothing."""
    small_object_weight: float = Field(0.5, ge=0)
    """The power of an outlier's sparseness by which its pixels are weighted."""
    normal_prototypes: NonNegativeInt = 0
    """This and the next are set by `oddroad adapt`."""
    surface_prototypes: NonNegativeInt = 0


class View(NamedTuple):
    """One look, before the camera's memory has had its say."""

    tokens: Tensor
    score: Tensor
    layout: Tensor


class Sight(NamedTuple):
    whole: View
    far: View | None = None
    corner: Tensor | None = None
    """Of `far` within `guide`."""
    guide: Tensor | None = None
    """The image at the size of the joined score."""

    def maps(self, memory: nn.Module, *, edges: bool) -> Maps:
        score, layout = memory(*self.whole)
        if self.far is None or self.corner is None or self.guide is None:
            return Maps(score, layout)
        score = resize(score, self.guide.shape[2:])
        if edges:
            score = follow_edges(score, self.guide, (2,), rounds=1)
        far, weight = place_window(memory(*self.far)[0], self.corner, score.shape[2:])
        return Maps(score + weight * (far - score), layout)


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
        self.coarse = nn.Sequential(nn.Conv2d(width, (1 + LAYOUTS) * CELLS**2, 1), nn.PixelShuffle(CELLS))
        self.memory = CameraMemory(
            torch.zeros(settings.normal_prototypes, token_width),
            torch.zeros(2, settings.surface_prototypes, token_width),
        )

    @property
    def backbone(self) -> nn.Module:
        return self.segmenter.get_submodule("backbone")

    def stages(self, image: Tensor, tokens: Tensor | None = None) -> dict[str, Tensor]:
        if tokens is None:
            tokens = self.backbone(image)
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
        score, layout = coarse.float().split([1, LAYOUTS], 1)
        stages["score from tokens"] = score
        if self.settings.edges:
            score = follow_edges(score, resize(F.avg_pool2d(image, 2), score.shape[2:]), (1, 2), rounds=2)
        return stages | {"score": score, "layout": layout}

    def _whole(self, image: Tensor) -> Tensor:
        if not self.settings.second_look:
            return image
        return resize(image, [side // (2 * PATCH) * PATCH for side in image.shape[2:]])

    def look(self, image: Tensor, backbone: Callable[[Tensor], Tensor]) -> Sight:
        def view(picture: Tensor) -> View:
            stages = self.stages(picture, backbone(picture))
            return View(stages["last"], stages["score"], stages["layout"].argmax(1))

        small = self._whole(image)
        whole = view(small)
        if not self.settings.second_look:
            return Sight(whole)
        rows, columns = (side // PATCH for side in image.shape[2:])
        window = far_window(rows, columns)
        corner = far_road_corner(self.memory(*whole)[1] == ROAD, (rows, columns), window)
        far = view(take_window(image, corner * PATCH, (window[0] * PATCH, window[1] * PATCH)))
        return Sight(whole, far, corner * CELLS, resize(small, (rows * CELLS, columns * CELLS)))

    def forward(self, image: Tensor) -> Maps:
        return self.look(image, self.backbone).maps(self.memory, edges=self.settings.edges)

    def explain(self, image: Tensor) -> dict[str, Tensor]:
        stages = self.stages(self._whole(image))
        shown = ("entropy", "distance to this road", "score from tokens")
        return {"classes": class_colours(self.segmenter, stages["logits"])} | {
            title: stages[title] for title in shown if title in stages
        }

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        stages = self.stages(batch["image"], batch.get("tokens"))
        score, labels = stages["score"].float(), batch["labels"]
        target = shares((labels == OUTLIER)[:, None], score.shape[2:])
        labels = shrink_labels(labels, score.shape[2:])[:, None]
        density = F.avg_pool2d(F.avg_pool2d(target, CELLS), 5, 1, 2)
        emphasis = resize(density, score.shape[2:]).clamp(min=0.01) ** -self.settings.small_object_weight
        weight = ~is_label(labels, ("ignore", "void object", *self.settings.unsure)) * (
            1 + target * (emphasis - 1)
        )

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
