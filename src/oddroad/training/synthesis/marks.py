"""Flat things on the ground, which look odd and are normal. None changes a label."""

import cv2
import numpy as np
from numpy.random import Generator

from oddroad.training.synthesis.canvas import Array, Canvas, log_uniform, noise, pick_point, rough_noise

TILE = 128


def _lay_flat(canvas: Canvas, tile: Array, rng: Generator, widths: tuple[float, float]) -> Array:
    """A top view, laid at a random place on the ground. `widths` are in camera heights."""
    ground = canvas.ground()
    point = pick_point(rng, ground)
    if point is None:
        return np.zeros(canvas.shape, np.float32)
    depth = point[0] - canvas.horizon()
    across = max(depth * log_uniform(rng, *widths), 8) / TILE
    along = across * np.clip(depth / canvas.shape[0] * rng.uniform(0.5, 1.1), 0.1, 0.6)
    lean = (point[1] - canvas.shape[1] / 2) / max(depth, 20) * along * rng.uniform(0, 1)
    place = np.array([[across, lean, 0], [0, along, 0]])
    place[:, 2] = point[::-1] - place[:, :2].sum(1) * TILE / 2
    tile = cv2.GaussianBlur(tile, (0, 0), 0.3 / across, sigmaY=0.3 / along)
    return cv2.warpAffine(tile, place, canvas.shape[::-1]) * ground


def grain(canvas: Canvas, rng: Generator) -> None:
    """Gravel and coarse asphalt, which the soft training frames lack."""
    nearness = ((np.arange(canvas.shape[0]) - canvas.horizon()) / canvas.shape[0]).clip(0.1, 1)[:, None]
    texture = rough_noise(rng, canvas.shape, log_uniform(rng, 1.5, 8), 1.6) * nearness**0.5
    canvas.image *= 1 + (rng.uniform(0.04, 0.25) * texture * canvas.ground())[..., None]


def paving(canvas: Canvas, rng: Generator) -> None:
    rows, columns = np.indices(canvas.shape).astype(np.float32)
    depth = (rows - canvas.horizon()).clip(4)
    density, angle = log_uniform(rng, 4, 16), rng.uniform(0, np.pi) * (rng.random() < 0.5)
    x, z = (columns - canvas.shape[1] / 2) / depth * density, canvas.shape[1] / depth * density * 0.7
    u, v = x * np.cos(angle) + z * np.sin(angle), z * np.cos(angle) - x * np.sin(angle)
    u += np.floor(v) * 0.5
    stones = rng.normal(0, rng.uniform(0.02, 0.1), (32, 32))[v.astype(int) % 32, np.floor(u).astype(int) % 32]
    pattern = stones - rng.uniform(0.15, 0.45) * ((u % 1 < 0.12) | (v % 1 < 0.15))
    pattern = cv2.GaussianBlur(pattern, (0, 0), 0.6) * (depth / 90).clip(max=1) ** 2
    tint = 1 + rng.uniform(-0.05, 0.18) * np.array([1, 0, -1])
    canvas.blend(canvas.image * (1 + pattern[..., None]) * tint, canvas.ground())


def shadows(canvas: Canvas, rng: Generator) -> None:
    field = rough_noise(rng, canvas.shape, log_uniform(rng, 30, 200), rng.uniform(2, 6))
    shade = ((field - rng.uniform(0, 1.1)) * rng.uniform(3, 15)).clip(0, 1) * canvas.ground()
    canvas.blend(canvas.image * [0.3, 0.33, 0.4], shade * rng.uniform(0.4, 1))


def stain(canvas: Canvas, rng: Generator) -> None:
    """Oil, a puddle, sand or a repair."""
    rows, columns = np.indices((TILE, TILE)) / (TILE / 2) - 1
    tile = 0.6 - rows**2 - columns**2 + 0.25 * rough_noise(rng, (TILE, TILE), 35)
    if rng.random() < 0.3:
        tile = 0.9 - np.maximum(abs(rows), abs(columns))
    alpha = _lay_flat(canvas, (tile * rng.uniform(3, 30)).clip(0, 1).astype(np.float32), rng, (0.2, 2))
    canvas.blend(canvas.image * log_uniform(rng, 0.4, 1.7) * rng.uniform(0.93, 1.07, 3), alpha)


def paint(canvas: Canvas, rng: Generator) -> None:
    """Lettering, stripes and chalk."""
    tile, kind = np.zeros((TILE, TILE), np.uint8), rng.integers(3)
    if kind == 0:
        text = "".join(rng.choice(list("STOPBUX305<>^"), 2))
        cv2.putText(tile, text, (4, 100), cv2.FONT_HERSHEY_SIMPLEX, 2.8, 255, int(rng.integers(4, 12)))
    elif kind == 1:
        period = rng.integers(20, TILE * 2)
        tile[8:-8, np.arange(TILE) % period < period / 2] = 255
    else:
        cv2.polylines(
            tile, [rng.integers(TILE, size=(7, 2)).astype(np.int32)], False, 255, int(rng.integers(2, 7))
        )
    worn = (1 + 0.3 * noise(rng, (TILE, TILE), 5)).clip(0, 1) * tile / 255
    colours = [np.full(3, 235.0), np.full(3, 235.0), np.array([235.0, 195, 60]), rng.uniform(90, 250, 3)]
    light = min(float(canvas.image.mean()) / 110, 1)
    alpha = _lay_flat(canvas, worn.astype(np.float32), rng, (0.4, 2.5))
    canvas.blend(colours[rng.integers(4)] * light, alpha * rng.uniform(0.5, 1))


def manhole(canvas: Canvas, rng: Generator) -> None:
    rows, columns = np.indices((TILE, TILE)) - TILE // 2
    reach = np.hypot(rows, columns) if rng.random() < 0.65 else np.maximum(abs(rows), abs(columns))
    period = rng.integers(8, 18)
    ribs = (rows % period < period / 2) ^ (columns % period < period / 2)
    tile = (reach < 60) * np.where(reach > 52, rng.uniform(-0.4, 0.6), rng.uniform(0.1, 0.4) + 0.25 * ribs)
    canvas.image *= 1 - _lay_flat(canvas, tile.astype(np.float32), rng, (0.3, 0.7))[..., None]


def cracks(canvas: Canvas, rng: Generator) -> None:
    veins = abs(rough_noise(rng, canvas.shape, rng.uniform(60, 200), rng.uniform(1, 3))) < rng.uniform(
        0.01, 0.04
    )
    where = veins & canvas.ground() & (noise(rng, canvas.shape, 150) > 0)
    canvas.blend(0, cv2.GaussianBlur(where.astype(np.float32), (0, 0), 0.6) * rng.uniform(0.3, 0.8))


def leaves(canvas: Canvas, rng: Generator) -> None:
    specks = noise(rng, canvas.shape, rng.uniform(2.5, 6), 2) + 0.6 * noise(rng, canvas.shape, 120)
    colour = rng.uniform(0.5, 1.3) * np.array([150, rng.uniform(100, 150), 60]) * canvas.image.mean() / 110
    canvas.blend(colour, ((specks - rng.uniform(2, 2.7)) * 4).clip(0, 1) * canvas.ground())


def add_marks(canvas: Canvas, rng: Generator) -> None:
    chances = (
        (paving, 0.12), (stain, 0.4), (stain, 0.3), (paint, 0.35), (manhole, 0.3), (cracks, 0.25), (grain, 0.6),
        (leaves, 0.15), (shadows, 0.3),
    )  # fmt: skip
    for mark, chance in chances:
        if rng.random() < chance:
            mark(canvas, rng)
