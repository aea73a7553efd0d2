"""SAM 2.1 tiny (Ravi et al., 2024), which outlines the thing in a box."""

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import Sam2Config, Sam2Model

from oddroad.core.schema import Published
from oddroad.core.scorer import Rgb
from oddroad.models.published import read_published
from oddroad.nn.eager import choose_device
from oddroad.nn.floats import quickest_floats
from oddroad.nn.methods.base import to_image
from oddroad.nn.networks.layers import standardise


class Sam:
    def __init__(self, source: Published, device: str, threads: int | None) -> None:
        if threads:
            torch.set_num_threads(threads)
        # Building draws random weights, and a caller's stream must not move.
        with torch.random.fork_rng(devices=[]):
            model = Sam2Model(Sam2Config())  # the defaults are the tiny size
        shapes = {name: tuple(tensor.shape) for name, tensor in model.state_dict().items()}
        weights = read_published(source, "plain", shapes)
        model.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        self._device = choose_device(device)
        self._model = torch.nn.Module.to(model, self._device).eval()
        # The rest encodes positions, which need single precision.
        decoder = model.mask_decoder
        for part in (model.vision_encoder, decoder, decoder.conv_s0, decoder.conv_s1):
            part.forward = quickest_floats(self._device)(part.forward)  # type: ignore[method-assign]

    @torch.no_grad()
    def __call__(
        self, picture: Rgb, boxes: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """RGB 1024×1024×3 and N×4 → logits N×256×256, and the IoU that it expects of each."""
        image = standardise(to_image(torch.from_numpy(picture).to(self._device)[None]))
        prompts = torch.from_numpy(boxes).to(self._device)[None]
        found = self._model(image, input_boxes=prompts, multimask_output=False)
        logits, quality = found.pred_masks[0, :, 0], found.iou_scores[0, :, 0]
        return logits.float().numpy(force=True), quality.float().numpy(force=True)
