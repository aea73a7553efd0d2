"""Small heads on frozen DINOv2 tokens, trained on pasted outliers.

The score is the log-odds that a pixel belongs to no known class. Each head also predicts what lies
under an outlier, so that the road stays whole. At inference a global pass sees the whole frame, a far pass
enlarges the far road, and the refiner scores close-ups of the peaks that are still uncertain.
"""

from collections.abc import Iterable, Sequence
from typing import Annotated

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.labels import EGO, EGO_VEHICLE, LABELS, OUTLIER, ROAD, layout_of
from oddroad.models.info import CutPoints, MemoryCut, RefinerCut
from oddroad.nn.floats import quickest_floats
from oddroad.nn.methods.base import Batch, Maps
from oddroad.nn.methods.emphasis import emphasis
from oddroad.nn.methods.outlier_head.camera_memory import CameraMemory
from oddroad.nn.methods.outlier_head.distillation import distilled
from oddroad.nn.methods.outlier_head.far_road import (
    SURE,
    far_road_corner,
    far_window,
    place_window,
    take_window,
)
from oddroad.nn.methods.outlier_head.head import CELLS, Cues, Head, find_cues
from oddroad.nn.methods.outlier_head.peak_loss import TOP, peak_loss
from oddroad.nn.methods.outlier_head.refinement import refine_peaks, refiner_examples
from oddroad.nn.methods.outlier_head.refiner import BATCH, Refiner
from oddroad.nn.methods.segmenter import Wrapper, WrapperSettings, class_colours, is_label, shrink_labels
from oddroad.nn.networks.dinov2 import PATCH
from oddroad.nn.networks.edges import follow_edges
from oddroad.nn.networks.layers import resize, shares

NO_LAYOUT = -100
SMALL_VIEW_TOP = 32
"""Cells below which a thing cannot be made out in a crop's small view."""
REFINER_PASSES, REFINER_RATE = 6, 1e-3
REFINER_CUT = RefinerCut(score="unrefined_score", count="uncertain_peaks")
Share = Annotated[int, Field(ge=6, le=32)]


class OutlierHeadSettings(WrapperSettings):
    width: PositiveInt = 128
    dropout: float = Field(0.15, ge=0, lt=1)
    road_distance: bool = True
    uncertainty: bool = True
    grouping: bool = True
    edges: bool = True
    fine_edges: tuple[PositiveInt, PositiveInt] = (2, 1)
    """The reach and the rounds of the edge filter on the global pass's score, once that is enlarged."""
    second_look: bool = True
    """See the whole image smaller, then the far road at full size."""
    first_look: int = Field(16, ge=8, le=16)
    """The size of that whole view, in 32nds."""
    bands: PositiveInt = 1
    """In that view a token attends to its own of so many bands, and to a sample of the rest."""
    far_look: tuple[Share, Share] = (9, 10)
    """The far pass's shares of the height and the width, in 32nds."""
    feather: PositiveInt = 8
    """The cells at its edge over which it fades into the first."""
    visible_road: bool = False
    """Aim the far pass by the road that the segmenter sees. The layout's also runs under and behind things."""
    close_ups: NonNegativeInt = 0
    """The most doubtful peaks of a frame that are enlarged and refined."""
    steady: bool = False
    """Fade where the far pass and the close-ups would otherwise switch, so that rounding moves no score far."""
    own_vehicle: bool = False
    """Tell the ego vehicle from the rest, in the layout."""
    unsure: tuple[str, ...] = ()
    """Labels that may hide outliers, as "vehicle" hides carts and diggers. They teach the score nothing."""
    heads: PositiveInt = 1
    """They are averaged, and each learns from its own share of a batch."""
    object_heads: NonNegativeInt = 0
    """So many of them learn through the edge filter, and from each object's peak. They find more, and outline worse."""
    partner: bool = False
    """One more head, by the name that it has in model folders of format 1."""
    overrule: bool = True
    """Let the far pass lower what the global pass is sure of. It may see only a part of a large thing."""
    small_object_weight: float = Field(0.5, ge=0)
    """The power of an outlier's sparseness by which its pixels are weighted."""
    rim_weight: float = Field(0, ge=0)
    """More weight for the normal pixels beside large outliers, into which their score would spread."""
    normal_prototypes: NonNegativeInt = 0
    """This and the next are set by `oddroad adapt`."""
    surface_prototypes: NonNegativeInt = 0


def _halved(image: Tensor) -> Tensor:
    """The means of two by two. As a pooling, OpenVINO would work a pixel at a time."""
    return resize(image, (image.shape[2] // 2, image.shape[3] // 2))


class OutlierHead(Wrapper):
    Settings = OutlierHeadSettings
    scope = "scene"
    outline = 0.0
    supports = ("export", "adapt", "finetune")

    def __init__(self, settings: OutlierHeadSettings) -> None:
        super().__init__(settings)
        width, token_width = settings.width, settings.segmenter.token_width
        tokens = token_width * len(settings.segmenter.taps)
        cues = {
            "road": settings.road_distance,
            "doubt": settings.uncertainty,
            "lookalikes": settings.grouping,
        }
        self.layouts = EGO + settings.own_vehicle
        names = ["head", *(f"head{number + 1}" for number in range(1, settings.heads))]
        for name in names + ["partner"] * settings.partner:
            self.add_module(name, Head(tokens, width, self.layouts, settings.dropout, **cues))
        # Released weights have the refiner under this name.
        self.judge = Refiner(tokens) if settings.close_ups else None
        self.memory = CameraMemory(
            torch.zeros(settings.normal_prototypes, token_width),
            torch.zeros(2, settings.surface_prototypes, token_width),
        )

    @property
    def backbone(self) -> nn.Module:
        return self.segmenter.get_submodule("backbone")

    @property
    def refiner(self) -> Refiner | None:
        return self.judge

    def cut_points(self) -> CutPoints:
        views, others = {"tokens": "plain_score"}, ["plain_layout"]
        if self.settings.second_look:
            views, others = views | {"far_tokens": "plain_far_score"}, [*others, "far_corner"]
        memory = MemoryCut(views=views, others=tuple(others))
        return CutPoints(memory=memory, refiner=REFINER_CUT if self.refiner else None)

    def stages(
        self, image: Tensor, tokens: Tensor | None = None, *, first_only: bool = False
    ) -> dict[str, Tensor]:
        if tokens is None:
            tokens = self.backbone(image)
        logits, last, _ = self.segmenter(image, tokens)
        stages = {"logits": logits, "last": last}
        cues = find_cues(F.avg_pool2d(logits.float(), CELLS), last)
        heads = [head for head in self.children() if isinstance(head, Head)][: 1 if first_only else None]
        if self.training:
            # Heads that saw the same batches would make the same mistakes.
            parts = (each.chunk(len(heads)) for each in (tokens, *cues))
            outputs, distances = zip(
                *(head(own, Cues(*rest)) for head, own, *rest in zip(heads, *parts, strict=False)),
                strict=True,
            )
            output = torch.cat(outputs)
        else:
            outputs, distances = zip(*(head(tokens, cues) for head in heads), strict=True)
            output = sum(outputs[1:], outputs[0]) / len(outputs)
        if self.settings.uncertainty:
            stages["entropy"] = cues.doubt[:, :1]
        if self.settings.road_distance:
            stages["distance to this road"] = distances[0]
        score, layout = output.split([1, self.layouts], 1)
        stages["score from tokens"] = score
        return stages | {
            "score": score if self.training else self._follow_edges(score, image),
            "layout": layout,
        }

    def _follow_edges(self, score: Tensor, image: Tensor) -> Tensor:
        if not self.settings.edges:
            return score
        return follow_edges(score, resize(_halved(image), score.shape[2:]), (1, 2), rounds=2)

    def _enlarged(self, score: Tensor, picture: Tensor, size: Sequence[int]) -> Tensor:
        score, (reach, rounds) = resize(score, size), self.settings.fine_edges
        return follow_edges(score, resize(picture, size), (reach,), rounds) if self.settings.edges else score

    def _global_view(self, image: Tensor) -> Tensor:
        if not self.settings.second_look:
            return image
        share = self.settings.first_look
        counts = (side * share // (32 * PATCH) for side in image.shape[2:])
        size = [(count + 1 // count) * PATCH for count in counts]  # two tokens at least; a graph has no max()
        # Bilinear alone would pass over pixels, beyond a half.
        return resize(_halved(image) if share < 16 else image, size)

    def _pass(self, picture: Tensor, bands: int = 1) -> Maps:
        """The cut points are what the camera's memory is given: `adapt` reads them, and tries memories on them."""
        stages = self.stages(picture, self.backbone(picture, bands))
        tokens, score, layout = (
            stages["last"].permute(0, 2, 3, 1),
            stages["score"],
            stages["layout"].argmax(1),
        )
        titles = ("entropy", "distance to this road", "score from tokens")
        shown = {"classes": class_colours(self.segmenter, stages["logits"])}
        shown |= {title: stages[title] for title in titles if title in stages}
        cut_points = {"plain_score": score, "plain_layout": layout}
        if self.settings.visible_road:
            cut_points["plain_classes"] = stages["logits"].argmax(1)
        if self.settings.steady:
            cut_points["plain_road"] = (stages["logits"].float().softmax(1)[:, 0] * SURE).long()
        score, layout = self.memory(tokens, score, layout)
        return Maps(score, layout, tokens, shown, cut_points)

    def forward(self, image: Tensor) -> Maps:
        maps = self._both_passes(image)
        if not (self.refiner and self.settings.close_ups):
            return maps
        change, count = refine_peaks(
            self.backbone,
            self.refiner,
            image,
            maps.score,
            maps.layout,
            self.settings.close_ups,
            self.settings.steady,
        )
        assert maps.cut_points
        return maps._replace(
            score=maps.score + change,
            stages=maps.stages | {"change by close-ups": change},
            cut_points=maps.cut_points | {REFINER_CUT.score: maps.score, REFINER_CUT.count: count},
        )

    def _road(self, maps: Maps) -> Tensor:
        """By which the far pass is aimed, from 0 to SURE."""
        road, plain = (maps.layout == ROAD).long() * SURE, maps.cut_points
        assert plain
        if not self.settings.visible_road:
            return road
        seen = plain["plain_road"] if self.settings.steady else (plain["plain_classes"] == 0).long() * SURE
        # Wherever the camera's memory changed the layout, it knows best.
        return torch.where(maps.layout == plain["plain_layout"], seen, road)

    def _both_passes(self, image: Tensor) -> Maps:
        small = self._global_view(image)
        global_pass = self._pass(small, self.settings.bands)
        if not self.settings.second_look:
            return global_pass
        rows, columns = (side // PATCH for side in image.shape[2:])
        window = far_window(rows, columns, self.settings.far_look)
        corner = far_road_corner(
            self._road(global_pass), (rows, columns), window, steady=self.settings.steady
        )
        far_pass = self._pass(take_window(image, corner * PATCH, (window[0] * PATCH, window[1] * PATCH)))
        size = (rows * CELLS, columns * CELLS)
        score = self._enlarged(global_pass.score, small, size)
        closer, weight = place_window(far_pass.score, corner * CELLS, size, self.settings.feather)
        if not self.settings.overrule:
            closer = closer + score.clamp(0, 1) * (score - closer).clamp(min=0)
        assert global_pass.cut_points and far_pass.cut_points and far_pass.tokens is not None
        cut_points = {
            "far_corner": corner,
            "far_tokens": far_pass.tokens,
            "plain_far_score": far_pass.cut_points["plain_score"],
        }
        return global_pass._replace(
            score=score + weight * (closer - score), cut_points=global_pass.cut_points | cut_points
        )

    def _is_taught(self, labels: Tensor) -> Tensor:
        return ~is_label(labels, ("ignore", "void object", *self.settings.unsure))

    def crop_score(self, batch: Batch) -> Tensor:
        return self.stages(batch["image"], batch.get("tokens"))["score"]

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        image, size = batch["image"], [side // PATCH * CELLS for side in batch["image"].shape[2:]]
        labels, under = (shrink_labels(batch[name], size)[:, None] for name in ("labels", "under"))
        outlier, taught = shares((batch["labels"] == OUTLIER)[:, None], size), self._is_taught(labels)
        weight = taught * emphasis(outlier, self.settings.small_object_weight, self.settings.rim_weight)
        target = outlier
        if "teacher" in batch:
            target, weight = distilled(outlier, weight, taught, batch["teacher"].float())
            weight = weight * (labels != EGO_VEHICLE)
        layout = under.new_tensor([layout_of(name) for name in LABELS])[under]
        layout[is_label(under, ("ignore", "outlier", "scenery", "void object", "normal"))] = NO_LAYOUT
        layout[layout >= self.layouts] = NO_LAYOUT

        def terms(view: Tensor, tokens: Tensor | None, smallest: int) -> dict[str, Tensor]:
            stages = self.stages(view, tokens)
            score = stages["score"].float()
            # The object heads' crops come first.
            first = (
                sum(map(len, score.chunk(self.settings.heads)[: self.settings.object_heads])) * self.training
            )
            parts = [self._follow_edges(score[:first], view[:first])] if first else []
            if first and view is not image:
                parts = [self._enlarged(parts[0], view[:first], size)]
            score = torch.cat([*parts, resize(score[first:], size)])
            peaks = (
                peak_loss(score[:first], outlier[:first], taught[:first], smallest)
                if first
                else score.new_zeros(())
            )
            shown = shrink_labels(layout[:, 0], stages["layout"].shape[2:])
            wrong = F.cross_entropy(stages["layout"], shown, ignore_index=NO_LAYOUT, reduction="none")
            return {
                "peaks": 0.03 * peaks / len(score),
                "outliers": 4 * F.binary_cross_entropy_with_logits(score, target, weight),
                "layout": 0.5 * wrong.mean(),
            }

        losses = terms(image, batch.get("tokens"), TOP)
        if (small := batch.get("small_tokens")) is not None:
            view = resize(_halved(image), [side * PATCH for side in small.shape[2:]])
            losses |= {
                f"small view's {name}": loss for name, loss in terms(view, small, SMALL_VIEW_TOP).items()
            }
        return losses

    def finish(self, batches: Iterable[Batch]) -> None:
        if self.refiner is None:
            return
        # One head has more false peaks to learn from than their mean has.
        gathered = []
        for batch in batches:
            image, labels = batch["image"], batch["labels"][:, None]
            with quickest_floats(image.device):
                score = self.stages(image, batch.get("tokens"), first_only=True)["score"].float()
                gathered.append(
                    refiner_examples(self.backbone, image, score, labels == OUTLIER, self._is_taught(labels))
                )
        described, truth = map(torch.cat, zip(*gathered, strict=True))
        if len(truth):
            self.refiner.standardise(described)
            self.refiner.fit(described, truth, max(REFINER_PASSES * len(truth) // BATCH, 100), REFINER_RATE)
