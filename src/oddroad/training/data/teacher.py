"""A trained model's scores for training crops. It uses the tokens that its own training left in the cache."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from oddroad.core.cache import identity
from oddroad.models.folder import ModelFolder
from oddroad.models.tensors import read_tensors
from oddroad.nn.floats import quickest_floats
from oddroad.nn.methods.outlier_head.head import CELLS
from oddroad.nn.networks.dinov2 import PATCH
from oddroad.nn.networks.layers import resize
from oddroad.nn.weights import load_method
from oddroad.training.data.batches import TrainingSet, collate
from oddroad.training.data.crop_cache import CropCache, Example
from oddroad.training.data.crops import CropSet
from oddroad.training.data.fetching import Place
from oddroad.training.data.hold_out import HoldOut
from oddroad.training.schedule import Schedule


class Teacher:
    def __init__(
        self,
        folder: ModelFolder,
        specs: Sequence[CropSet],
        data: Path,
        device: torch.device,
        hold_out: HoldOut | None,
    ) -> None:
        ranges = read_tensors(folder.int8_ranges, "copy the model again") if folder.int8_ranges else None
        method = load_method(folder).to(device)
        self._crops = TrainingSet(specs, data, method, device, Schedule(steps=0), hold_out, ranges)
        self._caches = [CropCache(identity(folder.weights_hash, key)) for key in self._crops.keys]

    @torch.no_grad()
    def __call__(self, place: Place, crop: Example) -> Tensor:
        """1×h×w, at the heads' resolution. It is NaN for a crop that is not `distilled`."""
        (which, number), crops = place, self._crops
        size = [side // PATCH * CELLS for side in crop["labels"].shape]
        if number >= crops.specs[which].distilled:
            return torch.full((1, *size), torch.nan, dtype=torch.half)
        if not (scored := self._caches[which].get(number)):
            batch = collate(list(crops.examples([place])), crops.device)
            with quickest_floats(crops.device):
                score = crops.method.crop_score(batch)
            scored = {"score": resize(score.float(), size)[0].half().cpu()}
            self._caches[which].put(number, scored)
        return scored["score"]
