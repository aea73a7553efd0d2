"""What `finetune` adds to a method. It reads the tokens and changes the final score, so the method stays as it was."""

from typing import Any

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.schema import Schema
from oddroad.models.memory import ALIKE, UNLIKE
from oddroad.nn.methods.base import Maps
from oddroad.nn.methods.outlier_head.far_road import place_window
from oddroad.nn.networks.dinov2 import PATCH
from oddroad.nn.networks.layers import resize

TUNED_HEADS = "tuned_heads"
"""Their name among a model's settings and weights."""
WIDTH, DROPOUT = 128, 0.25
RELIEF = 12.0
"""How far the score of a false alarm falls."""
SURE, REACH = 2.0, 7
"""Within so many half tokens of what the model scores above this, a head adds nothing: its outlines are coarser."""
STRANGE = 0.05
"""A scene this far short of familiar, in cosine, gets all of the caution."""


class TunedHeadSettings(Schema):
    token_width: PositiveInt
    scenes: PositiveInt
    false_alarms: NonNegativeInt = 0


def scene_of(tokens: Tensor) -> Tensor:
    """N×h×w×C → N×C: what each frame looks like as a whole."""
    return F.normalize(F.normalize(tokens, dim=3).flatten(1, 2).mean(1), dim=1)


class TunedHead(nn.Module):
    """Raises the score to a perceptron's, and lowers it for what resembles a false alarm."""

    false_alarms: Tensor
    """K×C unit tokens."""
    floors: Tensor
    """For each, the cosine from which a token counts as like it."""
    scenes: Tensor
    """S×C, of the frames that it was taught on."""
    familiar: Tensor
    """Its level was set on frames that were about this near to one of them."""
    caution: Tensor
    """How much higher that level is for strange ones."""

    def __init__(self, settings: TunedHeadSettings) -> None:
        super().__init__()
        self.settings = settings
        self.hidden, self.odds = nn.Linear(settings.token_width, WIDTH), nn.Linear(WIDTH, 1)
        self.register_buffer("false_alarms", torch.zeros(settings.false_alarms, settings.token_width))
        self.register_buffer("floors", torch.ones(settings.false_alarms))
        self.register_buffer("scenes", torch.zeros(settings.scenes, settings.token_width))
        self.register_buffer("familiar", torch.zeros(1))
        self.register_buffer("caution", torch.zeros(1))

    def familiarity(self, tokens: Tensor) -> Tensor:
        return (scene_of(tokens) @ self.scenes.T).amax(1)

    def perceive(self, units: Tensor) -> Tensor:
        """Unit tokens …×C → …, on the scale of the score."""
        features = F.dropout(units * self.settings.token_width**0.5, DROPOUT, self.training)
        return self.odds(F.gelu(self.hidden(features)))[..., 0]

    def _maps(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        units = F.normalize(tokens, dim=3)
        raised = self.perceive(units)[:, None]
        if not self.settings.false_alarms:
            return raised, torch.zeros_like(raised)
        likeness = (units @ self.false_alarms.T - self.floors).amax(3)[:, None]
        return raised, RELIEF * (likeness / (ALIKE - UNLIKE)).clamp(0, 1)

    def forward(
        self, score: Tensor, tokens: Tensor, far: Tensor | None, corner: Tensor | None, grid: tuple[int, int]
    ) -> tuple[Tensor, Tensor]:
        """The perceptron's score and the relief, at the size of `score`. `corner` places `far` in the `grid`."""
        raised, relief = self._maps(tokens)
        if far is not None and corner is not None:
            (closer, weight), (far_relief, _) = (
                place_window(one, corner, grid, 1) for one in self._maps(far)
            )
            raised, relief = resize(raised, grid), resize(relief, grid)
            raised, relief = raised + weight * (closer - raised), torch.maximum(relief, far_relief)
        strangeness = ((self.familiar - self.familiarity(tokens)) / STRANGE).clamp(0, 1)
        raised = raised - (self.caution * strangeness)[:, None, None, None]
        halves = 2 * grid[0], 2 * grid[1]
        sure = F.max_pool2d((resize(score, halves) - SURE).clamp(0, 1), 2 * REACH + 1, 1, REACH)
        raised = resize(raised, halves) - RELIEF * sure
        return resize(raised, score.shape[2:]), resize(relief, score.shape[2:])


def _apply(method: Any, inputs: tuple[Tensor], maps: Maps) -> Maps:
    cuts, score = maps.cut_points or {}, maps.score
    grid = inputs[0].shape[2] // PATCH, inputs[0].shape[3] // PATCH
    # A camera's memory quietens what was taught, too.
    remembered = method.memory(maps.tokens, torch.zeros_like(maps.layout[:, None].float()), maps.layout)[0]
    for head in method.tuned_heads:
        raised, relief = head(score, maps.tokens, cuts.get("far_tokens"), cuts.get("far_corner"), grid)
        score = torch.maximum(score, raised + resize(remembered, score.shape[2:])) - relief
    return maps._replace(score=score, stages=maps.stages | {"change by fine-tuning": score - maps.score})


def add_tuned_heads(method: nn.Module, settings: list[TunedHeadSettings]) -> None:
    method.add_module(TUNED_HEADS, nn.ModuleList(map(TunedHead, settings)))
    method.register_forward_hook(_apply)
