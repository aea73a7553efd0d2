"""What one camera sees all the time, remembered as tokens."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.labels import OTHER, ROAD
from oddroad.models.memory import ALIKE, UNLIKE
from oddroad.nn.networks.layers import resize

RELIEF = 12.0
"""How far the score of something remembered falls."""


def nearest(tokens: Tensor, prototypes: Tensor) -> Tensor:
    """Unit N×h×w×C and K×C → N×1×h×w, the largest cosine. One graph serves any K."""
    return (tokens @ prototypes.T).amax(3)[:, None]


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
        size, tokens = score.shape[2:], F.normalize(tokens, dim=3)
        if self.has_normal:
            known = (nearest(tokens, self.normal) - UNLIKE) / (ALIKE - UNLIKE)
            score = score - RELIEF * resize(known.clamp(0, 1), size)
        if self.has_surfaces:
            surface, rest = (resize(nearest(tokens, self.surfaces[side]), size)[:, 0] for side in (0, 1))
            layout = torch.where((layout == ROAD) & (rest > surface.clamp(min=UNLIKE)), OTHER, layout)
            layout = torch.where(surface > rest, ROAD, layout)
        return score, layout
