"""Enlarged views of a score's peaks, and changes to the score around them. Places are whole numbers throughout."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from oddroad.nn.methods.outlier_head.far_road import take_window
from oddroad.nn.methods.outlier_head.head import CELLS
from oddroad.nn.networks.dinov2 import PATCH

SIDE = 8 * PATCH
NARROWEST, WIDEST = 56, 224
"""The pixels of the image that a close-up spans."""
REACH = 16
"""Cells from a peak within which its thing is measured."""
DROP = 2.0
"""A thing is what scores within this of its peak, and hangs together with it."""
STRIDE = 3
"""Cells by which a thing is followed at a time, and so the narrowest gap that ends it."""
NO_PEAK = -30.0


class Spots(NamedTuple):
    """M things."""

    owner: Tensor
    """The image that each is in."""
    centre: Tensor
    """M×2, in pixels."""
    span: Tensor
    """In pixels: about three times the thing's side."""
    area: Tensor
    """In cells."""


def local_peaks(score: Tensor, apart: int) -> Tensor:
    """N×1×4h×4w → N×hw: a token's highest score where none within `apart` tokens is higher, else NO_PEAK."""
    highest = F.max_pool2d(score, CELLS)
    return torch.where(highest >= F.max_pool2d(highest, 2 * apart + 1, 1, apart), highest, NO_PEAK).flatten(1)


def measure_spots(score: Tensor, owner: Tensor, token: Tensor, peak: Tensor) -> Spots:
    """The things around peaks of these heights at these indices of `local_peaks`."""
    columns = score.shape[3] // CELLS
    row = token // columns
    corner = torch.stack([row, token - row * columns], 1) * CELLS + (CELLS // 2 - REACH)
    around = take_window(score, corner, (2 * REACH, 2 * REACH), owner)
    high = (around > peak[:, None, None, None] - DROP).float()
    grown = high * F.pad(high.new_ones(CELLS, CELLS), (REACH - CELLS // 2,) * 4)
    for _ in range(REACH // STRIDE):
        grown = high * F.max_pool2d(grown, 2 * STRIDE + 1, 1, STRIDE)
    inside, places = grown[:, 0].long(), 2 * torch.arange(2 * REACH, device=score.device) + 1
    # Flattened first: on Arm, OpenVINO crashes on a sum of integers over two axes.
    area = inside.flatten(1).sum(1).clamp(min=1)
    # Weighted first: OpenVINO gets a product wrong that follows a sum over the last axis.
    moments = torch.stack([(inside * along).flatten(1).sum(1) for along in (places[:, None], places)], 1)
    centre = (2 * corner + moments // area[:, None]) * PATCH // (2 * CELLS)
    sides = torch.arange(1, 2 * REACH + 1, device=score.device)
    side = (sides * sides <= area[:, None]).long().sum(1)
    return Spots(owner, centre, (3 * side * PATCH // CELLS).clamp(NARROWEST, WIDEST), area)


def close_ups(image: Tensor, spots: Spots) -> Tensor:
    """M×3×SIDE×SIDE, by one matrix for each spot that scales both axes."""
    windows = take_window(image, spots.centre - WIDEST // 2, (WIDEST, WIDEST), spots.owner)
    sources, targets = (2 * torch.arange(side, device=image.device) + 1 - side for side in (WIDEST, SIDE))
    span = spots.span[:, None, None, None]
    weights = (
        (2 * span.clamp(min=SIDE) - (sources * SIDE - targets[:, None] * span).abs()).clamp(min=0).float()
    )
    weights = weights / weights.sum(3, keepdim=True)
    return weights @ windows @ weights.transpose(2, 3)


def spread(changes: Tensor, centre: Tensor, span: Tensor, size: tuple[int, int]) -> Tensor:
    """N×K `changes` as a map N×1×h×w of cells. Each holds over the middle of its span, and fades towards its edge."""
    down, across = (
        (
            2 * span[:, :, None] * CELLS - 2 * (places * PATCH - 2 * CELLS * centre[:, :, axis, None]).abs()
        ).float()
        for axis, side in enumerate(size)
        for places in [2 * torch.arange(side, device=changes.device) + 1]
    )
    down, across = ((slope / (span[:, :, None] * CELLS).clamp(min=1)).clamp(0, 1) for slope in (down, across))
    down = down.transpose(1, 2)
    return ((down * changes[:, None]) @ across / (down @ across).clamp(min=1))[:, None]
