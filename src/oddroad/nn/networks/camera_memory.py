"""What one camera sees all the time, remembered as tokens."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.labels import OTHER, ROAD
from oddroad.nn.networks.layers import resize

# Cosines of DINOv2 tokens: different things stay below the first, one thing seen again passes the second.
UNLIKE, ALIKE = 0.7, 0.85
RELIEF = 12.0
"""How far the score of something remembered falls."""


def likeness(tokens: Tensor, prototypes: Tensor) -> Tensor:
    """N×C×h×w and unit K×C → N×K×h×w cosines."""
    return F.conv2d(F.normalize(tokens, dim=1), prototypes[..., None, None])


class CameraMemory(nn.Module):
    """Lowers the score of what resembles a `normal` prototype, and redraws the road from labelled ones."""

    normal: Tensor
    surfaces: Tensor
    """2×K×C: tokens of the drivable surface, then of everything else."""

    def __init__(self, normal: Tensor, surfaces: Tensor) -> None:
        super().__init__()
        self.register_buffer("normal", normal)
        self.register_buffer("surfaces", surfaces)
        self.has_normal, self.has_surfaces = normal.numel() > 0, surfaces.numel() > 0

    def forward(self, tokens: Tensor, score: Tensor, layout: Tensor) -> tuple[Tensor, Tensor]:
        size = score.shape[2:]
        if self.has_normal:
            nearest = likeness(tokens, self.normal).amax(1, keepdim=True)
            score = score - RELIEF * resize(((nearest - UNLIKE) / (ALIKE - UNLIKE)).clamp(0, 1), size)
        if self.has_surfaces:
            surface, rest = (
                resize(likeness(tokens, self.surfaces[side]).amax(1, keepdim=True), size)[:, 0]
                for side in (0, 1)
            )
            layout = torch.where((layout == ROAD) & (rest > surface.clamp(min=UNLIKE)), OTHER, layout)
            layout = torch.where(surface > rest, ROAD, layout)
        return score, layout
