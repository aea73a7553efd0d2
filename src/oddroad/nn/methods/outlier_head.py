"""The method of `default` and `fast`: small heads on frozen DINOv2 tokens, trained on pasted outliers.

The score is the log-odds that a pixel belongs to no known class. Each head also predicts what lies
under an outlier, so that the road stays whole. At inference it takes a second, closer look at the far road.
"""

from collections.abc import Callable
from typing import ClassVar, Literal, NamedTuple

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.labels import LABELS, OUTLIER, ROAD, layout_of
from oddroad.nn.methods.base import Batch, Maps
from oddroad.nn.methods.segmenter import Wrapper, WrapperSettings, class_colours, is_label, shrink_labels
from oddroad.nn.networks.camera_memory import CameraMemory
from oddroad.nn.networks.dinov2 import PATCH
from oddroad.nn.networks.edges import follow_edges
from oddroad.nn.networks.far_road import far_road_corner, far_window, place_window, take_window
from oddroad.nn.networks.layers import resize, shares
from oddroad.nn.networks.outlier_head import CELLS, LAYOUTS, Head, find_cues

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
    partner: bool = False
    """Average with a second head, trained apart and named under the recipe's `parts`."""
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
    scope: ClassVar[Literal["scene", "part"]] = "scene"
    outline = 0.0

    def __init__(self, settings: OutlierHeadSettings) -> None:
        super().__init__(settings)
        width, token_width = settings.width, settings.segmenter.token_width
        tokens = token_width * len(settings.segmenter.taps)
        cues = {
            "road": settings.road_distance,
            "doubt": settings.uncertainty,
            "lookalikes": settings.grouping,
        }
        self.head = Head(tokens, width, settings.dropout, **cues)
        if settings.partner:
            self.partner = Head(tokens, width, settings.dropout, **cues).requires_grad_(False)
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
        cues = find_cues(F.avg_pool2d(logits.float(), CELLS), last)
        # A head learns alone: a frozen partner is left in evaluation mode, and joins only at inference.
        heads = [
            head for head in self.children() if isinstance(head, Head) and head.training == self.training
        ]
        outputs, distances = zip(*(head(tokens, cues) for head in heads), strict=True)
        if self.settings.uncertainty:
            stages["entropy"] = cues.doubt[:, :1]
        if self.settings.road_distance:
            stages["distance to this road"] = distances[0]
        score, layout = (sum(outputs[1:], outputs[0]) / len(outputs)).split([1, LAYOUTS], 1)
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
        taught = ~is_label(labels, ("ignore", "void object", *self.settings.unsure))
        weight = taught * (1 + target * (emphasis - 1))

        under = shrink_labels(batch["under"], score.shape[2:])
        layout = under.new_tensor([layout_of(name) for name in LABELS])[under]
        layout[is_label(under, ("ignore", "outlier", "scenery", "void object", "normal"))] = NO_LAYOUT
        layout_loss = F.cross_entropy(stages["layout"], layout, ignore_index=NO_LAYOUT, reduction="none")
        return {
            "outliers": 4 * F.binary_cross_entropy_with_logits(score, target, weight),
            "layout": 0.5 * layout_loss.mean(),
        }


class PartnerTraining(OutlierHead):
    """One head, kept under the name by which another model takes it in."""

    scope = "part"

    def __init__(self, settings: OutlierHeadSettings) -> None:
        super().__init__(settings.model_copy(update={"partner": False}))
        self.settings = settings.model_copy(update={"partner": True})
        self.partner = self.head
        del self.head
