"""A model on other people's cameras, at its own threshold: false objects, pasted obstacles and real ones.

Usage: python benchmarks/quiet.py DATA PASTED MODEL...

PASTED is a folder for the frames of wild/val with cut-outs on the road. It is made if it is missing. Measuring
needs only `oddroad.load`, so any release can be given the same frames.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import oddroad

ROOT = Path(__file__).parents[1]
SIDES = (25, 70)
A_FRAME = 2
LOWEST_ROW = 0.78
"""Of the height. Below it, what the segmenter takes for road is often a bonnet."""


def read(path):
    return np.array(Image.open(path).convert("RGB"))


def paste(frame, road, cutout, rng):
    """The cut-out's mask in the frame, or None if there is no room on the road."""
    scale = rng.uniform(*SIDES) / max(cutout.size)
    pixels = np.array(cutout.resize([max(round(side * scale), 1) for side in cutout.size]), np.float32)
    height, width = pixels.shape[:2]
    feet = np.argwhere(road[height:, width:-width]) + np.array([height, width])
    if not len(feet):
        return None
    y, x = feet[rng.integers(len(feet))]
    window = np.s_[y - height : y, x - width // 2 : x - width // 2 + width]
    light, alpha = min(1, (frame.mean() + 10) / 125) ** 0.7, pixels[..., 3:] / 255
    frame[window] = frame[window] * (1 - alpha) + pixels[..., :3] * light * alpha
    road[:, max(x - 2 * SIDES[1], 0) : x + 2 * SIDES[1]] = 0
    mask = np.zeros(road.shape, bool)
    mask[window] = alpha[..., 0] > 0.5
    return mask


def write_pasted(data, folder):
    """The road is that of `entropy`'s segmenter, which neither `default` nor `fast` has."""
    names = json.loads((ROOT / "recipes/labels/ecssd.json").read_bytes())["held out"]
    segmenter, rng = oddroad.load("entropy"), np.random.default_rng(1)
    folder.mkdir(parents=True)
    for path in sorted((data / "wild/val").glob("*/*")):
        frame = read(path)
        road = cv2.erode(segmenter(frame).free.astype(np.uint8), np.ones((9, 41), np.uint8))
        road[int(LOWEST_ROW * len(road)) :] = 0
        numbers = np.zeros(road.shape, np.uint8)
        for number in range(1, A_FRAME + 1):
            cutout = Image.open(data / "ecssd" / f"{rng.choice(names)}.webp").convert("RGBA")
            if (mask := paste(frame, road, cutout, rng)) is not None:
                numbers[mask] = number
        if numbers.any():
            picture = Image.fromarray(np.dstack([frame, numbers]))
            picture.save(folder / f"{path.parent.name}-{path.stem}.png", compress_level=1)


def measure(detector, data, pasted):
    false, frames, found, placed = Counter(), Counter(), Counter(), Counter()
    for path in sorted((data / "wild/val").glob("*/*")):
        frames[path.parent.name] += 1
        false[path.parent.name] += sum(one.on_path for one in detector(path).objects)
    for path in sorted(pasted.glob("*.png")):
        pixels, kind = np.array(Image.open(path)), path.name.split("-")[0]
        numbers, objects = pixels[..., 3], detector(pixels[..., :3].copy()).objects
        placed[kind] += len(np.unique(numbers)) - 1
        found[kind] += len({n for one in objects if one.on_path for n in np.unique(numbers[one.mask])} - {0})
    for kind in frames:
        print(
            f"  {kind}: {false[kind]} false in {frames[kind]} frames; {found[kind]} of {placed[kind]} found"
        )
    print(f"  {false.total() / frames.total():.3f} false a frame; {found.total() / placed.total():.1%} found")

    real = json.loads((ROOT / "benchmarks/wild_real.json").read_bytes())
    flagged = [
        any(one.mask[y0:y1, x0:x1].any() for one in objects for x0, y0, x1, y1 in boxes)
        for name, boxes in real.items()
        for objects in [detector(data / "wild/real" / name).objects]
    ]
    print(f"  real things flagged in {sum(flagged)} of {len(flagged)} frames")


if __name__ == "__main__":
    data, pasted = Path(sys.argv[1]), Path(sys.argv[2])
    if not pasted.exists():
        write_pasted(data, pasted)
    for model in sys.argv[3:]:
        detector = oddroad.load(model)
        print(f"{model}, at {detector.threshold:.2f}")
        measure(detector, data, pasted)
