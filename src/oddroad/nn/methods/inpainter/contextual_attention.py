"""Contextual attention (Yu et al., 2018): each cell of a hole takes from the known cells whose surroundings match."""

import torch
from torch import Tensor
from torch.nn import functional as F

from oddroad.nn.networks.layers import resize

CELL = 8
"""Pixels along a cell's side."""
SCALE = 10


def _rows(maps: Tensor) -> Tensor:
    """N×C×h×w → N×hw×C."""
    return maps.flatten(2).transpose(1, 2)


def _sources(maps: Tensor) -> Tensor:
    """Every second row and column, which is enough to copy from, and a quarter of the work."""
    return _rows(maps[:, :, ::2, ::2])


def _fold(maps: Tensor, side: int) -> Tensor:
    """The inverse of `pixel_shuffle`."""
    count, channels, rows, columns = (
        maps.shape[0],
        int(maps.shape[1]),
        maps.shape[2] // side,
        maps.shape[3] // side,
    )
    blocks = maps.reshape(count, channels, rows, side, columns, side).permute(0, 1, 3, 5, 2, 4)
    return blocks.reshape(count, channels * side * side, rows, columns)


def _unfold(rows: Tensor, like: Tensor, side: int) -> Tensor:
    return F.pixel_shuffle(
        rows.transpose(1, 2).reshape(like.shape[0], int(like.shape[1]), *like.shape[2:]), side
    )


def attend(features: Tensor, picture: Tensor, hole: Tensor) -> tuple[Tensor, Tensor]:
    """For `features` at a quarter of the size of a `picture` with sides that are multiples of 8.

    Gives the features rebuilt from those of known cells, and the fine texture of the best of those cells.
    """
    padded = F.pad(F.avg_pool2d(features, 2), (1, 1, 1, 1), mode="replicate")
    patches = torch.cat(
        [padded[:, :, y : y - 2 or None, x : x - 2 or None] for y in range(3) for x in range(3)], 1
    )
    unknown = _sources(F.max_pool2d(hole, CELL))
    likeness = SCALE * _rows(patches) @ F.normalize(_sources(patches), dim=2).transpose(1, 2)
    likeness = likeness - 1e4 * unknown.transpose(1, 2)
    cells = _fold(features, 2)
    rebuilt = _unfold(likeness.softmax(2) @ _sources(cells), cells, 2)

    # From one cell, since a mean of several textures is smooth.
    detail = _fold(picture - resize(F.avg_pool2d(picture, 4), picture.shape[2:]), CELL)
    textures = _sources(detail) * (1 - unknown)
    best = likeness.argmax(2) + torch.arange(hole.shape[0], device=hole.device)[:, None] * textures.shape[1]
    return rebuilt, _unfold(textures.flatten(0, 1)[best], detail, CELL)
