"""Drawn outliers, for the kinds of lost cargo that COCO lacks. Each is (RGB float32, alpha float32)."""

import cv2
import numpy as np
from numpy.random import Generator

from oddroad.training.synthesis.canvas import Array, log_uniform, noise, rough_noise

SIDE = 192
SHAPE = (SIDE, SIDE)
Cutout = tuple[Array, Array]


def _material(rng: Generator, photo: Array) -> Array:
    """Card, wood, metal, plastic, or a piece of a photograph."""
    if rng.random() < 0.3:
        side = int(min(photo.shape[:2]) * rng.uniform(0.1, 0.6)) + 1
        y, x = (rng.integers(length - side + 1) for length in photo.shape[:2])
        return cv2.resize(photo[y : y + side, x : x + side], SHAPE).astype(np.float32)
    colours = [
        np.array([185, 150, 105]) * rng.uniform(0.5, 1.25),
        np.full(3, rng.uniform(15, 245)),
        rng.uniform(10, 250, 3),
    ]
    grain = rough_noise(rng, SHAPE, log_uniform(rng, 6, 80), log_uniform(rng, 0.3, 6))
    return (colours[rng.integers(3)] * (1 + rng.uniform(0.01, 0.12) * grain[..., None])).astype(np.float32)


def _fill(shade: Array, corners: Array | list[list[float]], value: float) -> None:
    cv2.fillConvexPoly(shade, np.round(corners).astype(np.int32), value)


def _lit(material: Array, shade: Array) -> Cutout:
    return material * shade[..., None], (shade > 0).astype(np.float32)


def _cuboid(size: Array, yaw: float, pitch: float, rng: Generator) -> Array:
    """The shade of its three faces, and 0 beside it."""
    left = size[0] * np.array([-np.cos(yaw), -np.sin(yaw) * pitch])
    up = size[1] * np.array([0, -1.0])
    right = size[2] * np.array([np.sin(yaw), -np.cos(yaw) * pitch])
    foot, scale = np.array([SIDE / 2, SIDE - 2]), SIDE * 0.48
    shade = np.zeros(SHAPE, np.float32)
    for start, a, b, light in ((0 * up, left, up, 0.9), (0 * up, right, up, 0.7), (up, left, right, 1.15)):
        corners = foot + scale * np.array([start, start + a, start + a + b, start + b])
        _fill(shade, corners, light * rng.uniform(0.75, 1.15))
    return shade


def box(rng: Generator, photo: Array) -> Cutout:
    """A carton, crate or pallet."""
    size = np.array([log_uniform(rng, 0.3, 1), log_uniform(rng, 0.12, 1), log_uniform(rng, 0.3, 1)])
    shade = _cuboid(size, rng.uniform(0.05, 1.5), rng.uniform(0.08, 0.45), rng)
    if rng.random() < 0.35:
        period = rng.integers(8, 24)
        rows, columns = np.indices(SHAPE) % period < period * rng.uniform(0.3, 0.6)
        shade *= np.where(rows & (columns | (rng.random() < 0.5)), 0.35, 1)
    return _lit(_material(rng, photo), shade)


def draw_board(rng: Generator, photo: Array) -> Cutout:
    """A plank or sheet that lies flat. Most are pale, and so hard to tell from paint."""
    size = np.array([1, log_uniform(rng, 0.02, 0.1), log_uniform(rng, 0.1, 0.7)])
    shade = _cuboid(size, rng.uniform(0, 0.7), rng.uniform(0.08, 0.3), rng)
    material = _material(rng, photo)
    if rng.random() < 0.65:
        pale = rng.uniform(170, 250) * (1 - rng.uniform(0, 0.12) * np.arange(3, dtype=np.float32))
        material = pale + (material - material.mean((0, 1))) / 3
    return _lit(material, shade)


def draw_rod(rng: Generator, photo: Array) -> Cutout:
    """A pipe, beam or ladder, mostly lying."""
    shade = np.zeros(SHAPE, np.float32)
    radius = log_uniform(rng, 4, 14)
    apart = rng.uniform(14, 26) if rng.random() < 0.3 else 0
    if apart:
        radius = min(radius, 5)
        shade[round(SIDE / 2 - apart) : round(SIDE / 2 + apart), np.arange(SIDE) % 32 > 25] = 0.8
    for middle in (SIDE / 2 - apart, SIDE / 2 + apart):
        across = (np.arange(SIDE) - middle) / radius
        rows = abs(across) < 1
        shade[rows] = (0.65 + 0.45 * np.cos(1.5 * across[rows] + 0.7))[:, None]
    angle = rng.normal(90 * (rng.random() < 0.2), 12)
    turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), angle, 1)
    return _lit(_material(rng, photo), cv2.warpAffine(shade, turn, SHAPE, flags=cv2.INTER_NEAREST))


def on_wheels(load: Cutout, vehicle: Cutout, rng: Generator) -> Cutout:
    """A trailer or machine: the lowest part of an ordinary vehicle, under something that no vehicle has."""
    colour, alpha = np.zeros((*SHAPE, 3), np.float32), np.zeros(SHAPE, np.float32)
    deck = round(SIDE * rng.uniform(0.5, 0.7))
    for (layer, mask), share, rows in ((vehicle, 0.45, slice(deck - 16, SIDE)), (load, 1, slice(0, deck))):
        x, y, width, height = cv2.boundingRect((mask > 0.5).astype(np.uint8))
        window = np.s_[y + int(height * (1 - share)) : y + height, x : x + width]
        layer, mask = (cv2.resize(each[window], (SIDE, rows.stop - rows.start)) for each in (layer, mask))
        colour[rows] = np.where(mask[..., None] > 0.5, layer, colour[rows])
        alpha[rows] = np.maximum(alpha[rows], mask)
    size = (SIDE, round(SIDE * rng.uniform(0.55, 0.95)))
    return cv2.resize(colour, size), cv2.resize(alpha, size)


def rock(rng: Generator, photo: Array) -> Cutout:
    """One faceted stone, or a heap of them."""
    count = 1 if rng.random() < 0.7 else int(rng.integers(3, 25))
    shade: Array = np.zeros(SHAPE, np.float32)
    for _ in range(count):
        radius = SIDE * (0.48 if count == 1 else rng.uniform(0.05, 0.2))
        centre = SIDE / 2 + rng.uniform(-1, 1, 2) * (SIDE / 2 - radius) * [1, 0.35]
        angles = (np.arange(11) + rng.uniform(-0.4, 0.4, 11)) * 2 * np.pi / 11
        reach = np.stack([np.cos(angles), np.sin(angles).clip(max=0.6) * rng.uniform(0.55, 1)], 1)
        rim = centre + radius * reach * rng.uniform(0.75, 1, (11, 1))
        peak = centre + rng.uniform(-0.3, 0.3, 2) * radius
        for k in range(11):
            light = 0.85 - 0.3 * np.sin(angles[k]) + rng.uniform(-0.12, 0.12)
            _fill(shade, np.array([peak, rim[k - 1], rim[k]]), light)
    alpha = (shade > 0).astype(np.float32)
    shade = cv2.GaussianBlur(shade, (0, 0), rng.uniform(0.5, 5))
    relief = np.gradient(rough_noise(rng, SHAPE, rng.uniform(15, 50)), axis=0)
    shade *= 1 + rng.uniform(0.2, 0.6) * relief + 0.08 * rough_noise(rng, SHAPE, 30)
    colour = rng.uniform(70, 210) * (1 + rng.uniform(0, 0.22) * np.array([1, 0, -1]))
    return (colour * shade[..., None]).astype(np.float32), alpha


def tyre(rng: Generator, photo: Array) -> Cutout:
    """Lying flat or, turned by a quarter, standing."""
    shade = np.zeros(SHAPE, np.float32)
    radius, flat, thick = SIDE // 2 - 4, rng.uniform(0.15, 0.6), int(rng.uniform(30, 65))
    axes = (radius, int(radius * flat))
    for step in range(thick, -1, -2):
        centre = (SIDE // 2, SIDE // 2 - thick // 2 + step)
        cv2.ellipse(shade, centre, axes, 0, 0, 360, 1.5 if step < 2 else 0.7 + 0.3 * (step // 6 % 2), -1)
    cv2.ellipse(
        shade, centre, (int(axes[0] * 0.6), int(axes[1] * 0.6)), 0, 0, 360, rng.choice([0.3, 3.5]), -1
    )
    rubber = rng.uniform(22, 55) * (1 + 0.1 * noise(rng, SHAPE, 12))
    return _lit(np.dstack([rubber] * 3), shade if rng.random() < 0.65 else shade.T)


def turned(rng: Generator, photo: Array) -> Cutout:
    """A cone, barrel, bucket or log."""
    base = SIDE * rng.uniform(0.15, 0.42)
    top = base * rng.choice([0.12, 0.15, 1, 1, 1.15])
    rows, columns = np.indices(SHAPE).astype(np.float32)
    across = (columns - SIDE / 2) / (top + (base - top) * rows / SIDE)
    height = rows / SIDE - 0.06 * np.sqrt((1 - across**2).clip(0))
    inside = (abs(across) < 1) & (height < 0.93)
    shade = inside * (0.6 + 0.45 * np.cos(1.3 * across + rng.uniform(-0.7, 0.7)))
    material = _material(rng, photo)
    if top < base / 2:
        material[:] = (240, rng.uniform(60, 200), 30)
        _fill(
            shade,
            [[SIDE / 2 + base * side, y] for side, y in ((-1.3, 180), (1.3, 180), (1.3, 191), (-1.3, 191))],
            0.7,
        )
    if rng.random() < 0.5:
        material[(height * rng.integers(4, 7)).astype(int) % 2 == 1] = rng.uniform(170, 250)
    colour, alpha = _lit(material, shade.astype(np.float32))
    return (colour, alpha) if rng.random() < 0.75 else (colour.swapaxes(0, 1), alpha.T)


def lump(rng: Generator, photo: Array) -> Cutout:
    """A sack, tarpaulin or bundle."""
    rows, columns = np.indices(SHAPE) / (SIDE / 2) - 1
    dome = 0.7 - (rows / rng.uniform(0.4, 1)) ** 2 - columns**2 + 0.18 * noise(rng, SHAPE, 50)
    folds = np.gradient(abs(noise(rng, SHAPE, 35)), axis=0)
    shade = (dome > 0) * (0.85 - 0.35 * rows + 3 * folds).clip(0.2, 1.4)
    return _lit(_material(rng, photo), shade.astype(np.float32))


def draw_shape(rng: Generator, photo: Array) -> Cutout:
    makers = (box, box, box, rock, rock, tyre, turned, lump)
    return makers[rng.integers(len(makers))](rng, photo)
