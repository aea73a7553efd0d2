"""DINOv2 (Oquab et al., 2023; registers: Darcet et al., 2024), as a feature extractor.

It is written out rather than taken from transformers so that it exports with a free input size and
can stop early. A test holds it to the output of transformers.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.schema import Published
from oddroad.nn.networks.bands import Bands, pick, plan_bands
from oddroad.nn.networks.layers import Pretrained, standardise

PATCH = 14
POSITION_GRID = 37
HEAD_WIDTH = 64


def cubic_weights(count: int, like: Tensor, antialias: bool) -> Tensor:
    """count×37: one axis of torch's bicubic resize as a matrix, since runtimes disagree on the operator.

    Distances are whole numbers until the last step, which reduced precision cannot shift.
    """
    beyond, slope = (0, -0.5) if antialias else (2, -0.75)
    sources = torch.arange(-beyond, POSITION_GRID + beyond, device=like.device)
    targets = torch.arange(count, device=like.device)[:, None]
    apart = ((2 * sources + 1) * count - (2 * targets + 1) * POSITION_GRID).abs()
    unit = (torch.zeros_like(targets) + count).clamp(min=POSITION_GRID if antialias else 1)
    distance = apart.float() / (2 * unit).float()
    near, far = distance.clamp(max=1), (2 - distance).clamp(0, 1)
    weights = torch.where(
        distance < 1, 1 + near * near * ((slope + 2) * near - slope - 3), slope * far * far * (1 - far)
    )
    if antialias:
        return weights / weights.sum(1, keepdim=True)
    first, last = weights[:, :3].sum(1, keepdim=True), weights[:, -3:].sum(1, keepdim=True)
    return torch.cat([first, weights[:, 3:-3], last], 1)


class TunedLinear(nn.Linear):
    """A published layer and our low-rank difference from it (LoRA, Hu et al., 2022)."""

    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__(inputs, outputs)
        self.down = nn.Parameter(torch.randn(rank, inputs) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    def whole_weight(self) -> Tensor:
        return self.weight + self.up @ self.down

    def forward(self, tokens: Tensor) -> Tensor:
        return F.linear(tokens, self.whole_weight(), self.bias)


class TransformerBlock(nn.Module):
    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        linear = partial(TunedLinear, rank=rank) if rank else nn.Linear
        self.heads = width // HEAD_WIDTH
        self.norm1 = nn.LayerNorm(width, eps=1e-6)
        self.query, self.key, self.value, self.dense = (linear(width, width) for _ in range(4))
        self.norm2 = nn.LayerNorm(width, eps=1e-6)
        self.fc1 = linear(width, 4 * width)
        self.fc2 = linear(4 * width, width)

    def forward(self, tokens: Tensor, bands: Bands | None = None) -> Tensor:
        tokens = tokens + self.dense(self._attend(self.norm1(tokens), bands))
        return tokens + self.fc2(F.gelu(self.fc1(self.norm2(tokens))))

    def _attend(self, tokens: Tensor, bands: Bands | None) -> Tensor:
        query, key, value = self.query(tokens), self.key(tokens), self.value(tokens)
        if bands is None:
            return self._mix(query, key, value)
        mixed = self._mix(
            pick(query, bands.queries), pick(key, bands.keys), pick(value, bands.keys), bands.bias
        )
        return mixed.reshape(tokens.shape[0], -1, int(tokens.shape[2])).index_select(1, bands.answers)

    def _mix(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
        query, key, value = (
            tokens.unflatten(2, (self.heads, HEAD_WIDTH)).transpose(1, 2) for tokens in (query, key, value)
        )
        return F.scaled_dot_product_attention(query, key, value, bias).transpose(1, 2).flatten(2)


class Dinov2(Pretrained):
    """RGB N×3×H×W in [0, 1], sides multiples of 14 → N×(width·taps)×H/14×W/14.

    `taps` are the blocks, counted from 1, whose layer-normed patch tokens are concatenated; it stops at the last.
    `source` names its weights, and a `rank` above 0 gives it a difference from them to train.
    """

    kind = "dinov2"

    def __init__(
        self,
        source: Published,
        width: int,
        registers: int,
        taps: Sequence[int],
        *,
        antialias: bool = False,
        rank: int = 0,
    ) -> None:
        super().__init__(source)
        self.taps, self.antialias = tuple(taps), antialias
        self.patches = nn.Conv2d(3, width, PATCH, PATCH)
        self.prefix = nn.Parameter(torch.zeros(1, 1 + registers, width))
        self.positions = nn.Parameter(torch.zeros(1, width, POSITION_GRID, POSITION_GRID))
        self.blocks = nn.ModuleList(TransformerBlock(width, rank) for _ in range(max(taps)))
        self.norm = nn.LayerNorm(width, eps=1e-6)

    def forward(self, image: Tensor, bands: int = 1) -> Tensor:
        """With several `bands`, a token attends to its own and to a sample of the others."""
        grid = self.patches(standardise(image)).permute(0, 2, 3, 1)
        batch, rows, columns, width = grid.shape
        grid = grid + self._positions(rows, columns)
        tokens = torch.cat([self.prefix.expand(batch, -1, -1), grid.flatten(1, 2)], 1)
        tapped = []
        plans: Sequence[Bands | None] = [None] * len(self.blocks)
        if bands > 1:
            plans = plan_bands(
                bands, len(self.blocks), int(self.prefix.shape[1]), (rows, columns), image.device
            )
        for number, (block, plan) in enumerate(zip(self.blocks, plans, strict=True), 1):
            tokens = block(tokens, plan)
            if number in self.taps:
                tapped.append(self.norm(tokens[:, self.prefix.shape[1] :]))
        return torch.cat(tapped, 2).reshape(batch, rows, columns, width * len(tapped)).permute(0, 3, 1, 2)

    def _positions(self, rows: int, columns: int) -> Tensor:
        """1×rows×columns×C."""
        down, across = (cubic_weights(count, self.positions, self.antialias) for count in (rows, columns))
        lines = (down @ self.positions.permute(2, 3, 1, 0).flatten(1)).reshape(
            rows, POSITION_GRID, self.positions.shape[1]
        )
        return (across @ lines)[None]

    def train_only_its_difference(self) -> None:
        for name, parameter in self.named_parameters():
            parameter.requires_grad_(self.is_ours(name))

    def is_ours(self, name: str) -> bool:
        return name.endswith((".up", ".down"))
