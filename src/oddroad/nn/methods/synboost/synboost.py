"""SynBoost: redraw the image from its predicted classes, and learn which differences are anomalies.

Without the uncertainty maps, SPADE and the ensemble, it is Image Resynthesis.
"""

from collections.abc import Iterable
from typing import Literal

import torch
from numpy.random import Generator
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.errors import UsageError
from oddroad.core.labels import allowed_classes
from oddroad.nn.methods.base import Batch, Maps
from oddroad.nn.methods.comparing import ANOMALY, IGNORED, NORMAL, balanced_loss, working_photo
from oddroad.nn.methods.segmenter import Wrapper, WrapperSettings, is_label, shrink_labels
from oddroad.nn.methods.synboost.ensemble import candidates, mixed_candidates, search_weights
from oddroad.nn.methods.synboost.swaps import find_instances, swap_labels
from oddroad.nn.methods.synboost.synthesiser import (
    PERCEPTUAL_TAPS,
    SynthesiserSettings,
    classes_of,
    condition_of,
    one_hot,
    perceptual_terms,
)
from oddroad.nn.networks.dissimilarity import IMAGE_TAPS, Dissimilarity
from oddroad.nn.networks.layers import resize, to_bytes
from oddroad.nn.networks.uncertainty import entropy, margin
from oddroad.nn.networks.vgg import Vgg, VggSettings

PUBLISHED_WEIGHTS = (0.75, 0.25, 0, 0)
GRIDS = {"grid": candidates, "mixed": mixed_candidates}
SEARCH_PIXELS = 2_000_000


class SynBoostSettings(WrapperSettings):
    synthesiser: SynthesiserSettings = SynthesiserSettings()
    vgg: VggSettings = VggSettings()
    perceptual_vgg: VggSettings = VggSettings()
    pixels_a_token: PositiveInt = 6
    """Everything after the segmenter runs at this many pixels for each 14 of the image."""
    width: int = Field(64, ge=2, multiple_of=2)
    fine_tune_vgg: bool = False
    uncertainty: bool = True
    spade: bool = True
    ensemble: Literal["grid", "mixed", "published", "learned", "none"] = "grid"
    anomaly_share: float = Field(0.08, gt=0, lt=1)
    """Sets the classes' weights, 1 / ln(1.02 + share)."""


def _stretch(maps: Tensor, *, by_range: bool) -> Tensor:
    low, high = maps.amin((2, 3), keepdim=True), maps.amax((2, 3), keepdim=True)
    return (maps - low) / (high - low if by_range else high).clamp(min=1e-6)


class SynBoost(Wrapper):
    Settings = SynBoostSettings
    scope = "scene"
    accepts_any_segmenter = True
    ensemble_weights: Tensor
    """Of the network's probability, entropy, perceptual difference and softmax distance."""

    def __init__(self, settings: SynBoostSettings) -> None:
        super().__init__(settings)
        if settings.synthesiser.classes != settings.segmenter.classes:
            raise UsageError("the segmenter and the synthesiser must have the same classes")
        self.class_count = len(settings.segmenter.classes)
        self.synthesiser = settings.synthesiser.build().requires_grad_(False)
        self.perceptual = Vgg(settings.perceptual_vgg, PERCEPTUAL_TAPS)
        encoder = Vgg(settings.vgg, IMAGE_TAPS, fine_tuned=settings.fine_tune_vgg)
        self.network = Dissimilarity(
            encoder, self.class_count, settings.width, uncertainty=settings.uncertainty, spade=settings.spade
        )
        if settings.ensemble == "learned":
            self.ensemble_logits = nn.Parameter(torch.zeros(4))
        else:
            self.register_buffer("ensemble_weights", torch.tensor(PUBLISHED_WEIGHTS))

    def _inputs(
        self, photo: Tensor, logits: Tensor, class_map: Tensor, instances: Tensor | None = None
    ) -> Batch:
        size = photo.shape[2:]
        synthesis = self.synthesiser(condition_of(class_map, self.class_count, instances), photo)[0]
        terms = perceptual_terms(self.perceptual, photo, synthesis)
        difference = torch.stack([resize(term.float(), size) for term in terms]).sum(0)
        uncertainty = [
            _stretch(entropy(logits), by_range=False),
            _stretch(difference, by_range=True),
            1 - _stretch(margin(logits), by_range=False),
        ]
        return {
            "image": photo,
            "synthesis": synthesis,
            "classes": class_map,
            "uncertainty": torch.cat(uncertainty, 1),
        }

    def _log_odds(self, inputs: Batch) -> Tensor:
        semantic = one_hot(inputs["classes"], self.class_count)
        return self.network(inputs["image"], inputs["synthesis"], semantic, inputs["uncertainty"]).float()

    @staticmethod
    def _members(log_odds: Tensor, inputs: Batch) -> Tensor:
        return torch.cat([log_odds.sigmoid(), inputs["uncertainty"]], 1)

    def _score(self, log_odds: Tensor, inputs: Batch) -> Tensor:
        if self.settings.ensemble == "none":
            return log_odds
        weights = (
            self.ensemble_logits.softmax(0) if self.settings.ensemble == "learned" else self.ensemble_weights
        )
        mixed = (self._members(log_odds, inputs) * weights.view(1, 4, 1, 1)).sum(1, keepdim=True)
        return (mixed + 1e-6).log() - ((1 - mixed).clamp(min=0) + 1e-6).log()

    def forward(self, image: Tensor) -> Maps:
        photo, segmentation = working_photo(image, self.settings.pixels_a_token), self.segmenter(image)
        enlarged = resize(segmentation.logits, photo.shape[2:])
        inputs = self._inputs(photo, enlarged, self.segmenter.class_map(enlarged))
        log_odds = self._log_odds(inputs)
        titles = ("dissimilarity", "entropy", "perceptual difference", "softmax distance")
        members = dict(zip(titles, self._members(log_odds, inputs).chunk(4, 1), strict=True))
        return self.maps(
            self._score(log_odds, inputs), segmentation, {"synthesis": inputs["synthesis"]} | members
        )

    def preparation(self) -> object:
        return "swaps and void objects", self.settings.pixels_a_token, self.settings.perceptual_vgg

    def prepare(self, batch: Batch, rng: Generator) -> Batch:
        """A crop with void objects goes through the pipeline as it is; any other gets its labels swapped."""
        photo, classes = working_photo(batch["image"], self.settings.pixels_a_token), self.segmenter.classes
        size = photo.shape[2:]
        logits = resize(self.segmenter(batch["image"], batch.get("tokens")).logits.float(), size)
        labels, class_map = shrink_labels(batch["labels"], size), self.segmenter.class_map(logits)
        anomalous, edges = is_label(labels, ("outlier", "void object")), None
        if not anomalous.any():
            # The true map, with the prediction deciding wherever a label admits several classes or none.
            admits = F.pad(torch.from_numpy(allowed_classes(classes)), (0, 1)).to(labels.device)
            decides = admits[labels, class_map] | ~admits.any(1)[labels]
            truth = torch.where(decides, class_map, classes_of(labels, classes))
            true_map = truth[0].cpu().numpy()
            if "instances" in batch:
                instances = shrink_labels(batch["instances"], size)[0].cpu().numpy()
            else:
                instances = find_instances(true_map, classes)
            class_map = torch.from_numpy(swap_labels(true_map, instances, classes, rng))[None].to(truth)
            anomalous, edges = (
                class_map != truth,
                truth + (len(classes) + 1) * torch.from_numpy(instances).to(truth),
            )
        inputs = self._inputs(photo, logits, class_map, edges)
        ignored = is_label(labels, ("ignore", "own vehicle"))
        targets = torch.where(anomalous, ANOMALY, torch.where(ignored, IGNORED, NORMAL))
        pictures = {name: to_bytes(inputs[name]) for name in ("image", "synthesis", "uncertainty")}
        return pictures | {"classes": class_map.byte(), "targets": targets.byte()}

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        score = self._log_odds(batch)
        if self.settings.ensemble == "learned":
            score = self._score(score, batch)
        return {"anomaly": balanced_loss(score, batch["targets"], self.settings.anomaly_share)}

    def rate_factor(self, parameter_name: str) -> float:
        # Four numbers that must travel far, beside weights that need only small steps.
        return 20.0 if parameter_name == "ensemble_logits" else 1.0

    def finish(self, batches: Iterable[Batch]) -> None:
        if self.settings.ensemble not in GRIDS:
            return
        members, truth = [], []
        for batch in batches:
            targets = batch["targets"][:, ::2, ::2]
            maps = self._members(self._log_odds(batch), batch)
            members.append(maps[:, :, ::2, ::2].permute(0, 2, 3, 1)[targets != IGNORED])
            truth.append(targets[targets != IGNORED] == ANOMALY)
            if sum(map(len, truth)) > SEARCH_PIXELS:
                break
        self.ensemble_weights.copy_(
            search_weights(torch.cat(members), torch.cat(truth), GRIDS[self.settings.ensemble]())
        )
