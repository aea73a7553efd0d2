"""Finding the far end of the road, and moving maps in and out of a window there.

Places are whole numbers throughout, which reduced precision cannot shift.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

FAR_SHARE = 16
"""The far road is the highest of this many equal parts of the road's area."""
SURE = 8
"""The weight of a cell that is surely road."""


def far_window(rows: int, columns: int, shares: Sequence[int]) -> tuple[int, int]:
    """The size of the far pass in a grid of tokens, from its `shares` of each side, in 32nds."""
    return (rows * shares[0] + 31) // 32, (columns * shares[1] + 31) // 32


def far_road_corner(
    road: Tensor, grid: Sequence[int], window: Sequence[int], *, steady: bool = False
) -> Tensor:
    """N×2: the top left cell of a `window` in `grid`, centred on the far part of `road`, N×h×w from 0 to SURE.

    With `steady`, the row in which that part ends counts by its share in it.
    """
    widths = road.sum(2)
    left = widths.sum(1, keepdim=True) - (widths.cumsum(1) - widths) * FAR_SHARE
    if steady:
        far = road * (left.clamp(min=0) * SURE // (widths * FAR_SHARE + 1)).clamp(max=SURE)[:, :, None]
    else:
        far = road // SURE * (left >= 0).long()[:, :, None]
    corner = []
    for axis, profile in enumerate((far.sum(2), far.sum(1))):
        length = profile.shape[1]
        # One vote for the middle, which settles frames without any road.
        moment = (profile * torch.arange(length, device=road.device)).sum(1) + length // 2
        start = moment // (profile.sum(1) + 1) * grid[axis] // length - window[axis] // 2
        corner.append(
            torch.minimum(start.clamp(min=0), torch.zeros_like(start) + (grid[axis] - window[axis]))
        )
    return torch.stack(corner, 1)


def take_window(maps: Tensor, corner: Tensor, size: Sequence[int], owner: Tensor | None = None) -> Tensor:
    """For each corner, the window of the map in its place or that `owner` names. Beyond the edge, the edge repeats."""
    maps, count = maps.permute(0, 2, 3, 1), corner.shape[0]
    for axis in (0, 1):
        length, own = maps.shape[1], torch.arange(count, device=maps.device)
        lines = (corner[:, axis, None] + torch.arange(size[axis], device=maps.device)).clamp(min=0)
        lines = torch.minimum(lines, torch.zeros_like(lines) + (length - 1))
        lines = lines + (own if axis or owner is None else owner)[:, None] * length
        taken = maps.flatten(0, 1).index_select(0, lines.flatten())
        maps = taken.reshape(count, size[axis], maps.shape[2], maps.shape[3]).transpose(1, 2)
    return maps.permute(0, 3, 1, 2)


def place_window(window: Tensor, corner: Tensor, size: Sequence[int], feather: int) -> tuple[Tensor, Tensor]:
    """An N×1×h×w window back in a map of `size`, and a weight that fades to 0 over its last `feather` cells."""
    inside = F.pad(torch.ones_like(window), (feather,) * 4)
    for kernel in ((2 * feather + 1, 1), (1, 2 * feather + 1)):
        inside = F.avg_pool2d(inside, kernel, 1)
    both = F.pad(torch.cat([window, (2 * inside - 1).clamp(min=0)], 1), (1, 1, 1, 1))
    placed = take_window(both, 1 - corner, size)
    return placed[:, :1], placed[:, 1:]
