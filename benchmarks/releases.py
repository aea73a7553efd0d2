"""A model of this checkout against that of another, on a 1280×720 frame, in processes that take turns.

Usage: python benchmarks/releases.py OTHER_CHECKOUT MODEL

With benchmarks/avx2_only.c preloaded, both see a CPU that has only AVX2.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from speed import frame

ROUNDS = 8
PROGRAM = """
import sys, timeit, numpy, oddroad, PIL.Image
detector, frame = oddroad.load(sys.argv[2]), numpy.array(PIL.Image.open(sys.argv[1]))
for _ in sys.stdin:
    print(timeit.timeit(lambda: detector(frame), number=1), flush=True)
"""


def time_once(process):
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


with tempfile.TemporaryDirectory() as folder:
    Image.fromarray(frame()).save(picture := f"{folder}/frame.png")
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", PROGRAM, picture, sys.argv[2]],
            env=os.environ | {"PYTHONPATH": str(root / "src")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for root in (Path(__file__).parents[1], Path(sys.argv[1]))
    ]
    rounds = [list(map(time_once, processes)) for _ in range(ROUNDS + 1)]
    for process in processes:
        process.communicate()
ours, theirs = map(statistics.median, zip(*rounds[1:], strict=True))
print(f"This checkout {ours:.3f} s; the other {theirs:.3f} s; {theirs / ours:.2f} times quicker")
