"""After both passes, the peaks that the heads are unsure of are enlarged, and scored again as whole things."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from oddroad.core.labels import EGO, ROAD, VERGE
from oddroad.nn.methods.outlier_head.close_ups import (
    NO_PEAK,
    SIDE,
    WIDEST,
    Spots,
    close_ups,
    local_peaks,
    measure_spots,
    spread,
)
from oddroad.nn.methods.outlier_head.head import CELLS
from oddroad.nn.methods.outlier_head.refiner import Refiner, describe
from oddroad.nn.networks.dinov2 import PATCH

Backbone = Callable[[Tensor], Tensor]

DOUBT, DOUBT_REACH = 0.75, 2.75
"""Peaks within the second of the first are refined, the nearest first."""
PEAK_SHARE, REFINER_SHARE, LIFT = 0.6, 0.55, 0.5
"""A peak's new height: these shares of its old one and of the refiner's log-odds, and a lift that keeps an outline."""
SPECK, LARGE = 4, 168
"""Up to this area a close-up shows only a blur, and from this span a faint thing is mostly halo. Neither is refined."""
EXAMPLES, FAINTEST = 2, -5.0
"""A crop gives so many true peaks to learn from, and so many false ones, none lower than this."""


def _near_ground(layout: Tensor, grid: tuple[int, int]) -> Tensor:
    """N×hw, for tokens: within two of road or verge, and not on the ego vehicle."""
    layout = F.interpolate(layout[:, None].float(), grid)
    ground = F.max_pool2d(((layout == ROAD) | (layout == VERGE)).float(), 5, 1, 2)
    return ((ground > 0) & (layout != EGO)).flatten(1)


def refine_peaks(
    backbone: Backbone,
    refiner: Refiner,
    image: Tensor,
    score: Tensor,
    layout: Tensor,
    most: int,
    steady: bool = False,
) -> tuple[Tensor, Tensor]:
    """The change to a `score` of four cells a token, and the number of close-ups that it took."""
    count, _, height, width = score.shape
    peaks = torch.where(
        _near_ground(layout, (height // CELLS, width // CELLS)), local_peaks(score, 1), NO_PEAK
    )
    nearness, token = (DOUBT_REACH - (peaks - DOUBT).abs()).topk(most + 1, 1)
    nearness, token, runner_up = nearness[:, :most], token[:, :most], nearness[:, most:].clamp(min=0)
    owner = (torch.zeros_like(token) + torch.arange(count, device=score.device)[:, None]).flatten()
    peak = peaks.flatten()[token.flatten() + owner * peaks.shape[1]]
    spots = measure_spots(score, owner, token.flatten(), peak)
    doubtful = (
        (nearness.flatten() > 0) & (spots.area > SPECK) & (spots.span < torch.where(peak > 0, WIDEST, LARGE))
    )
    # Runtimes trip over empty tensors, so with nothing in doubt they get one token of the first.
    doubts = doubtful.long().sum(0)
    seen = doubtful | (torch.arange(owner.shape[0], device=score.device) + doubts == 0)
    chosen = seen.nonzero()[:, 0]
    lines = (torch.arange(SIDE, device=score.device) < PATCH + SIDE * doubts).nonzero()[:, 0]
    side = lines.shape[0]
    tokens = backbone(close_ups(image, Spots(*(field[chosen] for field in spots)))[:, :, :side, :side])
    odds = refiner(describe(tokens.expand(-1, -1, SIDE // PATCH, SIDE // PATCH)))
    own_odds = odds[(seen.long().cumsum(0) - 1).clamp(min=0)]
    change = (PEAK_SHARE - 1) * peak + REFINER_SHARE * own_odds + LIFT
    if steady:
        # The change fades out towards each limit above.
        widest = LARGE + (WIDEST - LARGE) * peak.clamp(0, 1)
        margins = (nearness - runner_up).flatten() * 2, (spots.area - SPECK) / 4, (widest - spots.span) / 42
        change = change * torch.stack(margins).clamp(0, 1).amin(0)
    span = (spots.span * doubtful).reshape(count, most)
    changes = spread(change.reshape(count, most), spots.centre.reshape(count, most, 2), span, (height, width))
    return changes, doubts


def refiner_examples(
    backbone: Backbone, image: Tensor, score: Tensor, outlier: Tensor, normal: Tensor
) -> tuple[Tensor, Tensor]:
    """Descriptions of each crop's lowest true peaks and highest false ones, and whether each is true.

    `outlier` and `normal` are masks N×1×H×W.
    """
    # Further apart than those that are refined, so that one thing does not give both examples.
    peaks, inside = local_peaks(score, 2), F.max_pool2d(outlier.float(), PATCH)
    clear = (F.max_pool2d(inside, 3, 1, 1) == 0) & (F.avg_pool2d(normal.float(), PATCH) > 0.7)
    merits = torch.stack([peaks, torch.randn_like(peaks) - peaks], 1)
    eligible = torch.cat([clear, inside > 0], 1).flatten(2) & (peaks > FAINTEST)[:, None]
    merit, tokens = merits.masked_fill(~eligible, -torch.inf).topk(EXAMPLES, 2)
    owner, truth, rank = merit.isfinite().nonzero().T
    if not len(owner):
        return score.new_zeros(0), score.new_zeros(0)
    token = tokens[owner, truth, rank]
    views = close_ups(image, measure_spots(score, owner, token, peaks[owner, token]))
    mirrored = torch.rand(len(views), 1, 1, 1, device=views.device) < 0.5
    return describe(backbone(torch.where(mirrored, views.flip(3), views))).half(), truth.float()
