"""What lies between a camera and the road, or is burnt into its picture. None of it is an outlier."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from oddroad.core.labels import EGO_VEHICLE, IGNORE, NORMAL, OUTLIER
from oddroad.training.synthesis.canvas import Array, Canvas, log_uniform, noise
from oddroad.training.synthesis.pasting import paste
from oddroad.training.synthesis.shapes import Cutout

LETTERS = list("ABCDEFGHKMNPRSTUVWabcdehikmnorstuw0123456789012345:/.-    ")


def _cover(canvas: Canvas, colour: Array | float, alpha: Array) -> None:
    canvas.blend(colour, alpha)
    canvas.labels[(alpha > 0.5) & (canvas.labels == OUTLIER)] = IGNORE


def trinkets(canvas: Canvas, rng: Generator, thing: Callable[[], Cutout]) -> None:
    """Emblems, phones and toys, which only their place tells from obstacles."""
    own = cv2.erode((canvas.labels == EGO_VEHICLE).view(np.uint8), np.ones((21, 21), np.uint8)).view(bool)
    for _ in range(rng.integers(1, 4) if own.any() else 0):
        paste(canvas, thing(), EGO_VEHICLE, rng, large=False, sides=(12, 50), where=own, relight=1)


def reflection(canvas: Canvas, rng: Generator, thing: Callable[[], Cutout]) -> None:
    """Something on the dashboard, mirrored in the windscreen: its light adds to the road's."""
    colour, alpha = thing()
    left, top, width, height = cv2.boundingRect((alpha > 0.5).astype(np.uint8))
    scale = log_uniform(rng, 30, 200) / max(width, height, 1)
    flat = -scale * rng.uniform(0.4, 1)
    x, y = rng.uniform(0, canvas.shape[1]), rng.uniform(0.5, 1.1) * canvas.shape[0]
    place = np.array([[scale, 0, x - scale * left], [0, flat, y - flat * top]])
    if rng.random() < 0.4:
        # A ticket or a card.
        alpha = np.zeros_like(alpha)
        alpha[top : top + height, left : left + width] = 1
        place[0, 1] = scale * rng.uniform(-0.3, 0.3)
    light = cv2.warpAffine(colour * alpha[..., None], place, canvas.shape[::-1])
    canvas.image += cv2.GaussianBlur(light, (0, 0), rng.uniform(1, 3)) * np.float32(
        log_uniform(rng, 0.1, 0.25 + 0.4 * (scale * width > 90))
    )


def drops(canvas: Canvas, rng: Generator) -> None:
    """Each is a small lens, out of focus, that shows the scene upside down."""
    wet, radius = np.zeros(canvas.shape, np.float32), log_uniform(rng, 3, 16)
    for _ in range(round(log_uniform(rng, 4, 500 / radius))):
        size = radius * log_uniform(rng, 0.4, 1.4)
        centre = (rng.random(2) * canvas.shape[::-1]).astype(int).tolist()
        cv2.ellipse(wet, centre, (round(size), round(size * rng.uniform(0.8, 1.6))), 0, 0, 360, 1, -1)
    bulge = cv2.GaussianBlur(wet, (0, 0), radius / 2)
    bend = np.array(np.gradient(bulge)) * radius * rng.uniform(40, 200)
    rows, columns = (np.indices(canvas.shape) + bend).astype(np.float32)
    seen = cv2.remap(canvas.image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    softness = radius * rng.uniform(0.1, 0.4)
    seen = cv2.GaussianBlur(seen, (0, 0), softness) * np.float32(rng.uniform(0.85, 1.15))
    _cover(canvas, seen, cv2.GaussianBlur(wet, (0, 0), softness) * rng.uniform(0.6, 1))


def smears(canvas: Canvas, rng: Generator) -> None:
    """Dirt, slush or flakes, too near to be sharp."""
    grain = log_uniform(rng, 8, 40)
    alpha = (noise(rng, canvas.shape, grain, rng.uniform(0.4, 1)) - rng.uniform(1.6, 2.4)).clip(0, 1)
    alpha = cv2.GaussianBlur((alpha * 2).clip(max=1), (0, 0), grain / 5)
    _cover(canvas, float(rng.choice([30, 90, 235])), alpha * rng.uniform(0.4, 0.9))


def caption(canvas: Canvas, rng: Generator) -> None:
    """A dash camera's clock, or a watermark."""
    text, height = np.zeros(canvas.shape, np.uint8), log_uniform(rng, 0.35, 1.3)
    row = rng.choice([rng.uniform(0.05, 0.15), rng.uniform(0.85, 0.99), rng.uniform(0.5, 1)])
    corner = int(rng.uniform(-0.1, 0.8) * canvas.shape[1]), int(row * canvas.shape[0])
    words = "".join(rng.choice(LETTERS, rng.integers(3, 28)))
    cv2.putText(text, words, corner, int(rng.integers(5)), height, 255, int(rng.integers(1, 3)), cv2.LINE_AA)
    if rng.random() < 0.5:
        outline = cv2.dilate(text, np.ones((3, 3) if rng.random() < 0.7 else (15, 25), np.uint8))
        _cover(canvas, 10, outline / 255 * rng.uniform(0.5, 1))
    colour = np.full(3, 245.0) if rng.random() < 0.6 else rng.uniform(0, 255, 3)
    _cover(canvas, colour, text / 255 * rng.uniform(0.6, 1))


def bars(canvas: Canvas, rng: Generator, depths: tuple[int, int] = (10, 70)) -> None:
    """The black edge of a picture that was fitted into another shape."""
    depth = int(rng.integers(*depths))
    edge = (np.s_[-depth:], np.s_[:, :depth], np.s_[:, -depth:])[rng.integers(3)]
    canvas.image[edge] = 0
    canvas.labels[edge] = canvas.under[edge] = NORMAL


def add_glass(canvas: Canvas, rng: Generator, thing: Callable[[], Cutout]) -> None:
    for effect, chance in ((trinkets, 0.2), (reflection, 0.14)):
        if rng.random() < chance:
            effect(canvas, rng, thing)
    for overlay, chance in ((drops, 0.09), (smears, 0.05), (caption, 0.08), (bars, 0.03)):
        if rng.random() < chance:
            overlay(canvas, rng)
