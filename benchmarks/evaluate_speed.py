"""CPU time of measuring saved scores, beside the least that exact metrics need: reading and sorting them once.

Usage: python benchmarks/evaluate_speed.py
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from oddroad.datasets.benchmarks.layouts import open_benchmark
from oddroad.evaluation.measuring.benchmark import measure
from oddroad.evaluation.sources.score_files import FileSource

SETS = ((20, 256, 128), (1000, 256, 128), (50, 2048, 1024))


def write_set(root: Path, frames: int, width: int, height: int) -> None:
    """One object a frame, and smooth scores that mostly find it."""
    random = np.random.default_rng(0)
    for name in "labels_masks", "scores":
        (root / name).mkdir()
    for frame in range(frames):
        labels = np.zeros((height, width), np.uint8)
        labels[-height // 8 :] = 255
        centre = int(random.integers(width)), int(random.integers(height // 2))
        cv2.circle(labels, centre, height // 20, 1, -1)
        noise = cv2.resize(random.normal(size=(32, 64)).astype(np.float32), (width, height))
        cv2.imwrite(str(root / "labels_masks" / f"{frame}.png"), labels)
        np.save(root / "scores" / f"{frame}.npy", noise + np.float32(3) * (labels == 1))


def read_and_sort(root: Path) -> None:
    for path in (root / "scores").iterdir():
        labels = cv2.imread(str(root / "labels_masks" / f"{path.stem}.png"), cv2.IMREAD_GRAYSCALE)
        np.sort(np.load(path)[labels != 255])


def evaluate(root: Path) -> None:
    benchmark = open_benchmark(root)
    measure(benchmark, FileSource(root / "scores", [benchmark], threshold=None, resize=False))


def main() -> None:
    cv2.setNumThreads(1)
    for frames, width, height in SETS:
        with TemporaryDirectory() as folder:
            write_set(Path(folder), frames, width, height)
            seconds = []
            for job in evaluate, read_and_sort:
                started = time.process_time()
                job(Path(folder))
                seconds.append(time.process_time() - started)
        each = 1000 * seconds[0] / frames
        print(
            f"{frames} frames of {width}×{height}: {each:.1f} ms a frame, {seconds[0] / seconds[1]:.1f}× the least"
        )


if __name__ == "__main__":
    main()
