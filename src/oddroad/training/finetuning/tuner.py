"""Tuning a model's heads towards the user's labels, and towards their former answers wherever those say nothing."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.labels import NORMAL, OUTLIER
from oddroad.nn.floats import quickest_floats
from oddroad.nn.methods.base import Batch
from oddroad.nn.methods.emphasis import density
from oddroad.nn.methods.outlier_head.head import CELLS, Cues, Head, find_cues
from oddroad.nn.methods.outlier_head.method import OutlierHead
from oddroad.nn.methods.outlier_head.refinement import refiner_examples
from oddroad.nn.networks.layers import shares
from oddroad.training.data.batches import collate
from oddroad.training.data.crop_cache import Example, frozen_runner, quantised_tokens
from oddroad.training.finetuning.examples import TAUGHT
from oddroad.training.loop import rate_share, use_channels_last
from oddroad.training.schedule import Schedule
from oddroad.training.synthesis.canvas import Canvas

RATE, BATCH = 1e-3, 6
REFINER_RATE, REFINER_STEPS = 1e-4, 60
CLOSE_UPS = ("described", "truth")
ANOMALY_ABOVE, NORMAL_BELOW = -1.0, -2.0
ANOMALY_CAP, NORMAL_FLOOR = 1.0, -8.0
"""Scores are moved no further than these, so that lookalikes of what is taught stay below plain obstacles."""
KEEP_NORMAL, KEEP_ANOMALY, KEEP_OBSTACLE, KEEP_LAYOUT = 0.015, 0.15, 2.0, 0.05
SHARE = 0.8
"""Of the weights' change, the part that is kept (WiSE-FT, Wortsman et al., 2022)."""


def _loss(output: Tensor, batch: Batch) -> Tensor:
    score, former, anomaly, normal = (
        output[:, :1],
        batch["former"][:, :1].float(),
        batch["anomaly"],
        batch["normal"],
    )
    taught = F.softplus(ANOMALY_ABOVE - score) * anomaly + F.softplus(score - NORMAL_BELOW) * normal

    is_anomaly, untaught = anomaly > 0, ~(normal | batch["near_anomaly"])
    lowest = torch.where(normal, former.clamp(max=NORMAL_FLOOR), torch.where(untaught, former, -torch.inf))
    highest = torch.where(normal | untaught, former, former.clamp(min=ANOMALY_CAP))
    drift = F.smooth_l1_loss(score, score.detach().clamp(lowest, highest), reduction="none")
    weight = KEEP_NORMAL + KEEP_ANOMALY * is_anomaly + KEEP_OBSTACLE * untaught * (former + 2).sigmoid()
    layout = F.mse_loss(output[:, 1:], batch["former"][:, 1:].float())
    return (taught + weight * drift).mean() + KEEP_LAYOUT * layout


class Tuner:
    def __init__(self, method: OutlierHead) -> None:
        self._method, self.device = method, next(method.parameters()).device
        self._heads = nn.ModuleList(head for head in method.children() if isinstance(head, Head))
        self._originals = copy.deepcopy(self._heads)
        self._original_refiner = copy.deepcopy(method.refiner)
        self.encode = frozen_runner(method.backbone, method.settings.bands)

    def _answer(self, heads: nn.ModuleList, tokens: Tensor, cues: Cues) -> Tensor:
        with quickest_floats(self.device):
            return torch.stack([head(tokens, cues)[0] for head in heads]).mean(0)

    @torch.no_grad()
    def prepare(self, canvas: Canvas) -> Example:
        """All that stays the same from step to step."""
        image = torch.from_numpy(canvas.image).permute(2, 0, 1)[None].clamp(0, 255) / 255
        example = quantised_tokens(self.encode(image)[0])
        tokens = collate([example], self.device)["tokens"]
        with quickest_floats(self.device):
            logits, last, _ = self._method.segmenter(image, tokens)
            cues = find_cues(F.avg_pool2d(logits.float(), CELLS), last)
        former = self._answer(self._originals, tokens, cues)[0].cpu()
        labels, size = torch.from_numpy(canvas.labels), former.shape[1:]
        anomaly, normal = shares(torch.stack([labels == TAUGHT, labels == NORMAL]), size)[:, None]
        # Outlines are loose, so what lies just beyond one is not taught as normal.
        near = F.max_pool2d(anomaly, 5, 1, 2) > 0
        if self._method.refiner:
            # Untaught, the refiner would overrule the heads on just what they are learning.
            expected = torch.maximum(former[None, :1], 8 * F.avg_pool2d(anomaly[None], 5, 1, 2) - 6)
            masks = (labels == TAUGHT) | (labels == OUTLIER), labels == NORMAL
            close_ups = refiner_examples(self.encode, image, expected, *(mask[None, None] for mask in masks))
            example |= dict(zip(CLOSE_UPS, close_ups, strict=True))
        return {
            **example,
            **{name: cue[0].cpu().half() for name, cue in cues._asdict().items()},
            "former": former.half(),
            # A small anomaly's pixels weigh more.
            "anomaly": (anomaly > 0.5) * density(anomaly[None])[0].clamp(min=0.01) ** -0.5,
            "near_anomaly": near,
            "normal": (normal == 1) & ~near,
        }

    def tune(self, examples: Sequence[Example], steps: int, on_step: Callable[[], None]) -> None:
        """Gives the method new heads and a new refiner. Each call starts from the original ones."""
        schedule, rng = Schedule(steps=steps, warmup=0.1), np.random.default_rng(0)
        heads = copy.deepcopy(self._originals).requires_grad_(True).train()
        use_channels_last(heads)
        crops = [{name: one[name] for name in one.keys() - CLOSE_UPS} for one in examples]
        optimiser = torch.optim.AdamW(heads.parameters(), betas=schedule.betas, weight_decay=0)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            for step in range(steps):
                optimiser.param_groups[0]["lr"] = RATE * rate_share(schedule, step / steps)
                batch = collate([crops[n] for n in rng.integers(len(crops), size=BATCH)], self.device)
                cues = Cues(*(batch[name].float() for name in Cues._fields))
                optimiser.zero_grad()
                _loss(self._answer(heads, batch["tokens"], cues), batch).backward()
                nn.utils.clip_grad_norm_(heads.parameters(), 1)
                optimiser.step()
                on_step()
            if self._method.refiner and self._original_refiner:
                refiner = copy.deepcopy(self._original_refiner)
                described, truth = (
                    torch.cat([one[name] for one in examples]).to(self.device) for name in CLOSE_UPS
                )
                refiner.fit(described, truth, REFINER_STEPS, REFINER_RATE)
                _keep_part(self._method.refiner, self._original_refiner, refiner)
        _keep_part(self._heads, self._originals, heads)


def _keep_part(target: nn.Module, original: nn.Module, tuned: nn.Module) -> None:
    before = original.state_dict()
    target.load_state_dict({name: before[name].lerp(new, SHARE) for name, new in tuned.state_dict().items()})
