"""Photos of coloured blocks, and a scorer whose tokens tell the colours apart, for tests of learning."""

import json

import cv2
import numpy as np
from magenta import read_lines
from PIL import Image

from oddroad import Detector, Scorer, Scores
from oddroad.cli.scan import scan_and_publish
from oddroad.core.labels import ROAD
from oddroad.models.folder import find_model
from oddroad.scanning.runner import LocalRunner

COLOURS = {"road": (100, 100, 100), "puddle": (0, 0, 255), "cone": (255, 0, 0), "dog": (0, 255, 0)}
COLOURS |= {"faint dog": (0, 160, 0), "faint cone": (160, 0, 0)}
_SCORES = np.float32([-9, 4, 4, 4, -2, -2])
_TOKENS = np.random.default_rng(0).normal(size=(4, 384)).astype(np.float32)[[0, 1, 2, 3, 3, 2]]


class ColourScorer(Scorer):
    """It stands in for `fast`, or for a model taught from that, whose lessons it then has."""

    name, fingerprint = "fast", "colours"

    def __init__(self, model="fast"):
        folder = find_model(model)
        self.weights_hash, self.lessons = folder.weights_hash, folder.lessons

    def __call__(self, frame):
        colours = (
            np.abs(frame[:, :, None] - np.int16(list(COLOURS.values()))).sum(3).argmin(2).astype(np.uint8)
        )
        cells = cv2.resize(colours, (32, 32), interpolation=cv2.INTER_NEAREST_EXACT)
        return Scores(_SCORES[colours], np.full(colours.shape, ROAD, np.uint8), _TOKENS[cells])


def photo(*sorts, gap=24, seed=0):
    """Blocks of 24 pixels in a row, the first at x = 8."""
    image = (
        np.random.default_rng(seed)
        .integers(80, 120, (16, 24, 1), np.uint8)
        .repeat(8, 0)
        .repeat(8, 1)
        .repeat(3, 2)
    )
    for place, sort in enumerate(sorts):
        image[72:96, 8 + place * (24 + gap) :][:, :24] = COLOURS[sort]
    return image


def found(model, image):
    """The left edge of each object."""
    return sorted(one.box[0] for one in Detector(ColourScorer(model))(image).objects)


def reviewed_scan(folder, photos, verdicts, first_seed=0):
    """Its photos are gone. `verdicts` are by sort, and beside it is their list."""
    (logs := folder.with_suffix(".logs")).mkdir()
    for number, sorts in enumerate(photos):
        Image.fromarray(photo(*sorts, seed=first_seed + number)).save(logs / f"{number}.png")
    scan_and_publish([logs], folder, LocalRunner(lambda: Detector(ColourScorer())))
    for path in logs.iterdir():
        path.unlink()
    lines = [
        event | {"verdict": verdicts.get(photos[int(event["photo"][0])][event["box"][0] // 48])}
        for event in read_lines(folder / "events.jsonl")
    ]
    (path := folder.with_suffix(".jsonl")).write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path
