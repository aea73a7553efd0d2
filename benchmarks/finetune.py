"""Teaches a model potholes from 30 frames of RTK, and measures what it gains there and loses on other roads.

    python benchmarks/finetune.py DATA [MODEL] [--swap] [--boxes] [--seeds 0 1]

Frames with potholes form stretches, which go in turn to tuning and to the test; --swap exchanges the two.
No test frame is within NEIGHBOURS of a frame that was tuned on.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import oddroad
from oddroad.datasets.benchmarks.benchmark import Request
from oddroad.datasets.benchmarks.conventions import ComponentTrack
from oddroad.datasets.benchmarks.layouts import open_benchmark
from oddroad.evaluation.metrics.objects import match_objects
from oddroad.evaluation.metrics.regions import Regions
from oddroad.evaluation.pixels import pixel_metrics
from oddroad.training.finetuning.job import finetune

POTHOLE, FRAMES, NEIGHBOURS = 11, 30, 12


def spread(numbers, count):
    return [numbers[place] for place in np.linspace(0, len(numbers) - 1, count).round().astype(int)]


def split(rtk, swap):
    """Frame numbers to tune on and to test on, each filled up with frames that have no pothole."""
    holed = {int(p.stem): POTHOLE in np.asarray(Image.open(p)) for p in sorted(rtk.glob("labels/*.png"))}
    numbers = np.array([number for number, has in holed.items() if has])
    # 376 and 398 show the same pothole.
    stretches = np.split(numbers, np.flatnonzero((np.diff(numbers) > NEIGHBOURS) & (numbers[1:] != 398)) + 1)
    tuning, test = (np.concatenate(stretches[start::2]).tolist() for start in (swap, not swap))

    def away_from(others):
        return [
            n for n, has in holed.items() if not has and np.abs(np.subtract(others, n)).min() > NEIGHBOURS
        ]

    test += spread(away_from(tuning), 8)
    return tuning + spread(away_from(test), FRAMES - len(tuning)), test


def write_set(rtk, numbers, folder, boxes=False):
    """As masks, or as YOLO's boxes."""
    for name in ("images", "labels" if boxes else "labels_masks"):
        (folder / name).mkdir(parents=True)
    for number in numbers:
        (folder / f"images/{number:03}.jpg").write_bytes((rtk / f"images/{number:03}.jpg").read_bytes())
        mask = np.asarray(Image.open(rtk / f"labels/{number:03}.png")) == POTHOLE
        if boxes:
            corners = Regions(mask).boxes[1:].reshape(-1, 2, 2) / mask.shape[::-1]
            rows = np.hstack([np.zeros((len(corners), 1)), corners.mean(1), corners[:, 1] - corners[:, 0]])
            np.savetxt(folder / f"labels/{number:03}.txt", rows, "%g")
        else:
            Image.fromarray(np.uint8(mask)).save(folder / f"labels_masks/{number:03}.png")
    return folder


def write_ordinary(data, folder):
    """Every third frame of other cameras. `rough` is left out, since it has RTK's own potholes."""
    for name in ("images", "labels_masks"):
        (folder / name).mkdir(parents=True)
    for path in [path for path in sorted(data.glob("wild/val/*/*.*")) if path.parent.name != "rough"][::3]:
        (folder / "images" / path.name).write_bytes(path.read_bytes())
        Image.new("L", Image.open(path).size).save(folder / f"labels_masks/{path.stem}.png")
    return folder


def report(model, sets):
    detector = oddroad.load(model)
    for name, root in sets.items():
        samples, counts, scored = open_benchmark(root).samples, [], []
        for sample in samples:
            result, labels = detector(sample.image()), sample.labels()
            matched = match_objects(result.objects, labels, ComponentTrack.OBSTACLE).counts()
            counts.append((matched.found, matched.true_objects, matched.false))
            scored.append((result.score, labels))
        found, true, false = np.sum(counts, 0)
        finds = (
            f"; finds {found} of {true}; AP {100 * pixel_metrics(scored, resamples=0).ap:.1f}" if true else ""
        )
        print(
            f"  {name}: {false / len(samples):.2f} false a frame ({false} in {len(samples)}){finds}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", nargs="?", default="default")
    parser.add_argument("--swap", action="store_true")
    parser.add_argument("--boxes", action="store_true", help="teach from boxes, not masks")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch, rtk = Path(name), arguments.data / "rtk"
        tuning, test = split(rtk, arguments.swap)
        own = Request(write_set(rtk, tuning, scratch / "tuning", arguments.boxes))
        sets = {
            "held-out potholes": write_set(rtk, test, scratch / "test"),
            "other roads": write_ordinary(arguments.data, scratch / "ordinary"),
            "obstacle21": arguments.data / "dev/obstacle21",
        }
        print(f"{arguments.model}:")
        report(arguments.model, sets)
        for seed in arguments.seeds:
            started = time.process_time()
            outcome = finetune(own, scratch / str(seed), arguments.model, seed=seed)
            print(
                f"Seed {seed}, in {time.process_time() - started:.0f} s of CPU. Held out, it {outcome.after}"
            )
            report(scratch / str(seed), sets)
