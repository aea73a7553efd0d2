"""The demo's drive: along the drawn country road, past things of several kinds."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator, default_rng

from oddroad.core.masks import resized
from oddroad.core.scorer import Rgb
from oddroad.media import scene
from oddroad.training.synthesis import roadworks, shapes
from oddroad.training.synthesis.canvas import Array, noise
from oddroad.training.synthesis.shapes import Cutout

RATE, SECONDS = 4, 18
SPEED = scene.DASH
"""Metres a second, so that one second of ground serves throughout."""
_FARTHEST = 260
_DEER = [
    # Strokes from one point and radius to another, on a sheet of 400 px. The far legs come first, and are darker.
    (0.6, (120, 215, 20), (135, 290, 7), (120, 385, 4)),
    (0.6, (245, 215, 14), (235, 300, 6), (230, 385, 4)),
    (1.0, (62, 170, 8), (48, 195, 6)),
    (0.9, (98, 205, 32), (72, 290, 8), (78, 392, 5)),
    (1.0, (102, 190, 44), (175, 198, 46), (245, 192, 45)),
    (0.9, (258, 215, 19), (268, 300, 7), (272, 392, 5)),
    (1.0, (262, 180, 32), (300, 115, 18), (310, 85, 19)),
    (0.8, (300, 72, 4), (287, 50, 9), (277, 30, 2)),
    (0.7, (312, 68, 4), (314, 45, 7), (314, 26, 2)),
    (1.0, (315, 84, 21), (360, 102, 8)),
    (0.15, (364, 102, 5), (365, 103, 5)),
    (0.1, (327, 80, 4), (329, 81, 3)),
]


def _deer(rng: Generator) -> Cutout:
    shade = np.zeros((400, 400), np.float32)
    for light, *joints in _DEER:
        along = np.linspace(0, len(joints) - 1, 60)
        for x, y, radius in np.transpose(
            [np.interp(along, range(len(joints)), one) for one in np.transpose(joints)]
        ):
            cv2.circle(shade, (round(x), round(y)), round(radius), light, -1)
    alpha = (shade > 0).astype(np.float32)
    from_above = np.gradient(cv2.GaussianBlur(alpha, (0, 0), 14), axis=0)
    fur = 1 + 0.07 * noise(rng, shade.shape, 3) + 0.06 * noise(rng, shade.shape, 30) + 14 * from_above
    return (shade * fur)[..., None] * np.array([150, 106, 66], np.float32), alpha


def _drain(rng: Generator) -> Cutout:
    """A grate that lies flat: harmless, and so a false alarm if it is flagged."""
    rows, columns = np.indices((60, 240))
    slots = (columns % 24 > 10) & (rows % 28 > 6) & (columns < 228) & (rows < 54)
    iron = np.where(slots, 0.12, 1 + 0.1 * noise(rng, slots.shape, 6))
    return iron[..., None] * np.array([150, 140, 128], np.float32), np.ones(slots.shape, np.float32)


def _tree(rng: Generator) -> Cutout:
    sheet = np.zeros((scene.HEIGHT, scene.WIDTH, 3), np.float32)
    scene.add_tree(sheet, rng, 0, 30)
    return sheet, np.asarray(sheet.any(2), np.float32)


def _things() -> list[tuple[Cutout, float, float, float]]:
    """Each with its height, its place right of the road's centre, and its place along the road, in metres."""
    cone = roadworks.cone(default_rng(1))
    cardboard = np.full((256, 256, 3), (176, 132, 84), np.uint8)
    return [
        (_drain(default_rng(0)), 0.2, 2.7, 24),
        (cone, 0.7, 3.0, 48),
        (cone, 0.7, 1.2, 54),
        (_deer(default_rng(0)), 1.6, -0.6, 84),
        (shapes.tyre(default_rng(1), cardboard), 0.45, 2.3, 112),
        (_drain(default_rng(1)), 0.2, 0.9, 134),
        (shapes.rock(default_rng(3), cardboard), 0.5, 2.6, 160),
    ]


def _layers(cutout: Cutout) -> Array:
    """Cropped, and with its colour weighted by its alpha, so that it can be resized."""
    colour, alpha = cutout
    x, y, width, height = cv2.boundingRect((alpha > 0).view(np.uint8))
    return np.dstack([colour * alpha[..., None], alpha])[y : y + height, x : x + width].astype(np.float32)


def _stand(picture: Array, layers: Array, metres: float, right: float, ahead: float) -> None:
    column, row = scene.project(scene.road_centre(ahead) + right, ahead)
    height = max(round(scene.FOCAL * metres / ahead), 1)
    width = max(round(height * layers.shape[1] / len(layers)), 1)
    top, left = round(row) - height, round(column - width / 2)
    if (area := picture[max(top, 0) : top + height, max(left, 0) : max(left + width, 0)]).size:
        seen = resized(layers, (height, width), cv2.INTER_AREA)[max(-top, 0) :, max(-left, 0) :]
        seen = seen[: area.shape[0], : area.shape[1]]
        area[:] = area * (1 - seen[..., 3:]) + seen[..., :3]


def draw_drive() -> Iterator[Rgb]:
    rng = default_rng(4)
    backdrop, trees = scene.draw_backdrop(rng), [_layers(_tree(rng)) for _ in range(4)]
    grounds = [scene.draw_ground(default_rng(4), SPEED * step / RATE) for step in range(RATE)]
    standing = [(_layers(cutout), metres, right, along) for cutout, metres, right, along in _things()]
    for along in np.arange(10.0, _FARTHEST + SPEED * SECONDS, 7).tolist():
        right = rng.choice([-1, 1]) * rng.uniform(11, 30)
        standing.append((trees[rng.integers(len(trees))], rng.uniform(5, 9), right, along))
    standing.sort(key=lambda one: -one[-1])
    for number in range(RATE * SECONDS):
        picture, travelled = (
            np.vstack([backdrop[: scene.HORIZON], grounds[number % RATE]]),
            SPEED * number / RATE,
        )
        for layers, metres, right, along in standing:
            # Things come into view singly, as they would over a crest.
            if 4 < (ahead := along - travelled) < (_FARTHEST if metres > 2 else 30):
                _stand(picture, layers, metres, right, ahead)
        yield cv2.GaussianBlur(picture, (0, 0), 0.65).clip(0, 255).astype(np.uint8)
