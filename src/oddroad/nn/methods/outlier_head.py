"""The method of `default` and `fast`: small heads on frozen DINOv2 tokens, trained on pasted outliers.

The score is the log-odds that a pixel belongs to no known class. Each head also predicts what lies
under an outlier, so that the road stays whole. At inference it takes a second, closer look at the far road.
"""

from typing import ClassVar, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.labels import LABELS, OUTLIER, OWN, ROAD, layout_of
from oddroad.nn.methods.base import Batch, Maps
from oddroad.nn.methods.segmenter import Wrapper, WrapperSettings, class_colours, is_label, shrink_labels
from oddroad.nn.networks.camera_memory import CameraMemory
from oddroad.nn.networks.dinov2 import PATCH
from oddroad.nn.networks.edges import follow_edges
from oddroad.nn.networks.far_road import far_road_corner, far_window, place_window, take_window
from oddroad.nn.networks.layers import resize, shares
from oddroad.nn.networks.outlier_head import CELLS, Head, find_cues

NO_LAYOUT = -100


class OutlierHeadSettings(WrapperSettings):
    width: PositiveInt = 128
    dropout: float = Field(0.15, ge=0, lt=1)
    road_distance: bool = True
    uncertainty: bool = True
    grouping: bool = True
    edges: bool = True
    second_look: bool = True
    """See the whole image smaller, then the far road at full size."""
    first_look: int = Field(16, ge=8, le=16)
    """The size of that whole view, in 32nds."""
    own_vehicle: bool = False
    """Tell the own vehicle from the rest, in the layout."""
    unsure: tuple[str, ...] = ()
    """Labels that may hide outliers, as "vehicle" hides carts and diggers. They teach the score nothing."""
    partner: bool = False
    """Average with a second head, trained apart and named under the recipe's `parts`."""
    small_object_weight: float = Field(0.5, ge=0)
    """The power of an outlier's sparseness by which its pixels are weighted."""
    normal_prototypes: NonNegativeInt = 0
    """This and the next are set by `oddroad adapt`."""
    surface_prototypes: NonNegativeInt = 0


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
        self.layouts = OWN + settings.own_vehicle
        self.head = Head(tokens, width, self.layouts, settings.dropout, **cues)
        if settings.partner:
            self.partner = Head(tokens, width, self.layouts, settings.dropout, **cues).requires_grad_(False)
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
        score, layout = (sum(outputs[1:], outputs[0]) / len(outputs)).split([1, self.layouts], 1)
        stages["score from tokens"] = score
        # Trained through the filter, a head would only learn to undo it.
        if self.settings.edges and not self.training:
            score = follow_edges(score, resize(F.avg_pool2d(image, 2), score.shape[2:]), (1, 2), rounds=2)
        return stages | {"score": score, "layout": layout}

    def _whole(self, image: Tensor) -> Tensor:
        if not self.settings.second_look:
            return image
        share = self.settings.first_look
        size = [side * share // (32 * PATCH) * PATCH for side in image.shape[2:]]
        # Bilinear alone would pass over pixels, beyond a half.
        return resize(F.avg_pool2d(image, 2) if share < 16 else image, size)

    def _look(self, picture: Tensor) -> Maps:
        """The joints are what the camera's memory is given: `adapt` reads them, and tries memories on them."""
        stages = self.stages(picture)
        tokens, score, layout = (
            stages["last"].permute(0, 2, 3, 1),
            stages["score"],
            stages["layout"].argmax(1),
        )
        titles = ("entropy", "distance to this road", "score from tokens")
        shown = {"classes": class_colours(self.segmenter, stages["logits"])}
        shown |= {title: stages[title] for title in titles if title in stages}
        return Maps(
            *self.memory(tokens, score, layout), tokens, shown, {"plain_score": score, "plain_layout": layout}
        )

    def forward(self, image: Tensor) -> Maps:
        small = self._whole(image)
        whole = self._look(small)
        if not self.settings.second_look:
            return whole
        rows, columns = (side // PATCH for side in image.shape[2:])
        window = far_window(rows, columns)
        corner = far_road_corner(whole.layout == ROAD, (rows, columns), window)
        far = self._look(take_window(image, corner * PATCH, (window[0] * PATCH, window[1] * PATCH)))
        size = (rows * CELLS, columns * CELLS)
        score = resize(whole.score, size)
        if self.settings.edges:
            score = follow_edges(score, resize(small, size), (2,), rounds=1)
        closer, weight = place_window(far.score, corner * CELLS, size)
        assert whole.joints and far.joints and far.tokens is not None
        joints = {
            "far_corner": corner,
            "far_tokens": far.tokens,
            "plain_far_score": far.joints["plain_score"],
        }
        return whole._replace(score=score + weight * (closer - score), joints=whole.joints | joints)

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
        layout[layout >= self.layouts] = NO_LAYOUT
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
