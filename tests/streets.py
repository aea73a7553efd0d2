"""Small drawn streets and shrunken models, for tests that need no real data."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache

import cv2
import numpy as np
from PIL import Image

from oddroad.media.scene import draw_scene
from oddroad.models.folder import find_model
from oddroad.runtimes.export import export
from oddroad.scorers import graph_of

CLASS_MAP = {"0": "sky", "1": "road", "2": "terrain", "3": "car"}


@cache
def scene(height=168, width=252):
    """A drawn road with a ball on it."""
    return np.array(Image.fromarray(draw_scene()[0]).resize((width, height)))


def street(seed=0, height=112, width=168):
    """An RGB picture and its mask, in the values of CLASS_MAP."""
    rng = np.random.default_rng(seed)
    mask = np.zeros((height, width), np.uint8)
    mask[height // 3 :] = 2
    road = np.array([[0.45, 0.33], [0.55, 0.33], [1, 1], [0, 1]]) * [width, height]
    cv2.fillConvexPoly(mask, road.astype(np.int32), 1)
    left = int(width * rng.uniform(0.3, 0.6))
    mask[height // 2 : height * 2 // 3, left : left + width // 6] = 3
    colours = np.array([[140, 180, 230], [105, 105, 108], [70, 120, 50], rng.integers(255, size=3)])
    return (colours[mask] + rng.normal(0, 5, (height, width, 3))).clip(0, 255).astype(np.uint8), mask


def write_streets(root, count=6):
    for folder in ("images", "masks"):
        (root / folder).mkdir(parents=True)
    for number in range(count):
        image, mask = street(number)
        Image.fromarray(image).save(root / "images" / f"{number}.png")
        Image.fromarray(mask).save(root / "masks" / f"{number}.png")


def shrunken(name, folder, pixels=112 * 168):
    """A copy of a bundled model that looks at frames at a small size, so that it is quick."""
    shutil.copytree(find_model(name).path, folder)
    info = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(info | {"pixels": pixels, "prefilter": None}))
    return folder


def exported(model, path, **options):
    folder = find_model(model)
    export(graph_of(folder), folder, path, **options)
    return path


def python(code, *arguments, **environment):
    """Starts a program."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
