"""What a camera, its mount and the weather do to a picture."""

import cv2
import numpy as np
from numpy.random import Generator

from oddroad.core.labels import EGO_VEHICLE
from oddroad.training.synthesis.canvas import Canvas, log_uniform, noise


def bonnet(canvas: Canvas, rng: Generator) -> None:
    height, width = canvas.shape
    rows, columns = np.indices(canvas.shape)
    edge = height * (
        rng.uniform(0.82, 0.95) + rng.uniform(0, 0.3) * (columns / width - rng.uniform(0.2, 0.8)) ** 2
    )
    covered = rows > edge
    reflection = cv2.GaussianBlur(cv2.flip(canvas.image, 0), (0, 0), rng.uniform(2, 10))
    colour = rng.uniform(10, 170) * rng.uniform(0.7, 1.3, 3)
    gloss = rng.uniform(0.05, 0.6)
    canvas.blend(
        colour * (1 - gloss) + reflection * gloss, cv2.GaussianBlur(covered.astype(np.float32), (0, 0), 1)
    )
    canvas.labels[covered] = canvas.under[covered] = EGO_VEHICLE


def glare(canvas: Canvas, rng: Generator) -> None:
    rows, columns = np.indices(canvas.shape)
    y, x = rng.random(2) * canvas.shape
    glow = np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / log_uniform(rng, 15, 150) ** 2)
    canvas.blend(np.array([255, 250, 230]), glow * rng.uniform(0.3, 0.8))


def night(canvas: Canvas, rng: Generator) -> None:
    rows, columns = np.indices(canvas.shape) / np.reshape(canvas.shape, (2, 1, 1))
    beam = np.exp(-(((rows - 0.85) / 0.35) ** 2) - ((columns - rng.uniform(0.3, 0.7)) / 0.45) ** 2)
    canvas.image *= (rng.uniform(0.12, 0.35) + 0.7 * beam)[..., None] * [1, 0.9, rng.uniform(0.6, 1)]


def rain(canvas: Canvas, rng: Generator) -> None:
    """Streaks or flakes, and the haze that comes with them."""
    drops = noise(rng, canvas.shape, 2.5, log_uniform(rng, 0.1, 1))
    canvas.blend(205, ((drops - 1.9) * 0.9).clip(0, 0.7) + rng.uniform(0, 0.25))


def add_conditions(canvas: Canvas, rng: Generator) -> None:
    for condition, chance in ((bonnet, 0.15), (glare, 0.08), (night, 0.07), (rain, 0.07)):
        if rng.random() < chance:
            condition(canvas, rng)


def expose(canvas: Canvas, rng: Generator) -> None:
    """Lifts dark frames towards the exposure of an ordinary camera, most of the time."""
    if rng.random() < 0.7:
        level = np.clip(canvas.image.mean() / 255, 0.05, 0.9)
        gamma = np.clip(np.log(rng.uniform(0.35, 0.55)) / np.log(level), 0.5, 1.2)
        canvas.image = cv2.pow(canvas.image.clip(0) / 255, float(gamma)) * 255


def develop(canvas: Canvas, rng: Generator, hue: float) -> None:
    """Colour, focus, noise and compression, over the whole picture so that they hide no paste."""
    image = canvas.image.clip(0, 255).astype(np.float32)
    hsv = cv2.cvtColor(image / 255, cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + 360 * rng.uniform(-hue, hue)) % 360
    hsv[..., 1] = (hsv[..., 1] * rng.uniform(0.65, 1.45)).clip(0, 1)
    image = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB) * 255 * rng.uniform(0.8, 1.2)
    image = image.mean() + (image - image.mean()) * rng.uniform(0.75, 1.25)
    image *= rng.uniform(0.94, 1.06, 3)
    # Negative amounts blur and positive ones sharpen.
    image += (image - cv2.GaussianBlur(image, (0, 0), 1.2)) * rng.uniform(-0.7, 1.2)
    image += rng.standard_normal(image.shape, np.float32) * log_uniform(rng, 0.3, 4)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 100))]
    _, encoded = cv2.imencode(".jpg", image.clip(0, 255).astype(np.uint8), quality)
    canvas.image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR), np.float32)
