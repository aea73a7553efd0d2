"""Peak memory of evaluating 1,000 frames of 2 megapixels, in the worst case for exact metrics.

Every pixel of the set has a float32 score of its own, and half are anomalies. Anomalous and normal scores
alternate in blocks along the ranking, so AP and AUROC have closed forms, which the result is checked against.
Needs 8.3 GB of free space in the cache folder.

    python benchmarks/evaluate_memory.py [--frames 1000]
"""

import argparse
import resource
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

from oddroad.datasets.benchmarks.benchmark import Benchmark, BenchmarkSample
from oddroad.datasets.benchmarks.conventions import ComponentTrack, Protocol
from oddroad.evaluation.measuring.benchmark import measure
from oddroad.evaluation.sources.prediction import Prediction
from oddroad.evaluation.sources.source import Provenance, ScoreSource

HEIGHT, WIDTH = 1080, 1920
HALF = HEIGHT * WIDTH // 2
MOST_FRAMES = 1000  # more would run out of positive float32 values
LIMIT_BYTES = 2e9


class DistinctScores(ScoreSource):
    """Pixel k of frame f has rank k × frames + f. The odd k fill the top half, which is the anomaly."""

    threshold: float | None = 1.0

    def __init__(self, frames: int) -> None:
        shuffled = np.random.default_rng(0).permutation(HALF).reshape(-1, WIDTH)
        ranks = np.concatenate([2 * shuffled + 1, 2 * shuffled]) * frames
        smallest_normal = np.finfo(np.float32).tiny.view(np.uint32)
        self._bits = ranks.astype(np.uint32) + smallest_normal

    def predict(self, sample: BenchmarkSample, labels: NDArray) -> Prediction:
        return Prediction((self._bits + np.uint32(sample.name)).view(np.float32))

    def provenance(self, samples: Sequence[BenchmarkSample]) -> Provenance:
        return Provenance("distinct scores")


def half_anomalous(frames: int) -> Benchmark:
    labels = np.zeros((HEIGHT, WIDTH), np.uint8)
    labels[: HEIGHT // 2] = 1
    image = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    samples = [
        BenchmarkSample(str(frame), image.copy, labels.copy, image_files=(), label_file=Path(__file__))
        for frame in range(frames)
    ]
    return Benchmark(
        Path(), "synthetic", "all", "standard", ComponentTrack.OBSTACLE, samples, title="synthetic"
    )


def expected(frames: int) -> tuple[float, float]:
    """AP and AUROC. The i-th positive after n negatives has precision (n + i) / (2n + i)."""
    before = np.arange(HALF, dtype=np.float64) * frames
    precision_sums = frames - before * (digamma(2 * before + frames + 1) - digamma(2 * before + 1))
    return float(precision_sums.mean() / frames), (HALF + 1) / (2 * HALF)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--frames", type=int, default=MOST_FRAMES)
    frames = parser.parse_args().frames
    if not 1 <= frames <= MOST_FRAMES:
        parser.error(f"--frames is from 1 to {MOST_FRAMES}")

    started = time.perf_counter()
    pixels = measure(half_anomalous(frames), DistinctScores(frames), Protocol.EXACT).pixels
    seconds = time.perf_counter() - started
    usage = resource.getrusage(resource.RUSAGE_SELF)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    ap, auroc = expected(frames)
    print(f"{frames} frames of {WIDTH}×{HEIGHT}: peak memory {peak / 1e9:.2f} GB")
    print(f"{seconds:.0f} s in all, {usage.ru_utime + usage.ru_stime:.0f} s of CPU time")
    print(f"AP {pixels.ap:.12f} (expected {ap:.12f}), AUROC {pixels.auroc:.12f} (expected {auroc:.12f})")
    if peak > LIMIT_BYTES or max(abs(pixels.ap - ap), abs(pixels.auroc - auroc)) > 1e-9:
        sys.exit("over the memory limit, or not exact")


if __name__ == "__main__":
    main()
