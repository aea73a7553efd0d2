"""Recognises a benchmark by its files."""

from pathlib import Path

from oddroad.core.errors import UsageError
from oddroad.datasets.benchmarks.benchmark import KNOWN_LAYOUTS, Benchmark, Request
from oddroad.datasets.benchmarks.conventions import Coding
from oddroad.datasets.benchmarks.fishyscapes import read_fishyscapes_lost_and_found, read_fishyscapes_static
from oddroad.datasets.benchmarks.lost_and_found import read_lost_and_found
from oddroad.datasets.benchmarks.mastr import read_mastr
from oddroad.datasets.benchmarks.plain import read_plain
from oddroad.datasets.benchmarks.road_anomaly import read_road_anomaly
from oddroad.datasets.benchmarks.smiyc import read_smiyc

# Each returns None for a folder of another layout. The most particular come first.
_READERS = (
    read_smiyc,
    read_fishyscapes_lost_and_found,
    read_fishyscapes_static,
    read_lost_and_found,
    read_road_anomaly,
    read_mastr,
    read_plain,
)


def open_benchmark(
    root: str | Path, *, split: str | None = None, coding: Coding | None = None, images: Path | None = None
) -> Benchmark:
    if benchmark := recognise_layout(Request(Path(root), split, coding, images)):
        return benchmark
    raise UsageError(f"{root} has no labels in a known layout; {KNOWN_LAYOUTS}")


def recognise_layout(request: Request) -> Benchmark | None:
    if not request.root.is_dir():
        raise UsageError(f"{request.root} is not a folder")
    return next(filter(None, (read(request) for read in _READERS)), None)
