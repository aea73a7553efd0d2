"""A small normalising flow for patches of any size: affine couplings on a Haar pyramid (Yu et al., 2020)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LEVELS = 4
MULTIPLE = 2**LEVELS
"""Of a patch's sides."""
HAAR = ((1, 1, 1, 1), (1, -1, 1, -1), (1, 1, -1, -1), (1, -1, -1, 1))
GAIN = 30.0
"""Brings the details of a photograph to about unit size."""


class Coupling(nn.Module):
    """Scales and shifts the first third of the channels, given the others, and moves it to the end."""

    def __init__(self, channels: int, context: int, width: int) -> None:
        super().__init__()
        self.third = channels // 3
        last = nn.Conv2d(width, 2 * self.third, 3, padding=1)
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
        self.layers = nn.Sequential(nn.Conv2d(2 * self.third + context, width, 3, padding=1), nn.GELU(), last)

    def _affine(self, others: Tensor, context: list[Tensor]) -> tuple[Tensor, Tensor]:
        log_scale, shift = self.layers(torch.cat([others, *context], 1)).float().chunk(2, 1)
        return 2 * log_scale.tanh(), shift

    def forward(self, maps: Tensor, context: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Also the logarithm of the Jacobian's determinant, summed over the batch."""
        own, others = maps[:, : self.third], maps[:, self.third :]
        log_scale, shift = self._affine(others, context)
        return torch.cat([others, (own - shift) * (-log_scale).exp()], 1), -log_scale.sum()

    def inverse(self, maps: Tensor, context: list[Tensor]) -> Tensor:
        others, own = maps[:, : -self.third], maps[:, -self.third :]
        log_scale, shift = self._affine(others, context)
        return torch.cat([own * log_scale.exp() + shift, others], 1)


def _haar(blocks: Tensor) -> Tensor:
    """Over axis 2 of N×3×4×h×w. Applied twice, it multiplies by 4."""
    return (blocks[:, :, None] * blocks.new_tensor(HAAR)[..., None, None]).sum(3)


class PatchFlow(nn.Module):
    """Between RGB patches N×3×H×W in [0, 1] and unit noise. Each level's details depend on its coarser picture."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            nn.ModuleList(Coupling(9, 3, width) for _ in range(3)) for _ in range(LEVELS)
        )
        self.top = nn.ModuleList(Coupling(3, 0, width) for _ in range(3))

    def encode(self, patch: Tensor) -> tuple[list[Tensor], Tensor]:
        """The noise from fine to coarse, and the log-determinant but for a constant."""
        codes, volume = [], patch.new_zeros(())
        for couplings in self.levels.children():
            bands = _haar(F.pixel_unshuffle(patch, 2).unflatten(1, (3, 4))) / 4
            patch, code = bands[:, :, 0], GAIN * bands[:, :, 1:].flatten(1, 2)
            for coupling in couplings.children():
                code, change = coupling(code, [4 * patch - 2])
                volume = volume + change
            codes.append(code)
        code = 4 * patch - 2
        for coupling in self.top:
            code, change = coupling(code, [])
            volume = volume + change
        return [*codes, code], volume

    def decode(self, codes: list[Tensor]) -> Tensor:
        patch = (_inverse(self.top, codes[-1], []) + 2) / 4
        for couplings, code in reversed(list(zip(self.levels, codes, strict=False))):
            details = _inverse(couplings, code, [4 * patch - 2]).unflatten(1, (3, 3)) / GAIN
            patch = F.pixel_shuffle(_haar(torch.cat([patch[:, :, None], details], 2)).flatten(1, 2), 2)
        return patch

    def forward(self, patch: Tensor) -> tuple[Tensor, Tensor]:
        """A new patch of the same size, and this one's negative log-likelihood for each value, but for a constant."""
        codes, volume = self.encode(patch + torch.rand_like(patch) / 256)
        surprise = (torch.stack([code.square().sum() for code in codes]).sum() / 2 - volume) / patch.numel()
        return self.decode([torch.randn_like(code) for code in codes]).clamp(0, 1), surprise


def _inverse(couplings: nn.Module, code: Tensor, context: list[Tensor]) -> Tensor:
    for coupling in reversed(list(couplings.children())):
        assert isinstance(coupling, Coupling)
        code = coupling.inverse(code, context)
    return code
