"""DaCUP's inpainting filter, for any model: what inpainting can explain is less of an anomaly."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from oddroad.models.folder import Decision, find_model
from oddroad.nn.eager import choose_device, has_fast_bfloat16, to_image
from oddroad.nn.methods.external import OnnxInpainter
from oddroad.nn.methods.inpainter import PERCEPTUAL_TAPS, dilate
from oddroad.nn.networks.layers import resize
from oddroad.nn.networks.vgg import Vgg, VggSettings
from oddroad.nn.weights import load_method, load_published_parts
from oddroad.runtimes.base import Rgb, fit_frame

PIXELS = 252 * 448
HOLE_LEVEL = 0.3
LAYER_WEIGHTS, LAYER_CAPS = (0.2, 0.3, 0.5), (2, 2, 6)


class InpaintFilter:
    """Scores are squashed to p, with ½ at the model's threshold. In the hole p becomes (p + P′)/2."""

    def __init__(self, decision: Decision, own_inpainter: Path | None, device: str) -> None:
        self.decision, self.device = decision, choose_device(device)
        folder = find_model("inpainter")
        self.weights_hash = folder.weights_hash
        self.inpainter: nn.Module = (
            OnnxInpainter(Path(own_inpainter))
            if own_inpainter
            else load_method(folder).get_submodule("inpainter")
        ).to(self.device)
        self.vgg = Vgg(VggSettings(), PERCEPTUAL_TAPS)
        load_published_parts(self.vgg)
        self.vgg.to(self.device)

    @torch.no_grad()
    def __call__(self, frame: Rgb, low_score: NDArray[np.float32]) -> NDArray[np.float32]:
        image = to_image(torch.from_numpy(fit_frame(frame, PIXELS))[None].to(self.device))
        score = torch.from_numpy(low_score)[None, None].to(self.device)
        chance = ((score - self.decision.threshold) / self.decision.spread).sigmoid()
        hole = dilate(resize((chance > HOLE_LEVEL).float(), image.shape[2:]).ceil())
        if not hole.any():
            return low_score
        inpainted = self.inpainter(image, hole)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=has_fast_bfloat16(self.device)):
            differences = self.vgg.differences(image, inpainted)
        error = sum(
            weight * resize(difference.float().clamp(max=cap) / cap, score.shape[2:])
            for difference, weight, cap in zip(differences, LAYER_WEIGHTS, LAYER_CAPS, strict=True)
        )
        filtered = self.decision.threshold + self.decision.spread * ((chance + error) / 2).logit(1e-6)
        return torch.where(resize(hole, score.shape[2:]) > 0.5, filtered, score)[0, 0].cpu().numpy()
