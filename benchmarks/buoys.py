"""Real buoys from a boat whose hull is in view: those that a model finds, and its false objects.

Usage: python benchmarks/buoys.py DATA MODEL...

A buoy is found if an object touches its box and is not ten times as wide or tall.
"""

import json
import sys
from pathlib import Path

import numpy as np

import oddroad
from oddroad.core.boxes import box_iou

SHORE = 0.58
"""Of the height. Above it lie boats and docks, which have no boxes, so an object is false only if it ends below."""


def measure(detector, folder):
    found = total = false = 0
    frames = json.loads((folder / "boxes.json").read_bytes())
    for name, boxes in frames.items():
        result, boxes = detector(next(folder.rglob(name))), np.reshape(boxes, (-1, 4))
        is_found = np.zeros(len(boxes), bool)
        for one in result.objects:
            fits = (np.subtract(one.box[2:], one.box[:2]) < 10 * (boxes[:, 2:] - boxes[:, :2])).all(1)
            is_found |= (hits := fits & (box_iou(one.box, boxes) > 0))
            false += not hits.any() and one.box[3] > SHORE * len(result.score)
        found, total = found + is_found.sum(), total + len(boxes)
    return f"finds {found} of {total} ({found / total:.0%}), with {false / len(frames):.2f} false objects a frame"


if __name__ == "__main__":
    for model in sys.argv[2:]:
        print(model, measure(oddroad.load(model), Path(sys.argv[1]) / "buoys"))
