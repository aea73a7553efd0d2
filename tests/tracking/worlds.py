"""Drawn drives, and a detector whose objects are whatever is drawn in a strong colour."""

import cv2
import numpy as np

from oddroad.core.decision import Decision
from oddroad.core.labels import OTHER, ROAD
from oddroad.core.objects import build_result

HEIGHT, WIDTH, HORIZON = 180, 320, 72
RED, BLUE = (255, 0, 0), (0, 0, 255)
FAINT_RED, FAINTEST_RED = (160, 0, 0), (110, 0, 0)


def detect(image):
    """Strong colours score 7.75, and the faint ones 3 and 0.5; the threshold is 3.5."""
    red, green, blue = cv2.split(image)
    score = (cv2.subtract(cv2.max(red, blue), green).astype(np.float32) - 100) / 20
    layout = np.full((45, 80), OTHER, np.uint8)
    layout[HORIZON * 45 // HEIGHT :] = ROAD
    return build_result(score, layout, score.shape, Decision(threshold=3.5, outline=0), image=image)


def texture(seed, shape, grain=3, contrast=25):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape).astype(np.float32), (0, 0), grain)
    return 120 + contrast * noise / noise.std()


_GROUND, _SKYLINE = texture(0, (512, 512), contrast=12), texture(1, (HORIZON, 1024))


def street(travelled=0.0, turned=0.0):
    """Grey RGB, from `travelled` metres along a street between walls, with the scene `turned` pixels aside."""
    y, x = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
    x, y = x - WIDTH / 2 + turned, y - HORIZON + 0.5
    to_ground, to_wall = np.where(y > 0, 350 / np.abs(y), np.inf), 1000 / (np.abs(x) + 1)
    depth = np.minimum(to_ground, to_wall)
    across = np.where(to_ground < to_wall, x, y + 99 * np.sign(x)) * depth / 10
    maps = (np.float32(values % 512) for values in (across, (depth + travelled) * 12))
    near = cv2.remap(_GROUND, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    near[:HORIZON] = np.where(
        depth[:HORIZON] > 25, np.roll(_SKYLINE, -round(turned), 1)[:, :WIDTH], near[:HORIZON]
    )
    return cv2.cvtColor(near.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)


def with_things(image, *things):
    """Each thing is a box, or a box and a colour."""
    image = image.copy()
    for thing in things:
        (x0, y0, x1, y1), colour = thing if len(thing) == 2 else (thing, RED)
        image[y0:y1, x0:x1] = colour
    return image


def noisy(image, rng, sigma=4):
    return (
        (image + rng.standard_normal(image.shape[:2], np.float32)[..., None] * sigma)
        .clip(0, 255)
        .astype(np.uint8)
    )


def square(x, y, side=16):
    return x, y, x + side, y + side
