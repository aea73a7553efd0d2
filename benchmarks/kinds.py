"""How often a model gives the right kind, and what naming costs.

Usage: python benchmarks/kinds.py DATA MODEL...

DATA/kinds.json lists things by image, box and kind. Each is given the kind of the object that overlaps it most.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

import oddroad
from oddroad.core.boxes import box_iou
from oddroad.core.kinds import HARMLESS, HAZARDS
from oddroad.core.objects import build_result
from oddroad.media.images.stills import read_image

LEAST_OVERLAP = 0.1


def seconds(work, *arguments, **options):
    started = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - started, result


def measure(detector, data):
    things, pairs, whole, naming = json.loads((data / "kinds.json").read_bytes()), Counter(), 0, 0
    for name in sorted({thing["image"] for thing in things}):
        frame = read_image(data / name)
        scoring, (scores,) = seconds(detector.scores, [frame])
        maps = scores.score, scores.layout, frame.shape[:2], detector.scorer.decision
        tokens = {field: getattr(scores, field) for field in ("tokens", "far_tokens", "far_box")}
        (without, _), (named, result) = (
            min(
                (seconds(build_result, *maps, **tokens, kind_head=head) for _ in range(3)),
                key=lambda run: run[0],
            )
            for head in (None, detector.scorer.kind_head)
        )
        whole, naming = whole + scoring + without, naming + named - without
        for thing in (thing for thing in things if thing["image"] == name):
            overlaps = [box_iou(thing["box"], found.box) for found in result.objects]
            if max(overlaps, default=0) >= LEAST_OVERLAP:
                pairs[thing["kind"], result.objects[np.argmax(overlaps)].kind] += 1
    right = sum(count for (truth, kind), count in pairs.items() if truth == kind)
    lost = sum(count for (truth, kind), count in pairs.items() if truth in HAZARDS and kind in HARMLESS)
    print(f"{detector.name} finds {pairs.total()} of {len(things)}, and names {right} of them rightly")
    print(f"  hazards called harmless: {lost}; naming takes {naming / whole:.2%} of a frame's time")
    print(
        "  "
        + "; ".join(f"{n} {truth} as {kind}" for (truth, kind), n in pairs.most_common() if truth != kind)
    )


if __name__ == "__main__":
    for model in sys.argv[2:]:
        measure(oddroad.load(model), Path(sys.argv[1]))
