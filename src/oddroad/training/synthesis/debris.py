"""Drawn outliers that are many things or full of holes: rockfall, rubbish, branches and grids."""

import cv2
import numpy as np
from numpy.random import Generator

from oddroad.training.synthesis.canvas import Array, log_uniform, noise
from oddroad.training.synthesis.shapes import SHAPE, SIDE, Cutout, box, lump, rock

WIDE = (SIDE, 2 * SIDE)


def _heap(
    parts: list[Cutout], count: int, sides: tuple[float, float], spread: float, rng: Generator
) -> Cutout:
    """Copies of `parts`, thickest in the middle, the far ones first."""
    colour, alpha = np.zeros((*WIDE, 3), np.float32), np.zeros(WIDE, np.float32)
    colour[:] = parts[0][0][parts[0][1] > 0].mean(0)
    places = rng.normal(0, 0.2, (count, 2)).clip(-0.45, 0.45) * (SIDE * spread, 2 * SIDE) + (SIDE * 0.6, SIDE)
    for y, x in places[places[:, 0].argsort()]:
        side = int(log_uniform(rng, *sides))
        part, cover = (
            cv2.resize(layer, (side, side), interpolation=cv2.INTER_LINEAR)
            for layer in parts[rng.integers(len(parts))]
        )
        top, left = int(np.clip(y - side, 0, SIDE - side)), int(np.clip(x - side / 2, 0, 2 * SIDE - side))
        window, mirror = np.s_[top : top + side, left : left + side], rng.choice([-1, 1])
        solid = cover[:, ::mirror] > 0.9
        colour[window][solid], alpha[window][solid] = part[:, ::mirror][solid] * rng.uniform(0.7, 1.15), 1
    return colour, alpha


def rockfall(rng: Generator, photo: Array) -> Cutout:
    stones = [rock(rng, photo) for _ in range(3)]
    tint = stones[0][0][stones[0][1] > 0].mean(0)
    stones = [(colour * tint / colour[alpha > 0].mean(0), alpha) for colour, alpha in stones]
    return _heap(stones, round(log_uniform(rng, 25, 250)), (10, 55), rng.uniform(0.3, 0.8), rng)


def bag(rng: Generator, photo: Array) -> Cutout:
    """Creased, glossy plastic."""
    alpha = lump(rng, photo)[1]
    creases = np.gradient(abs(noise(rng, SHAPE, rng.uniform(25, 60), rng.uniform(0.5, 1.2))), axis=1)
    shade = (1.1 - 0.6 * np.arange(SIDE)[:, None] / SIDE + 3 * creases).clip(0.25, 1.5)
    tints = ((28, 28, 32), (28, 28, 32), (225, 225, 225), (35, 85, 185), (130, 165, 215), (40, 110, 60))
    gloss = ((creases - 0.035) * rng.uniform(300, 1500)).clip(0, 150)
    return (shade[..., None] * tints[rng.integers(len(tints))] + gloss[..., None]).astype(np.float32), alpha


def rubbish(rng: Generator, photo: Array) -> Cutout:
    parts = [bag(rng, photo), bag(rng, photo), (box if rng.random() < 0.5 else bag)(rng, photo)]
    return _heap(parts, int(rng.integers(2, 10)), (70, 130), 0.4, rng)


def branch(rng: Generator, photo: Array) -> Cutout:
    shade = np.zeros(WIDE, np.float32)
    limbs = [(np.array([8.0, SIDE - 20]), rng.uniform(-0.25, 0), rng.uniform(8, 26))]
    for point, angle, thickness in limbs:
        for _ in range(int(thickness / 3) + 2):
            end = (point + 42 * np.array([np.cos(angle), np.sin(angle)])).clip(max=(2 * SIDE, SIDE - 10))
            for share, light, lift in ((1, 0.6, 0), (0.45, 1.1, thickness / 4)):
                start, stop = (np.array([point, end]) - (0, lift)).astype(int).tolist()
                cv2.line(shade, start, stop, light, max(int(thickness * share), 1))
            point, angle = end, angle + rng.uniform(-0.2, 0.2)
            if thickness > 6 and len(limbs) < 12 and rng.random() < 0.4:
                limbs.append((point, angle - rng.uniform(0.2, 1), thickness / 2))
    bark = shade * (1 + 0.2 * noise(rng, WIDE, 8, 3)) * rng.uniform(50, 150)
    return (bark[..., None] * [1.1, 0.95, 0.8]).astype(np.float32), (shade > 0).astype(np.float32)


def grid(rng: Generator, photo: Array) -> Cutout:
    """A ladder, crate or barrier."""
    colour, alpha = box(rng, photo)
    rim = alpha - cv2.erode(alpha, np.ones((15, 15), np.uint8))
    periods = rng.integers(10, 36, 2)[:, None, None]
    bars = (np.indices(SHAPE) % periods < periods * rng.uniform(0.25, 0.5)).any(0)
    return colour, alpha * np.maximum(rim, bars)


def draw_debris(rng: Generator, photo: Array) -> Cutout:
    makers = (rockfall, rockfall, rubbish, rubbish, bag, branch, grid, grid)
    return makers[rng.integers(len(makers))](rng, photo)
