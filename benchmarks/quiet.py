"""A model on other people's cameras, at its own threshold: false objects, pasted obstacles and pairs, and real ones.

Usage: python benchmarks/quiet.py DATA PASTED MODEL...

PASTED is a folder for the frames of wild/val with cut-outs on the road. It is made if it is missing. Any release
can be given the same frames.
"""

import json
import sys
from collections import Counter
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import oddroad

ROOT = Path(__file__).parents[1]
SIDES = (25, 70)
A_FRAME = 2
PAIR_SIDES, PAIR_GAPS = (40, 120), (0.1, 0.4)
"""In pixels; and as shares of the side."""
LOWEST_ROW = 0.78
"""Of the height. Below it, what the segmenter takes for road is often a bonnet."""


def read(path):
    return np.array(Image.open(path).convert("RGB"))


def scaled(cutout, side):
    cutout = cutout.crop(cutout.getbbox())
    return cutout.resize([max(round(length * side / max(cutout.size)), 1) for length in cutout.size])


def side_by_side(cutouts, rng):
    """One picture of two of like size, and the column from which it shows the second."""
    side = rng.uniform(*PAIR_SIDES)
    first, second = (scaled(cutout, side * rng.uniform(0.8, 1.25)) for cutout in cutouts)
    start = first.width + round(side * rng.uniform(*PAIR_GAPS))
    both = Image.new("RGBA", (start + second.width, max(first.height, second.height)))
    both.paste(first, (0, both.height - first.height))
    both.paste(second, (start, both.height - second.height))
    return both, start


def paste(frame, road, cutout, rng):
    """The cut-out's mask in the frame, or None if there is no room on the road."""
    pixels = np.array(cutout, np.float32)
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


def save(frame, numbers, path):
    if numbers.any():
        Image.fromarray(np.dstack([frame, numbers])).save(path, compress_level=1)


def write_pasted(data, folder):
    """The road is that of `entropy`'s segmenter, which neither `default` nor `fast` has."""
    names = json.loads((ROOT / "recipes/labels/ecssd.json").read_bytes())["held out"]
    segmenter, rng, pair_rng = oddroad.load("entropy"), np.random.default_rng(1), np.random.default_rng(2)
    (folder / "pairs").mkdir(parents=True)

    def pick(rng):
        return Image.open(data / "ecssd" / f"{rng.choice(names)}.webp").convert("RGBA")

    for path in sorted((data / "wild/val").glob("*/*")):
        frame, name = read(path), f"{path.parent.name}-{path.stem}.png"
        road = cv2.erode(segmenter(frame).free.astype(np.uint8), np.ones((9, 41), np.uint8))
        road[int(LOWEST_ROW * len(road)) :] = 0

        both, start = side_by_side([pick(pair_rng), pick(pair_rng)], pair_rng)
        if (mask := paste(with_pair := frame.copy(), road.copy(), both, pair_rng)) is not None:
            is_second = np.arange(mask.shape[1]) >= mask.any(0).argmax() + start - 2
            save(with_pair, (mask * (1 + is_second)).astype(np.uint8), folder / "pairs" / name)

        numbers = np.zeros(road.shape, np.uint8)
        for number in range(1, A_FRAME + 1):
            cutout = pick(rng)
            scale = rng.uniform(*SIDES) / max(cutout.size)
            cutout = cutout.resize([max(round(side * scale), 1) for side in cutout.size])
            if (mask := paste(frame, road, cutout, rng)) is not None:
                numbers[mask] = number
        save(frame, numbers, folder / name)


def measure_pairs(detector, pasted):
    """A thing's object is the one that covers most of it."""
    outcomes = Counter()
    for path in sorted(pasted.glob("pairs/*.png")):
        pixels = np.array(Image.open(path))
        objects = detector(pixels[..., :3].copy()).objects
        covered = np.array([[0, 0]] + [np.bincount(pixels[one.mask, 3], minlength=3)[1:] for one in objects])
        first, second = covered.argmax(0)
        outcomes[
            "one or both missed" if not (first and second) else "as one" if first == second else "as two"
        ] += 1
    print(f"  of {outcomes.total()} pairs: {dict(outcomes)}")


def across_halves(peaks, recipe):
    """False objects a frame in every other frame, at the threshold that the rest set, both ways."""
    halves, false = (peaks[::2], peaks[1::2]), 0
    for setting, counted in (halves, halves[::-1]):
        ranked = [*sorted(chain(*setting), reverse=True), *[-np.inf] * len(setting)]
        threshold = ranked[int(recipe["false_alarms"] * len(setting))]
        false += sum(peak > threshold for peak in chain(*counted))
    return false / len(peaks)


def measure(detector, data, pasted):
    false, frames, found, placed = Counter(), Counter(), Counter(), Counter()
    recipe, peaks = detector.scorer.info.recipe, []
    keenest = oddroad.Detector(detector.scorer, threshold=recipe["lowest_threshold"])
    for path in sorted((data / "wild/val").glob("*/*")):
        peaks.append([one.score for one in keenest(path).objects if one.on_path])
        frames[path.parent.name] += 1
        false[path.parent.name] += sum(peak > detector.threshold for peak in peaks[-1])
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
    print(f"  {across_halves(peaks, recipe):.3f} false a frame with the threshold set on the other half")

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
        measure_pairs(detector, pasted)
