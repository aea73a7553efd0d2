"""Drawn roadworks, since the real ones in the training frames are few, small and nearly all American cones."""

import cv2
import numpy as np
from numpy.random import Generator

from oddroad.training.synthesis.canvas import Array, noise
from oddroad.training.synthesis.shapes import SHAPE, SIDE, Cutout

ORANGE, RED, YELLOW, WHITE, BLACK = (
    (245, 100, 35),
    (215, 45, 40),
    (240, 205, 40),
    (235, 235, 230),
    (30, 30, 30),
)
ROWS, COLUMNS = np.indices(SHAPE) / SIDE
ACROSS = COLUMNS - 0.5


def _signal_colour(rng: Generator) -> Array:
    return np.array((ORANGE, ORANGE, ORANGE, RED, RED, YELLOW)[rng.integers(6)]) * rng.uniform(0.8, 1.15, 3)


def _painted(
    rng: Generator, *coats: tuple[Array, Array | tuple[int, ...]], shade: Array | float = 1
) -> Cutout:
    """Each coat is a mask and its colour."""
    colour, alpha = np.full((*SHAPE, 3), coats[0][1], np.float32), np.zeros(SHAPE, np.float32)
    for mask, paint in coats:
        colour[mask], alpha[mask] = paint, 1
    wear = shade * (1 + rng.uniform(0, 0.1) * noise(rng, SHAPE, 14))
    return (colour * wear[..., None]).astype(np.float32), alpha


def _banded(rng: Generator, top: float, bottom: float, bands: int) -> Cutout:
    """A round thing on a foot, between these radii."""
    radius = top + (bottom - top) * ROWS
    around = (ACROSS / radius).clip(-1, 1)
    height = ROWS - 0.3 * radius * np.sqrt(1 - around**2)
    body, paint = (abs(ACROSS) < radius) & (height < 0.92), _signal_colour(rng)
    foot = (abs(ACROSS) < bottom + rng.uniform(0.04, 0.11)) & (rng.uniform(0.88, 0.95) < ROWS)
    stripe = ((height - 0.05) * rng.uniform(2 * bands + 0.6, 2 * bands + 2.5)).astype(int)
    collars = body & (stripe % 2 == 1) & (stripe < 2 * bands)
    shade = 0.7 + 0.35 * np.cos(1.3 * around + rng.uniform(-0.7, 0.7))
    coats = (foot, BLACK if rng.random() < 0.5 else paint), (body, paint), (collars, WHITE)
    return _painted(rng, *coats, shade=shade)


def cone(rng: Generator) -> Cutout:
    return _banded(rng, rng.uniform(0.02, 0.04), rng.uniform(0.13, 0.24), int(rng.choice([0, 1, 1, 2, 2])))


def fallen_cone(rng: Generator) -> Cutout:
    turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.uniform(85, 105), 0.9)
    colour, alpha = (cv2.warpAffine(layer, turn, SHAPE) for layer in cone(rng))
    return colour, alpha


def barrel(rng: Generator) -> Cutout:
    """Or, when it is slim, a post."""
    radius = rng.choice([rng.uniform(0.03, 0.06), rng.uniform(0.2, 0.28)])
    return _banded(rng, radius * 0.85, radius, int(rng.integers(2, 4)))


def _striped(rng: Generator, board: Array, supports: Array, across: Array) -> Cutout:
    stripes = board & (across * rng.uniform(3.5, 6) % 1 < 0.5)
    grey = (int(rng.uniform(30, 220)),) * 3
    return _painted(rng, (supports, grey), (board, WHITE), (stripes, _signal_colour(rng)))


def beacon(rng: Generator) -> Cutout:
    """An upright striped panel."""
    foot = (ROWS > 0.9) & (abs(ACROSS) < 0.2) | (abs(ACROSS) < 0.025)
    return _striped(rng, (abs(ACROSS) < rng.uniform(0.09, 0.13)) & (ROWS < 0.84), foot, ROWS + COLUMNS)


def barrier(rng: Generator) -> Cutout:
    rails, top = int(rng.integers(1, 4)), rng.uniform(0.2, 0.55)
    level = (ROWS - top) / (0.95 - top) * max(rails, 2)
    boards = (level > 0) & (level < rails) & (level % 1 < rng.uniform(0.35, 0.65))
    legs = (abs(abs(ACROSS) - rng.uniform(0.3, 0.46)) < 0.02) & (top < ROWS)
    return _striped(rng, boards, legs, COLUMNS + ROWS * rng.integers(2))


def sign(rng: Generator) -> Cutout:
    """A diamond or a triangle, on legs."""
    reach = abs(ACROSS) + abs(ROWS - 0.36)
    face, rim = _signal_colour(rng), BLACK
    if rng.random() < 0.5:
        reach = np.maximum(1.25 * abs(ACROSS) - 0.72 * (ROWS - 0.48), 1.45 * (ROWS - 0.48))
        face, rim = np.array((WHITE, YELLOW)[rng.integers(2)]), RED
    legs = (abs(abs(ACROSS) - 0.6 * (ROWS - 0.5)) < 0.015) & (ROWS > 0.5)
    figure = (reach < 0.17) & (noise(rng, SHAPE, 16) > 0.2)
    return _painted(rng, (legs, (120, 120, 120)), (reach < 0.35, rim), (reach < 0.28, face), (figure, BLACK))


def row_of_cones(rng: Generator) -> Cutout:
    one, cover = cone(rng)
    colour, alpha = (
        np.full((SIDE, 2 * SIDE, 3), one[cover > 0].mean(0)),
        np.zeros((SIDE, 2 * SIDE), np.float32),
    )
    shrink, step = rng.uniform(0.75, 1), rng.uniform(0.25, 0.5) * SIDE
    for place in reversed(range(rng.integers(2, 5))):
        move = np.array([[shrink**place, 0, step * place], [0, shrink**place, 0]])
        solid = cv2.warpAffine(cover, move, alpha.shape[::-1]) > 0.9
        colour[solid], alpha[solid] = cv2.warpAffine(one, move, alpha.shape[::-1])[solid], 1
    return colour, alpha


def draw_roadworks(rng: Generator) -> Cutout:
    makers = (cone, cone, cone, cone, fallen_cone, row_of_cones, barrel, barrel, beacon, barrier, sign)
    return makers[rng.integers(len(makers))](rng)
