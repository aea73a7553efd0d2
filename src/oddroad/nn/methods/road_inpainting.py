"""Road Inpainting (Lis et al., "Detecting Road Obstacles by Erasing Them"): what erasing the road changes."""

import torch
from numpy.random import Generator
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from oddroad.core.labels import DRIVABLE
from oddroad.models.info import CutPoints
from oddroad.nn.methods.base import Batch, Maps
from oddroad.nn.methods.comparing import ANOMALY, IGNORED, NORMAL, balanced_loss, working_photo
from oddroad.nn.methods.inpainter.method import INPAINTER_CUT, InpainterSettings
from oddroad.nn.methods.segmenter import Wrapper, WrapperSettings, is_label, shrink_labels
from oddroad.nn.networks.dissimilarity import IMAGE_TAPS, Dissimilarity
from oddroad.nn.networks.layers import resize, to_bytes
from oddroad.nn.networks.vgg import Vgg, VggSettings

SURFACE = (*DRIVABLE, "sidewalk")
ANOMALY_SHARE = 0.0335
"""It gives the authors' class weights."""


class RoadInpaintingSettings(WrapperSettings):
    inpainter: InpainterSettings = InpainterSettings()
    vgg: VggSettings = VggSettings()
    pixels_a_token: PositiveInt = 7
    width: int = Field(16, ge=2, multiple_of=2)
    window: PositiveInt = 48
    """The side of what is erased at once. As much again stays in sight between windows."""
    shifts: int = Field(3, ge=2)
    """Places of the windows along each axis. With more than two, they overlap."""


def with_enclosed(surface: Tensor) -> Tensor:
    """An N×1×H×W mask, and whatever has some of it to the left, to the right and below."""
    counts = surface.long()
    to_left, above = counts.cumsum(3), counts.cumsum(2)
    between = (to_left > 0) & (to_left < counts.sum(3, keepdim=True))
    return surface | (between & (above < counts.sum(2, keepdim=True)))


def tents(length: int, window: int, shifts: int, device: torch.device) -> Tensor:
    """shifts×length: for each place of a row of windows, a weight that peaks in their middles and is 0 between."""
    places = (
        torch.arange(length, device=device)
        + torch.arange(shifts, device=device)[:, None] * 2 * window // shifts
    )
    within = places - places // (2 * window) * (2 * window)
    return (window - (2 * within + 1 - window).abs()).clamp(min=0).float() / window


class RoadInpainting(Wrapper):
    Settings = RoadInpaintingSettings
    scope = "road"

    def __init__(self, settings: RoadInpaintingSettings) -> None:
        super().__init__(settings)
        self.inpainter: nn.Module = settings.inpainter.build().requires_grad_(False)
        self.network = Dissimilarity(
            Vgg(settings.vgg, IMAGE_TAPS), 1, settings.width, uncertainty=False, spade=False
        )
        is_surface = [name in SURFACE for name in self.segmenter.classes]
        self.register_buffer("surface", torch.tensor(is_surface).float(), persistent=False)

    def _erase(self, image: Tensor, logits: Tensor) -> Batch:
        """All windows of one place are erased in one pass, and the passes make one batch."""
        settings, photo = self.settings, working_photo(image, self.settings.pixels_a_token)
        count, _, height, width = photo.shape
        classes = resize(logits, (height, width)).argmax(1, keepdim=True)
        area = with_enclosed(self.get_buffer("surface")[classes] > 0).float()
        down, across = (
            tents(side, settings.window, settings.shifts, photo.device) for side in (height, width)
        )
        passes = settings.shifts**2
        tent = torch.minimum(down[:, None, :, None], across[None, :, None]).reshape(
            passes, 1, 1, height, width
        )
        hole = ((tent > 0) * area).reshape(passes * count, 1, height, width)
        photos = torch.cat([photo] * passes)
        fills = self.inpainter(photos, hole)
        weight = (tent > 0) * (0.01 + tent)
        erased = (fills.reshape(passes, count, 3, height, width) * weight).sum(0) / weight.sum(0)
        return {
            "image": photo,
            "erased": erased,
            "area": area,
            "to_inpaint": photos,
            "hole": hole,
            "fills": fills,
        }

    def _log_odds(self, seen: Batch) -> Tensor:
        return self.network(seen["image"], seen["erased"], seen["area"], None).float()

    def forward(self, image: Tensor) -> Maps:
        segmentation = self.segmenter(image)
        seen = self._erase(image, segmentation.logits)
        stages = {"inpainting": seen["fills"], "erased road": seen["erased"]}
        cut_points = {name: seen[name] for name in ("to_inpaint", "hole")}
        return self.maps(self._log_odds(seen), segmentation, stages)._replace(cut_points=cut_points)

    def cut_points(self) -> CutPoints:
        return CutPoints(inpainter=INPAINTER_CUT)

    def preparation(self) -> object:
        return "erased road", self.settings.pixels_a_token, self.settings.window, self.settings.shifts

    def prepare(self, batch: Batch, rng: Generator) -> Batch:
        seen = self._erase(batch["image"], self.segmenter(batch["image"], batch.get("tokens")).logits.float())
        labels = shrink_labels(batch["labels"], seen["image"].shape[2:])
        normal = torch.where(is_label(labels, SURFACE), NORMAL, IGNORED)
        targets = torch.where(is_label(labels, ("outlier",)), ANOMALY, normal)
        return {name: to_bytes(seen[name]) for name in ("image", "erased", "area")} | {
            "targets": targets.byte()
        }

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        return {"anomaly": balanced_loss(self._log_odds(batch), batch["targets"], ANOMALY_SHARE)}
