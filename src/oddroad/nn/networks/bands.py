"""Cheaper attention: a token sees its own band of the picture whole, and a sample of the rest.

Samples are right on average, so trained heads need not change. Means of neighbouring keys are not, and lose small
things. Places are whole numbers throughout, which reduced precision cannot shift.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

RUN = 8
"""Beyond a band, one token is drawn from each run of so many, and counts for them all."""


class Bands(NamedTuple):
    """Indices into a sequence of prefix tokens and then a grid's tokens, row by row."""

    queries: Tensor
    """Bands×Q: the prefix, then the band."""
    keys: Tensor
    """Bands×K: the prefix, the band with its rim, then the sample."""
    bias: Tensor
    """1×1×1×K: the logarithm of how many tokens each key stands for."""
    answers: Tensor
    """Where each token is among the flattened `queries`. The middle band answers for the prefix."""


def _at_most(places: Tensor, last: int) -> Tensor:
    return torch.minimum(places, torch.zeros_like(places) + last)


def plan_bands(
    bands: int, blocks: int, prefix: int, grid: tuple[int, int], device: torch.device
) -> list[Bands]:
    """One for each block, with other samples. A band also sees a row before and after it, so that no seam shows."""

    def count(end: int) -> Tensor:
        return torch.arange(end, device=device)

    tokens = grid[0] * grid[1]
    length = (tokens + bands - 1) // bands
    beyond = tokens - length - 2 * grid[1]
    runs = (beyond + 2 * tokens) // (2 * tokens) * beyond // RUN  # none if negative; a graph has no max()
    near = tokens - runs * RUN
    band = count(bands)[:, None]

    own = count(prefix + length) - prefix
    queries = _at_most(own + band * length * (own >= 0).long(), tokens - 1)
    every = count(prefix + tokens)
    answers = every + torch.where(
        every < prefix, bands // 2 * (prefix + length), (every - prefix).clamp(min=0) // length * prefix
    )

    first = _at_most((band * length - (near - length) // 2).clamp(min=0), tokens - near)
    seen = count(prefix + near + runs) - prefix
    run = (seen - near).clamp(min=0)
    # Each draw is 79/128 of a run further on than the last, or samples would form columns at some widths.
    turn = run * 79 * RUN // 128 + band + 3 * count(blocks)[:, None, None]
    drawn = run * RUN + turn - turn // RUN * RUN
    keys = prefix + torch.where(
        seen < near, seen + first * (seen >= 0).long(), drawn + near * (drawn >= first).long()
    )
    bias = (seen >= near).float()[None, None, None] * math.log(RUN)
    queries = prefix + queries
    return [Bands(queries, keys[block], bias, answers) for block in range(blocks)]


def pick(tokens: Tensor, places: Tensor) -> Tensor:
    """N×T×C and A×B → (N·A)×B×C."""
    taken = tokens.index_select(1, places.flatten())
    return taken.reshape(-1, places.shape[1], int(tokens.shape[2]))
