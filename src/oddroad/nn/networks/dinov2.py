"""DINOv2 (Oquab et al., 2023; registers: Darcet et al., 2024), as a frozen feature extractor.

It is written out rather than taken from transformers so that it exports with a free input size and
can stop early. A test holds it to the output of transformers.
"""

import re
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.schema import Published
from oddroad.nn.networks.layers import Pretrained, standardise

PATCH = 14
POSITION_GRID = 37
HEAD_WIDTH = 64


class TransformerBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // HEAD_WIDTH
        self.norm1 = nn.LayerNorm(width, eps=1e-6)
        self.query, self.key, self.value, self.dense = (nn.Linear(width, width) for _ in range(4))
        self.norm2 = nn.LayerNorm(width, eps=1e-6)
        self.fc1 = nn.Linear(width, 4 * width)
        self.fc2 = nn.Linear(4 * width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.norm1(tokens)
        query, key, value = (
            project(normed).unflatten(2, (self.heads, HEAD_WIDTH)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        attended = F.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.dense(attended.transpose(1, 2).flatten(2))
        return tokens + self.fc2(F.gelu(self.fc1(self.norm2(tokens))))


class Dinov2(Pretrained):
    """RGB N×3×H×W in [0, 1], sides multiples of 14 → N×(width·taps)×H/14×W/14.

    `taps` are the blocks, counted from 1, whose layer-normed patch tokens are concatenated.
    """

    def __init__(self, source: Published, width: int, registers: int, taps: Sequence[int]) -> None:
        super().__init__(source)
        self.taps = tuple(taps)
        self.patches = nn.Conv2d(3, width, PATCH, PATCH)
        self.prefix = nn.Parameter(torch.zeros(1, 1 + registers, width))
        self.positions = nn.Parameter(torch.zeros(1, width, POSITION_GRID, POSITION_GRID))
        self.blocks = nn.ModuleList(TransformerBlock(width) for _ in range(max(taps)))
        self.norm = nn.LayerNorm(width, eps=1e-6)

    def forward(self, image: Tensor) -> Tensor:
        grid = self.patches(standardise(image))
        batch, _, rows, columns = grid.shape
        grid = grid + F.interpolate(self.positions, (rows, columns), mode="bicubic")
        tokens = torch.cat([self.prefix.expand(batch, -1, -1), grid.flatten(2).transpose(1, 2)], 1)
        tapped = []
        for number, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if number in self.taps:
                tapped.append(self.norm(tokens[:, self.prefix.shape[1] :]))
        return torch.cat(tapped, 2).reshape(batch, rows, columns, -1).permute(0, 3, 1, 2)

    def load_published(self, weights: dict[str, Tensor]) -> None:
        """Takes a checkpoint in the layout of transformers, folding each layer scale into its layer."""
        positions = weights["embeddings.position_embeddings"]
        prefix = [weights["embeddings.cls_token"] + positions[:, :1]]
        if self.prefix.shape[1] > 1:
            prefix.append(weights["embeddings.register_tokens"])
        state = {
            "prefix": torch.cat(prefix, 1),
            "positions": positions[:, 1:].transpose(1, 2).unflatten(2, (POSITION_GRID, POSITION_GRID)),
        }
        for kind in ("weight", "bias"):
            state[f"patches.{kind}"] = weights[f"embeddings.patch_embeddings.projection.{kind}"]
            state[f"norm.{kind}"] = weights[f"layernorm.{kind}"]
        for name, tensor in weights.items():
            match = re.fullmatch(r"encoder\.layer\.(\d+)\.(?:.*\.)?(\w+)\.(weight|bias)", name)
            if match is None or int(match[1]) >= len(self.blocks):
                continue
            block, layer, kind = match.groups()
            if scale_name := {"dense": "layer_scale1", "fc2": "layer_scale2"}.get(layer):
                scale = weights[f"encoder.layer.{block}.{scale_name}.lambda1"]
                tensor = tensor * (scale[:, None] if kind == "weight" else scale)
            state[f"blocks.{block}.{layer}.{kind}"] = tensor
        self.load_state_dict(state)
