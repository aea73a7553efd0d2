"""Teaches a model potholes from 30 frames of RTK, and measures what it gains there and loses on RoadObstacle21.

    python benchmarks/finetune.py DATA [MODEL] [--swap]

Frames with potholes form stretches, which go in turn to tuning and to the test; --swap exchanges the two.
No test frame is within NEIGHBOURS of a frame that was tuned on.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from oddroad.datasets.benchmarks.benchmark import Request
from oddroad.datasets.benchmarks.conventions import ComponentTrack
from oddroad.datasets.benchmarks.layouts import open_benchmark
from oddroad.detector import DetectorOptions
from oddroad.evaluation.measuring.benchmark import measure
from oddroad.evaluation.sources.opening import open_source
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


def write_set(rtk, numbers, folder):
    for name in ("images", "labels_masks"):
        (folder / name).mkdir(parents=True)
    for number in numbers:
        (folder / f"images/{number:03}.jpg").write_bytes((rtk / f"images/{number:03}.jpg").read_bytes())
        labels = np.asarray(Image.open(rtk / f"labels/{number:03}.png"))
        Image.fromarray(np.uint8(labels == POTHOLE)).save(folder / f"labels_masks/{number:03}.png")
    return folder


def report(model, potholes, obstacles):
    with open_source(DetectorOptions(str(model))) as source:
        for name, root in (("held-out potholes", potholes), ("obstacle21", obstacles)):
            result = measure(open_benchmark(root), source, track=ComponentTrack.OBSTACLE)
            objects = result.shipped.objects
            print(
                f"{source.title}, {name}: finds {round(objects.recall * objects.true_objects)} of "
                f"{objects.true_objects}, {objects.false_per_frame:.2f} false a frame, at {source.threshold:.2f}; "
                f"AP {100 * result.pixels.ap:.1f} ({result.frames} frames)"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", nargs="?", default="default")
    parser.add_argument("--swap", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch, rtk = Path(name), arguments.data / "rtk"
        tuning, test = split(rtk, arguments.swap)
        started = time.process_time()
        outcome = finetune(
            Request(write_set(rtk, tuning, scratch / "tuning")), scratch / "tuned", arguments.model
        )
        print(
            f"Tuned on {len(tuning)} frames in {time.process_time() - started:.0f} s of CPU time. By its own count:"
        )
        print(f"  before, it {outcome.before}\n  after, it {outcome.after}")
        write_set(rtk, test, scratch / "test")
        for model in (arguments.model, scratch / "tuned"):
            report(model, scratch / "test", arguments.data / "dev/obstacle21")
