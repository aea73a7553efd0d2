"""Fitting a tuned head to labelled tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from oddroad.core.scorer import Scores
from oddroad.datasets.annotations.picture import FALSE_ALARM, UNWANTED
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER
from oddroad.models.memory import UNLIKE
from oddroad.nn.methods.tuned_head import TunedHead, TunedHeadSettings, scene_of
from oddroad.training.finetuning.tokens import Tokens, near, passes, spread_out, touched

RATE, DECAY, BATCH = 3e-3, 0.05, 128
NORMAL_WEIGHT = 10
"""Of the user's normal tokens, and again of other roads', against the anomalous ones."""
VIEW_WEIGHT, NORMAL_TOKENS_A_VIEW = 0.2, 800
MINING_ROUNDS = 4
SUSPICION = -2.0
"""Of a false alarm, the tokens that score above this are remembered."""
MOST_PROTOTYPES = 512
MARGIN = 0.03
"""A prototype's reach ends this far short of the nearest real thing, in cosine."""


@dataclass(frozen=True)
class Examples:
    """The tokens of one picture."""

    anomalous: Tokens
    weights: NDArray[np.float64]
    """Of those. A small thing's weigh more."""
    normal: Tokens
    false: Tokens
    real: Tokens
    """All that must not be quietened."""
    scene: Tokens
    """One for a frame, and none for a view."""


def examples_of(scores: Scores, labels: NDArray) -> Examples:
    normal = (labels == INLIER) | (labels == FALSE_ALARM)
    masks = labels == ANOMALY, labels == UNWANTED, labels == FALSE_ALARM, normal, scores.score > SUSPICION
    parts = []
    for tokens, anomaly, unwanted, false, plain, suspect in passes(scores, *masks):
        shown = touched(anomaly)
        things = cv2.connectedComponents(shown.view(np.uint8))[1].astype(int)
        weights = np.bincount(things.ravel())[things[shown]] ** -0.5
        # Outlines are loose, so what lies just beyond one is not taught as normal.
        clear = ~near(anomaly + unwanted)
        kinds = clear & (plain > 0.9), clear & touched(false) & (suspect > 0), anomaly + unwanted > 0
        parts.append((tokens[shown], weights, *(tokens[where] for where in kinds)))
    anomalous, weights, normal, false, real = map(np.concatenate, zip(*parts, strict=True))
    return Examples(anomalous, weights, normal, false, real, scene_of(_batch(scores.tokens)).half().numpy())


def _batch(tokens: NDArray | None) -> torch.Tensor:
    return torch.tensor(tokens)[None].float()


def _prototypes(examples: Sequence[Examples], rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    false = np.concatenate([one.false for one in examples])
    false = false[spread_out(false, MOST_PROTOTYPES, rng)].astype(np.float32)
    nearest = [(false @ one.real.astype(np.float32).T).max(1, initial=0) for one in examples]
    return false, (np.max(nearest, 0) + MARGIN).clip(min=UNLIKE)


@torch.no_grad()
def odds_of(head: TunedHead, tokens: Tokens) -> torch.Tensor:
    return torch.cat([head.perceive(some.float()) for some in torch.from_numpy(tokens).split(8192)])


def fit_head(
    examples: Sequence[Examples], others: Tokens, steps: int, seed: int, on_step: Callable[[], None]
) -> TunedHead:
    """Its perceptron's scale is not yet the score's. `others` are normal tokens of other roads."""
    prototypes, floors = _prototypes(examples, np.random.default_rng(seed))
    anomalous, weights, normal, scenes = (
        np.concatenate([getattr(one, name) for one in examples])
        for name in ("anomalous", "weights", "normal", "scene")
    )
    pools = [pool for pool in (normal, others) if len(pool)]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        head = TunedHead(
            TunedHeadSettings(token_width=normal.shape[1], scenes=len(scenes), false_alarms=len(prototypes))
        )
        head.scenes.copy_(torch.from_numpy(scenes))
        head.false_alarms.copy_(torch.from_numpy(prototypes))
        head.floors.copy_(torch.from_numpy(floors))
        optimiser = torch.optim.AdamW(head.parameters(), weight_decay=DECAY)
        for turn in filter(len, np.array_split(np.arange(steps), MINING_ROUNDS)):
            # Nearly all normal tokens are easy. Hard ones are drawn more often, and weigh less by as much.
            chances = [odds_of(head.eval(), pool).sigmoid() for pool in pools]
            chances = [0.8 * one / one.mean() + 0.2 for one in chances]
            draws = [
                torch.multinomial(one, len(turn) * BATCH, replacement=True).view(-1, BATCH)
                for one in (torch.from_numpy(weights), *chances)
            ]
            head.train()
            for step, shown, *plain in zip(turn, *draws, strict=True):
                optimiser.param_groups[0]["lr"] = RATE * min(1, 2 * (1 - step / steps))
                loss = F.softplus(-head.perceive(torch.from_numpy(anomalous)[shown].float())).mean()
                for pool, chance, some in zip(pools, chances, plain, strict=True):
                    odds = head.perceive(torch.from_numpy(pool)[some].float())
                    loss = loss + NORMAL_WEIGHT * (F.softplus(odds) / chance[some]).mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                on_step()
    return head.eval().requires_grad_(False)


def head_maps(head: TunedHead, scores: Scores) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """What the head raises a frame's score to, and what it takes off."""
    assert scores.tokens is not None
    far, corner, grid = None, None, (len(scores.tokens), scores.tokens.shape[1])
    if scores.far_tokens is not None and scores.far_box:
        left, top, right, bottom = scores.far_box
        far = _batch(scores.far_tokens)
        grid = round(far.shape[1] / (bottom - top)), round(far.shape[2] / (right - left))
        corner = torch.tensor([[round(top * grid[0]), round(left * grid[1])]])
    raised, relief = head(_batch(scores.score)[None], _batch(scores.tokens), far, corner, grid)
    return raised[0, 0].numpy(), relief[0, 0].numpy()


def familiarity_of(head: TunedHead, scores: Scores) -> float:
    return float(head.familiarity(_batch(scores.tokens)))


def as_of_a_view(examples: Examples, rng: np.random.Generator) -> Examples:
    """Views are many, and less true to life than the frames."""
    normal = rng.permutation(examples.normal)[:NORMAL_TOKENS_A_VIEW].copy()
    return replace(examples, normal=normal, weights=VIEW_WEIGHT * examples.weights, scene=examples.scene[:0])
