"""Runs bundled models here and on an emulated platform, and fails unless both find the same objects.

    python .ci/compare.py arm|windows [-m MODEL]... [--pixels N] [--within SCORE] [PICTURE]...

With ODDROAD_PRECISION=single, rounding is out of the way, and whatever still differs is a fault.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

import oddroad
from oddroad.core.boxes import box_iou

CI = Path(__file__).resolve().parent
MARK = "result: "
SAME_OBJECT = 0.5
"""The IoU from which two boxes are of one object."""


def results(arguments):
    for model in arguments.model or ["fast"]:
        detector = oddroad.load(model, device="cpu", runtime="compiled")
        if arguments.pixels:
            detector = oddroad.Detector(detector.scorer.at_size(arguments.pixels))
        for picture in arguments.pictures or [CI.parent / "tests/models/stored/frame.png"]:
            result = detector(picture)
            yield {
                "name": f"{model} {picture.name}",
                "map": cv2.resize(result.score, (48, 32), interpolation=cv2.INTER_AREA).tolist(),
                "objects": [(found.box, found.score) for found in result.objects],
            }


def differences(here, there):
    """In score, for each object of either side. It is infinite for one that the other side lacks."""
    left = list(there)
    for box, score in here:
        twin = max(left, key=lambda other: box_iou(box, other[0]), default=None)
        if twin and box_iou(box, twin[0]) >= SAME_OBJECT:
            left.remove(twin)
            yield abs(score - twin[1])
        else:
            yield np.inf
    yield from [np.inf] * len(left)


def compare(arguments):
    expected = list(results(arguments))  # first, since it downloads the weights
    command = [CI / "emulate", arguments.platform, __file__, "--print", *sys.argv[1:]]
    agree = True
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace") as emulated:
        for line in emulated.stdout:
            if not line.startswith(MARK):
                print(line, end="")
                continue
            here, there = expected.pop(0), json.loads(line.removeprefix(MARK))
            apart = list(differences(here["objects"], there["objects"]))
            share = np.abs(np.subtract(here["map"], there["map"])).mean() / np.std(here["map"])
            scores = ", ".join(f"{one:.3f}" for one in apart) or "no object"
            print(f"{here['name']}: the map differs by {share:.2%} of its deviation; {scores}", flush=True)
            agree &= share < 0.15 and max(apart, default=0) <= arguments.within
    return emulated.returncode or int(not agree or bool(expected))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("platform", choices=["arm", "windows"])
    parser.add_argument("pictures", nargs="*", type=Path, help="by default, a drawn road with a ball")
    parser.add_argument("-m", "--model", action="append", help="by default, fast")
    parser.add_argument("--pixels", type=int, help="a working size in place of the model's, to save time")
    parser.add_argument("--within", type=float, default=0.3, help="how far an object's score may differ")
    parser.add_argument("--print", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    if not arguments.print:
        sys.exit(compare(arguments))
    for one in results(arguments):
        print(MARK + json.dumps(one), flush=True)
