"""Atrous spatial pyramid pooling (Chen et al., 2017)."""

import torch
from torch import Tensor, nn

from oddroad.nn.networks.layers import conv_bn_relu


class Aspp(nn.Module):
    """Five branches of `outputs` channels, fused to `outputs` or, without `fuse`, just concatenated."""

    def __init__(self, inputs: int, outputs: int, *, fuse: bool = True, dropout: float = 0.5) -> None:
        super().__init__()
        dilated = [conv_bn_relu(inputs, outputs, 3, dilation) for dilation in (6, 12, 18)]
        self.branches = nn.ModuleList([conv_bn_relu(inputs, outputs, 1), *dilated])
        self.pooled = conv_bn_relu(inputs, outputs, 1)
        self.fuse = (
            nn.Sequential(conv_bn_relu(5 * outputs, outputs, 1), nn.Dropout(dropout))
            if fuse
            else nn.Identity()
        )
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight)

    def forward(self, features: Tensor) -> Tensor:
        features = features.contiguous(memory_format=torch.channels_last)
        branches = [branch(features) for branch in self.branches]
        pooled = self.pooled(features.mean((2, 3), keepdim=True))
        return self.fuse(torch.cat([*branches, torch.zeros_like(branches[0]) + pooled], 1))
