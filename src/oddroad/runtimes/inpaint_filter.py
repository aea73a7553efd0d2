"""DaCUP's inpainting filter, for any model: what inpainting can explain is less of an anomaly."""

from dataclasses import replace

import cv2
import numpy as np

from oddroad.core.decision import Decision
from oddroad.core.scorer import Rgb, Scores
from oddroad.models.folder import find_model
from oddroad.models.tensors import Arrays
from oddroad.runtimes.base import ModelScorer, ScorerAround
from oddroad.runtimes.fitting import fit_frame
from oddroad.runtimes.graph_parts import GraphParts
from oddroad.runtimes.quantisation import Floats
from oddroad.runtimes.user_networks import OnnxInpainter, resize_planes

MODEL, PIXELS = "inpainter", 252 * 448
HOLE_LEVEL = 0.3
DILATION = 7
LAYERS = {"difference_0": (0.2, 2), "difference_1": (0.3, 2), "difference_2": (0.5, 6)}
"""The weight and the cap of each VGG layer's difference."""


class InpaintFilter:
    def __init__(self, own: OnnxInpainter | None, threads: int | None) -> None:
        self._own, folder = own, find_model(MODEL)
        assert folder.graph
        parts = GraphParts(folder.graph, folder, threads)
        self._networks = parts.open(list(LAYERS), ["inpainted"] if own else [])
        self.fingerprint = parts.identity

    def __call__(self, frame: Rgb, score: Floats, decision: Decision) -> Floats:
        """Scores are squashed to p, with ½ at the model's threshold. In the hole p becomes (p + P′)/2."""
        image = fit_frame(frame, PIXELS).transpose(2, 0, 1)[None] / np.float32(255)
        chance = (1 + np.tanh((score - decision.threshold) / decision.spread / 2)) / 2
        suspect = np.ceil(resize_planes(chance > HOLE_LEVEL, *image.shape[2:]))
        hole = cv2.dilate(suspect, np.ones((DILATION, DILATION), np.uint8))
        if not hole.any():
            return score
        inputs: Arrays = {"image": image, "hole": hole[None, None]}
        if self._own:
            inputs["inpainted"] = self._own(inputs["image"], inputs["hole"])
        differences = self._networks(inputs)
        error = sum(
            weight * resize_planes(differences[name][0, 0].clip(max=cap) / cap, *score.shape)
            for name, (weight, cap) in LAYERS.items()
        )
        mean = ((chance + error) / 2).clip(1e-6, 1 - 1e-6)
        filtered = decision.threshold + decision.spread * np.log(mean / (1 - mean))
        return np.where(resize_planes(hole, *score.shape) > 0.5, filtered, score)


class FilteredScorer(ScorerAround):
    def __init__(self, plain: ModelScorer, inpaint_filter: InpaintFilter) -> None:
        super().__init__(plain, inpaint_filter.fingerprint)
        self._filter = inpaint_filter

    def changed(self, frame: Rgb, scores: Scores) -> Scores:
        return replace(scores, score=self._filter(frame, scores.score, self.decision))
